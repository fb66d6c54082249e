"""From Box to search, through real runs."""

import json

from pipelines_project.sync.pipeline import Pipeline
from pipelines_project.sync.watching import Watch, decide
from pipelines_project_tests.sources.box.fake import link


def test_search_follows_groups_and_accounts(box, sqlite_site):
    site = sqlite_site
    site.pipeline(source=box.source())
    leaver, mover = box.user("leaver@example.com"), box.user("mover@example.com", aliases=[("m@old.example", True)])
    deleted, guest = box.user("deleted@example.com"), box.user("guest@partner.example", is_managed=False)
    team = box.group(leaver, mover)
    note = box.put("team/deep/plan.boxnote", json.dumps({"atext": {"text": "A heron"}}).encode())
    box.grant("team", *map(box.invite, (team, leaver, deleted, guest)))
    callers = [*(user["login"] for user in (guest, leaver, mover, deleted)), "m@old.example", "other@example.com"]

    def who_finds():
        site.sync()
        return [caller for caller in callers if site.found("heron", "--as", caller) == [note]]

    assert who_finds() == callers[:-1]
    box.groups[team["id"]].remove(mover)
    box.users[leaver["id"]]["status"] = "inactive"
    box.users[deleted["id"]]["is_managed"] = False
    assert who_finds() == [guest["login"]]
    assert box.downloads() == 1 and site.found("atext") == []


def test_without_the_scopes_direct_grants_work_and_folders_names_stay_private(box, sqlite_site):
    site, reader = sqlite_site, ("--as", "reader@example.com")
    site.pipeline(source=box.source())
    box.may_manage = False
    plan = box.put("layoffs/plan.txt", b"A heron")
    box.share("layoffs/plan.txt", True)
    box.set_link("layoffs/plan.txt", link())
    assert "manage_groups" in site.sync()["groups_unread"]
    (hit,) = site.search("heron", *reader)
    shown = json.dumps(hit) + site.cli("documents", "show", hit["document_id"], "--json", *reader).out
    assert f"https://app.box.com/file/{plan}" in shown and "layoffs" not in shown and "opens-the-file" not in shown
    assert site.found("layoffs", *reader) == site.found("heron", "--as", "other@example.com") == []
    site.pipeline(source={"showPaths": True})
    assert site.found("heron", "--under", "layoffs", *reader) == [plan]


def test_check_and_on_change(box, sqlite_site):
    site = sqlite_site
    site.pipeline(source=box.source(), trigger={"type": "on_change"})
    box.put("a.txt", b"Text")
    assert site.cli("check").code == 0
    with box.hide_permissions(""):
        result = site.cli("check", "--json")
    assert result.code != 0 and "make the account a co-owner" in result.out

    pipeline, watch = Pipeline("docs", site.settings, site.store), Watch()
    assert decide(pipeline, Pipeline.connect, watch)[0]
    site.sync()
    assert decide(pipeline, Pipeline.connect, watch) == (False, "Nothing changed.")
    box.share("a.txt", True)
    assert decide(pipeline, Pipeline.connect, watch) == (True, "the source changed")
