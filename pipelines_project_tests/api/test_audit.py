"""The audit log."""

import json
import subprocess
import time
from datetime import UTC, datetime

from pipelines_project.access import audit
from pipelines_project.access.audit import AuditLog, Visitor
from pipelines_project.access.origins import read_into
from pipelines_project.model.access import Caller
from pipelines_project.model.people import Person
from pipelines_project.upkeep.pruning import prune
from pipelines_project_tests.api.harness import Client, in_this_process, serving
from pipelines_project_tests.api.signing import call_tool, stock, titles
from pipelines_project_tests.waiting import eventually

ANN = {"readers": ("ann@example.com",)}


def events(site, *options, fields=("token", "user", "action", "document_ids")):
    return [tuple(each.get(name) for name in fields) for each in site.json("audit", *options)["events"]]


def client(site, http, name, *options):
    return Client(http, site.json("tokens", "create", name, *options)["token"])


def test_every_search_and_read_is_logged_with_what_it_showed(site):
    site.write("a.txt", "a record", mode=0o600)
    site.sync()
    synced = site.json("documents", "list")["documents"][0]["id"]
    site.json("dead-letters", "add", "docs", "--record", "a.txt")
    hers = stock(site, hers=ANN)["hers"]
    with in_this_process(site) as http:
        ann, root = client(site, http, "ann", "--as", "Ann@example.com"), client(site, http, "root", "--admin")
        titles(ann)
        for path in ("", f"/{hers}", f"/{hers}/chunks", f"/{synced}"):
            ann.get(f"/api/documents{path}")
        call_tool(ann, "search", query="otter")
        call_tool(ann, "read_document", document_id=hers)
        call_tool(ann, "list_documents")
        midway = datetime.now(UTC).isoformat()
        client(site, http, "bot", "--delegate").post("/api/memory/recall", json={"query": "otter", "as": "bob"})
        for path in ("pipelines/docs/sessions", "pipelines/docs/dead_letters", "changes"):
            root.json(f"/api/{path}")
    actions = ("list", "read", "search", "chunks", "read", "list", "search")
    by_ann = [("ann", "ann@example.com", action, [hers]) for action in actions]
    later = [
        ("root", None, "changes", [synced, hers]),
        ("root", None, "dead_letters", [synced]),
        ("root", None, "sessions", [synced]),
        ("bot", "bob", "search", []),
    ]
    assert events(site) == later + by_ann
    assert events(site, "--user", "ANN@example.com") == by_ann and events(site, "--since", midway) == later
    assert events(site, "--document", synced) == later[:3] and events(site, "--document", "%") == []
    first = site.json("audit", "--limit", 1)
    assert first["has_more"] and list(first["events"][0]) == ["at", "token", "user", "action", "document_ids"]
    assert hers in site.cli("audit").out and "ISO 8601" in site.cli("audit", "--since", "yesterday").err
    assert prune(site.store, datetime.fromisoformat(midway).timestamp())["audit_events"] == len(by_ann)
    assert events(site) == later


def test_whoever_signs_in_is_found_by_the_names_that_they_had_then(sqlite_site, issuer):
    issuer.serve_for(sqlite_site, provider="google", idTokens=True)
    read_into(sqlite_site.store, "directory:company", [Person("22", ["bob@example.com"])])
    with in_this_process(sqlite_site) as http:
        for sub, name in (("11", "ann"), ("22", "bob")):
            titles(
                Client(http, issuer.sign(sub=sub, hd="example.com", email=f"{name}@example.com", email_verified=True))
            )
    read_into(sqlite_site.store, "directory:company", [Person("33", ["bob@example.com"])])  # the address is handed on
    for event in (("11", "ann@example.com"), ("22", "bob@example.com")):
        assert [events(sqlite_site, "--user", name, fields=("token", "user")) for name in event] == [[event]] * 2
    assert events(sqlite_site, "--user", "33") == []


