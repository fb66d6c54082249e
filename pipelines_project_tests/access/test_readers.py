"""What is read of Entra, Google Workspace and a site's groups, and what a failure says."""

from contextlib import closing

import pytest

from pipelines_project.access.directories import entries
from pipelines_project.model.errors import ConfigError, UnavailableError
from pipelines_project.sources import Group
from pipelines_project.sources.memberships import THREADS, with_members
from pipelines_project_tests.access.company import SiteGroup, Team, User


def read(site):
    return {entry.id: entry for entry in entries(site.settings, "company")}


def test_only_addresses_that_the_vendor_vouches_for_are_aliases(vendor, sqlite_site):
    vendor.users = [ann := User("ann")]
    assert set(read(sqlite_site)[ann.id].aliases) - {"ann@corp.example"} == {ann.email, ann.alias}


def test_a_group_deleted_during_the_read_is_left_out_and_any_other_failure_raises(vendor, sqlite_site):
    vendor.users = [User(f"user{number}") for number in range(7)]
    vendor.teams = [gone := Team("gone", vendor.users), kept := Team("kept", vendor.users)]

    def is_later_page(request):
        return gone.id in request.path and {"skip", "pageToken"} & request.query.keys()

    with vendor.when(is_later_page, lambda _: vendor.error(500, "backendError")), pytest.raises(UnavailableError):
        read(sqlite_site)
    with vendor.when(is_later_page, lambda _: vendor.teams.remove(gone), times=1):
        found = read(sqlite_site)
    assert gone.id not in found and found[kept.id].users == [user.id for user in vendor.users]


def test_throttling_and_an_expired_token_are_outlasted(vendor, sqlite_site):
    vendor.users, vendor.teams = [ann := User("ann")], [team := Team("team", [ann])]
    expire = vendor.when(lambda request: request.path.endswith("/groups"), lambda _: vendor.tokens.clear(), times=1)
    with expire, vendor.throttle(matches=lambda request: request.path.endswith("/members")) as met:
        assert read(sqlite_site)[team.id].users == [ann.id]
    assert len(met()) > 1


def test_groups_are_read_only_a_little_ahead():
    listed = iter({"id": str(number)} for number in range(1000))
    with closing(with_members(listed, lambda group: [Group(group["id"])])) as groups:
        assert next(groups).id == "0"
    assert int(next(listed)["id"]) <= 5 * THREADS


@pytest.mark.parametrize("right", ["User.Read.All", "GroupMember.Read.All", "Member.Read.Hidden"])
def test_check_names_a_right_that_entra_lacks(entra, sqlite_site, right):
    entra.users, entra.teams = [User("ann")], [Team("open"), Team("board", owners=[], is_hidden=True)]
    assert sqlite_site.json("check", "company")["directories"][0]["found"] == "Read 1 people and a group's members."
    entra.roles = [each for each in entra.roles if each != right] + ["User.ReadBasic.All"]
    result = sqlite_site.cli("check", "company")
    assert result.code == 1 and "directories.company: failed" in result.out and right in result.out


def test_google_says_whom_to_impersonate_and_what_to_delegate(workspace, sqlite_site):
    workspace.my_drive("ann@example.com")
    sqlite_site.configure(directories={"company": {"impersonate": "ann@example.com"}})
    with pytest.raises(ConfigError, match="must name an administrator"):
        read(sqlite_site)
    workspace.delegated = False
    with pytest.raises(ConfigError, match=r"delegation for .*user\.readonly and .*group\.readonly"):
        read(sqlite_site)


def test_site_groups_are_read_unless_the_app_has_only_a_secret(entra, sqlite_site):
    ann = User("ann")
    entra.site_groups = [members := SiteGroup(5, "Members", [ann]), SiteGroup(6, "SharingLinks.a.Flexible.b", [ann])]
    entra.put("a.txt", b"report")
    entra.grant("a.txt", entra.read_by(members))
    with entra.failing("/sitegroups", 403):
        assert "SharePoint API" in sqlite_site.cli("check", "docs").out
    sqlite_site.sync()
    assert (
        sqlite_site.found("report", "--as", ann.email) == sqlite_site.found("report", "--group", "docs:Members") != []
    )
    status = sqlite_site.json("status")
    assert {each["origin"]: each["groups"] for each in status["origins"]} == {"directory:company": 0, "source:docs": 1}
    assert status["unmatched_principals"] == 0
    with closing(entra.connector()) as connector:
        assert connector.people() is None


def test_a_site_group_gains_nothing_by_taking_anothers_title(entra, sqlite_site):
    sqlite_site.pipeline(source={"permissionSweep": "PT6H"})
    entra.site_groups = [board := SiteGroup(5, "Board", [User("ann")]), staff := SiteGroup(6, "Staff", [User("bob")])]
    record = entra.put("a.txt", b"report")
    entra.grant("a.txt", entra.read_by(board))
    sqlite_site.sync()
    board.title, staff.title = "Old board", "Board"
    sqlite_site.sync()
    assert [sqlite_site.found("report", "--as", f"{name}@example.com") for name in ("ann", "bob")] == [[record], []]
