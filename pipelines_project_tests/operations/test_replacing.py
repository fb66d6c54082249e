"""A SQLite store that is deleted or replaced under a running process."""

import shutil
import sys
from contextlib import closing

import pytest

from pipelines_project.model.errors import UnavailableError
from pipelines_project.store import Store, tokens
from pipelines_project_tests.api.harness import serving


def run(site, *arguments):
    """In another process: SQLite's locks and shared memory work differently within one."""
    with site.spawn(*arguments) as process:
        out, err = process.communicate()
    assert process.returncode == 0, err
    return out


def names(store):
    with store.read() as tx:
        return sorted(token["name"] for token in tokens.describe(tx))


@pytest.mark.parametrize("removed", [1, 3], ids=["alone", "with its log"])
@pytest.mark.parametrize("asked_meanwhile", [True, False])
def test_a_server_follows_a_restore(sqlite_site, removed, asked_meanwhile):
    site = sqlite_site
    site.chunking(workerIntervalMs=300_000)
    with serving(site) as api:
        ann, ben = api.client("ann"), api.client("ben")
        kept = ben.add(content="before the back-up")
        run(site, "backup", "monday.db")
        ben.add(content="after the back-up")
        files = site.store.files
        with site.store.read() as tx:
            (name,) = (token["name"] for token in tokens.describe(tx) if token["user"] == "ann")
        site.close()

        for file in files[:removed]:
            file.unlink()
        if asked_meanwhile:
            assert (ben.submit(content="lost?").status_code, ben.get("/health").status_code) == (503, 503)
            assert not files[0].exists()
        run(site, "restore", "monday.db")
        run(site, "tokens", "revoke", name)

        assert {ann.get("/api/documents").status_code for _ in range(10)} == {401}
        added = ben.add(content="after the restore")
    assert {each["id"] for each in site.json("documents", "list")["documents"]} == {kept["id"], added["id"]}
    assert site.sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("first", ["the old process", "a new one"])
def test_a_file_moved_into_place_never_gets_the_old_ones_log(sqlite_site, first):
    if first == "a new one" and sys.platform != "linux":
        pytest.skip("only Linux lists its file locks")
    site = sqlite_site
    run(site, "tokens", "create", "kept")
    run(site, "backup", "monday.db")
    with site.store.write() as tx:
        tokens.create(tx, "only in the old log", kind="admin", scope=None)

    (site.root / "monday.db").replace(site.store.files[0])
    if first == "the old process":
        assert names(site.store) == ["kept"]
    run(site, "tokens", "create", "new")

    assert names(site.store) == ["kept", "new"]
    assert site.sql("PRAGMA integrity_check") == [("ok",)]


def test_a_write_under_way_is_not_acknowledged_and_spares_the_new_store(sqlite_site):
    site, old = sqlite_site, sqlite_site.store

    with pytest.raises(UnavailableError, match="deleted or replaced"), old.write() as tx:
        tokens.create(tx, "too late", kind="admin", scope=None)
        old.files[0].unlink()
        new = Store.open(site.settings)
        run(site, "tokens", "create", "in the new log")
    old.close()

    with closing(new):
        assert "in the new log" in run(site, "tokens", "list")
        assert names(old) == names(new) == ["in the new log"]


def test_a_file_moved_away_and_back_loses_nothing(sqlite_site):
    store, aside = sqlite_site.store, sqlite_site.root / "aside.db"
    with store.write() as tx:
        tokens.create(tx, "recent", kind="admin", scope=None)

    store.files[0].rename(aside)
    with pytest.raises(UnavailableError, match="no longer exists"):
        names(store)
    aside.rename(store.files[0])

    assert names(store) == ["recent"]


def test_a_missing_folder_is_not_made_again_and_an_empty_file_is_no_store(sqlite_site):
    store = sqlite_site.store
    shutil.rmtree(folder := store.files[0].parent)
    with pytest.raises(UnavailableError, match="no longer exists"):
        names(store)

    folder.mkdir()
    store.files[0].touch()
    with pytest.raises(UnavailableError, match="isn't ready"), store.read():
        pass

    run(sqlite_site, "tokens", "create", "new")
    assert names(store) == ["new"]


def test_a_file_that_cannot_be_looked_at_keeps_its_log(sqlite_site):
    (folder := sqlite_site.root / ".pipelines").mkdir()
    (folder / "store.db").symlink_to("store.db")  # so that `stat` fails, as on a failing disk
    (log := folder / "store.db-wal").write_bytes(b"commits")
    result = sqlite_site.cli("status")
    assert (result.code, "symbolic links" in result.err, log.read_bytes()) == (2, True, b"commits")
