"""The documents API as its specification describes it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pipelines_project_tests.api.harness import LIMIT

PAGE = (200, {"Content-Type": "text/html"}, b"<html><title>Canteen</title><body><p>Soup on Fridays</p></body></html>")


def paragraph(word):
    return f"{word} " * (1500 // (len(word) + 1)) + "\n\n"


def test_a_text_is_recorded_then_processed_and_found(api, alice):
    details = {"title": "Leave", "content_type": "text/markdown", "connector_id": "crm", "metadata": {"year": 2024}}
    receipt = alice.queue(content="Staff get 25 days of paid holiday.", **details)
    assert receipt.keys() == {"id", "status", "jobId"} and receipt["status"] == "queued"
    expected = details | {"status": "done", "source_type": "text", "raw_content": "Staff get 25 days of paid holiday."}
    expected |= {"chunk_count": 1, "memory_count": 1, "agent_id": api.agent, "project": None, "error": None}
    document = alice.settled(receipt)
    assert {name: document[name] for name in expected} == expected
    assert document["content_hash"] and document["created_at"] <= document["completed_at"] <= document["updated_at"]
    job = {"id": receipt["jobId"], "document_id": receipt["id"], "job_type": "document_ingest", "status": "completed"}
    assert alice.job(receipt).items() >= (job | {"attempts": 1, "max_attempts": 3, "error": None}).items()

    alice.add(content="The printer is on the second floor.")
    answer = alice.json("/api/memory/search", q="vacation allowance")
    assert (answer["query"], answer["method"]) == ("vacation allowance", "hybrid")
    assert answer["results"][0]["document_id"] == receipt["id"]
    assert alice.post("/api/memory/recall", json={"query": "vacation allowance"}).json() == answer
    assert api.site.search("vacation allowance", "--as", "alice@example.com", "--agent", api.agent) == answer["results"]
    filtered = alice.post("/api/memory/recall", json={"query": "printer", "where": {"year": 2024}}).json()["results"]
    assert [hit["document_id"] for hit in filtered] == [receipt["id"]]
    assert alice.found("printer", mode="hybrid", where="year=2024") == {receipt["id"]}


def test_urls_and_files_are_fetched_by_the_worker(api, alice, web):
    web.routes["/canteen"] = PAGE
    page = alice.add("url", url=f"{web.url}/canteen")
    assert (page["title"], page["content_type"], page["source_url"]) == ("Canteen", "text/html", f"{web.url}/canteen")
    path = api.site.write("Menü 1.txt", "Crème brûlée on Mondays".encode("utf-16"))
    file = alice.add("file", url=str(path))
    assert (file["title"], file["raw_content"]) == ("Menü 1.txt", "Crème brûlée on Mondays")
    assert (alice.found("soup"), alice.found("mondays")) == ({page["id"]}, {file["id"]})
    for spelling in (path.as_uri(), "docs/../docs/Menü 1.txt"):
        assert alice.submit("file", url=spelling).json() == {"id": file["id"], "status": "done", "deduplicated": True}


def test_a_url_is_deduplicated_within_its_scope_until_it_fails_or_is_deleted(api, alice, web):
    url = f"{web.url}/{api.agent}"
    failed = alice.add("url", url=url)
    assert failed["status"] == "failed" and "404" in failed["error"]
    assert alice.job(failed).items() >= {"status": "dead", "attempts": 1, "error": failed["error"]}.items()
    web.routes[f"/{api.agent}"] = PAGE
    first = alice.add("url", url=url)
    again = alice.submit("url", url=url)
    assert (again.status_code, again.json()) == (200, {"id": first["id"], "status": "done", "deduplicated": True})
    for elsewhere in ({"project": "other"}, {"agent": f"{api.agent}-2"}):
        assert api.client("alice@example.com", **elsewhere).submit("url", url=url).status_code == 201
    alice.delete(first)
    assert alice.add("url", url=url)["id"] != first["id"]
    assert alice.queue(content="same", url=url)["id"] != alice.queue(content="same", url=url)["id"]


def test_fifty_simultaneous_submissions_of_a_url_make_one_document(alice, web):
    web.routes["/popular"] = PAGE
    with ThreadPoolExecutor(50) as threads:
        answers = list(threads.map(lambda _: alice.submit("url", url=f"{web.url}/popular"), range(50)))
    assert sorted(answer.status_code for answer in answers) == [200] * 49 + [201]
    assert len({answer.json()["id"] for answer in answers}) == alice.json("/api/documents")["total"] == 1


def test_chunks_overlap_come_in_order_and_skip_whitespace(alice):
    text = "".join(f"{number:04}x" for number in range(1000))
    document = alice.add(content=text)
    answer = alice.json(f"/api/documents/{document['id']}/chunks")
    assert [chunk["content"] for chunk in answer["chunks"]] == [text[:2000], text[1800:3800], text[3600:]]
    assert [(c["chunk_index"], c["type"]) for c in answer["chunks"]] == [(n, "document_chunk") for n in range(3)]
    assert answer["count"] == document["chunk_count"] == 3
    gapped = alice.chunks(alice.add(content="start" + " " * 9000 + "end"))
    assert [(chunk["chunk_index"], chunk["content"].strip()) for chunk in gapped] == [(0, "start"), (1, "end")]


def test_deletion_keeps_shared_chunks_and_counts_what_it_removed(api, alice):
    first = alice.add(content=paragraph("shared") + paragraph("apple"))
    second = alice.add(content=paragraph("shared") + paragraph("pear"))
    shared = alice.chunks(first)[0]["id"]
    assert first["chunk_count"] == 2 and alice.chunks(second)[0]["id"] == shared
    elsewhere = api.client(project="other")
    assert elsewhere.chunks(elsewhere.add(content=paragraph("shared") + paragraph("pear")))[0]["id"] != shared

    assert alice.delete(first, "out of date").json() == {"deleted": True, "memoriesRemoved": 1}
    expected = {"status": "deleted", "delete_reason": "out of date", "raw_content": None}
    assert api.admin.document(first).items() >= expected.items() and alice.chunks(first) == []
    assert (alice.found("apple"), alice.found("shared")) == (set(), {second["id"]})
    assert alice.delete(first).json() == {"deleted": True, "memoriesRemoved": 0}
    assert alice.delete(second).json() == {"deleted": True, "memoriesRemoved": 2}
    assert alice.found("shared", mode="vector") == set()


def test_a_repeated_chunk_is_one_memory(alice):
    document = alice.add(content="x" * 5600)
    assert (document["chunk_count"], document["memory_count"]) == (3, 1)
    assert alice.delete(document, " ").status_code == 400
    assert "reason" in alice.request("DELETE", f"/api/documents/{document['id']}").json()["error"]
    assert alice.delete(document).json()["memoriesRemoved"] == 1


def test_the_list_is_paged_newest_first(alice):
    ids = [alice.add(content=content)["id"] for content in ("one", "two", " ")]
    page = alice.json("/api/documents", limit=2, offset=1)
    assert [each["id"] for each in page["documents"]] == ids[1::-1]
    assert (page["total"], page["limit"], page["offset"]) == (3, 2, 1)
    assert [each["id"] for each in alice.json("/api/documents", status="failed")["documents"]] == ids[2:]
    assert (alice.json("/api/documents")["limit"], alice.json("/api/documents", limit=9999)["limit"]) == (50, 500)
    assert alice.get("/api/documents", status="processing").status_code == 400


@pytest.mark.parametrize("content", ["", " \n\t"])
def test_empty_content_fails_with_the_reason(alice, web, content):
    web.routes["/empty"] = (200, {}, content.encode())
    for document in (alice.add(content=content), alice.add("url", url=f"{web.url}/empty")):
        assert document["status"] == "failed" and "empty" in document["error"]


def test_each_upload_gets_its_own_result(api, alice, bob):
    files = {"C:\\x\\plan.md": b"# Plan\nHire a gardener", "big.txt": b"x" * (LIMIT + 1), "bad.pdf": b"%PDF-1.4 cut"}
    fields = {"acl": '{"readers": ["bob@example.com"]}', "metadata": '{"team": "ops"}'}
    answer = alice.post("/api/sources/import", files=[("files", each) for each in files.items()], data=fields)
    plan, big, bad = answer.json()["files"]
    assert (answer.status_code, plan["fileName"], big["status"]) == (201, "plan.md", "failed")
    assert "maxContentBytes" in big["error"] and "damaged" in alice.settled(bad)["error"]
    assert bob.settled(plan).items() >= {"title": "plan.md", "source_type": "file", "metadata": {"team": "ops"}}.items()
    assert bob.found("gardener") == {plan["id"]}
    assert api.site.sql("SELECT count(*) FROM memory_jobs WHERE upload IS NOT NULL") == [(0,)]
    assert alice.post("/api/sources/import", files={"files": ("big.txt", files["big.txt"])}).status_code == 413
    for wrong in ({"acl": '{"reader": []}'}, {"acl": "{"}, {"acls": "{}"}, {"metadata": "[" * 5000}):
        assert alice.post("/api/sources/import", files={"files": ("a.txt", b"a")}, data=wrong).status_code == 400
