from contextlib import closing

import pytest

from pipelines_project.model.access import Acl
from pipelines_project.model.errors import ConfigError, MalformedError, PermissionsError
from pipelines_project.sources import Group, Person
from pipelines_project_tests.sources.confluence.fake import ANONYMOUS, LICENSED, OWNER, READ, READER, User
from pipelines_project_tests.sources.helpers import pages, records


def permissions(wiki, **settings):
    with closing(wiki.open(**settings)) as connector:
        return {key: record.permissions for key, record in records(connector).items()}


def people(wiki, **settings):
    with closing(wiki.open(**settings)) as connector:
        entries = list(connector.people())
    groups = {each.id: sorted(each.users) for each in entries if isinstance(each, Group)}
    return {each.id: each for each in entries if isinstance(each, Person)}, groups


def test_roles_follow_the_space_and_the_pages_own_edit_restriction(wiki):
    writes = READ | {"create/page", "create/comment"}
    wiki.spaces["HR"] |= {OWNER: writes, READER: writes, ("group", "typists"): {"create/page"}}
    locked = wiki.add("Locked", edit=[OWNER])
    child, post = wiki.add("Child", locked), wiki.add("Post", kind="blogpost")
    found = permissions(wiki)
    nothing = {"group_editors": (), "group_commenters": (), "public_access": "none", "org_wide_access": "none"}
    expected = Acl(editors=("owner",), commenters=("reader",), readers=(), group_readers=("staff",), **nothing)
    assert found[locked.id].reported() == expected
    assert (found[child.id].acl.editors, found[post.id].acl.editors) == (("owner", "reader"), ())
    groups = ("docs:staff",) if wiki.user_prefix else ("docs:staff", "staff")
    assert found[child.id].grants.group_readers == groups


def test_what_is_reported_passes_every_layer(wiki):
    wiki.spaces["HR"] = {OWNER: READ, READER: READ}
    page = wiki.add("Child", wiki.add("Parent", view=[OWNER]), view=[OWNER, READER])
    assert permissions(wiki)[page.id].reported().readers == ("owner",)


def test_an_unreadable_ancestor_closes_all_below_it_even_under_the_operators_acl(wiki):
    secret = wiki.add("Layoffs", kind=wiki.folder_kinds[0], is_hidden=True)
    page, other = wiki.add("Plan", secret), wiki.add("Other")
    file = wiki.attach("plan.txt", page)
    for settings in ({}, {"acl": {"public_access": "reader"}, "exclude": ["Layoffs/"]}):
        found = permissions(wiki, **settings)
        assert {key for key, each in found.items() if isinstance(each, MalformedError)} == {page.id, file.id}
        assert "Layoffs" not in str(found[page.id]) and other.id in found


@pytest.mark.parametrize("reply", [{"status": 404}, {"status": 500}, {"status": 200, "body": b'{"restrictions": {}}'}])
def test_an_ancestors_unreadable_restriction_closes_all_below_it_and_is_asked_once(wiki, reply):
    parent, other = wiki.add("Parent"), wiki.add("Other")
    below = [wiki.add(f"Child {number}", parent) for number in range(3)]
    with wiki.failing(f"/{parent.id}/restriction/byOperation/read.*limit=(200|100|50|25|12|6|3|1)$", **reply) as met:
        found = permissions(wiki)
    assert all(isinstance(found[each.id], PermissionsError) for each in (parent, *below))
    assert found[other.id].grants.group_readers and (len(met()) == 1 or reply["status"] == 500)


def test_a_space_whose_permissions_are_refused_is_hidden_and_the_others_go_on(wiki):
    wiki.spaces["IT"] = wiki.spaces["HR"]
    wiki.add("Pay")
    page = wiki.add("Printers", space="IT")
    with wiki.failing("HR/permissions", 403), closing(wiki.open()) as connector:
        listed = pages(connector)
        assert list(connector.people())
    assert [(gap.prefix, gap.denied) for each in listed for gap in each.gaps] == [("HR/", True)]
    assert [record.id for each in listed for record in each.records] == [page.id]


def test_view_restricted_without_readers_admits_nobody(cloud):
    child = cloud.add("Child", cloud.add("Parent", view=[], edit=[OWNER]))
    assert permissions(cloud)[child.id].grants.principals() == {}
    with cloud.failing("restriction-state", 403):
        assert isinstance(permissions(cloud)[child.id], PermissionsError)


def test_a_site_without_restriction_states_has_its_lists_believed(cloud):
    cloud.has_states = False
    restricted, plain = cloud.add("Restricted", view=[OWNER]), cloud.add("Plain")
    found = permissions(cloud)
    assert (found[restricted.id].acl.readers, found[plain.id].acl.group_readers) == (("owner",), ("staff",))


def test_anonymous_access_that_cant_be_confirmed_grants_nothing(wiki):
    wiki.spaces["HR"][ANONYMOUS], wiki.admits_anonymous = READ | {"create/page"}, True
    page = wiki.add("Welcome")
    assert permissions(wiki)[page.id].grants.public_access == "reader"
    with wiki.failing("permission/check|api/permissions/anonymous", 403):
        assert permissions(wiki)[page.id].grants.public_access == "none"


def test_licensed_users_are_not_the_whole_organisation_nor_guests(cloud):
    cloud.spaces["HR"] = {LICENSED: READ, ("user", "guest"): READ}
    cloud.users["guest"] = User("guest@partner.example", is_guest=True)
    cloud.groups["team"] = [READER, ("user", "guest")]
    page = cloud.add("Welcome")
    found, (persons, groups) = permissions(cloud)[page.id], people(cloud)
    assert found.acl.org_wide_access == "reader"
    assert found.grants.principals().keys() == {"group:docs:LICENSED", "user:guest"}
    assert (groups["docs:LICENSED"], groups["docs:team"]) == (["owner", "reader"], ["reader"])
    assert not persons["guest"].is_disabled


def test_site_groups_are_asked_for_or_named(cloud):
    cloud.site_groups, cloud.groups["team"] = [], [READER]
    with pytest.raises(ConfigError, match="List those groups in `siteGroups`"):
        people(cloud)
    with pytest.raises(ConfigError, match="has no group teem"):
        people(cloud, siteGroups=["teem"])
    persons, _ = people(cloud, siteGroups=["The team"])
    assert {name: each.is_disabled for name, each in persons.items()} == {"owner": True, "reader": False}


def test_accounts_are_looked_up_in_batches_and_never_by_display_name(cloud):
    cloud.page_size = 200
    cloud.users |= {f"u{number}": User(None) for number in range(300)}
    cloud.groups["staff"] = [("user", name) for name in cloud.users]
    persons, _ = people(cloud)
    assert len(persons) == 302 and not any(each.is_disabled for each in persons.values())
    assert [name for name, each in persons.items() if each.aliases] == ["owner", "reader"]


def test_an_older_data_center_has_its_groups_read_without_the_newer_routes(data_center):
    data_center.groups["r&d/lab"] = [READER]
    with data_center.failing("groupmember|admin/users", 404):
        persons, groups = people(data_center)
    assert (groups["docs:staff"], groups["docs:r&d/lab"]) == (["docs:owner", "docs:reader"], ["docs:reader"])
    assert not persons["docs:reader"].is_disabled
