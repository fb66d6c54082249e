"""MCP at `/mcp`."""

import asyncio
import sys

import pytest
from mcp.shared.auth import ProtectedResourceMetadata

from pipelines_project_tests.api.harness import Client, in_this_process
from pipelines_project_tests.api.signing import call_tool, conversation, post_mcp, stock

NAMES = ("ann", "bob", "cyd")
METADATA = "/.well-known/oauth-protected-resource"


@pytest.fixture
def http(sqlite_site, issuer):
    stock(sqlite_site, **{name: {"readers": (f"{name}@example.com",)} for name in NAMES})
    issuer.serve_for(sqlite_site)
    with in_this_process(sqlite_site) as http:
        yield http


def titles_in(result):
    return [hit["title"] for hit in result.structured_content["results"]]


def test_concurrent_callers_of_either_protocol_find_only_their_own(http, issuer):
    async def converse(name, mode):
        client = Client(http, issuer.sign(sub=name, email=f"{name}@example.com", email_verified=True))
        async with conversation(client, mode=mode) as session:
            assert (await session.list_tools()).cache_scope == "private"
            for found in await asyncio.gather(*(session.call_tool("search", {"query": "otter"}) for _ in range(8))):
                assert titles_in(found) == [name]
            return session.protocol_version

    async def crowd():
        return await asyncio.gather(*(converse(name, mode) for name in NAMES for mode in ("auto", "legacy")))

    assert len(set(asyncio.run(crowd()))) == 2


def test_a_delegates_user_comes_from_the_url_and_never_from_a_prompt(http, sqlite_site):
    bot = Client(http, sqlite_site.json("tokens", "create", "bot", "--delegate")["token"])
    assert "`as` is required" in post_mcp(bot).text
    prompted = dict.fromkeys(("as", "user", "call"), "bob@example.com")
    assert titles_in(call_tool(bot, "search", "/mcp?as=ann@example.com", query="otter", **prompted)) == ["ann"]
    admin = Client(http, sqlite_site.json("tokens", "create", "root", "--admin")["token"])
    assert [post_mcp(admin, f"/mcp?{query}").status_code for query in ("user=ann", "as=a&as=b", "as=")] == [400] * 3


def test_it_is_stateless_private_and_within_the_gates_limits(http, issuer):
    client = Client(http, issuer.sign())
    for path in ("/mcp", "/mcp/"):
        answer = post_mcp(client, path)  # with no `initialize` before it
        assert len(answer.json()["result"]["tools"]) == 3 and "mcp-session-id" not in answer.headers
        assert answer.headers["cache-control"] == "private, no-store"
        assert {client.request(method, path).status_code for method in ("GET", "DELETE")} == {405}
    as_json = {"Content-Type": "application/json"}
    assert post_mcp(client, headers=as_json, content=b" " * (2**20 + 1)).status_code == 413
    for body in (b"{", b"[" * 100_000, b"\xff"):
        assert post_mcp(client, headers=as_json, content=body).status_code == 400
    assert http.post("/mcp", params={"access_token": client.token}).status_code == 401
    url = str(http.base_url).rstrip("/")
    assert post_mcp(client, headers={"Origin": url}).status_code == 200
    rebound = {"Origin": "http://elsewhere.example", "Host": "elsewhere.example"}
    assert [post_mcp(client, headers=each).status_code for each in (rebound, {"Origin": "null"})] == [403, 403]
    assert http.post("/mcp").headers["www-authenticate"] == f'Bearer resource_metadata="{url}{METADATA}/mcp"'
    assert http.get(f"{METADATA}/mcp").json()["resource"] == f"{url}/mcp"


def test_behind_a_proxy_clients_are_told_the_public_address(sqlite_site, issuer):
    issuer.serve_for(sqlite_site, requiredScopes=["search"])
    sqlite_site.configure(api={"publicUrl": (public := "https://search.example.com/index") + "/"})
    with in_this_process(sqlite_site) as http:
        refusal = http.post("/mcp", headers={"Host": "inner:3850"})
        assert (
            refusal.headers["www-authenticate"] == f'Bearer resource_metadata="{public}{METADATA}/mcp", scope="search"'
        )
        told = ProtectedResourceMetadata.model_validate(http.get(f"{METADATA}/mcp").json())
        assert (str(told.resource), told.scopes_supported) == (f"{public}/mcp", ["search"])
        assert http.get(METADATA).json()["authorization_servers"] == [issuer.url]
        forwarded = {"Host": "search.example.com", "Origin": "https://search.example.com"}
        assert post_mcp(Client(http, issuer.sign()), headers=forwarded).status_code == 200


def test_without_sign_in_or_the_extra_the_answers_say_so(sqlite_site, monkeypatch):
    with in_this_process(sqlite_site) as http, monkeypatch.context() as without:
        assert http.post("/mcp").headers["www-authenticate"] == "Bearer"
        assert http.get(f"{METADATA}/mcp").status_code == 404
        without.setitem(sys.modules, "mcp", None)
        answer = post_mcp(Client(http, sqlite_site.json("tokens", "create", "ann")["token"]))
        assert answer.status_code == 501 and "`mcp` extra" in answer.json()["error"]


def test_a_failure_of_the_store_is_for_the_log(http, sqlite_site, issuer, caplog):
    sqlite_site.sql("ALTER TABLE documents RENAME TO elsewhere")
    failed = call_tool(Client(http, issuer.sign()), "list_documents")
    assert failed.is_error and "store.db" not in failed.content[0].text and "store.db" in caplog.text
