import os
from functools import partial

import pytest

from pipelines_project.model.errors import PipelinesError
from pipelines_project_tests.operations import faults
from pipelines_project_tests.operations.helpers import count
from pipelines_project_tests.operations.servers import own_postgres
from pipelines_project_tests.waiting import eventually

STALLING_JUDGE = """
import os, pathlib, time

def judge(task):
    while "STALL" in os.environ and not pathlib.Path("go").exists():
        pathlib.Path("asked").touch()
        time.sleep(0.05)
    return True
"""


def test_kills_and_a_full_disk_on_sqlite(sqlite_site, embeddings):
    trial = faults.Trial(sqlite_site, embeddings, seed=7)
    trial.strike(faults.refuse_writes)
    trial.run(faults.kill, 2)


def test_a_kill_and_a_restart_on_postgres(new_site, embeddings):
    with own_postgres() as server:
        trial = faults.Trial(new_site(server.url), embeddings, seed=8)
        trial.strike(faults.kill)
        trial.run(partial(faults.restart, server), 1)


@pytest.fixture
def stalled(site):
    """A sync in another process, which has transformed `a.txt` and is held up by its judge."""
    (site.root / "stalling.py").write_text(STALLING_JUDGE)
    site.configure(agents={"judge": {"type": "python", "function": "stalling:judge"}})
    site.pipeline(verification={"type": "agent", "agent": "judge"})
    site.write("a.txt", "stale words")
    with site.spawn("sync", env=os.environ | {"STALL": "1"}) as process:
        try:
            eventually((site.root / "asked").exists, 90)
            yield process, (site.root / "go").touch
        finally:
            process.kill()


def test_a_holder_that_lost_its_lease_cannot_commit(site, stalled):
    process, go_on = stalled
    site.write("a.txt", "fresh words")
    with pytest.raises(PipelinesError, match="already running"):
        site.sync()

    site.sql("UPDATE pipelines SET lease_expires_at = 0, lease_holder = NULL")
    assert site.sync()["records_processed"] == 1
    go_on()

    assert process.wait(90) == 1
    assert [hit["content"] for hit in site.search("words")] == ["fresh words"]


def test_after_a_kill_finished_work_is_reused_and_another_machine_waits_for_the_lapse(site, stalled):
    process, _ = stalled
    process.kill()
    process.wait()
    ((holder,),) = site.sql("SELECT lease_holder FROM pipelines")
    site.sql("""UPDATE pipelines SET lease_holder = '["elsewhere", 1, 0]'""")
    with pytest.raises(PipelinesError, match="already running"):
        site.sync()

    site.sql(f"UPDATE pipelines SET lease_holder = '{holder}'")
    assert site.sync(full_refresh=True)["records_processed"] == 1

    _, latest, _, interrupted = site.sessions()
    assert (latest["reused_from"], interrupted["metadata"]["status"]) == (interrupted["key"], "failed")
    assert count(site, "dead_letters") == 0
