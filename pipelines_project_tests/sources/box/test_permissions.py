from datetime import datetime
from random import Random

from pipelines_project.model.access import Acl
from pipelines_project.model.errors import PermissionsError
from pipelines_project.model.people import roster_of
from pipelines_project.model.standing import Link, standing_of
from pipelines_project.sources.testing import Replica
from pipelines_project_tests.sources.box.fake import FUTURE, PAST, link, number
from pipelines_project_tests.sources.helpers import records

DOWNLOADERS = ["co-owner", "editor", "viewer", "viewer uploader"]
PREVIEWERS = ["previewer", "previewer uploader"]


def test_the_acl_has_logins_and_the_grants_have_ids_too(box):
    file = box.put("team/a.txt", b"Text")
    editor, viewer, team = box.user("editor@example.com"), box.user("viewer@example.com"), box.group()
    box.grant("team", box.invite(editor, "viewer uploader"), box.invite(team, "previewer", expires_at=FUTURE))
    gone = box.user("gone@example.com") | {"is_active": False}
    box.grant(
        "team/a.txt", box.invite(editor), box.invite(viewer), box.invite(gone), box.invite(None, status="pending")
    )
    box.set_link("team", link("company", "can_edit"))
    (replica := Replica(box.connector)).sync()
    permissions = replica.records[file].permissions
    assert permissions.acl == Acl(
        owners=("owner@example.com",),
        editors=("editor@example.com",),
        commenters=("viewer@example.com",),
        readers=(),
        group_editors=(),
        group_commenters=("1",),
        group_readers=(),
        public_access="none",
        org_wide_access="editor",
    )
    grants = permissions.grants
    assert (grants.editors, grants.group_commenters) == (("docs:2", "editor@example.com"), ("docs:1",))
    assert grants.org_wide_access == "none"
    assert replica.state["sweep_by"] == datetime.fromisoformat(FUTURE).timestamp()


def test_only_a_refusal_above_the_folder_is_passed_over(box, caplog):
    inner, outer = box.put("team/a.txt", b"A"), box.put("b.txt", b"B")

    def hidden():
        return {key for key, each in records(box.connector()).items() if isinstance(each.permissions, PermissionsError)}

    above = f"/folders/{number(box.above)}"
    for ending, status in ((above, 404), (f"{above}/collaborations", 403)):
        with box.failing(ending, status):
            assert hidden() == set()
    assert f"{above}, above `folderId`" in caplog.text
    with box.failing(f"{above}/collaborations", 500):
        assert hidden() == {inner, outer}
    with box.hide_permissions("team") as met:
        assert hidden() == {inner} and len(met()) == 1
    with box.hide_permissions(""):
        assert hidden() == {inner, outer}


def test_the_operators_acl_spares_reading_collaborations(box):
    file = box.put("team/a.txt", b"Text")
    assert records(box.connector(acl={"readers": ["a@example.com"]}))[file].permissions.grants.readers
    assert box.count("/collaborations") == 0


def may_read(box, user, file, trust_links, previewers):
    """Box's rules: access flows down, and only adds up."""
    account = box.users[user["id"]]

    def is_let_in_by_link(node):
        shared = node.extra.get("shared_link")
        if not (trust_links and shared) or shared["is_password_enabled"] or shared["unshared_at"] == PAST:
            return False
        if shared["effective_permission"] not in ["can_edit", "can_download", *["can_preview"] * previewers]:
            return False
        is_colleague = account["is_managed"] and account["status"] != "inactive"
        is_for_them = is_colleague and not node.extra["is_externally_owned"]
        return shared["effective_access"] == "open" or (shared["effective_access"] == "company" and is_for_them)

    def is_let_in_by(grant):
        to = grant["accessible_by"]
        return (
            (user in box.groups[to["id"]] if to["type"] == "group" else to == user)
            and grant["role"] in DOWNLOADERS + PREVIEWERS * previewers
            and (grant["status"], grant["expires_at"]) in (("accepted", None), ("accepted", FUTURE))
        )

    invited = user == file.extra["owner"] or any(is_let_in_by(grant) for node in file.lineage for grant in node.grants)
    return (invited and account["status"] != "inactive") or any(map(is_let_in_by_link, file.lineage))


def principals_of(login, roster):
    if f"user:{login}" in roster.disabled:
        return {"public"}
    links = [Link(name, also, "source:docs") for name, others in roster.links.items() for also in others]
    return standing_of([f"user:{login}"], links, (), (), ["example.com"]).principals


def test_random_trees_agree_with_a_model_of_boxs_rules(box):
    random, outcomes = Random(1), []
    box.page_size = 20
    statuses = ("active", "active", "active", "inactive", "cannot_delete_edit")
    users = [box.user(f"user{index}@example.com", status) for index, status in enumerate(statuses)]
    users += [box.user(f"guest{index}@partner.example", is_managed=False) for index in range(2)]
    groups = [box.group() for _ in range(4)]

    def reshare(node):
        node.grants = [
            box.invite(
                random.choice(users + groups),
                random.choice([*DOWNLOADERS, *PREVIEWERS, "uploader", "a role to come"]),
                random.choice(["accepted"] * 4 + ["pending", "rejected"]),
                random.choice([None, None, PAST, FUTURE]),
            )
            for _ in range(random.choice([0, 0, 1, 2, 3]))
        ]
        shared = link(
            random.choice(["open", "company", "company", "collaborators"]),
            random.choice(["can_edit", "can_download", "can_preview", "no_access"]),
            is_password_enabled=random.random() < 0.2,
            unshared_at=random.choice([None, None, PAST, FUTURE]),
        )
        node.extra = {
            "shared_link": shared if random.random() < 0.3 else None,
            "owner": random.choice([box.owner] * 4 + users[2:4]),
            "is_externally_owned": random.random() < 0.3,
        }
        box.changed(node, reshared=True)

    for tree in range(12):
        box.top = box.add(f"tree {tree}", above := box.add(f"above {tree}", box.all_files))
        folders = [box.top]
        for index in range(4):
            folders.append(box.add(f"folder {index}", random.choice(folders)))
        files = [box.add(f"{index}.txt", random.choice(folders), b"Text") for index in range(6)]
        for node in (above, *folders, *files):
            reshare(node)
        for group in groups:
            box.groups[group["id"]] = random.sample(users, random.randrange(5))
        trust_links, previewers = tree % 2 == 0, tree % 3 != 0
        options = {"trustLinks": trust_links, "allowPreviewers": previewers, "emailAliases": False}
        roster = roster_of((connector := box.connector(**options)).people(), joins_names=False)
        connector.close()
        replica = Replica(lambda: box.connector(**options))  # noqa: B023
        for sweep in (True, False):
            replica.sync(sweep)
            for user in users:
                held = principals_of(user["login"], roster)
                ours = [bool(held & replica.readers(file.id)) for file in files]
                assert ours == [may_read(box, user, file, trust_links, previewers) for file in files], (tree, user)
                outcomes += ours
            for node in random.sample([above, *folders, *files], 3):
                reshare(node)
            moved = random.choice([*folders[1:], *files])
            moved.parent = random.choice([folder for folder in folders if moved not in folder.lineage])
            box.changed(moved)
    assert 0.2 < sum(outcomes) / len(outcomes) < 0.8
