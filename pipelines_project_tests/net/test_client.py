import gzip
import logging
import socket
import ssl
import threading
import time
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from itertools import chain, repeat

import pytest
import trustme

from pipelines_project.model.errors import RecordError, TransientError
from pipelines_project.net.errors import TooLargeError
from pipelines_project.net.guard import AddressGuard
from pipelines_project.net.retry import Backoff, retry_after
from pipelines_project_tests.net.server import redirect

OK = (200, {}, b"ok")
GZIP = {"Content-Encoding": "gzip"}


def test_params_join_the_query_and_bodies_arrive(server, client):
    server.default = (200, {"X-Kind": "a"}, b'{"a": 1}')
    http = client()
    response = http.get(f"{server.url}/a?x=1", params={"y": "é &"})
    assert (response.status, response.headers["x-kind"], response.json()) == (200, "a", {"a": 1})
    assert server.paths() == ["/a?x=1&y=%C3%A9+%26"]
    for options in ({"json": {"a": 1}}, {"data": {"a": "b"}}, {"data": b"raw"}):
        http.request("POST", server.url, **options)
    assert [request.body for request in server.requests[1:]] == [b'{"a":1}', b"a=b", b"raw"]


@pytest.mark.parametrize("status", [429, 500, 502, 503, 504])
def test_passing_failures_are_retried_and_lasting_ones_returned(server, client, status):
    server.routes = {"/passing": [(status, {}, b""), iter([b"HTTP/1.1 2"]), OK], "/lasting": (status, {}, b"why")}
    http = client(attempts=3)
    assert http.get(f"{server.url}/passing").body == b"ok"
    response = http.get(f"{server.url}/lasting")
    assert (response.status, response.body, server.paths().count("/lasting")) == (status, b"why", 3)


def test_a_403_is_retried_only_when_it_means_throttling(server, client):
    server.default = [(403, {}, b"slow down"), (403, {}, b"never"), OK]
    assert client(is_throttled=lambda response: b"slow" in response.body).get(server.url).body == b"never"


def test_retry_after_pauses_every_thread(server, client, monkeypatch):
    server.routes = {"/first": [(429, {"Retry-After": "0.3"}, b""), OK], "/second": OK}
    paused, pause = threading.Event(), Backoff.pause
    monkeypatch.setattr(Backoff, "pause", lambda *arguments: (pause(*arguments), paused.set()))
    http = client()
    with ThreadPoolExecutor() as threads:
        threads.submit(http.get, f"{server.url}/first")
        assert paused.wait(10)
        http.get(f"{server.url}/second")
    throttled, *later = server.requests
    assert [request.time - throttled.time >= 0.3 for request in later] == [True, True]


def test_a_pause_past_the_deadline_is_not_waited_out(server, client):
    server.default = (429, {"Retry-After": "86400"}, b"")
    assert (client().get(server.url).status, len(server.requests)) == (429, 1)


def test_retry_after_forms():
    values = ["2", "0.5", "-1", "soon", "nan", "inf", "", formatdate(0, usegmt=True)]
    assert [retry_after({"Retry-After": value}) for value in values] == [2, 0.5, 0, None, None, None, None, 0]
    assert 900 < retry_after({"retry-after": formatdate(time.time() + 1000, usegmt=True)}) <= 1000


def test_threads_share_the_rate_limit(server, client):
    http, began = client(requests_per_second=50), time.monotonic()
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(http.get, [server.url] * 11))
    assert server.requests[-1].time - began >= 0.2


def test_threads_that_meet_an_expired_token_renew_it_once(server, client):
    tokens = ["0"]

    def auth(renew):
        tokens.extend([str(len(tokens))] * renew)
        return {"X-Token": tokens[-1]}

    server.default = lambda request: (401, {}, b"") if request.headers["X-Token"] == "0" else OK
    http = client(auth=auth)
    with ThreadPoolExecutor(8) as threads:
        assert {response.status for response in threads.map(http.get, [server.url] * 16)} == {200}
    assert tokens == ["0", "1"]
    server.default, server.requests = (401, {}, b""), []
    assert (http.get(server.url).status, len(server.requests)) == (401, 2)


