"""`external_id`."""

from concurrent.futures import ThreadPoolExecutor


def test_posting_it_again_replaces_the_document(api, alice, bob):
    first = alice.add(content="aardvark", external_id="a/1", title="One", acl={"readers": ["bob@example.com"]})
    second = alice.add(content="buffalo", external_id="a/1", metadata={"version": 2})
    assert second["id"] == first["id"] and second["status"] == "done"
    assert (second["raw_content"], second["title"], second["metadata"]) == ("buffalo", None, {"version": 2})
    assert (bob.found("aardvark"), bob.found("buffalo", where="external_id=a/1")) == (set(), {first["id"]})
    assert alice.json("/api/documents")["total"] == 1
    alice.add(content="camel", external_id="a/1", acl={})
    assert (bob.found("camel"), alice.found("camel")) == (set(), {first["id"]})
    assert api.client("alice@example.com", project="other").add(content="x", external_id="a/1")["id"] != first["id"]


def test_only_an_editor_may_and_its_submitter_stays_an_owner(api, alice, bob):
    first = alice.add(content="aardvark", external_id="1", acl={"readers": ["bob@example.com"]})
    for caller in (bob, api.client("carol@example.com")):
        assert caller.submit(content="mine", external_id="1").status_code == 409
    alice.add(content="aardvark", external_id="1", acl={"editors": ["bob@example.com"]})
    bob.add(content="buffalo", external_id="1", acl={"editors": ["bob@example.com"]})
    assert alice.found("buffalo") == {first["id"]}
    alice.delete(first)
    assert bob.add(content="camel", external_id="1")["id"] != first["id"]


def test_a_version_that_fails_leaves_the_last_one_to_those_who_may_read_both(api, alice, bob):
    carol = api.client("carol@example.com")
    first = alice.add(content="aardvark", external_id="1", acl={"readers": ["bob@example.com"]})
    failed = alice.add(content=" ", external_id="1", acl={"readers": ["carol@example.com"]})
    assert failed["status"] == "failed" and "empty" in failed["error"]
    assert [each.found("aardvark") for each in (alice, bob, carol)] == [{first["id"]}, set(), set()]
    assert alice.json("/api/documents", status="failed")["total"] == 1
    alice.add(content="buffalo", external_id="1")
    assert (carol.found("buffalo"), alice.found("aardvark")) == ({first["id"]}, set())


def test_rivals_make_one_document(alice):
    with ThreadPoolExecutor(8) as threads:
        receipts = list(threads.map(lambda n: alice.queue(content=f"version {n}", external_id="1"), range(16)))
    assert len({each["id"] for each in receipts}) == 1
    last = alice.add(content="the last", external_id="1")
    assert [chunk["content"] for chunk in alice.chunks(last)] == ["the last"]
