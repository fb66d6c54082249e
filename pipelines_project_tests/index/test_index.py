import asyncio
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import pytest

import pipelines_project
from pipelines_project import Index
from pipelines_project.index import (
    ConfigError,
    ConflictError,
    ForbiddenError,
    NotFoundError,
    RecordError,
    TooLargeError,
    UnavailableError,
)
from pipelines_project_tests.net.server import Server
from pipelines_project_tests.shelf import Shelf

ANN, BOB = "ann@example.com", "bob@example.com"
CALLS = {
    "search": lambda index, **who: index.search("otters", **who),
    "get": lambda index, **who: index.get("id", **who),
    "documents": lambda index, **who: index.documents(**who),
    "chunks": lambda index, **who: index.chunks("id", **who),
    "submit": lambda index, **who: index.submit("otters", **who),
    "wait": lambda index, **who: index.wait("id", **who),
    "delete": lambda index, **who: index.delete("id", reason="old", **who),
    "changes": lambda index, **who: index.changes(**who),
    "chunk_table": lambda index, **who: index.chunk_table(**who),
}


def found(index, query, **options):
    return sorted(hit.content for hit in index.search(query, **options))


def test_every_call_says_whom_it_is_for(index):
    assert set(CALLS) == {name for name in vars(Index) if name[0] != "_"} - {"open", "close", "closed"}
    for who, cause in [
        ({}, "Say whom"),
        ({"user": None, "admin": False}, "Say whom"),
        ({"user": " "}, "Say whom"),
        ({"groups": ["staff"]}, "Say whom"),
        ({"user": ""}, "user: "),
        ({"user": 7}, "user: "),
        ({"user": ANN, "admin": True}, "takes no `user`"),
        ({"groups": ["staff"], "admin": True}, "takes no `user`"),
        ({"admin": "false"}, "admin: "),
        ({"admin": 1}, "admin: "),
        ({"user": ANN, "groups": "staff"}, "groups: "),
        ({"admin": True, "usr": ANN}, "usr: "),
        ({"admin": True, "agent": ""}, "agent: "),
    ]:
        for call in CALLS.values():
            with pytest.raises(ConfigError, match=cause):
                call(index, **who)
    assert index.documents(admin=True).total == 0


def test_a_closed_index_says_so(index):
    index.close()
    for call in CALLS.values():
        with pytest.raises(ConfigError, match="closed"):
            call(index, admin=True)
    assert not hasattr(pipelines_project, "Indexes")


def test_it_gives_what_the_command_line_does(sqlite_site):
    sqlite_site.chunking(chunkSize=200, chunkOverlap=0)
    sqlite_site.write("zoo/a.md", "# Otters\n\n" + "".join(f"Otters hold hands, {n} times. " for n in range(30)))
    sqlite_site.write("b.txt", "Otters float.")
    sqlite_site.sync()
    with Index.open(sqlite_site.path) as index:
        for options, flags in [
            ({"limit": 2, "offset": 1, "context": 1}, "--limit 2 --offset 1 --context 1"),
            ({"where": {"title": "b.txt"}, "mode": "keyword"}, "--where title=b.txt --mode keyword"),
            ({"under": "zoo", "per_document": 1}, "--under zoo --per-document 1"),
        ]:
            hits, results = index.search("otters", admin=True, **options), sqlite_site.search("otters", *flags.split())
            assert hits and [*map(asdict, hits)] == [{"context": None, "method": "keyword"} | r for r in results]
        (hit,) = hits
        assert replace(hit, title="Zoo", page=3).citation == "Zoo (zoo/a.md), page 3, Otters"
        assert replace(hit, title="a.md").citation == "zoo/a.md, Otters"
        assert replace(hit, title=None, path=None, source_url=None, section=None).citation == hit.document_id
        document = index.get(hit.document_id, admin=True)
        assert asdict(document).keys() == sqlite_site.json("documents", "show", document.id).keys()
        assert document.raw_content.startswith("# Otters") and document.created_at.tzinfo
        assert index.chunks(document.id, admin=True)[hit.chunk_index].content == hit.content
        page = index.documents(limit=1, admin=True)
        assert (len(page.documents), page.total) == (1, 2)
        for wrong in ({"mode": "fuzzy"}, {"limit": 0}, {"where": "a=b"}):
            with pytest.raises(ConfigError, match=next(iter(wrong))):
                index.search("otters", admin=True, **wrong)


def test_a_user_gets_only_their_own(sqlite_site):
    shelf = Shelf(sqlite_site)
    shelf.put("a", "otters of ann", readers=(ANN,))
    shelf.put("b", "otters of staff", acl={"group_readers": ("staff@example.com",)})
    sqlite_site.sync()
    with Index.open(sqlite_site.path) as index:
        (hit,) = index.search("otters", user=ANN)
        assert found(index, "otters", user=BOB, groups={"staff@example.com"}) == ["otters of staff"]
        assert found(index, "otters", user=ANN, project="other") == found(index, "otters", user=BOB) == []
        assert index.documents(user=BOB).total == 0
        for read in (index.get, index.chunks, index.wait):
            with pytest.raises(NotFoundError):
                read(hit.document_id, user=BOB)
        with pytest.raises(ForbiddenError):
            index.delete(hit.document_id, reason="old", user=ANN)
        for follow in (index.changes, index.chunk_table):
            for who in ({"user": ANN}, {"admin": True, "project": "other"}):
                with pytest.raises(ForbiddenError):
                    follow(**who)
        cursor = index.changes(admin=True).cursor
        shelf.change("a", readers=(BOB,))
        sqlite_site.sync()
        assert found(index, "otters", user=ANN) == []
        assert [each.op for each in index.changes(cursor, admin=True).changes] == ["access"]


