"""Permissions sync apart from content, and first."""

import time

import pytest

from pipelines_project.model.access import Caller
from pipelines_project.search import Searcher
from pipelines_project.sources import Gap
from pipelines_project.store import export
from pipelines_project_tests.extraction import samples
from pipelines_project_tests.shelf import Shelf
from pipelines_project_tests.sync.helpers import outcome

OWNER, GUEST, STAFF = "owner@example.com", "guest@example.com", "staff@example.com"


def test_unsharing_a_parent_folder_ends_access_with_no_session(site):
    site.configure(access={"domains": ["example.com"]})
    site.write("team/plan.txt", "alpha")
    site.sync()
    assert site.found("alpha", "--as", STAFF) == ["team/plan.txt"]
    (site.docs / "team").chmod(0o700)
    run = site.sync()
    assert (outcome(run), run["acls_updated"], len(site.sessions())) == ({"skipped": 1}, 1, 1)
    assert site.found("alpha", "--as", STAFF) == []
    owner = site.docs.owner()
    assert (site.found("alpha", "--as", f"docs:{owner}"), site.found("alpha", "--as", owner)) == (["team/plan.txt"], [])


def test_revocations_and_deletions_commit_before_any_transform(site, shelf):
    for key in "abc":
        shelf.put(key, f"alpha {key}", readers=(GUEST,))
    site.sync()
    shelf.put("a", "beta", readers=(OWNER,))
    shelf.change("b", readers=(OWNER,))
    shelf.remove("c")
    shelf.is_provider_down = True
    assert site.sync()["status"] == "failed"
    assert site.found("alpha", "--as", GUEST) == []


def test_an_old_version_reaches_none_of_the_new_readers(site, shelf):
    shelf.put("pay", "salaries", readers=(OWNER,))
    site.sync()
    shelf.put("pay", "redacted BOOM", readers=(OWNER, GUEST))
    for _ in range(2):
        site.sync()
        assert (site.found("salaries", "--as", OWNER), site.found("salaries", "--as", GUEST)) == (["pay"], [])
        assert site.documents("--as", GUEST) == {}
    shelf.put("pay", "redacted")
    site.sync()
    assert (site.found("redacted", "--as", GUEST), site.found("salaries")) == (["pay"], [])


def test_unreadable_permissions_hide_a_record_until_they_are_read_again(site, shelf):
    shelf.put("a", "alpha")
    shelf.put("new", "alpha new", readers=None)
    assert outcome(site.sync()) == {"processed": 1, "failed": 1}
    shelf.change("a", readers=None)
    assert outcome(site.sync()) == {"failed": 2}
    assert (site.found("alpha", "--as", OWNER), site.documents("--as", OWNER)) == ([], {})
    assert sorted(site.dead_letters()) == ["a", "new"]
    for key in ("a", "new"):
        shelf.change(key, readers=(OWNER,))
    assert outcome(site.sync()) == {"processed": 1, "skipped": 1}
    assert (site.found("alpha", "--as", OWNER), site.dead_letters()) == (["a", "new"], {})


def test_a_retry_applies_a_revocation_even_if_it_fails(site, shelf):
    shelf.put("a", "alpha", readers=(GUEST,))
    site.sync()
    shelf.put("a", "BOOM", readers=(OWNER,))
    assert outcome(site.sync(records=("a",))) == {"failed": 1}
    assert site.found("alpha", "--as", GUEST) == []


def test_identical_files_with_different_readers_stay_apart(site, shelf):
    shelf.put("owners", "same words", readers=(OWNER,))
    shelf.put("guests", "same words", readers=(GUEST,))
    site.sync()
    assert (len(site.search("words")), site.sql("SELECT count(*) FROM memories")) == (1, [(1,)])
    assert (site.found("words", "--as", OWNER), site.found("words", "--as", GUEST)) == (["owners"], ["guests"])
    assert site.found("words", "--as", GUEST, "--where", "source_record_id=owners") == []
    shelf.remove("owners")
    site.sync()
    assert (site.found("words", "--as", OWNER), site.found("words", "--as", GUEST)) == ([], ["guests"])


