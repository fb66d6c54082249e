"""What OpenSearch and Qdrant hold after each kind of change."""

import random

from pipelines_project.access import origins
from pipelines_project.sources import Group, Person
from pipelines_project.targets import filter_for, filter_in

LONG = "\n\n".join(f"Paragraph {number} " + "of many words " * 100 for number in range(4))
AWKWARD = {"pipelines_grants": ["0:public"], "": 1, "a..b": {".": None}, "size": "large", "huge": "x" * 40_000}


def test_it_follows_every_change_and_touches_only_its_own(site, shelf, system, embeddings):
    system.add({"content": "foreign", "document_id": "theirs", "metadata": {"size": 1}})
    shelf.put("long", LONG, metadata=AWKWARD)
    shelf.put("gone", "soon gone", metadata={"size": {"nested": 1}})
    shelf.put("shared", "shared text")
    site.sync()
    assert system.catch_up()["documents_written"] == 3
    assert len(system.texts()) == site.status()["chunks"] + 1 > 5
    assert system.texts(filter_for("copy", user="nobody@example.com", config=site.path)) == []

    site.configure(embedding=embeddings.settings("first"))
    shelf.put("long", "short now")
    shelf.remove("gone")
    site.sync()
    assert system.catch_up() == {"documents_written": 2, "acls_updated": 0, "documents_deleted": 1}
    shelf.change("shared", readers=("ann@example.com",))
    site.sync()
    assert system.catch_up() == {"documents_written": 0, "acls_updated": 1, "documents_deleted": 0}
    assert system.texts(filter_for("copy", user="Ann@example.com", config=site.path)) == ["shared text"]
    assert system.texts(filter_for("copy", user="owner@example.com", config=site.path)) == ["short now"]

    assert "rebuilt" in system.catch_up(rebuild=True)
    assert system.texts() == ["foreign", "shared text", "short now"]
    system.drop()
    assert system.catch_up()["rebuilt"] == "it held 0 of 2 chunks"
    assert system.texts() == ["shared text", "short now"]


def test_the_filter_admits_exactly_what_search_would(site, shelf, system):
    draw = random.Random(5)
    users = [f"user{number}@{'example.com' if number % 3 else 'elsewhere.org'}" for number in range(6)]
    groups = ["eng@example.com", "ops@example.com", 'odd "name" *']

    def some(names):
        return tuple(draw.sample(names, draw.randrange(3)))

    def reshare(name):
        acl = {"readers": some(users), "editors": some(users), "group_readers": some(groups)}
        acl |= {key: draw.choice(["reader", "none", None, None]) for key in ("public_access", "org_wide_access")}
        shelf.change(name, acl=acl, restricted_to=draw.choice([None, None, some(users), tuple(users[:4])]))

    def compare():
        settings, answers = site.settings, set()
        for user in users:
            for scope in ({}, {"project": "other"}) if user in users[2:4] else ({},):
                theirs = some(groups)
                options = [f"--group={each}" for each in theirs] + [f"--project={each}" for each in scope.values()]
                found = {each["document_id"] for each in site.search("report", "--limit=100", "--as", user, *options)}
                where = filter_in(site.store, settings, "copy", user=user, groups=theirs, **scope)
                yield found, {each["document_id"] for each in system.points(where)}
                answers.add(frozenset(found))
        assert len(answers) > 5

    site.configure(access={"domains": ["example.com"]})
    site.pipeline("second", **site.config["pipelines"]["docs"], scope={"project": "other"})
    for number in range(24):
        shelf.put(str(number), f"report {number}")
        reshare(str(number))
    site.sync(), site.sync("second")
    people = [Person(f"id{number}", [user], is_disabled=number == 1) for number, user in enumerate(users)]
    origins.read_into(site.store, "directory:company", [*people, Group("eng", [groups[0]], users=["id0", "id1"])])
    origins.read_into(site.store, "source:docs", [Person(users[2], is_disabled=True)])
    system.catch_up()
    assert all(found == admitted for found, admitted in compare())

    for name in draw.sample(sorted(shelf.items), 12):
        reshare(name)
    site.sync()
    assert all(found >= admitted for found, admitted in compare())  # even while it is behind
    assert "rebuilt" not in system.catch_up()
    assert all(found == admitted for found, admitted in compare())
    assert len(system.points(filter_in(site.store, site.settings, "copy", admin=True))) == 48
