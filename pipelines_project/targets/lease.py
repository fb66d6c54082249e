"""Only one catch-up works on a target at a time."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pipelines_project.model.errors import AlreadyRunningError, PipelinesError, describe
from pipelines_project.runtime.processes import is_dead, this_process
from pipelines_project.store import Store, targets
from pipelines_project.store.targets import State

LEASE_SECONDS = 60.0


def is_held(state: State) -> bool:
    return state.lease is not None and state.lease_expires_at > time.time() and not is_dead(state.lease_holder)


class Lease:
    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name, self._id = store, name, targets.new_id()

    @contextmanager
    def held(self) -> Iterator[State]:
        """Notes how the block fared."""
        with targets.revising(self._store, self._name) as state:
            if is_held(state):
                raise AlreadyRunningError(f"Target `{self._name}` is being caught up by another run")
            state.lease, state.lease_holder = self._id, this_process()
            state.lease_expires_at = time.time() + LEASE_SECONDS
        done, error = threading.Event(), None
        (heart := threading.Thread(target=self._beat, args=(done,), daemon=True)).start()
        try:
            yield state
        except BaseException as failure:
            error = describe(failure)
            raise
        finally:
            done.set()
            heart.join()
            self._release(error)

    @contextmanager
    def revising(self) -> Iterator[State]:
        with targets.revising(self._store, self._name) as state:
            if state.lease != self._id:
                raise AlreadyRunningError(f"Target `{self._name}` was taken over by another run")
            state.lease_expires_at = time.time() + LEASE_SECONDS
            yield state

    def _beat(self, done: threading.Event) -> None:
        while not done.wait(LEASE_SECONDS / 4):
            with suppress(PipelinesError), self.revising():
                pass

    def _release(self, error: str | None) -> None:
        with targets.revising(self._store, self._name) as state:
            if state.lease != self._id:  # we stalled, and may then have written old points over our successor's
                state.is_spoiled = True
                return
            state.lease, state.tried_at, state.error = None, time.time(), error
            state.failures = state.failures + 1 if error else 0
            state.caught_up_at = state.caught_up_at if error else state.tried_at
