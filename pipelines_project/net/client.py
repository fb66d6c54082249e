"""The one HTTP client: retries, rate limits, size caps, a deadline and the address guard."""

import json
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import Any

import httpcore
import httpx

from pipelines_project.model.errors import RecordError, TransientError
from pipelines_project.net.body import inflate, read_past
from pipelines_project.net.connections import Budget, Pools
from pipelines_project.net.errors import TooLargeError
from pipelines_project.net.guard import AddressGuard
from pipelines_project.net.retry import RETRIED_STATUSES, Backoff, RateLimiter, retry_after
from pipelines_project.net.urls import origin, parse, redact

USER_AGENT = "pipelines"
MAX_BYTES = 64 * 1024 * 1024
MAX_REDIRECTS = 10
_MAX_ERROR_BYTES = 1024 * 1024
_DEFAULT_HEADERS = {"User-Agent": USER_AGENT, "Accept": "*/*", "Accept-Encoding": "gzip"}
_NETWORK_ERRORS = (httpcore.TimeoutException, httpcore.NetworkError, httpcore.RemoteProtocolError, httpcore.ProxyError)


@dataclass(repr=False)
class Response:
    status: int
    headers: httpx.Headers
    url: str
    """Where the last redirect led."""
    body: bytes = b""

    def json(self) -> Any:
        """Raises `ValueError` if the body isn't JSON."""
        return json.loads(self.body)

    @property
    def is_redirect(self) -> bool:
        return self.status in (301, 302, 303, 307, 308) and "location" in self.headers


@dataclass(repr=False)
class _Call:
    """One request, as it stands after the redirects so far."""

    method: str
    url: httpx.URL
    headers: httpx.Headers
    content: bytes
    max_bytes: int
    wants_body: Callable[[Response], bool] | None
    budget: Budget
    at_first_origin: bool = True
    name: str = field(init=False)

    def __post_init__(self) -> None:
        self.name = redact(self.url)  # of the first URL: a download link may carry its token in its path


