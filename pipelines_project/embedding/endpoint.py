"""One request to OpenAI's `/embeddings` route, and what the servers that speak it mean by their answers."""

import re
import time
from itertools import count
from typing import NamedTuple

import numpy as np

from pipelines_project.config.embedding import EmbeddingSettings
from pipelines_project.config.model_address import ModelAddress
from pipelines_project.model.errors import RecordError, TransientError, UnavailableError, describe
from pipelines_project.model.vectors import Windows, quantize
from pipelines_project.net.client import HttpClient, Response
from pipelines_project.net.retry import Backoff, retry_after

PATIENCE_SECONDS = 300
"""How long the provider may turn a request away with "slow down"."""
_REFUSES_INPUT = (400, 413, 422)
_REMEDIES = {401: "check embedding.apiKey", 403: "check embedding.apiKey", 404: "check embedding.baseUrl and model"}
# OpenAI answers 429 to both of these, though no wait would help.
_NO_CREDIT = re.compile(rb"insufficient_quota|billing_hard_limit|credit_balance_exhausted|(spend|usage)_limit_")
_OVERSIZED = re.compile(rb"request too large", re.IGNORECASE)


class Answer(NamedTuple):
    vectors: Windows
    tokens: int
    """How many the server says that it read, or 0."""


class Endpoint:
    """Thread-safe. A `RecordError` is a failure that the texts may have caused."""

    def __init__(self, settings: EmbeddingSettings, patient: bool) -> None:
        self._model = settings.model
        self._address = ModelAddress.of(settings.base_url)
        key = settings.api_key and settings.api_key.get_secret_value().strip()
        self._headers = self._address.key_headers(key) if key else {}
        self._timeout = 120 if patient else max(30, settings.query_timeout_seconds)
        self._client = HttpClient(timeout=self._timeout, deadline=self._timeout, attempts=1)
        self._patience = PATIENCE_SECONDS if patient else 1
        self._backoff = Backoff()

    def embed(self, texts: list[str], attempts: int = 1) -> Answer:
        """Throttling is waited out, and doesn't count as an attempt. A time-out is the last."""
        limit = time.monotonic() + self._timeout
        for attempt in range(attempts - 1):
            try:
                return _read(self._admitted(texts), len(texts))
            except TransientError:
                if time.monotonic() >= limit:
                    raise
                self._backoff.pause(attempt)
        return _read(self._admitted(texts), len(texts))

    def _admitted(self, texts: list[str]) -> Response:
        limit = time.monotonic() + self._patience
        for refusals in count():
            self._backoff.wait()
            response = self._post(texts)
            asked = retry_after(response.headers)
            if not _is_throttled(response, asked):
                break
            if time.monotonic() + (asked or 0) > limit:
                pause = f", and asks for a pause of {asked:,.0f} s" if asked else ""
                raise UnavailableError(
                    f"The embedding provider answered {response.status}{pause}. Try later, or raise its rate limit"
                )
            self._backoff.pause(refusals, asked or None)
        return response

    def _post(self, texts: list[str]) -> Response:
        url, body = f"{self._address.base}/embeddings", {"model": self._model, "input": texts}
        try:
            return self._client.request("POST", url, params=self._address.query, json=body, headers=self._headers)
        except RecordError as error:
            kind = TransientError if isinstance(error, TransientError) else UnavailableError
            raise kind(f"The embedding provider can't be reached: {describe(error)}") from None


def _is_throttled(response: Response, asked: float | None) -> bool:
    if response.status == 429:
        return not (_NO_CREDIT.search(response.body) or _OVERSIZED.search(response.body))
    return response.status == 529 or (response.status == 503 and asked is not None)


def _read(response: Response, expected: int) -> Answer:
    if response.status != 200:
        raise _failure(response)
    try:
        answer = response.json()
        # Gemini leaves out an index of 0, and some servers every index.
        is_numbered = any(item.get("index") for item in answer["data"])
        by_index = {item.get("index") or 0 if is_numbered else at: item for at, item in enumerate(answer["data"])}
        vectors = np.array([by_index[index]["embedding"] for index in range(expected)], np.float32)
        if len(answer["data"]) == expected and vectors.ndim == 2 and np.isfinite(vectors).all():
            return Answer(quantize(vectors), int((answer.get("usage") or {}).get("prompt_tokens") or 0))
    except ValueError, LookupError, TypeError, AttributeError:
        pass
    raise RecordError("The embedding provider's answer doesn't hold one vector per text")


def _failure(response: Response) -> Exception:
    """The server's own message may quote the text or the key, so it isn't passed on."""
    status = response.status
    if status == 402 or (_NO_CREDIT.search(response.body) and status == 429):
        return UnavailableError("The embedding provider says that the account's quota or credit is used up")
    if status in _REFUSES_INPUT or status == 429:
        return RecordError(f"The embedding provider refused the text with status {status}")
    if status == 501:  # llama.cpp
        return UnavailableError("The embedding provider answered 501: start its server with embeddings turned on")
    if status >= 500 or status == 408:
        return TransientError(f"The embedding provider answered {status}")
    return UnavailableError(f"The embedding provider answered {status}: {_REMEDIES.get(status, _REMEDIES[404])}")
