from itertools import combinations

import pytest

from pipelines_project.model.access import ADMIN, Caller
from pipelines_project.search import Searcher, matrix, ranking, vector
from pipelines_project.store import pgvector

FIELDS = {"id", "content", "score", "similarity", "document_id", "title", "source_url", "metadata", "pipeline_key"}
FIELDS |= {"source_record_id", "chunk_index", "page", "external_id", "path", "modified_at", "section", "table_header"}


def test_queries_are_literal_in_any_script(site):
    texts = {
        "ticket": "So what's ABC-123? A ticket.",
        "other": "ABC-999 is another.",
        "logic": "The NOT gate inverts.",
        "quote": 'She said "so".',
        "star": "Footnote *",
        "chinese": "我们的搜索引擎非常快。",
        "japanese": "東京都庁は新宿にあります。",
        "korean": "데이터베이스를 백업합니다.",
        "thai": "ภาษาไทยไม่มีช่องว่าง",
        "hindi": "यह हिन्दी में लिखा है।",
        "french": "Le CAFÉ—fermé à Zürich…",
        "path": "See /etc/nginx/site.conf or mail ops@example.com about running jobs",
    }
    for name, text in texts.items():
        site.write(f"{name}.txt", text)
    site.sync()
    queries = {
        "what's ABC-123?": "ticket",
        '"': "quote",
        "NOT": "logic",
        "*": "star",
        "搜索": "chinese",
        "快": "chinese",
    }
    queries |= {
        "新宿": "japanese",
        "데이터베이스": "korean",
        "ช่องว่าง": "thai",
        "हिन्दी": "hindi",
        "cafe zurich": "french",
    }
    queries |= {"nginx": "path", "ops": "path", "runs job": "path", "gate'); DROP TABLE x; -- NEAR(^% :": "logic"}
    assert {query: site.found(query, "--limit", 1) for query in queries} == {
        query: [f"{name}.txt"] for query, name in queries.items()
    }


def test_more_occurrences_and_rarer_words_rank_higher(site):
    texts = {
        "once": "kiwi pad pad pad",
        "twice": "kiwi kiwi pad pad",
        "thrice": "kiwi kiwi kiwi pad",
        "rare": "fig a b c",
    }
    for name, text in texts.items():
        site.write(name, text)
    site.sync()
    assert [hit["title"] for hit in site.search("kiwi fig")] == ["rare", "thrice", "twice", "once"]


def test_meaning_is_found_even_in_a_chunks_last_sentence(site):
    site.use_model()
    filler = "The committee reviewed the quarterly budget and approved the minutes of meeting {}. "
    site.write(
        "minutes.txt", "".join(map(filler.format, range(21))) + "The wifi password is taped under the red stapler."
    )
    site.write("other.txt", "".join(map(filler.format, range(30, 50))))
    site.write("cats.txt", "Cats purr when they are content.")
    site.sync()
    best, *rest = site.search("how do I get on the wireless network?", "--mode", "vector")
    assert (set(best), best["source_record_id"], best["chunk_index"]) == (FIELDS, "minutes.txt", 0)
    assert 1 > best["similarity"] > max(hit["similarity"] for hit in rest)
    assert site.search("happy kittens")[0]["source_record_id"] == "cats.txt"
    assert site.search("Cats purr when they are content.")[0]["similarity"] == pytest.approx(1, abs=0.001)


def test_a_caller_who_sees_one_percent_gets_a_full_page(site, shelf, monkeypatch):
    monkeypatch.setattr(pgvector, "INDEX_FROM_WINDOWS", 500)
    monkeypatch.setattr(vector, "EXACT_UP_TO", 100)
    monkeypatch.setattr(matrix, "BLOCK_WINDOWS", 100)
    monkeypatch.setattr(ranking, "CANDIDATES", 10)
    site.use_model()
    site.pipeline(transform={"agent": "extract"}, verification=None)
    for number in range(1000):
        is_shared = number % 100 == 0
        text = f"a pear tree, and an apple {number}" if is_shared else f"apple {number}"
        shelf.put(f"n{number}", text, readers=("guest@example.com" if is_shared else "owner@example.com",))
    site.sync()
    for mode in ("hybrid", "vector", "keyword"):
        found = site.found("apple", "--as", "guest@example.com", "--mode", mode)
        assert found == sorted(f"n{number}" for number in range(0, 1000, 100))
        assert site.found("apple 777", "--as", "owner@example.com", "--mode", mode, "--limit", 1) == ["n777"]
    preloaded = Searcher(site.store, site.settings)
    preloaded.preload()
    assert preloaded.search("apple 777", ADMIN, mode="keyword") == site.search("apple 777", "--mode", "keyword")
    if site.store.is_postgres:
        assert site.sql("SELECT count(*) FROM pg_indexes WHERE indexname LIKE '%%hnsw%%'") == [(1,)]


