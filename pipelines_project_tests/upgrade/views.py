"""What a project shows its users, by the HTTP API and the commands."""

from contextlib import contextmanager

from fastapi.testclient import TestClient

from pipelines_project.api.app import create_app
from pipelines_project.api.services import Services
from pipelines_project_tests.api.harness import Client

READERS = ("admin", "ann", "bob", "eve")
KEPT_ONCE_DELETED = ("id", "status", "source_type", "agent_id", "project", "created_at", "updated_at", "completed_at")


@contextmanager
def todays_api(site):
    with TestClient(create_app(Services(site.store, site.settings, None))) as http:
        yield http


def everything(site, http, tokens, receipts):
    admin = Client(http, tokens["admin"])
    return {
        **{name: _as_reader(Client(http, tokens[name])) for name in READERS},
        "revoked": Client(http, tokens["revoked"]).get("/api/documents").status_code,
        "jobs": {name: admin.job(receipt) for name, receipt in receipts.items()},
        "pipelines": admin.json("/api/pipelines")["pipelines"],
        "runs": admin.json("/api/pipelines/docs/runs"),  # asking for the desk's would settle the one that was killed
        "sessions": site.sessions(),
        "dead_letters": site.dead_letters(),
        "tokens": site.json("tokens", "list"),
        "identities": site.json("identities", "list"),
    }


def _as_reader(client):
    listed = client.json("/api/documents", limit=500)["documents"]
    return {
        "listed": listed,
        "documents": [client.document(each) for each in listed],
        "chunks": [client.chunks(each) for each in listed],
        "searches": {
            f"{mode}: {query}": _unranked(client.json("/api/memory/search", q=query, mode=mode, limit=50)["results"])
            for mode in ("keyword", "vector", "hybrid")
            for query in ("harbour", "The first harbour contract.")
        },
    }


def _unranked(results):
    """A later version may rank better, but it finds the same chunks with the same vectors."""
    return sorted((each | {"score": None} for each in results), key=lambda each: each["id"])


def in_terms_of(before, now):
    """`now` without the keys that `before` lacks. A later version may add keys, and nothing else."""
    if isinstance(before, dict) and isinstance(now, dict):
        return {key: in_terms_of(before[key], value) for key, value in now.items() if key in before}
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        return list(map(in_terms_of, before, now, strict=True))
    return now


def readable(site):
    """The records that each person's search finds."""
    people = {"ann": "ann@example.com", "bob": "bob@example.com", "eve": "eve@elsewhere.example"}
    return {
        name: names(site.search("harbour", "--mode", "keyword", "--limit", 50, "--as", user))
        for name, user in people.items()
    }


def names(hits):
    return {hit["source_record_id"] or hit["title"] for hit in hits}