def test_credentials_and_custom_headers_stay_at_their_origin(server, serve, client):
    other = serve()
    server.routes = {"/a": redirect("/b"), "/b": redirect(f"{other.url}/c"), "/d": OK}
    other.routes = {"/c": redirect(f"{server.url}/d")}
    http = client(auth=lambda _: {"Authorization": "Bearer x"})
    assert http.get(f"{server.url}/a", headers={"X-Key": "y"}).url == f"{server.url}/d"
    sent = [
        (request.headers["Authorization"], request.headers["X-Key"]) for request in server.requests + other.requests
    ]
    assert sent == [("Bearer x", "y"), ("Bearer x", "y"), (None, None), (None, None)]
    assert other.requests[0].headers["Host"] == f"127.0.0.1:{other.server_port}"


def test_a_body_never_follows_a_redirect_to_another_origin(server, serve, client):
    other = serve()
    server.routes = {"/keep": redirect(other.url, 307), "/drop": redirect(other.url, 303)}
    assert client().request("POST", f"{server.url}/keep", data={"secret": "x"}).status == 307
    client().request("POST", f"{server.url}/drop", data={"secret": "x"})
    assert [(request.method, request.body) for request in other.requests] == [("GET", b"")]


def test_redirects_are_bounded_and_optional(server, client):
    server.default = redirect("/again")
    assert client().get(server.url, follow_redirects=False).status == 302
    with pytest.raises(RecordError, match="redirects more than"):
        client().get(server.url)


@pytest.mark.parametrize("headers, pack", [({}, bytes), (GZIP, gzip.compress), (GZIP, zlib.compress)])
def test_the_size_limit_is_inclusive_and_counts_unpacked_bytes(server, client, headers, pack):
    server.default = (200, headers, pack(b"x" * 200_000))
    assert client().get(server.url, max_bytes=200_000).body == b"x" * 200_000
    with pytest.raises(TooLargeError, match="199,999 bytes"):
        client().get(server.url, max_bytes=199_999)


@pytest.mark.parametrize(
    "head, piece", [(b"", b"x" * 4096), (b"Content-Encoding: gzip\r\n", None)], ids=["raw", "bomb"]
)
def test_an_endless_body_is_cut_off_in_little_memory(server, client, head, piece):
    piece = piece or gzip.compress(bytes(30_000_000), 6)
    server.default = chain([b"HTTP/1.1 200 OK\r\n" + head + b"\r\n"], repeat(piece))
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            client().get(server.url, max_bytes=100_000)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "answer",
    [
        (200, GZIP, gzip.compress(b"text" * 99)[:-9]),
        (200, GZIP, b"not gzip"),
        (200, {"Content-Encoding": "br"}, b"\x0b"),
        lambda _: iter([b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"]),
    ],
)
def test_a_damaged_body_is_never_passed_on(server, client, answer):
    server.default = answer
    with pytest.raises(RecordError, match=r"cut short|corrupt|compressed"):
        client().get(server.url)


def test_a_long_error_page_still_gives_its_status(server, client):
    server.default = (404, {}, b"x" * 5000)
    assert client().get(server.url, max_bytes=10).status == 404


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\n\r\n"], ids=["headers", "body"])
def test_the_deadline_stops_a_slow_drip(server, client, start):
    server.default = chain([start], (time.sleep(0.02) or b"x" for _ in repeat(None)))
    with pytest.raises(TransientError, match=r"more than 0\.3 seconds"):
        client(deadline=0.3).get(server.url)


def test_errors_and_logs_hold_no_secret(server, client, caplog):
    caplog.set_level(logging.INFO)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}/file"
        with pytest.raises(TransientError) as refused:
            client(attempts=1).get(f"http://ann:SECRET@{place}?token=SECRET#SECRET")
    with pytest.raises(RecordError) as malformed:
        client(auth=lambda _: {"X-Key": "SECRET\r\nX-Other: 1"}).get(server.url)
    with pytest.raises(RecordError) as foreign:
        client(auth=lambda _: {"X-Key": "SECRET é"}).get(server.url)
    client().get(f"{server.url}?token=SECRET")
    assert f"http://{place} can't be fetched" in str(refused.value)
    assert "SECRET" not in f"{refused.value}{malformed.value}{foreign.value}{caplog.text}"


def test_certificates_are_checked_against_the_name_even_when_guarded(serve, client, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    server = serve(tls=tls)
    server.default = OK
    http = client(guard=AddressGuard(["localhost", "127.0.0.1"]), attempts=1)
    assert http.get(f"https://localhost:{server.server_port}").body == b"ok"
    with pytest.raises(TransientError, match="CERTIFICATE_VERIFY_FAILED"):
        http.get(server.url)
