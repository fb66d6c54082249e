"""Requests to Confluence: signing in, paging, and telling one record's fault from the site's."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import parse_qsl, quote

import msgspec
from msgspec import Struct, field

from pipelines_project.model.errors import RecordError, TransientError, UnavailableError, keep_secret
from pipelines_project.net.client import HttpClient, Response
from pipelines_project.sources.confluence.settings import ConfluenceSettings
from pipelines_project.sources.drives.api import PATIENCE_SECONDS, RefusedError
from pipelines_project.sources.drives.connector import DeniedError

PAGE_SIZE = 200
"""The most that every route takes."""


class Answer(Struct, rename="camel"):
    """The fields that we read. An answer that lacks one with no default is refused, never taken as empty."""


class Links(Answer):
    next: str | None = None
    download: str | None = None


class Batch(Answer, kw_only=True):
    """One page of a list."""

    links: Links = field(name="_links", default_factory=Links)
    next_cursor: Any = None

    @property
    def lists(self) -> Sequence[Sequence[object]]:
        """What `start` and `limit` apply to."""
        raise NotImplementedError

    @property
    def onward(self) -> dict[str, str]:
        """Only the link's position: its path may have or lack `/wiki`, and never has the gateway's prefix."""
        if not self.links.next:
            return {"cursor": self.next_cursor} if self.next_cursor and isinstance(self.next_cursor, str) else {}
        query = parse_qsl(self.links.next.partition("?")[2])
        if position := dict(pair for pair in query if pair[0] in ("cursor", "start")):
            return position
        raise TransientError("Confluence's link to the next page doesn't say where that starts")


class Rows[T](Batch):
    results: list[T]

    @property
    def lists(self) -> Sequence[Sequence[object]]:
        return [self.results]


class _Caller(Answer):
    type: str


class Client:
    """Takes paths, not links, so the token goes nowhere else. Errors never quote an answer, which may hold titles."""

    def __init__(self, settings: ConfluenceSettings) -> None:
        self._root = settings.root_of(settings.api_url or settings.base_url)
        token = settings.token.get_secret_value().strip()
        key = b64encode(f"{settings.email}:{token}".encode()).decode() if settings.email else token
        keep_secret(key)
        headers = {"Authorization": f"{'Basic' if settings.email else 'Bearer'} {key}"}
        self._http = HttpClient(auth=lambda _: headers, is_throttled=_is_throttled, patience=PATIENCE_SECONDS)

    def check(self) -> None:
        """Raise unless the site is up and knows us. It may take a bad token for an anonymous visitor's."""
        remedy = "Check `baseUrl`, `deployment`, `email` and `token`, and that the token hasn't expired."
        try:
            caller = _decode(self._send("/rest/api/user/current"), _Caller)
        except RecordError as error:
            if isinstance(error, RefusedError) and error.is_denial:
                raise DeniedError(f"Can't sign in: {error}. {remedy}") from None
            raise UnavailableError(f"Can't reach Confluence at {self._root}: {error}") from None
        if caller.type == "anonymous":
            raise DeniedError(f"Confluence takes us for an anonymous visitor. {remedy}")

    def request(self, path: str, **options: Any) -> Response:
        """Raises a `RecordError` only if the rest of the site still answers."""
        try:
            return self._send(path, **options)
        except (TransientError, RefusedError) as error:
            if isinstance(error, TransientError) or error.status == 401 or error.status >= 500:
                self.check()
            raise

    def get[T](self, path: str, shape: type[T], **params: Any) -> T:
        return _decode(self.request(path, params=params), shape)

    def find[T](self, path: str, shape: type[T], **params: Any) -> T | None:
        """`None` for what is gone or hidden from us, and for a route that this version lacks."""
        try:
            return self.get(path, shape, **params)
        except RefusedError as error:
            if error.status != 404:
                raise
            return None

    def post[T](self, path: str, shape: type[T], body: object) -> T:
        return _decode(self.request(path, method="POST", json=body), shape)

    def rows[T](self, path: str, shape: type[Rows[T]], **params: Any) -> Iterator[T]:
        for batch in self.batches(path, shape, **params):
            yield from batch.results

    def batches[BatchT: Batch](self, path: str, shape: type[BatchT], **params: Any) -> Iterator[BatchT]:
        """By cursor, or by offset if `start` is given. Then the rows are counted, as links miscount or are missing."""
        limit, seen, by_offset = PAGE_SIZE, set[int](), "start" in params
        while True:
            try:
                batch = self.get(path, shape, **params | {"limit": limit})
            except RefusedError as error:
                if error.status < 500 or error.status == 501 or limit == 1:
                    raise
                limit //= 2  # a big page may be too much for the server
                continue
            yield batch
            if by_offset and (count := max(map(len, batch.lists))):
                params["start"], mark = int(params["start"]) + count, repr(batch.lists)
            elif onward := batch.onward:
                params, mark = params | onward, repr(onward)
            else:
                return
            if hash(mark) in seen:
                raise TransientError(f"Confluence repeated a page of {path}, so the list would never end")
            seen.add(hash(mark))

    def close(self) -> None:
        self._http.close()

    def _send(self, path: str, method: str = "GET", **options: Any) -> Response:
        response = self._http.request(method, self._root + path, **options)
        if response.status == 200:
            return response
        if response.status == 429 or _is_throttled(response):
            raise UnavailableError("Confluence's rate limit is used up. What was synced is kept for the next run.")
        raise RefusedError(f"Confluence answered {response.status} to {path.partition('?')[0]}", response.status)


def segment(name: str) -> str:
    """An id or a name as one piece of a path."""
    return quote(name, safe="", errors="replace").replace(".", "%2E")


def _decode[T](response: Response, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(response.body, type=shape)
    except msgspec.ValidationError as error:
        raise TransientError(f"Confluence's answer isn't as documented: {error}") from None
    except ValueError:
        raise TransientError("Confluence's answer isn't JSON. It may be a sign-in page") from None


def _is_throttled(response: Response) -> bool:
    """Data Center may throttle with 403."""
    return response.status == 403 and ("retry-after" in response.headers or b"rate limit" in response.body.lower())