def test_submit_replace_and_delete_inside_an_event_loop_as_in_a_notebook(index):
    async def cell():
        first = index.submit("old otters", external_id="7", acl={"readers": [BOB]}, user=ANN, wait=True)
        assert first.status == "done" and found(index, "otters", user=BOB) == ["old otters"]
        with pytest.raises(ConflictError):
            index.submit("bob's otters", external_id="7", user=BOB)
        second = index.submit("new otters", external_id="7", user=ANN, wait=True)
        assert (second.id, second.replaced, found(index, "otters", user=BOB)) == (first.id, True, ["new otters"])
        with pytest.raises(RecordError, match="empty"):
            index.submit(" ", external_id="7", user=ANN, wait=True)
        index.delete(first.id, reason="old", user=ANN)
        assert found(index, "otters", admin=True) == [] and index.get(first.id, user=ANN).status == "deleted"
        with pytest.raises(RecordError, match="was deleted"):
            index.wait(first.id, user=ANN)

    asyncio.run(cell())


def test_urls_and_files(sqlite_site):
    sqlite_site.configure(api={"fileRoots": ["docs"], "allowHosts": ["127.0.0.1"]})
    with Server() as server, Index.open(sqlite_site.path) as index:
        server.routes["/a"] = 200, {"Content-Type": "text/plain"}, b"fetched otters"
        sources = [
            {"url": f"{server.url}/a"},
            {"file": sqlite_site.write("b.txt", "filed otters")},
            {"file": b"uploaded otters", "title": "c.txt"},
        ]
        for receipt in [index.submit(**source, user=ANN) for source in sources]:
            index.wait(receipt.id, user=ANN)
        assert found(index, "otters", user=ANN) == ["fetched otters", "filed otters", "uploaded otters"]
        assert found(index, "otters", user=BOB) == []
        assert index.submit(**sources[0], user=ANN).deduplicated
        with pytest.raises(RecordError, match="404"):
            index.submit(url=f"{server.url}/none", user=ANN, wait=True)
        with pytest.raises(ForbiddenError, match="fileRoots"):
            index.submit(file="agent.yaml", admin=True)


def test_a_bad_submission_stores_nothing_and_is_not_quoted(index, sqlite_site):
    for given, cause in [
        ({}, "Give a text"),
        ({"text": "secret", "file": b"secret"}, "Give a text"),
        ({"text": b"secret"}, "text: "),
        ({"text": "secret", "acl": {"reader": [BOB]}}, "acl.reader"),
        ({"text": "secret", "acl": {"readers": BOB}}, "acl.readers"),
    ]:
        with pytest.raises(ConfigError, match=cause) as refusal:
            index.submit(**given, user=ANN)
        assert "secret" not in str(refusal.value)
    with pytest.raises(TooLargeError):
        index.submit(file=bytes(sqlite_site.settings.documents.max_content_bytes + 1), user=ANN)
    assert index.documents(admin=True).total == 0


def test_a_wait_that_times_out_loses_nothing(sqlite_site, embeddings):
    sqlite_site.configure(embedding=embeddings.settings("one"))
    embeddings.on_request = lambda model, texts: 401
    with Index.open(sqlite_site.path) as index, pytest.raises(UnavailableError, match="It is kept"):
        index.submit("otters", user=ANN, wait=True, timeout=0.05)
    embeddings.on_request = lambda model, texts: None
    sqlite_site.sql("UPDATE memory_jobs SET available_at = 0")
    with Index.open(sqlite_site.path) as index:
        index.wait(index.documents(user=ANN).documents[0].id, user=ANN)
        assert [hit.method for hit in index.search("otters", user=ANN)] == ["hybrid"]


def test_threads_share_an_index_and_each_sees_its_own(site, embeddings):
    site.configure(embedding=embeddings.settings("one"))

    def visit(number):
        user, texts = f"user{number}@example.com", []
        for turn in range(3):
            texts.append(f"otters {number} {turn}")
            index.submit(texts[-1], user=user, wait=True)
            assert found(index, "otters", user=user) == texts
            assert index.documents(user=user).total == len(texts)

    with Index.open(site.path) as index, ThreadPoolExecutor(6) as threads:
        list(threads.map(visit, range(6)))
        assert len(index.changes(admin=True).changes) == 18


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_process_that_was_forked_after_a_search_can_search(sqlite_site, embeddings):
    def search():
        with Index.open(sqlite_site.path) as index:
            assert index.search("otters", admin=True, mode="vector")

    sqlite_site.configure(embedding=embeddings.settings("one"))
    sqlite_site.write("a.txt", "otters")
    sqlite_site.sync()
    sqlite_site.close()
    search()
    (child := multiprocessing.get_context("fork").Process(target=search, daemon=True)).start()
    child.join(60)
    assert child.exitcode == 0