def test_two_thousand_readers(site, shelf):
    shelf.put("a", "alpha", readers=tuple(f"User{number}@example.com" for number in range(2000)))
    site.sync()
    assert site.found("alpha", "--as", "user1999@EXAMPLE.com") == ["a"]
    assert site.found("alpha", "--as", "user2000@example.com") == site.found("example") == []


def test_the_operators_acl_replaces_the_sources(site):
    site.write("a.txt", "alpha", mode=0o600)
    site.sync()
    site.pipeline(source={"acl": {"group_readers": ["sales@example.com"]}})
    assert site.sync()["acls_updated"] == 1
    assert site.found("alpha", "--group", "sales@example.com") == ["a.txt"]
    assert site.found("alpha", "--as", "sales@example.com") == []


def test_a_new_scope_moves_the_documents(site, shelf):
    shelf.put("a", "alpha")
    site.sync()
    site.pipeline(scope={"agent": "support"})
    assert outcome(site.sync()) == {"processed": 1}
    assert (site.found("alpha", "--as", OWNER), site.found("alpha", "--as", OWNER, "--agent", "support")) == ([], ["a"])


def test_permissions_older_than_the_limit_open_nothing(site, shelf):
    site.configure(access={"maxAclAge": "PT1H"})
    for key in ("fresh", "slow/stale"):
        shelf.put(key, f"alpha {key}")
    site.sync()
    assert site.found("alpha", "--as", OWNER) == ["fresh", "slow/stale"]
    site.sql(f"UPDATE pipelines SET swept_at = {time.time() - 7200}")
    assert site.found("alpha", "--as", OWNER) == []
    shelf.gaps = [Gap("slow/", "timed out")]
    site.sync()
    assert (site.found("alpha", "--as", OWNER), site.status()["oldest_permission_seconds"] >= 7200) == (["fresh"], True)
    shelf.gaps = []
    site.sync()
    assert site.found("alpha", "--as", OWNER) == ["fresh", "slow/stale"]


def test_a_deleted_document_shows_a_former_reader_nothing_that_came_from_it(site, shelf):
    for key in ("by-hand-secret", "moved-secret", "stays"):
        shelf.put(key, f"alpha {key}", readers=(GUEST,), metadata={"tag": "secret"})
    site.sync()
    site.json("documents", "delete", site.documents()["by-hand-secret"]["id"], "--reason", "secret")
    shelf.remove("moved-secret")
    site.sync()
    shown, whole = (
        site.json("documents", "list", "--status", "deleted", *who)["documents"] for who in (("--as", GUEST), ())
    )
    assert [each["id"] for each in shown] == [each["id"] for each in whole] and len(shown) == 2
    assert ("secret" in str(shown), "words" in str(shown), "secret" in str(whole)) == (False, False, True)


@pytest.mark.parametrize("trouble", ["a gap", "a broken listing"])
def test_the_operators_acl_applies_at_once_whatever_the_source_says(site, trouble):
    shelf = Shelf(site, permissionSweep="P1D", acl={"public_access": "reader"})
    for key in ("slow/a", "b"):
        shelf.put(key, f"alpha {key}")
    site.sync()
    site.pipeline(source={"acl": {"public_access": None, "readers": [STAFF]}})
    shelf.gaps, shelf.breaks_after = [Gap("slow/", "timed out")], 0 if trouble == "a broken listing" else None
    site.sync()
    assert (site.found("alpha", "--as", GUEST), site.found("alpha", "--as", STAFF)) == ([], ["b", "slow/a"])

    site.pipeline(source={"acl": None})
    site.sync()
    assert site.found("alpha", "--as", STAFF) == []
    shelf.gaps, shelf.breaks_after = [], None
    site.sync()
    assert site.found("alpha", "--as", OWNER) == ["b", "slow/a"]


@pytest.mark.parametrize("denied", [False, True])
def test_a_part_that_a_delta_missed_stays_due(site, denied):
    shelf = Shelf(site, permissionSweep="P1D")
    shelf.put("slow/a", "alpha", readers=(GUEST,))
    site.sync()
    shelf.change("slow/a", readers=(OWNER,))
    shelf.gaps = [Gap("slow/", "no answer", denied)]
    site.sync()
    shelf.gaps = []
    site.sync()
    assert (site.found("alpha", "--as", GUEST), site.found("alpha", "--as", OWNER)) == ([], ["slow/a"])


