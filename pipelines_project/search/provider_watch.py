"""Keep searches from waiting on an embedding provider that hangs or is down."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from pipelines_project.model.errors import UnavailableError, describe

log = logging.getLogger(__name__)

REST_SECONDS = 10
"""How long a provider that hangs is left alone, unless the call that hung ends sooner."""


class ProviderWatch:
    """Thread-safe. Once a call has failed, one search at a time tries again, and the others go without at once."""

    def __init__(self, logs: bool) -> None:
        self._logs = logs
        self._lock = threading.Lock()
        self._outage: str | None = None
        self._last_call: Future[Any] = Future()
        self._rest_until = 0.0

    def call[Result](self, work: Callable[[], Result], seconds: float | None) -> Result:
        """Raises `UnavailableError` after `seconds`. The work goes on, as a server may be loading its model for it."""
        call: Future[Any] = Future()
        with self._lock:
            if self._outage:
                if not self._last_call.done() and time.monotonic() < self._rest_until:
                    raise UnavailableError(self._outage)
                self._last_call, self._rest_until = call, time.monotonic() + (seconds or 0) + REST_SECONDS
        if seconds is None:
            _settle(call, work)
        else:  # a daemon, so that it can't hold up the exit
            threading.Thread(target=_settle, args=(call, work), name="query", daemon=True).start()
        try:
            failure = call.exception(seconds)
        except TimeoutError:
            failure = UnavailableError(
                f"The embedding provider gave no answer in {seconds:g} s (embedding.queryTimeoutSeconds)"
            )
        self._note(call, describe(failure) if isinstance(failure, UnavailableError) else None)
        if failure:
            raise failure
        result: Result = call.result()
        return result

    def _note(self, call: Future[Any], outage: str | None) -> None:
        with self._lock:
            was_down, self._outage = self._outage is not None, outage
            if outage:
                self._last_call, self._rest_until = call, time.monotonic() + REST_SECONDS
        if self._logs and outage and not was_down:
            log.warning("Searching by words alone. %s", outage)
        elif self._logs and was_down and not outage:
            log.warning("The embedding provider answers searches again")


def _settle[Result](call: Future[Result], work: Callable[[], Result]) -> None:
    try:
        call.set_result(work())
    except Exception as error:
        call.set_exception(error)
