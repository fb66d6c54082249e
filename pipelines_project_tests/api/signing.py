"""A small OIDC issuer that signs whatever a test asks for, documents to find with its tokens, and an MCP client."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from functools import cache

import httpx2
import jwt
import mcp
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from mcp.client.streamable_http import streamable_http_client

from pipelines_project.documents.submitting import Submission, submit
from pipelines_project.documents.worker import DocumentWorker
from pipelines_project.model.access import Acl, Caller
from pipelines_project_tests.net.server import Server

DISCOVERY = "/.well-known/openid-configuration"


@cache
def private_key(name):
    return ec.generate_private_key(ec.SECP256R1()) if name == "curve" else rsa.generate_private_key(65537, 2048)


def _algorithm(name):
    return "ES256" if name == "curve" else "RS256"


class Issuer(Server):
    def __init__(self):
        super().__init__()
        self.describe()
        self.publish("first")

    def describe(self, **changes):
        discovery = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"} | changes
        self.routes[DISCOVERY] = (200, {}, json.dumps(discovery).encode())

    def publish(self, *names):
        keys = [
            jwt.get_algorithm_by_name(_algorithm(name)).to_jwk(private_key(name).public_key(), True) | {"kid": name}
            for name in names
        ]
        self.routes["/keys"] = (200, {}, json.dumps({"keys": keys}).encode())

    def claims(self, **changes):
        """`None` removes a claim."""
        claims = {"iss": self.url, "aud": "pipelines", "sub": "1", "scope": "search", "exp": time.time() + 600}
        return {name: value for name, value in (claims | changes).items() if value is not None}

    def sign(self, key="first", header=None, **changes):
        signer = jwt.Key.load(private_key(key), _algorithm(key))
        return jwt.encode(self.claims(**changes), signer, headers={"kid": key} | (header or {}))

    def serve_for(self, site, **settings):
        oidc = {"issuer": self.url, "audience": "pipelines", **settings}
        site.configure(auth={"oidc": oidc}, access={"domains": ["example.com"]})


def stock(site, **acls):
    """A document about otters for each title and ACL. Returns their ids by title."""
    given = [
        Submission(caller=Caller(user="clerk"), source_type="text", text=f"otter {title}", title=title, acl=Acl(**acl))
        for title, acl in acls.items()
    ]
    receipts = submit(site.store, site.settings, given)
    DocumentWorker(site.store, site.settings).drain()
    return {title: receipt["id"] for title, receipt in zip(acls, receipts, strict=True)}


def titles(client):
    return {hit["title"] for hit in client.json("/api/memory/search", q="otter", limit=50)["results"]}


@asynccontextmanager
async def conversation(client, path="/mcp", mode="auto"):
    headers = {"Authorization": f"Bearer {client.token}"}
    async with httpx2.AsyncClient(headers=headers, trust_env=False, verify=False) as http:
        transport = streamable_http_client(str(client.http.base_url.join(path)), http_client=http)
        async with mcp.Client(transport, mode=mode) as session:
            yield session


def call_tool(client, name, path="/mcp", **arguments):
    async def converse():
        async with conversation(client, path) as session:
            return await session.call_tool(name, arguments)

    return asyncio.run(converse())


def post_mcp(client, path="/mcp", headers=None, **options):
    """For the status and headers, which the SDK's client keeps to itself."""
    headers = {"Accept": "application/json, text/event-stream"} | (headers or {})
    options = options or {"json": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}}
    return client.post(path, headers=headers, **options)
