"""Requests to one bucket, under the shared retry policy, a deadline and a size cap."""

import threading
import time
from collections.abc import Iterator, Mapping
from urllib.parse import quote, urlencode
from xml.etree.ElementTree import Element, ParseError, fromstring

import urllib3
from botocore.exceptions import ConnectionError as ConnectionFailure
from botocore.exceptions import HTTPClientError
from msgspec import Struct

from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.model.errors import ConfigError, RecordError, TransientError, UnavailableError
from pipelines_project.net.body import read_past
from pipelines_project.net.errors import TooLargeError
from pipelines_project.net.retry import RETRIED_STATUSES, Backoff, retry_after
from pipelines_project.sources.s3.endpoint import Endpoint
from pipelines_project.sources.s3.settings import S3Settings

ATTEMPTS = 5
DEADLINE_SECONDS = 300
_NETWORK_ERRORS = (ConnectionFailure, HTTPClientError, urllib3.exceptions.HTTPError)
_EXPIRED = ("ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidAccessKeyId")
_REFUSED = (*_EXPIRED, "SignatureDoesNotMatch", "RequestTimeTooSkewed", "AuthorizationHeaderMalformed")


class Answer(Struct):
    status: int
    headers: Mapping[str, str]
    body: bytes


class S3Error(RecordError):
    """The server's refusal of one request."""

    def __init__(self, answer: Answer, right: str) -> None:
        self.status, self.code = answer.status, _error_code(answer)
        if self.status == 403 and self.code != "InvalidObjectState":
            super().__init__(f"S3 answered {self.code}. The credentials need the right {right}.")
        else:
            super().__init__(f"S3 answered {self.code} to {right.removeprefix('s3:')}.")


class Bucket:
    """Thread-safe. Raises `RecordError` for one failed request, and other errors when none could succeed."""

    def __init__(self, settings: S3Settings) -> None:
        self._settings = settings
        self._endpoint: Endpoint | None = None
        self._lock = threading.Lock()
        self._backoff = Backoff()

    def list_objects(self, max_keys: int, token: str | None = None) -> bytes:
        query = {"list-type": 2, "encoding-type": "url", "prefix": self._settings.prefix, "max-keys": max_keys}
        query |= {"continuation-token": token} if token else {}
        return self._request("GET", f"?{urlencode(query, quote_via=quote)}", "s3:ListBucket").body

    def public_access_block(self) -> bytes:
        return self._request("GET", "?publicAccessBlock", "s3:GetBucketPublicAccessBlock").body

    def object(self, key: str, right: str, query: str = "", method: str = "GET") -> Answer:
        try:
            return self._request(method, f"/{quote(key)}{query}", right)
        except TransientError:
            try:  # is it this object, or the whole service?
                self.list_objects(1)
            except RecordError as error:
                raise UnavailableError(str(error)) from None
            raise

    def close(self) -> None:
        if self._endpoint:
            self._endpoint.close()

    def _request(self, method: str, target: str, right: str) -> Answer:
        endpoint = self._endpoint or self._replace(None, self._settings.region)
        answer = self._retried(endpoint, method, target)
        if answer.status == 200:
            return answer
        region = answer.headers.get("x-amz-bucket-region") or _error_field(answer, "Region") or endpoint.region
        if region != endpoint.region or _error_code(answer) in _EXPIRED:
            endpoint = self._replace(endpoint, region)
            answer = self._retried(endpoint, method, target)
            if answer.status == 200:
                return answer
        error = S3Error(answer, right)
        if error.code == "NoSuchBucket":
            raise ConfigError(f"There is no bucket at {endpoint}. Check `bucket` and `endpointUrl`.")
        if error.code in _REFUSED:
            raise UnavailableError(f"S3 refuses the credentials: {error.code}. Check the keys, `region` and the clock.")
        raise error

    def _replace(self, stale: Endpoint | None, region: str | None) -> Endpoint:
        """Look the credentials and the address up afresh, unless another thread just has."""
        with self._lock:
            if self._endpoint is None or self._endpoint is stale:
                self._endpoint = Endpoint(self._settings, region)
            return self._endpoint

    def _retried(self, endpoint: Endpoint, method: str, target: str) -> Answer:
        deadline = time.monotonic() + DEADLINE_SECONDS
        for attempt in range(ATTEMPTS):
            self._backoff.wait()
            try:
                answer = _exchange(endpoint, method, target, deadline)
            except _NETWORK_ERRORS as error:  # its message may quote a header
                cause, asked = type(error).__name__, None
            else:
                if answer.status not in RETRIED_STATUSES and _error_code(answer) != "RequestTimeout":
                    return answer
                cause, asked = _error_code(answer), retry_after(answer.headers)
            if attempt + 1 == ATTEMPTS or time.monotonic() + (asked or 0) > deadline:
                break
            self._backoff.pause(attempt, asked)
        raise TransientError(f"Requests to {endpoint} keep failing: {cause}")


def parse(body: bytes, root: str) -> Element:
    """An XML answer, with the namespaces dropped, since compatible servers differ in them."""
    try:
        document = fromstring(body)
    except ParseError:
        document = Element("")
    for element in document.iter():
        element.tag = element.tag.rpartition("}")[2]
    if document.tag != root:
        raise RecordError(f"The server's answer isn't an S3 {root}.")
    return document


def refuse_oversized(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLargeError(f"The object is too large: the limit is {MAX_FILE_BYTES:,} bytes")


def _exchange(endpoint: Endpoint, method: str, target: str, deadline: float) -> Answer:
    response = endpoint.send(method, target)
    try:
        refuse_oversized(response.raw.length_remaining or 0)
        body = read_past(_chunks(response.raw, deadline), MAX_FILE_BYTES)
        refuse_oversized(len(body))
    except BaseException:
        response.raw.close()
        raise
    finally:
        response.raw.release_conn()
    return Answer(response.status_code, response.headers, body)


def _chunks(stream: urllib3.HTTPResponse, deadline: float) -> Iterator[bytes]:
    stream.enforce_content_length = True  # botocore turns this off, and a body cut short would pass for whole
    while chunk := stream.read1(1024 * 1024, decode_content=False):
        if time.monotonic() > deadline:
            raise TransientError(f"The download took more than {DEADLINE_SECONDS} seconds")
        yield chunk


def _error_code(answer: Answer) -> str:
    return _error_field(answer, "Code") or f"HTTP {answer.status}"


def _error_field(answer: Answer, name: str) -> str | None:
    try:
        return parse(answer.body, "Error").findtext(name) if answer.status >= 300 else None
    except RecordError:
        return None
