"""What the two fake services share: a tree of files with a change log, faults, and a server on loopback."""

import json
import ssl
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlsplit

import trustme
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from pipelines_project.net import retry
from pipelines_project.sources.testing import Harness


@cache
def private_key():
    return rsa.generate_private_key(65537, 2048)


def private_pem():
    return private_key().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    form: dict
    body: bytes


class Reply(Exception):
    """Returned, or raised to answer at once."""

    def __init__(self, body=b"", status=200, headers=None, cut=False):
        """With `cut`, the connection ends halfway through the body."""
        self.body, self.status, self.headers, self.cut = body, status, headers or {}, cut


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        query, form = dict(parse_qsl(url.query)), dict(parse_qsl(sent.decode()))
        request = Request(self.command, unquote(url.path), query, self.headers, form, sent)
        reply = self.server.answer(request)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if reply.cut else body)
        self.close_connection |= reply.cut

    do_POST = do_GET

    def do_CONNECT(self):
        """As a proxy, it answers for every host itself."""
        self.send_response(200)
        self.end_headers()
        self.request = self.server.tls.wrap_socket(self.connection, server_side=True)
        self.setup()
        self.close_connection = False

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@dataclass(eq=False)
class Node:
    id: str
    name: str
    parent: Node | None
    data: bytes | None = None
    """`None` for a folder."""
    grants: list = field(default_factory=list)
    inherits: bool = True
    deleted: bool = False
    version: int = 1
    extra: dict = field(default_factory=dict)

    @property
    def lineage(self):
        return [self, *(self.parent.lineage if self.parent else ())]

    @property
    def top(self):
        return self.lineage[-1]

    @property
    def gone(self):
        return any(node.deleted for node in self.lineage)

    @property
    def all_grants(self):
        return self.grants + (self.parent.all_grants if self.parent and self.inherits else [])


class FakeService(Harness):
    """As on the real services, the log names only the item that was changed, never what lies below it."""

    page_size = 3

    def __init__(self):
        self.nodes, self.log, self.requests, self.tokens = {}, [], [], {}
        self.downloaded = 0
        self._faults, self._servers, self._numbers = [], [], count(1)
        self._lock = threading.RLock()
        self.url = self.serve(self.api)
        self.content_url = self.serve(self.content)

    def serve(self, route):
        def answer(request):
            with self._lock:
                self.requests.append(request)
                try:
                    for fault in self._faults:
                        fault(request)
                    reply = route(request)
                except Reply as early:
                    return early
                return reply if isinstance(reply, Reply) else Reply(reply)

        server = _Server(("127.0.0.1", 0), _Handler)
        server.answer = answer
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._servers.append(server)
        return f"http://127.0.0.1:{server.server_port}"

    def stand_in_for(self, folder, *hosts):
        """The environment in which HTTPS requests to the vendor's own hosts come here instead."""
        authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*hosts).configure_cert(tls)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        self._servers[0].tls = tls
        return {"https_proxy": self.url, "no_proxy": "127.0.0.1", "SSL_CERT_FILE": str(folder / "ca.pem")}

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def count(self, ending):
        return sum(request.path.endswith(ending) for request in self.requests)

    def bearer(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self.tokens:
            raise self.error(401, "InvalidAuthenticationToken")
        return self.tokens[token]

    # What users do

    def add(self, name, parent, data=None, **fields):
        node = Node(f"id{next(self._numbers):04}", name, parent, data, **fields)
        self.nodes[node.id] = node
        self.changed(node)
        return node

    def changed(self, node, reshared=False):
        self.log.append((node, node.top, reshared))

    def at(self, path, top=None):
        """The node at a path. What is missing is made, as folders."""
        node = top or self.top
        for name in filter(None, path.split("/")):
            known = (
                child for child in self.nodes.values() if (child.parent, child.name, child.gone) == (node, name, False)
            )
            node = next(known, None) or self.add(name, node)
        return node

    def put(self, path, data, top=None, **extra):
        node = self.at(path, top)
        node.data, node.version, node.extra = data, node.version + 1, node.extra | extra
        self.changed(node)
        return node.id

    def delete(self, path):
        node = self.at(path)
        node.deleted = True
        self.changed(node)

    def move(self, path, new_path, top=None):
        node = self.at(path)
        self.changed(node)
        folder, _, node.name = new_path.rpartition("/")
        node.parent = self.at(folder, top)
        self.changed(node)
        return node.id

    def grant(self, path, *grants):
        node = self.at(path)
        node.grants = list(grants)
        self.changed(node, reshared=True)

    def share(self, path, shared):
        self.grant(path, *([self.reader("reader@example.com")] if shared else []))
        return "user:reader@example.com"

    share_folder = share

    def downloads(self):
        return self.downloaded

    # What goes wrong

    @contextmanager
    def when(self, matches, act, times=None):
        """Before matching requests, call `act`. If it gives a `Reply`, that is the answer."""
        met = []

        def fault(request):
            if len(met) != times and matches(request):
                met.append(request)
                if isinstance(reply := act(request), Reply):
                    raise reply

        self._faults.append(fault)
        try:
            yield lambda: met
        finally:
            self._faults.remove(fault)

    def failing(self, ending, status, code="failure", times=None):
        return self.when(lambda request: request.path.endswith(ending), lambda _: self.error(status, code), times)

    def throttle(self, seconds=60, matches=None):
        """From the first matching request until the quota's time is up, by the clock that the client waits on."""
        began = []

        def refuse(_):
            began.append(retry.time.monotonic())
            return self.too_many_requests() if began[-1] < began[0] + seconds else None

        return self.when(matches or self.is_listing, refuse)

    def answering(self, matches, change, times=None):
        """`change` gets the JSON that would be sent, and may alter it or give a `Reply` in its place."""
        return self.when(matches, lambda request: change(answer := self.api(request)) or Reply(answer), times)

    def expire(self):
        return self.when(self.is_later_page, lambda _: self.tokens.clear(), times=1)

    def fail_halfway(self):
        return self.when(self.is_later_page, lambda _: self.error(503, "backendError"))