def test_queries_are_kept_by_choice_without_secrets_until_what_they_found_is_purged(sqlite_site, issuer):
    site, ids = sqlite_site, stock(sqlite_site, zebrawood=ANN, other=ANN)
    site.configure(audit={"queries": True})
    with in_this_process(site) as http:
        ann = client(site, http, "ann", "--as", "ann@example.com")
        for query in ("zebrawood", "other\0\x1b[2J", f"{ann.token} {issuer.sign()}"):
            ann.found(query)
    kept = [("*** ***",), ("other\ufffd\x1b[2J",)]
    assert events(site, fields=["query"]) == [*kept, ("zebrawood",)] and "\x1b" not in site.cli("audit").out
    site.json("purge", "--document", ids["zebrawood"])
    assert events(site, fields=["query"]) == [*kept, (None,)]
    assert events(site, "--document", ids["zebrawood"], fields=["user"]) == [("ann@example.com",)]
    assert not any(b"zebrawood" in path.read_bytes() for path in site.store.files if path.exists())


def test_it_can_be_turned_off(sqlite_site):
    sqlite_site.configure(audit={"enabled": False})
    with AuditLog(sqlite_site.store, sqlite_site.settings.audit) as log:
        log.record(Visitor(None, Caller(user="ann")), "read", ["1"])
    assert events(sqlite_site) == []


def test_searches_go_on_while_the_store_is_locked_and_what_overflows_is_counted(sqlite_site, monkeypatch):
    site = sqlite_site
    monkeypatch.setattr(audit, "MAX_QUEUED_BYTES", 1000)
    monkeypatch.setattr(audit, "WRITE_SECONDS", 0.01)
    with in_this_process(site) as http:
        root = client(site, http, "root", "--admin")
        with site.store.write():
            assert [titles(root) for _ in range(10)] == [set()] * 10
            assert "pipelines_audit_events_lost_total 7.0" in root.get("/metrics").text
        eventually(lambda: site.json("audit")["lost"] == 7)
        titles(root)
    assert len(events(site)) == 4 and "7 events were lost" in site.cli("audit").err


def test_a_write_that_fails_is_tried_again(sqlite_site, monkeypatch, caplog):
    monkeypatch.setattr(audit, "WRITE_SECONDS", 0.01)
    sqlite_site.sql("ALTER TABLE audit_events RENAME TO elsewhere")
    with AuditLog(sqlite_site.store, sqlite_site.settings.audit) as log:
        log.record(Visitor(None, Caller(user="ann")), "read", ["1"])
        eventually(lambda: "wait in memory" in caplog.text)
        sqlite_site.sql("ALTER TABLE elsewhere RENAME TO audit_events")
    assert events(sqlite_site) == [(None, "ann", "read", ["1"])]


def test_events_that_reach_a_new_store_first_neither_stop_a_restore_nor_are_lost(site, new_site):
    old = new_site()
    for each, user in ((old, "ann"), (site, "bob")):
        with AuditLog(each.store, each.settings.audit) as log:
            log.record(Visitor(None, Caller(user=user)), "read", ["1"])
    old.json("backup", "monday.db")
    site.json("restore", old.root / "monday.db")
    assert events(site, fields=["user"]) == [("bob",), ("ann",)]


def test_both_servers_write_their_last_events_when_they_are_stopped(sqlite_site):
    hers = stock(sqlite_site, hers=ANN)["hers"]
    with serving(sqlite_site, "--no-worker") as api:
        titles(api.admin)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with sqlite_site.spawn("mcp", "--as", "ann@example.com", stdin=subprocess.PIPE) as process:
        for method, params in (("initialize", hello), ("tools/call", {"name": "list_documents"})):
            message = {"jsonrpc": "2.0", "id": time.time_ns(), "method": method, "params": params}
            print(json.dumps(message), file=process.stdin, flush=True)
            assert "result" in json.loads(process.stdout.readline())
        process.terminate()
        process.wait(30)
    assert events(sqlite_site) == [(None, "ann@example.com", "list", [hers]), ("first-admin", None, "search", [hers])]