@pytest.mark.parametrize("text", ["lunch menu", "lunch BOOM"])
def test_a_watermark_counts_only_at_the_source_that_gave_it(site, shelf, text):
    shelf.put("101", "salaries", version="1", readers=(OWNER,))
    site.sync()
    site.pipeline(source={"options": {"site": "another"}})
    shelf.put("101", text, version="1", readers=(GUEST,))
    site.sync()
    assert (site.found("salaries", "--as", GUEST), bool(site.found("lunch", "--as", GUEST))) == ([], "menu" in text)


def test_a_reader_must_pass_every_acl(site, shelf):
    shelf.put("a", "alpha", readers=(OWNER, GUEST), restricted_to=(OWNER, STAFF))
    site.sync()
    assert [
        bool(site.found("alpha", "--as", user) or site.documents("--as", user)) for user in (OWNER, GUEST, STAFF)
    ] == [True, False, False]
    assert "restricted" in site.json("explain", GUEST, "a")["reasons"][0]
    assert site.sessions()[0]["metadata"]["source_record_metadata"]["acl_metadata"]["readers"] == [OWNER]
    shelf.put("a", "BOOM", readers=(OWNER, STAFF), restricted_to=None)
    site.sync()
    with site.store.read() as tx:
        (row,) = export.documents(tx).read_all().to_pylist()
    assert [acl["readers"] for acl in row["required_grants"]] == [[OWNER, STAFF], [OWNER, GUEST]]
    assert (row["acl_metadata"]["readers"], "grants" in row) == ([OWNER], False)


@pytest.mark.parametrize(
    ("pipeline", "access", "days"),
    [
        ({"trigger": {"type": "interval", "duration": "PT1H"}}, {}, 7),
        ({"trigger": {"type": "on_change", "maxInterval": "P3D"}}, {}, 9),
        ({"trigger": {"type": "cron", "expression": "@monthly"}}, {}, 93),
        ({"trigger": {"type": "cron", "expression": "*/5 9-17 * * 1-5"}}, {}, 3 * (3 - 535 / 1440)),
        ({"trigger": {"type": "cron", "expression": "@hourly"}, "source": {"permissionSweep": "P4D"}}, {}, 12),
        ({"trigger": {"type": "cron", "expression": "@hourly"}, "source": {"acl": {"readers": [OWNER]}}}, {}, None),
        ({"trigger": {"type": "cron", "expression": "@hourly"}}, {"maxAclAge": "never"}, None),
        ({}, {}, None),
    ],
)
def test_the_permissions_of_a_pipeline_that_should_be_running_expire(sqlite_site, pipeline, access, days):
    site, shelf = sqlite_site, Shelf(sqlite_site)
    site.configure(access=access, pipelines={"docs": pipeline})
    shelf.put("a", "alpha")
    site.sync()
    searcher = Searcher(site.store, site.settings)
    for age, is_open in (((days or 999) - 0.01, True), ((days or 999) + 0.01, days is None)):
        site.sql(f"UPDATE pipelines SET swept_at = {time.time() - age * 86_400}")
        assert bool(searcher.search("alpha", Caller(user=OWNER))) == bool(site.documents("--as", OWNER)) == is_open
    assert ("too old" in site.cli("status").out) == (days is not None)
    site.sync()
    assert searcher.search("alpha", Caller(user=OWNER))


def test_a_password_hides_the_old_text_and_other_failures_keep_it(site):
    for name in ("locked.pdf", "damaged.pdf"):
        site.write(name, samples.pdf(samples.line("alpha")))
    site.sync()
    site.write("damaged.pdf", "%PDF-1.4 cut")
    for content in (samples.locked_pdf(), "%PDF-1.4 cut"):
        site.write("locked.pdf", content)
        site.sync()
        assert (site.found("alpha"), site.status()["hidden_by_reason"]) == (["damaged.pdf"], {"encrypted": 1})
    site.write("locked.pdf", samples.pdf(samples.line("beta")))
    site.sync()
    assert site.found("beta") == ["locked.pdf"]
