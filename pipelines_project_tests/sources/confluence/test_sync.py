"""From the first sync to search."""

import json

import pytest
from dagster import DagsterInstance

from pipelines_project_tests.orchestration.helpers import Sensor
from pipelines_project_tests.sources.confluence.fake import OWNER, READER, User

AS_READER = "--as", "reader@example.com"


@pytest.fixture
def site(sqlite_site):
    return sqlite_site


def test_a_member_finds_a_page_until_removed_or_disabled(wiki, site):
    wiki.groups["team"] = [READER]
    wiki.groups["department"] = [("group", "team")] if wiki.user_prefix else wiki.groups["team"]
    page = wiki.add("Plan", wiki.add("Layoffs", view=[("group", "department")], body=""), view=[OWNER, READER])
    both = sorted([page.id, wiki.attach("figures.txt", page).id])
    site.pipeline(source=wiki.source())

    def found_after_sync():
        assert site.sync()["status"] == "completed"
        return site.found("heron", *AS_READER)

    assert found_after_sync() == both
    assert site.found("heron", "--as", "owner@example.com") == []
    wiki.groups["team"].clear()
    assert found_after_sync() == []
    wiki.groups["team"].append(READER)
    assert found_after_sync() == both
    wiki.users["reader"].is_active = False
    assert found_after_sync() == []
    assert site.found("heron", "--as", f"{wiki.user_prefix}reader", "--group", "docs:department") == []
    assert wiki.downloads() == 1


def test_ancestors_titles_are_kept_from_readers_until_show_paths(cloud, site):
    page = cloud.add("Plan", cloud.add("Layoffs", kind="folder"))
    both = sorted([page.id, cloud.attach("figures.txt", page).id])
    site.pipeline(source=cloud.source())
    site.sync()
    assert {hit["path"] for hit in site.search("heron")} == {"HR/Layoffs/Plan.html", "HR/Layoffs/Plan/figures.txt"}
    hits = site.search("heron", *AS_READER)
    assert {hit["title"] for hit in hits} == {"Plan", "figures.txt"} and "Layoffs" not in json.dumps(hits)

    def ways():
        return [site.found("layoffs", *AS_READER), site.found("heron", "--under", "HR/Layoffs", *AS_READER)]

    assert ways() == [[], []]
    site.pipeline(source={"showPaths": True})
    assert ways() == [both, both]


def test_a_hidden_email_is_supplied_by_the_operator_and_a_token_may_give_the_group(cloud, site):
    cloud.users["reader"], page = User(None), cloud.add("Plan")
    site.pipeline(source=cloud.source())
    site.sync()
    assert (site.found("heron", *AS_READER), site.found("heron", *AS_READER, "--group", "staff")) == ([], [page.id])
    (aliases := site.root / "aliases.csv").write_text("relation,from,to\nalias,reader@example.com,reader\n")
    site.json("identities", "import", aliases)
    assert site.found("heron", *AS_READER) == [page.id]


def test_between_sweeps_only_new_content_has_its_permissions_read(cloud, site):
    edited, untouched = cloud.add("Edited"), cloud.add("Untouched")
    site.pipeline(source=cloud.source(permissionSweep="P1D"))
    site.sync()
    edited.view, edited.body, edited.version = [OWNER], "<p>A secret heron</p>", 2
    new = cloud.add("New")
    with cloud.failing(f"{untouched.id}/restriction") as met:
        site.sync()
    assert not met() and site.found("heron", *AS_READER) == [untouched.id, new.id]
    assert site.found("secret", "--as", "owner@example.com") == [edited.id]


def test_on_change_sees_a_new_restriction(cloud, site):
    page = cloud.add("Plan")
    site.pipeline(source=cloud.source())
    watcher = Sensor(site, DagsterInstance.ephemeral())
    assert watcher.launches()
    site.sync()
    assert not watcher.launches()
    page.view = [OWNER]
    assert watcher.launches()


def test_a_run_that_is_refused_its_only_space_fails_and_hides_it(cloud, site):
    page = cloud.add("Plan")
    site.pipeline(source=cloud.source())
    site.sync()
    with cloud.failing("HR/permissions", 403):
        assert (site.sync()["status"], site.found("heron", *AS_READER)) == ("failed", [])
    assert (site.sync()["records_processed"], site.found("heron", *AS_READER)) == (0, [page.id])


def test_check_names_a_missing_space(wiki, site):
    wiki.add("Plan")
    site.pipeline(source=wiki.source(spaceKeys=["HR"]))
    assert site.cli("check").code == 0
    site.pipeline(source={"spaceKeys": ["HR", "hr"]})
    result = site.cli("check", "--json")
    assert result.code != 0 and "no space with the key hr" in result.out
