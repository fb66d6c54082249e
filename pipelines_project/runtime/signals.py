"""How a command takes Ctrl-Z and termination. Only the command line installs these: a host's signals are its own."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Never

_STARTED_BY_COMMAND = "PIPELINES_DEFER_STOPS"
_NUDGE = signal.SIGURG  # harmless, and otherwise unused


class _TerminalStops:
    """Puts off Ctrl-Z while any thread writes, since a stopped process would keep the store's write lock."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # the handler may interrupt the main thread while that holds it
        self._writers: list[int] = []
        self._is_due = False

    def install(self) -> None:
        os.environ[_STARTED_BY_COMMAND] = "1"
        if _can_handle(signal.SIGTSTP):
            signal.signal(signal.SIGTSTP, self._request)
            signal.signal(_NUDGE, self._stop_if_due)
            signal.signal(signal.SIGCONT, self._call_off)

    def install_if_started_by_command(self) -> None:
        """For the processes that Dagster starts under `pipelines ui`, which the terminal stops along with it."""
        if _STARTED_BY_COMMAND in os.environ:
            self.install()

    @contextmanager
    def deferred(self) -> Iterator[None]:
        writer = threading.get_ident()
        while self._is_due and writer not in self._writers:  # or overlapping writes could put it off for ever
            time.sleep(0.01)
        with self._lock:
            self._writers.append(writer)
        try:
            yield
        finally:
            self._writers.remove(writer)
            # Only the main thread can restore the default action, and it misses a signal that comes as it falls asleep.
            while self._is_due and not self._writers:
                os.kill(os.getpid(), _NUDGE)
                time.sleep(0.01)

    def _request(self, *_: object) -> None:
        self._is_due = True
        self._stop_if_due()

    def _stop_if_due(self, *_: object) -> None:
        with self._lock:
            if self._is_due and not self._writers:
                self._is_due = False
                signal.signal(signal.SIGTSTP, signal.SIG_DFL)
                signal.raise_signal(signal.SIGTSTP)  # returns when the process is continued
                signal.signal(signal.SIGTSTP, self._request)

    def _call_off(self, *_: object) -> None:
        """Under `make`, say, the shell has its prompt back at once, so `fg` can come before the write ends."""
        self._is_due = False


terminal_stops = _TerminalStops()


@contextmanager
def unwinding_when_terminated() -> Iterator[None]:
    """SIGTERM and SIGHUP exit as an exception does, so that clean-up runs."""
    numbers = list(filter(_can_handle, (signal.SIGTERM, signal.SIGHUP)))
    for number in numbers:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def wait_for_signals() -> Never:
    """For a main thread with nothing to do. If another thread takes a signal, its handler runs when this one wakes."""
    while True:
        time.sleep(0.5)


def _can_handle(number: signal.Signals) -> bool:
    """A signal that is ignored, as under `nohup`, stays so."""
    return threading.current_thread() is threading.main_thread() and signal.getsignal(number) == signal.SIG_DFL
