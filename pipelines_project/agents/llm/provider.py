"""One call to a model: paced, retried, and on failure blamed on either the record or the provider."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import Event, Lock

from anyio.from_thread import BlockingPortal, start_blocking_portal
from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.models import Model, ModelRequestParameters

from pipelines_project.agents.contract import Task, Usage
from pipelines_project.agents.failures import without_document
from pipelines_project.agents.llm.clients import open_model
from pipelines_project.agents.llm.role import CHARACTERS_PER_TOKEN, TooLong
from pipelines_project.agents.pace import Pace
from pipelines_project.agents.threaded import Stopped
from pipelines_project.config.agents import LlmAgentSettings
from pipelines_project.model.errors import RecordError, TransientError, UnavailableError
from pipelines_project.net.retry import retry_after

PATIENCE_SECONDS = 300
"""How long the provider may turn away every call with "slow down"."""
_SLOW_DOWN = (errors.ModelRateLimitError, errors.ModelOverloadedError)
_SHORTEST_PAUSE = 0.05
_ATTEMPTS = 4
_ATTEMPTS_AFTER_TIMEOUT = 2
_TIMEOUTS = (errors.ModelTimeoutError, errors.ModelRequestTimeout)
# llama.cpp's words for a full context, and OpenAI's 429 for a request larger than a whole minute's allowance.
_OVERSIZED = re.compile("exceeds the available context size|request too large", re.IGNORECASE)
_PROBE: list[ModelMessage] = [ModelRequest([UserPromptPart('{"name":"test.txt","metadata":{},"text":"A test."}')])]
_Failure = errors.AgentRunError | errors.UserError


@contextmanager
def connect(name: str, agent: LlmAgentSettings, stop: Event, patient: bool) -> Iterator[Provider]:
    """One that isn't `patient` gives up at its first failure."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(open_model(name, agent)) as model:
        yield Provider(name, agent, model, portal, stop, patient)


class Provider:
    def __init__(
        self, name: str, agent: LlmAgentSettings, model: Model, portal: BlockingPortal, stop: Event, patient: bool
    ) -> None:
        self._patient = patient
        self.name, self.agent, self.model, self.portal = name, agent, model, portal
        self._pace = Pace(stop, agent.requests_per_minute, agent.tokens_per_minute)
        self._probing = Lock()
        self._answered_at = time.monotonic()
        self._is_down = False

    def request(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters, task: Task, usage: Usage, tokens: int
    ) -> ModelResponse:
        """`tokens` is an estimate, for the rate limit. What the call really used is added to `usage`."""
        began, failures, refusals = time.monotonic(), 0, 0
        under_way = usage.input_tokens > 0
        while True:
            self._pace.wait(tokens, under_way=under_way and not failures and not refusals)
            sent_at = time.monotonic()
            try:
                return self._send(messages, parameters, usage, tokens)
            except (errors.AgentRunError, errors.UserError) as error:
                failure = error
            self._raise_if_final(failure, task)
            if not self._patient:
                raise self._unavailable(self._describe(failure, Task("", "")))
            asked = _pause_asked_for(failure)
            if asked and asked > PATIENCE_SECONDS:
                raise self._unavailable(f"the provider asks for a pause of {asked:,.0f} s")
            if isinstance(failure, _SLOW_DOWN):
                if time.monotonic() - max(began, self._answered_at) > PATIENCE_SECONDS:
                    break
                self._pace.backoff.pause(refusals, asked)
                refusals += 1
            else:
                failures += 1
                attempts = _ATTEMPTS_AFTER_TIMEOUT if isinstance(failure, _TIMEOUTS) else _ATTEMPTS
                if failures >= attempts or isinstance(failure, errors.ModelRequestRejectedError):
                    break
                self._pace.backoff.pause(failures - 1, asked)
        self._require_alive(sent_at, parameters, usage)
        kind = RecordError if isinstance(failure, errors.ModelRequestRejectedError) else TransientError
        raise kind(f"The model failed on this record: {self._describe(failure, task)}")

    def _send(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters, usage: Usage, estimate: int
    ) -> ModelResponse:
        call = partial(model_request, self.model, messages, model_request_parameters=parameters, instrument=False)
        response = self.portal.call(call)
        self._answered_at = time.monotonic()
        # A server that reports no usage must still count against the budget.
        usage.input_tokens += response.usage.input_tokens or estimate
        usage.output_tokens += response.usage.output_tokens or len(response.text or "") // CHARACTERS_PER_TOKEN
        return response

    def _raise_if_final(self, failure: _Failure, task: Task) -> None:
        status = getattr(failure, "status_code", None)
        match failure:
            case errors.ModelAuthenticationError():  # its body may quote the key
                raise self._unavailable(f"the provider refused the API key (HTTP {status}): check `apiKey`")
            case errors.ModelNotFoundError():
                raise self._unavailable(f"the provider doesn't know `{self.agent.model}`, or `baseUrl` is wrong")
            case errors.ModelQuotaExceededError():
                raise self._unavailable("the account's quota or credit is used up: see to its billing")
            case errors.UserError() | errors.ModelSchemaTooComplexError():
                raise self._unavailable(self._describe(failure, task))
            case errors.ContentFilterError():
                raise RecordError("The provider's content filter refused this record")
        is_oversized = status == 413 or (status in (400, 429) and _OVERSIZED.search(str(failure)))
        if is_oversized or isinstance(failure, errors.ModelContextWindowExceededError):
            raise TooLong("The text is too long for the model")

    def _require_alive(self, since: float, parameters: ModelRequestParameters, usage: Usage) -> None:
        """A record is to blame only if the provider answers others. If none has been, ask about a harmless text."""
        with self._probing:
            if self._is_down:
                raise Stopped
            if self._answered_at > since:
                return
            self._pace.wait()
            try:
                self._send(_PROBE, parameters, usage, 0)
            except (errors.AgentRunError, errors.UserError) as error:
                if self._answered_at <= since:
                    self._is_down = True
                    raise self._unavailable(self._describe(error, Task("", ""))) from None

    def _describe(self, failure: _Failure, task: Task) -> str:
        match failure:
            case errors.ModelConnectionError(phase="connect"):
                return "the server can't be reached: check `baseUrl`, and that it is running"
            case errors.ModelTimeoutError() | errors.ModelRequestTimeout():
                return f"the call timed out (`timeoutSeconds` is {self.agent.timeout_seconds:g})"
            case errors.ModelConnectionError():
                return "the connection broke"
            case errors.ModelHTTPError(status_code=status, body=body):
                body = body[0] if isinstance(body, list) and body else body  # Gemini's
                body = body.get("error", body) if isinstance(body, dict) else body
                said = body.get("message", "") if isinstance(body, dict) else body or ""
                return f"HTTP {status}: {without_document(str(said), task)}".removesuffix(": ")
            case errors.UserError():
                return without_document(str(failure), task)
        return "the server's reply isn't in the API's format: check `baseUrl`"

    def _unavailable(self, cause: str) -> UnavailableError:
        return UnavailableError(f"The agent `{self.name}` can't use its model: {cause}")


def _pause_asked_for(failure: _Failure) -> float | None:
    seconds = retry_after(getattr(failure, "headers", None) or {})
    return None if seconds is None else max(seconds, _SHORTEST_PAUSE)
