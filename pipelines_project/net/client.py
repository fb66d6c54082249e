"""The one HTTP client: httpx, with retries, rate limits, size caps, a deadline and the address guard."""

import json
import logging
import threading
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from itertools import count
from typing import Any, cast

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, retry_if_result

from pipelines_project.model.errors import RecordError, TransientError
from pipelines_project.net.body import inflate, read_past
from pipelines_project.net.errors import TooLargeError
from pipelines_project.net.guard import AddressGuard, GuardedTransport
from pipelines_project.net.retry import RETRIED_STATUSES, Backoff, RateLimiter, delay, retry_after
from pipelines_project.net.urls import origin, parse, redact

USER_AGENT = "pipelines"
MAX_BYTES = 64 * 1024 * 1024
MAX_REDIRECTS = 10
_HEADERS = {"User-Agent": USER_AGENT, "Accept": "*/*", "Accept-Encoding": "gzip"}
_current: ContextVar[_Call] = ContextVar("call")

logging.getLogger("httpx").addFilter(lambda _: not _current.get(None))  # it would log our URLs, tokens and all


@dataclass(repr=False)
class Response:
    status: int
    headers: httpx.Headers
    url: str
    """Where the last redirect led."""
    body: bytes = b""

    def json(self, **options: Any) -> Any:
        """Raises `ValueError` if the body isn't JSON."""
        return json.loads(self.body, **options)

    @property
    def is_redirect(self) -> bool:
        return self.status in (301, 302, 303, 307, 308) and "location" in self.headers


class HttpClient:
    """Thread-safe. A bad status is returned, after any retries; only a request without a response raises.

    `timeout` bounds one silence, and `deadline` a request's whole time on the network, over all its attempts and
    redirects. Throttling is waited out for `patience` seconds before it uses up `attempts`. `auth` gives credential
    headers, and is called with `True` to renew them after a 401. They go to the origin of the URL that you pass, so
    check a URL that a server gave you before you request it.
    """

    def __init__(
        self,
        *,
        timeout: float = 30,
        deadline: float = 300,
        guard: AddressGuard | None = None,
        auth: Callable[[bool], Mapping[str, str]] | None = None,
        requests_per_second: float | None = None,
        is_throttled: Callable[[Response], bool] = lambda _: False,
        attempts: int = 5,
        patience: float = 0,
    ) -> None:
        self._deadline, self._attempts, self._patience, self._is_throttled = deadline, attempts, patience, is_throttled
        self._limiter = RateLimiter(requests_per_second)
        self._backoff_of = lru_cache(1024)(lambda _: Backoff())  # per origin, so one server can't stall the others
        self._http = httpx.Client(
            transport=GuardedTransport(guard),
            timeout=timeout,
            headers=_HEADERS,
            auth=_Credentials(auth) if auth else httpx.Auth(),  # never the URL's userinfo
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            follow_redirects=True,
            max_redirects=MAX_REDIRECTS,
            event_hooks={"request": [_prepare], "response": [_receive]},
        )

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
        request = self._http.build_request(method, target, headers=headers, json=json, data=form, content=raw)
        return self._retried(request, _Call(target, max_bytes, follow_redirects, wants_body, self._deadline))

    def close(self) -> None:
        self._http.close()

    def _retried(self, request: httpx.Request, call: _Call) -> Response:
        backoff, failures = self._backoff_of(origin(call.url)), count(1)

        def take_turn(_: RetryCallState) -> None:
            for pace in (backoff, self._limiter, backoff):  # a pause may begin while this thread awaits its turn
                pace.wait()

        def asked(state: RetryCallState) -> float:
            return ((last := _response_in(state)) and retry_after(last.headers)) or 0

        def gives_up(state: RetryCallState) -> bool:
            is_throttled = (last := _response_in(state)) and (last.status == 429 or self._is_throttled(last))
            is_waited_out = (is_throttled or asked(state)) and state.idle_for < self._patience
            is_late = max(call.spent, asked(state)) > call.deadline
            return is_late or (not is_waited_out and next(failures) >= self._attempts)

        return Retrying(
            before=take_turn,
            retry=retry_if_exception_type(TransientError)
            | retry_if_result(lambda response: response.status in RETRIED_STATUSES or self._is_throttled(response)),
            stop=gives_up,
            wait=lambda state: asked(state) or delay(state.attempt_number - 1),
            sleep=lambda seconds: backoff.pause(0, seconds),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )(call.send, self._http, request)


def _response_in(state: RetryCallState) -> Response | None:
    return state.outcome.result() if state.outcome and not state.outcome.failed else None


