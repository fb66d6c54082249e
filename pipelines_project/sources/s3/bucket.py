"""Calls to one bucket, and what their failures mean."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from botocore import exceptions as boto
from botocore.parsers import ResponseParserError
from botocore.response import StreamingBody
from urllib3.exceptions import HTTPError

from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.model.errors import (
    ConfigError,
    PipelinesError,
    RecordError,
    TransientError,
    UnavailableError,
    describe,
)
from pipelines_project.model.text import Json
from pipelines_project.net.body import read_past
from pipelines_project.net.errors import TooLargeError
from pipelines_project.net.urls import redact
from pipelines_project.sources.s3.client import new_client
from pipelines_project.sources.s3.settings import S3Settings

DOWNLOAD_ATTEMPTS = 3
DOWNLOAD_SECONDS = 300
_RIGHTS = {
    "ListObjectsV2": "s3:ListBucket",
    "HeadObject": "s3:GetObject",
    "GetPublicAccessBlock": "s3:GetBucketPublicAccessBlock",
}
_EXPIRED = ("ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidAccessKeyId")
_REFUSED = ("SignatureDoesNotMatch", "RequestTimeTooSkewed", "AuthorizationHeaderMalformed")
_BROKEN_OFF = (boto.HTTPClientError, boto.IncompleteReadError, boto.FlexibleChecksumError, HTTPError)


class S3Error(RecordError):
    """The server's refusal of one request."""

    def __init__(self, message: str, status: int, code: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class _ExpiredError(UnavailableError):
    """A new client may find newer credentials."""


class Bucket:
    """Thread-safe. Raises `RecordError` for one failed request, and other errors when none could succeed."""

    def __init__(self, settings: S3Settings) -> None:
        self._settings = settings
        self._client: Any = None
        self._lock = threading.Lock()

    def pages(self, size: int, token: str | None = None) -> Iterator[tuple[str | None, list[Json]]]:
        """Each page's entries, after the token that asks for that page again."""
        seen, expired_at = set(), set()
        while True:
            start = {"ContinuationToken": token} if token else {}
            try:
                with self._connected() as client:
                    for page in client.get_paginator("list_objects_v2").paginate(
                        Bucket=self._settings.bucket, Prefix=self._settings.prefix, MaxKeys=size, **start
                    ):
                        yield token, page.get("Contents", [])
                        token = page.get("NextContinuationToken")
                        if not page.get("IsTruncated", token):
                            return
                        if token in seen:
                            raise RecordError("The server repeats a continuation token.")
                        seen.add(token)
                raise RecordError("The server cut the listing short, and gave no way to go on.")
            except _ExpiredError:
                if token in expired_at:
                    raise
                expired_at.add(token)

    def call(self, operation: str, **parameters: str) -> Json:
        try:
            with suppress(_ExpiredError):
                return self._call(operation, parameters)
            return self._call(operation, parameters)
        except TransientError:
            try:  # is it this object, or the whole service?
                next(self.pages(1))
            except RecordError as error:
                raise UnavailableError(str(error)) from None
            raise

    def download(self, key: str) -> tuple[Json, bytes]:
        """boto3 retries a request until its body begins, and no further."""
        deadline = time.monotonic() + DOWNLOAD_SECONDS
        for _ in range(DOWNLOAD_ATTEMPTS):
            answer = self.call("get_object", Key=key)
            with suppress(*_BROKEN_OFF), closing(answer["Body"]) as body:
                refuse_oversized(answer.get("ContentLength", 0))
                data = read_past(_chunks(body, deadline), MAX_FILE_BYTES)
                refuse_oversized(len(data))
                return answer, data
        raise TransientError("Downloads of the object keep failing: it arrives cut short or corrupt")

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _call(self, operation: str, parameters: dict[str, str]) -> Json:
        with self._connected() as client:
            answer: Json = getattr(client, operation)(Bucket=self._settings.bucket, **parameters)
            return answer

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        with self._lock:
            client = self._client = self._client or new_client(self._settings)
        try:
            yield client
        except boto.ClientError as error:
            failure = self._meaning(error, redact(client.meta.endpoint_url))
            with self._lock:
                if isinstance(failure, _ExpiredError) and self._client is client:
                    self._client = None
            raise failure from None
        except (boto.ConnectionError, boto.HTTPClientError, HTTPError) as error:  # its message may quote a header
            where = redact(client.meta.endpoint_url)
            raise TransientError(f"Requests to {where} keep failing: {type(error).__name__}") from None
        except ResponseParserError, ValueError, KeyError:
            raise RecordError("The server's answer isn't S3's.") from None
        except boto.NoCredentialsError:
            raise ConfigError(
                "No AWS credentials were found. Set `accessKeyId` and `secretAccessKey`, "
                "or provide them through the environment, ~/.aws or an instance role."
            ) from None
        except (boto.BotoCoreError, RuntimeError) as error:  # credentials that can't be renewed, or an unusable ARN
            raise UnavailableError(f"Can't make a request to S3: {describe(error)}") from None

    def _meaning(self, error: boto.ClientError, where: str) -> PipelinesError:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        code, operation = error.response.get("Error", {}).get("Code") or f"HTTP {status}", error.operation_name
        if operation.startswith(("AssumeRole", "GetRoleCredentials", "CreateToken")):  # made on the way to S3
            return UnavailableError(f"Can't renew the AWS credentials: {operation} answered {code}.")
        if code in ("NoSuchBucket", "NoSuchAccessPoint"):
            return ConfigError(
                f"There is no bucket {self._settings.bucket} at {where}. Check `bucket` and `endpointUrl`."
            )
        if code in (*_EXPIRED, *_REFUSED):
            kind = _ExpiredError if code in _EXPIRED else UnavailableError
            return kind(f"S3 refuses the credentials: {code}. Check the keys, `region` and the clock.")
        if status in (429, 500, 502, 503, 504) or code == "RequestTimeout":
            return TransientError(f"Requests to {where} keep failing: {code}")
        if status != 403 or code == "InvalidObjectState":
            return S3Error(f"S3 answered {code} to {operation}.", status, code)
        message = f"S3 answered {code}. The credentials need the right {_RIGHTS.get(operation, f's3:{operation}')}."
        if operation == "ListObjectsV2" and not self._settings.requester_pays:  # S3's answer doesn't tell which
            message += " If the bucket is Requester Pays, set `requesterPays: true` to accept the charges."
        return S3Error(message, status, code)


def refuse_oversized(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLargeError(f"The object is too large: the limit is {MAX_FILE_BYTES:,} bytes")


def _chunks(body: StreamingBody, deadline: float) -> Iterator[bytes]:
    for chunk in body.iter_chunks(64 * 1024):
        if time.monotonic() > deadline:
            raise TransientError(f"The download took more than {DOWNLOAD_SECONDS} seconds")
        yield chunk