class HttpClient:
    """Thread-safe. A bad status is returned, after any retries; only a request without a response raises.

    `timeout` bounds one silence, and `deadline` a request's whole time on the network, over all its attempts and
    redirects. `auth` gives credential headers, and is called with `True` to renew them after a 401. They go to the
    origin of the URL that you pass, so check a URL that a server gave you before you request it.
    """

    def __init__(
        self,
        *,
        timeout: float = 30,
        deadline: float = 300,
        guard: AddressGuard | None = None,
        auth: Callable[[bool], Mapping[str, str]] | None = None,
        requests_per_second: float | None = None,
        is_throttled: Callable[[Response], bool] | None = None,
        attempts: int = 5,
    ) -> None:
        self._timeouts = dict.fromkeys(("connect", "read", "write"), timeout)
        self._deadline = deadline
        self._auth = auth
        self._auth_lock = threading.Lock()
        self._limiter = RateLimiter(requests_per_second)
        self._is_throttled = is_throttled
        self._attempts = attempts
        self._pools = Pools(guard)
        # Per origin, so that one server can't stall the requests to others.
        self._backoff_of: Callable[[str], Backoff] = lru_cache(1024)(lambda _: Backoff())

    def get(self, url: str, **options: Any) -> Response:
        return self.request("GET", url, **options)

    def request(
        self,
        method: str,
        url: str,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
        data: Mapping[str, Any] | bytes | None = None,
        max_bytes: int = MAX_BYTES,
        follow_redirects: bool = True,
        wants_body: Callable[[Response], bool] | None = None,
    ) -> Response:
        """`data` is a form or raw bytes. `wants_body` sees the headers, and may spare the download."""
        target = parse(url).copy_merge_params(params) if params else parse(url)
        form, raw = (None, data) if isinstance(data, bytes) else (data, None)
        built = httpx.Request(method, target, headers=headers, json=json, data=form, content=raw)
        call = _Call(built.method, target, built.headers, built.read(), max_bytes, wants_body, Budget(self._deadline))
        for _ in range(MAX_REDIRECTS + 1):
            response = self._authenticated(call)
            if not (follow_redirects and response.is_redirect and _redirect(call, response)):
                return response
        raise RecordError(f"{call.name} redirects more than {MAX_REDIRECTS} times")

    def close(self) -> None:
        self._pools.close()

    def _authenticated(self, call: _Call) -> Response:
        auth = self._auth
        if not (auth and call.at_first_origin):
            return self._retried(call, dict)
        sent: dict[str, str] = {}

        def credentials() -> Mapping[str, str]:
            with self._auth_lock:
                sent.update(auth(False))
            return sent

        response = self._retried(call, credentials)
        if response.status != 401:
            return response
        with self._auth_lock:  # of all the threads that held the expired token, only the first renews it
            renewed = dict(auth(False))
            if renewed == sent:
                renewed = dict(auth(True))
        return self._retried(call, lambda: renewed)

    def _retried(self, call: _Call, credentials: Callable[[], Mapping[str, str]]) -> Response:
        backoff = self._backoff_of(origin(call.url))
        for attempt in count():
            is_last = attempt + 1 >= self._attempts
            backoff.wait()
            self._limiter.wait()
            backoff.wait()  # a pause may have begun while this thread waited for its turn
            try:
                response = self._exchange(call, credentials())
            except _NETWORK_ERRORS as error:
                if call.budget.seconds <= 0:
                    raise TransientError(f"{call.name} took more than {self._deadline:g} seconds") from None
                if is_last:
                    raise TransientError(f"{call.name} can't be fetched: {_cause(error)}") from None
                backoff.pause(attempt)
                continue
            if not (response.status in RETRIED_STATUSES or (self._is_throttled and self._is_throttled(response))):
                break
            asked = retry_after(response.headers)
            if is_last or (asked or 0) > self._deadline:
                break
            backoff.pause(attempt, asked)
        return response

    def _exchange(self, call: _Call, credentials: Mapping[str, str]) -> Response:
        url = call.url
        target = httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
        headers = httpx.Headers({"Host": url.netloc.decode(), **_DEFAULT_HEADERS})
        headers.update(call.headers)
        extensions = {"timeout": self._timeouts}
        with call.budget.spending():
            try:
                headers.update(httpx.Headers(credentials, encoding="ascii"))
                answer = self._pools.to(url).handle_request(
                    httpcore.Request(
                        call.method, target, headers=headers.raw, content=call.content, extensions=extensions
                    )
                )
            except (httpcore.LocalProtocolError, UnicodeEncodeError):  # their messages quote the header
                raise RecordError(f"A header for {call.name} holds a character that HTTP forbids") from None
            try:
                response = Response(answer.status, httpx.Headers(answer.headers), str(url))
                if not call.wants_body or call.wants_body(response):
                    response.body = _read(call, response, answer.iter_stream())
                return response
            finally:
                answer.close()


def _read(call: _Call, response: Response, chunks: Iterable[bytes]) -> bytes:
    encoding = response.headers.get("content-encoding", "identity").lower()
    if encoding in ("gzip", "x-gzip", "deflate"):
        chunks = inflate(chunks)
    if response.status >= 300:  # the status is the answer, however long the page that explains it
        return read_past(chunks, _MAX_ERROR_BYTES)
    if encoding in ("br", "zstd", "compress") or "," in encoding:
        raise RecordError(f"{call.name} is compressed in a way that wasn't asked for")
    declared = int(response.headers.get("content-length", 0)) if encoding == "identity" and call.method != "HEAD" else 0
    if declared > call.max_bytes or len(body := read_past(chunks, call.max_bytes)) > call.max_bytes:
        raise TooLargeError(f"{call.name} is larger than the limit of {call.max_bytes:,} bytes")
    return body


def _redirect(call: _Call, response: Response) -> bool:
    """Point the call at the redirect's target, unless that would take its body, perhaps a secret, to another origin."""
    target = parse(response.headers["location"], call.url)
    if call.method != "HEAD" and (response.status == 303 or (response.status < 303 and call.method == "POST")):
        call.method, call.content = "GET", b""
        for name in ("content-length", "content-type"):
            call.headers.pop(name, None)
    if origin(target) != origin(call.url):
        if call.content:
            return False
        call.headers, call.at_first_origin = httpx.Headers(), False
    call.url = target
    return True


def _cause(error: Exception) -> str:
    if isinstance(error, httpcore.TimeoutException):
        return "it timed out"
    if isinstance(error, httpcore.RemoteProtocolError):  # its message may quote what the server sent
        return "the answer was cut short or isn't HTTP"
    return str(error) or "the connection failed"
