import pytest

from pipelines_project.model.errors import ConfigError, RecordError
from pipelines_project.sources import Group, Person
from pipelines_project_tests.sources.drives.fake import Reply


def groups(box):
    return {each.id: each.users for each in box.connector(emailAliases=False).people() if isinstance(each, Group)}


def test_people_have_their_confirmed_addresses_and_outside_members_their_login(box):
    member = box.user("a@example.com", aliases=[("a@old.example", True), ("boss@example.com", False)])
    box.user("b@example.com", "inactive")
    box.user("c@example.com", "cannot_delete_edit_upload")
    box.group(member, box.user("guest@partner.example", is_managed=False))
    box.group()
    assert list(box.connector().people()) == [
        Person("docs:1", ["owner@example.com"]),
        Person("docs:2", ["a@example.com", "a@old.example"]),
        Person("docs:3", ["b@example.com"], is_disabled=True),
        Person("docs:4", ["c@example.com"]),
        Group("docs:1", users=["docs:2", "guest@partner.example"]),
        Group("docs:2", users=[]),
    ]
    with box.failing("/users/2/email_aliases", 403):
        assert Person("docs:2", ["a@example.com"]) in list(box.connector().people())


def test_members_past_the_last_offset_are_read_from_their_side(box):
    box.offset_limit = 1000
    guest, late = box.user("guest@partner.example", is_managed=False), box.user("late@example.com")
    box.group(*[guest] * 11_000, late)
    assert groups(box) == {"docs:1": ["docs:3", "guest@partner.example"]}


def test_groups_past_the_last_offset_are_read_from_their_members_side(box):
    box.group()
    box.group(box.owner)
    first_of_many = Reply({"entries": [{"type": "group", "id": "1"}], "limit": 1000, "total_count": 11_001})
    with box.when(lambda request: request.path.endswith("/groups"), lambda _: first_of_many) as met:
        assert groups(box) == {"docs:1": [], "docs:2": ["docs:1"]}
        assert met()[-1].query["offset"] == "10000"


def test_a_partial_read_raises_but_a_deleted_group_is_empty(box):
    box.group(box.owner)
    with box.failing("/memberships", 404):
        assert groups(box) == {"docs:1": []}
    with box.failing("/memberships", 500), pytest.raises(RecordError):
        groups(box)
    with box.failing("/memberships", 403), pytest.raises(ConfigError, match=r"manage_managed_users.*manage_groups"):
        groups(box)