def test_a_large_index_is_shortlisted_within_the_callers_sight_and_as_it_grows(site, shelf, monkeypatch):
    for name, value in {"SHORTLIST_FROM_WINDOWS": 100, "SHORTLIST_PER_RESULT": 4}.items():
        monkeypatch.setattr(vector, name, value)
    monkeypatch.setattr(matrix, "BLOCK_WINDOWS", 256)
    monkeypatch.setattr(ranking, "CANDIDATES", 10)
    site.use_model()
    site.pipeline(transform={"agent": "extract"}, verification=None)
    words = "river bank loan piano violin tiger garden winter engine doctor bread planet castle soccer poem"
    texts = [" ".join(three) for three in combinations(words.split(), 3)]
    server, guest = Searcher(site.store, site.settings), Caller(user="guest@example.com")
    for batch in ("first", "second"):
        for number, text in enumerate(texts):
            shelf.put(f"{batch}{number}", f"{text} {batch}", readers=() if number % 5 == 0 else (guest.user,))
        site.sync()
        exact, shared = Searcher(site.store, site.settings, once=True), []
        for text in texts[::12]:
            found, best = (each.search(f"{text} {batch}", guest, 10, "vector") for each in (server, exact))
            assert (len(found), found[0]) == (10, best[0])
            shared += [hit in found for hit in best]
        assert sum(shared) / len(shared) > 0.9


def test_scores_do_not_reflect_documents_out_of_sight(site, shelf):
    shelf.put("mine", "merger plans", readers=("guest@example.com",))
    site.sync()
    before = site.search("merger", "--as", "guest@example.com")
    shelf.put("secret", "the merger is on")
    site.sync()
    assert site.search("merger", "--as", "guest@example.com") == before


def test_one_searcher_follows_every_change(site, shelf):
    site.use_model()
    searcher, guest = Searcher(site.store, site.settings), Caller(user="guest@example.com")

    def found(caller):
        site.sync(allow_empty=True)
        by_mode = {
            mode: [hit["content"] for hit in searcher.search("river", caller, mode=mode)]
            for mode in ("vector", "keyword")
        }
        assert by_mode["vector"] == by_mode["keyword"]
        return by_mode["vector"]

    assert found(ADMIN) == []
    shelf.put("a", "a wide river")
    assert (found(ADMIN), found(guest)) == (["a wide river"], [])
    shelf.put("a", "a narrow river", readers=(guest.user,))
    assert found(guest) == ["a narrow river"]
    shelf.change("a", readers=())
    assert found(guest) == []
    shelf.remove("a")
    assert found(ADMIN) == []


def test_a_view_that_a_searcher_keeps_follows_metadata_and_memberships(site, shelf):
    searcher, guest = Searcher(site.store, site.settings), Caller(user="guest@example.com")
    (members := site.root / "members.csv").write_text("relation,from,to\nalias,guest@example.com,owner@example.com\n")
    shelf.put("a", "alpha", metadata={"team": "red"}, readers=("owner@example.com",))
    site.sync()

    def found(team):
        return len(searcher.search("alpha", guest, where={"team": team}))

    assert found("red") == 0
    site.json("identities", "import", members)
    assert (found("red"), found("blue")) == (1, 0)
    shelf.change("a", metadata={"team": "blue"})
    site.sync()
    assert (found("red"), found("blue")) == (0, 1)


def test_where_matches_text_numbers_booleans_and_list_items(site, shelf):
    shelf.put("a", "alpha one", metadata={"n": 7, "ok": True, "tags": ["x", "y"], 'odd "key".$': "it's"})
    shelf.put("b", "alpha two three", metadata={"n": 7.5, "ok": False, "tags": "z", "nested": {"tags": "x"}})
    site.sync()
    for condition in ("n=7", "ok=true", "tags=y", "tags=x", 'odd "key".$=it\'s', "words=2", "source_record_id=a"):
        assert site.found("alpha", "--where", condition) == ["a"], condition
    assert site.found("alpha", "--where", "n=7.5", "--where", "tags=z") == ["b"]
    assert site.found("alpha", "--where", "n=7", "--where", "tags=z") == site.found("alpha", "--where", "no=1") == []


def test_a_chunk_that_occurs_twice_is_one_memory_with_two_links(site):
    site.chunking(chunkSize=200, chunkOverlap=0, chunkStrategy="fixed")
    site.write("a.txt", "echo " * 80)
    site.sync()
    document = site.documents()["a.txt"]
    assert (document["chunk_count"], document["memory_count"], len(site.search("echo"))) == (2, 1, 1)