class _Credentials(httpx.Auth):
    def __init__(self, headers: Callable[[bool], Mapping[str, str]]) -> None:
        self._headers, self._lock = headers, threading.Lock()

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response]:
        for was_refused in (False, True):
            with self._lock:  # of all the threads that held the expired token, only the first renews it
                headers = self._headers(False)
                if was_refused and all(request.headers.get(name) == value for name, value in headers.items()):
                    headers = self._headers(True)
            request.headers.update(httpx.Headers(headers, encoding="ascii"))
            answer = yield request
            if answer.status_code != 401 or origin(answer.url) != origin(request.url):
                return


@dataclass(repr=False)
class _Call:
    url: httpx.URL
    """The first, which messages name: a download link may carry its token in its path."""
    max_bytes: int
    follows: bool
    wants_body: Callable[[Response], bool] | None
    deadline: float
    spent: float = 0

    def send(self, client: httpx.Client, request: httpx.Request) -> Response:
        self.began, entered, name = time.monotonic(), _current.set(self), redact(self.url)
        try:
            return cast(Response, client.send(request).extensions["response"])
        except httpx.LocalProtocolError, UnicodeEncodeError:  # their messages quote the header
            raise RecordError(f"A header for {name} holds a character that HTTP forbids") from None
        except httpx.TooManyRedirects:
            raise RecordError(f"{name} redirects more than {MAX_REDIRECTS} times") from None
        except httpx.RemoteProtocolError:  # its message may quote what the server sent
            cause = "the answer was cut short or isn't HTTP"
        except (httpx.TransportError, OSError, UnicodeError) as error:
            cause = str(error) or "the connection failed"
        finally:
            self.spent += time.monotonic() - self.began
            _current.reset(entered)
        if self.spent > self.deadline:
            raise TransientError(f"{name} took more than {self.deadline:g} seconds")
        raise TransientError(f"{name} can't be fetched: {cause}")

    def shortened(self, timeout: float) -> float:
        if (remaining := self.began + self.deadline - self.spent - time.monotonic()) <= 0:
            raise TimeoutError
        return min(remaining, timeout)


def _prepare(request: httpx.Request) -> None:
    call = _current.get()
    timeout = httpx.Timeout(call.shortened(request.extensions["timeout"]["read"]))
    request.extensions.update(timeout=timeout.as_dict(), trace=_trace)
    if origin(request.url) != origin(call.url):  # httpx itself drops only `Authorization`
        request.headers = httpx.Headers({"Host": request.url.netloc.decode(), **_HEADERS})


def _trace(event: str, info: dict[str, Any]) -> None:
    """httpx times only silences. Each read gets what is left of the deadline, so dripping bytes can't outlast it."""
    if event.endswith(".connect_tcp.started"):
        _current.get().shortened(0)  # a name may have many addresses to try
    elif event.endswith((".connect_tcp.complete", ".start_tls.complete")):
        stream, read = info["return_value"], info["return_value"].read
        stream.read = lambda max_bytes, timeout: read(max_bytes, _current.get().shortened(timeout))


def _receive(answer: httpx.Response) -> None:
    """Take the body from httpx, which would unpack any amount, and leave it only the redirects that it may follow."""
    call, request, stream = _current.get(), answer.request, cast(httpx.SyncByteStream, answer.stream)
    response = answer.extensions["response"] = Response(answer.status_code, answer.headers, str(answer.url))
    answer.headers, answer.stream = httpx.Headers(), httpx.ByteStream(b"")
    with closing(stream):
        if request.method != "HEAD" and (not call.wants_body or call.wants_body(response)):
            response.body = _read(call, response, stream)
    if call.follows and response.is_redirect:
        target = parse(response.headers["location"], request.url)
        keeps_body = request.read() and not (request.method == "POST" and response.status < 307)
        if origin(target) == origin(request.url) or not keeps_body:  # which may be a secret
            answer.headers["location"] = str(target)


def _read(call: _Call, response: Response, chunks: Iterable[bytes]) -> bytes:
    encoding = response.headers.get("content-encoding", "identity").lower()
    chunks = inflate(chunks) if encoding in ("gzip", "x-gzip", "deflate") else chunks
    if response.status >= 300:  # the status is the answer, however long the page that explains it
        return read_past(chunks, 1024 * 1024)
    if encoding in ("br", "zstd", "compress") or "," in encoding:
        raise RecordError(f"{redact(call.url)} is compressed in a way that wasn't asked for")
    declared = int(response.headers.get("content-length", 0)) if encoding == "identity" else 0
    if declared > call.max_bytes or len(body := read_past(chunks, call.max_bytes)) > call.max_bytes:
        raise TooLargeError(f"{redact(call.url)} is larger than the limit of {call.max_bytes:,} bytes")
    return body
