"""On random wikis, search's answer is that of a model of Atlassian's rules that shares no code with the connector."""

from contextlib import closing
from random import Random

from pipelines_project.model.access import principal
from pipelines_project.model.people import roster_of
from pipelines_project.model.standing import Link, standing_of
from pipelines_project_tests.sources.confluence.fake import ANONYMOUS, LICENSED, READ, User
from pipelines_project_tests.sources.confluence.fake_cloud import FakeCloud
from pipelines_project_tests.sources.helpers import records

NAMES = [f"u{number}" for number in range(7)]


def grow(wiki, random):
    is_cloud = isinstance(wiki, FakeCloud)
    wiki.reset()
    wiki.page_size, wiki.admits_anonymous, wiki.uses_roles = 5, random.random() < 0.6, random.random() < 0.5
    wiki.users |= {name: User(f"{name}@example.com", is_active=random.random() < 0.85) for name in NAMES}
    users = [("user", name) for name in NAMES]
    groups = [("group", name) for name in ("g0", "g1", "g2" if is_cloud else "r&d/g2", "staff")]
    for place, (_, name) in enumerate(groups):
        nested = [] if is_cloud else [each for each in groups[:place] if random.random() < 0.3]
        wiki.groups[name] = wiki.groups.get(name, []) + random.sample(users, 5 if name == "staff" else 3) + nested
    classes = [ANONYMOUS, LICENSED, ("class", "jsm-project-admins")] if is_cloud else [ANONYMOUS]
    for key in ("HR", "IT"):
        operations = [READ, READ, READ | {"create/page"}, {"export/space"}]
        wiki.spaces[key] = {each: random.choice(operations) for each in random.sample(users + groups + classes * 2, 5)}
        tree = [wiki.add("Home", space=key)]
        for number in range(7):
            kind = random.choice(["page", "page", "blogpost", random.choice(wiki.folder_kinds)])
            view = random.sample(users + groups * 2, random.randint(1, 7)) if random.random() < 0.45 else None
            place = {"space": key} if kind == "blogpost" else {"parent": random.choice(tree[-3:])}
            item = wiki.add(f"Item {number}", kind=kind, view=view, edit=random.sample(users, number % 2), **place)
            tree += [item] * (kind != "blogpost")
            if kind in ("page", "blogpost") and random.random() < 0.3:
                wiki.attach("file.txt", item)


def may_read(wiki, name, item):
    held = {("user", name)}
    while more := {("group", group) for group, members in wiki.groups.items() if held & {*members}} - held:
        held |= more
    if name is None or not wiki.users[name].is_active or ("group", "staff") not in held:
        held = set()
    else:
        held.add(LICENSED)
    if wiki.admits_anonymous:
        held.add(ANONYMOUS)
    if not any("read/space" in wiki.spaces[item.space].get(each, ()) for each in held):
        return False
    while item and (item.view is None or held.intersection(item.view)):
        item = item.parent
    return item is None


def search_admits(roster, user, permissions):
    links = [Link(name, also, "source:docs") for name, others in roster.links.items() for also in others]
    held = standing_of([principal("user", user)] if user else [], links, (), (), ["example.com"]).principals
    held = {"public"} if held & roster.disabled else held
    return all(held & acl.principals().keys() for acl in permissions.required)


def test_readers_are_those_of_the_model(wiki):
    answers = set()
    for seed in range(12):
        grow(wiki, Random(seed))
        with closing(wiki.open()) as connector:
            roster, listed = roster_of(connector.people(), joins_names=False), records(connector)
        assert listed.keys() == {key for key, each in wiki.items.items() if each.kind in connector.settings.content}
        for key, record in listed.items():
            assert search_admits(roster, None, record.permissions) == may_read(wiki, None, wiki.items[key])
            for name in NAMES:
                answers.add(expected := may_read(wiki, name, wiki.items[key]))
                for user in (f"{name}@example.com", wiki.user_prefix + name):
                    assert search_admits(roster, user, record.permissions) == expected, (seed, key, user)
    assert answers == {True, False}
