"""A JSON API behind an OAuth token."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any, NoReturn

from pipelines_project.model.errors import RecordError, TransientError, UnavailableError, keep_secret
from pipelines_project.model.text import Json
from pipelines_project.net.client import HttpClient, Response
from pipelines_project.net.urls import origin, parse, redact

PATIENCE_SECONDS = 300
"""How long throttling is waited out. The services count their quotas by the minute."""


class DriveDownError(UnavailableError):
    """One drive can't be read for now, though the others may."""


class RefusedError(RecordError):
    """The service answered with an error."""

    def __init__(self, message: str, status: int, code: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.code = code

    @property
    def is_denial(self) -> bool:
        """The services answer 404 for what the caller may not see. A 401 is the answer to a new token."""
        return self.status in (401, 403, 404)


class Token:
    """Asked for when first needed, and again when the service says that it has expired. `HttpClient` serialises it."""

    def __init__(self, acquire: Callable[[], str]) -> None:
        self._acquire, self.value = acquire, ""

    def __call__(self, renew: bool) -> Mapping[str, str]:
        if renew or not self.value:
            self.value = self._acquire()
            keep_secret(self.value)
        return {"Authorization": f"Bearer {self.value}"}


def send_for_sdk(method: str, url: str, headers: Mapping[str, str] | None, **options: Any) -> Response:
    """A sign-in library's request, under our retry policy and without its usage reports."""
    reports = ("x-goog-api-client", "x-client-", "x-app-")
    kept = {name: value for name, value in (headers or {}).items() if not name.lower().startswith(reports)}
    try:
        with closing(HttpClient(timeout=10, patience=PATIENCE_SECONDS)) as http:
            response = http.request(method, url, headers=kept, follow_redirects=False, **options)
    except RecordError as error:
        raise UnavailableError(f"Can't sign in: {error}") from None
    if response.status == 429 or response.status >= 500:
        raise UnavailableError(f"Can't sign in: {redact(url)} answered {response.status}")
    return response


class Api:
    """Sends the token only to the origins of `base` and `also`, wherever a link in an answer may point."""

    def __init__(self, service: str, new_token: Callable[[], str], base: str, *also: str) -> None:
        self.token = Token(new_token)
        self._service = service
        self._base = base.rstrip("/")
        self._trusted = (base, *also)
        self._http = HttpClient(auth=self.token, is_throttled=_is_throttled, patience=PATIENCE_SECONDS)

    def get(self, path: str, expected: tuple[int, ...] = (200,), **options: Any) -> Response:
        url = self._base + path if path.startswith("/") else path
        home = origin(parse(url))
        if home not in (origin(parse(trusted)) for trusted in self._trusted):
            raise RecordError(f"{self._service} gave a link to {home}, which isn't trusted with its token")
        response = self._http.get(url, **options)
        if response.status in expected:
            return response
        code, detail = _error_in(response)
        message = " ".join(filter(None, (f"{self._service} answered {response.status}", code, detail)))
        if response.status == 429 or _is_throttled(response) or code in ("dailyLimitExceeded", "accessNotConfigured"):
            raise UnavailableError(message)
        raise RefusedError(message, response.status, code)

    def json(self, path: str, **options: Any) -> Json:
        answer = object_in(self.get(path, **options))
        if answer is None:
            raise TransientError(f"{self._service} answered with something other than a JSON object")
        return answer

    def pages(self, request: Callable[[str | None], Json], next_field: str) -> Iterator[Json]:
        """Follow `next_field` until it is absent, even through empty pages."""
        token, seen = None, set()
        while True:
            page = request(token)
            yield page
            if not (token := page.get(next_field)):
                return
            if token in seen:
                raise DriveDownError(f"{self._service} repeated a page token, so the listing would never end")
            seen.add(token)

    def close(self) -> None:
        self._http.close()


class _Fields(dict[str, Any]):
    """Reading a field that an answer lacks fails only the record or the drive that it is about."""

    def __missing__(self, name: str) -> NoReturn:
        raise TransientError(f"The answer has no `{name}`")


def object_in(response: Response) -> Json | None:
    try:
        answer = response.json(object_pairs_hook=lambda pairs: _Fields(each for each in pairs if each[1] is not None))
    except ValueError:
        return None
    return answer if isinstance(answer, dict) else None


def _error_in(response: Response) -> tuple[str, str]:
    match object_in(response):
        case {"error": {"errors": [{"reason": str(code)}, *_], "message": str(message)}}:  # Google
            return code, f"({message})"
        case {"error": {"code": str(code), "message": str(message)}}:  # Microsoft
            return code, f"({message})"
        case {"type": "error", "code": str(code), "message": str(message)}:  # Box
            return code, f"({message})"
    return "", ""


def _is_throttled(response: Response) -> bool:
    """Besides 429, Google throttles with 403 and Microsoft with 503."""
    codes = ("rateLimitExceeded", "userRateLimitExceeded", "activityLimitReached")
    return response.status in (403, 503) and _error_in(response)[0] in codes
