"""The loop that all targets share, against one that a user might write."""

import re
import time
from copy import deepcopy
from functools import partial
from pathlib import Path

import pytest

from pipelines_project import feed
from pipelines_project.model.errors import AlreadyRunningError, ConfigError, UnavailableError
from pipelines_project.store import targets
from pipelines_project.targets import filter_for, filtering, kinds
from pipelines_project.targets.catching_up import catch_up
from pipelines_project_tests.shelf import Shelf
from pipelines_project_tests.targets.systems import Memory

OWNER, ANN = "owner@example.com", "ann@example.com"


def sees(system, user):
    return system.texts(filter_for("copy", user=user, config=system.site.path))


def fail_after(system, calls):
    def before(_):
        if len(system.calls) >= calls:
            raise OSError("down, with target-secret")

    system.calls, system.before = [], before


@pytest.fixture
def copied(site, shelf, memory):
    for name in "abc":
        shelf.put(name, f"old {name}")
    site.sync()
    memory.catch_up()
    return memory


def test_stopping_at_any_call_leaks_nothing_and_loses_nothing(site, shelf, copied, monkeypatch):
    monkeypatch.setattr(feed, "read", partial(feed.read, limit=2))
    shelf.put("a", "new a", readers=(OWNER, ANN))
    shelf.put("b", "new b", readers=(ANN,))
    shelf.remove("c")
    shelf.put("d", "new d")
    site.sync()
    held, ((cursor, state),) = deepcopy(copied.held), site.sql("SELECT cursor, state FROM targets")
    copied.calls = []
    copied.catch_up()
    for calls in range(len(copied.calls)):
        copied.held = deepcopy(held)
        site.sql(f"UPDATE targets SET cursor = '{cursor}', state = '{state}'")
        fail_after(copied, calls)
        with pytest.raises(UnavailableError, match=r"down, with \*\*\*"):
            copied.catch_up()
        assert set(sees(copied, ANN)) <= {"new a", "new b"} and set(sees(copied, OWNER)) <= {"old a", "new a", "new d"}
        fail_after(copied, 1000)
        assert "rebuilt" not in copied.catch_up() and copied.texts() == ["new a", "new b", "new d"]
    assert calls > 5


def test_a_permission_change_is_one_call_and_no_change_is_none(site, shelf, copied):
    shelf.change("a", readers=(ANN,))
    site.sync()
    copied.calls = []
    copied.catch_up(), copied.catch_up()
    assert copied.calls == ["update"] and sees(copied, ANN) == ["old a"]


@pytest.mark.parametrize("change", [lambda shelf: shelf.remove("a"), lambda shelf: shelf.put("a", "later")])
def test_it_returns_to_a_restored_store(site, shelf, copied, change):
    site.json("backup", "saved.db")
    change(shelf)
    site.sync()
    copied.catch_up()
    vars(site).pop("store").close()
    site.configure(store={"url": "sqlite:///restored.db"})
    site.json("restore", "saved.db")
    assert "rebuilt" in copied.catch_up() and copied.texts() == ["old a", "old b", "old c"]


def test_a_replaced_store_clears_its_forerunners_points_and_no_other_stores(site, shelf, copied, new_site):
    (other := new_site()).write("theirs.txt", "theirs")
    other.configure(targets={"copy": copied.settings})
    other.sync()
    catch_up(other.store, other.settings, "copy")
    files = site.store.files
    vars(site).pop("store").close()
    for file in files:
        file.unlink(missing_ok=True)
    shelf.remove("a")
    site.sync()
    copied.catch_up()
    assert copied.texts() == ["old b", "old c", "theirs"]


def test_a_refused_cursor_gives_no_filter_until_it_is_rebuilt(site, shelf, copied):
    shelf.remove("a")
    site.sync()
    site.json("prune", "--older-than", 0)
    with pytest.raises(UnavailableError, match="pipelines targets sync"):
        sees(copied, OWNER)
    assert copied.catch_up()["rebuilt"] == "its cursor was refused" and copied.texts() == ["old b", "old c"]


def test_what_expired_or_was_purged_is_kept_out_before_the_target_hears(site, copied, monkeypatch):
    assert site.json("purge", "docs", "--record", "a")["targets_behind"] == ["copy"]
    assert sees(copied, OWNER) == ["old b", "old c"]
    copied.catch_up()
    site.configure(access={"maxAclAge": "PT1H"})
    site.sql("UPDATE pipelines SET swept_at = swept_at - 7200")
    assert sees(copied, OWNER) == [] and site.json("status")["targets"][0]["documents_behind"] == 2
    monkeypatch.setattr(filtering, "MAX_WITHHELD", 1)
    assert sees(copied, OWNER) == [] and len(copied.texts()) == 2
    assert copied.catch_up()["documents_deleted"] == 2 and copied.texts() == []


def test_chmod_sends_no_text_though_it_moves_the_watermark(site, memory):
    file = site.write("a.txt", "text")
    site.sync()
    memory.catch_up()
    file.chmod(0o600)
    assert site.sync()["records_processed"] == 1
    assert memory.catch_up() == {"documents_written": 0, "acls_updated": 1, "documents_deleted": 0}


def test_the_manuals_class_works(site, shelf):
    manual = (Path(__file__).parents[2] / "docs/targets.md").read_text()
    (site.root / "my_targets.py").write_text(re.findall(r"```python\n(import shelve.*?)```", manual, re.S)[0])
    options = {"file": str(site.root / "points")}
    site.configure(targets={"copy": {"type": "python", "class": "my_targets:Shelf", "options": options}})
    for readers, counted in (((OWNER,), "documents_written"), ((ANN,), "acls_updated")):
        shelf.put("a", "text", readers=readers, version="1")
        site.sync()
        assert catch_up(site.store, site.settings, "copy")[counted] == 1
    with kinds.opened(site.settings, site.settings.target("copy")) as target:
        assert [target.count(filter_for("copy", user=each, config=site.path)) for each in (OWNER, ANN)] == [0, 1]


def test_two_never_interleave_and_one_that_stalled_forces_a_rebuild(postgres_site):
    memory, shelf = Memory().join(site := postgres_site), Shelf(site)
    shelf.put("a", "text")
    site.sync()

    def rival(method):
        if method == "write":
            memory.before = lambda _: None
            with pytest.raises(AlreadyRunningError):
                memory.catch_up()
            with targets.revising(site.store, "copy") as state:
                state.lease_expires_at = time.time() - 1
            memory.catch_up()

    memory.before = rival
    with pytest.raises(AlreadyRunningError, match="taken over"):
        memory.catch_up()
    assert memory.catch_up()["rebuilt"] == "a rebuild was due" and sees(memory, OWNER) == ["text"]
    shelf.change("a", readers=(ANN,))
    site.sync()
    assert sees(memory, OWNER) == []


@pytest.mark.parametrize("who", [{}, {"user": ""}, {"user": ANN, "admin": True}, {"groups": "eng"}, {"admin": "no"}])
def test_a_filter_is_for_someone(site, memory, who):
    with pytest.raises(ConfigError):
        filter_for("copy", config=site.path, **who)
