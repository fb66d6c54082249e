"""Answer tasks on several threads, keeping all of them busy from one batch to the next."""

import itertools
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread, get_ident

from pipelines_project.agents.contract import Agent, Answer, Task
from pipelines_project.model.errors import TransientError, UnavailableError

_GATHER_SECONDS = 0.02  # answers that finish this close together share a transaction
_POLL_SECONDS = 0.25
_OVERDUE = "The agent gave no answer, long after the run's time was up. If it needs this long, raise maxRunTime."


class Stopped(Exception):
    """The run is ending, so this task is left unanswered for the next."""


class ThreadedAgent[Value](Agent[Value]):
    concurrency: int

    @abstractmethod
    def start(self, stop: Event) -> AbstractContextManager[Callable[[Task], Answer[Value]]]:
        """Load what the work needs, and give the function that answers one task. What that raises ends the run."""

    def answer[Key](
        self,
        batches: Iterable[list[tuple[Key, Task]]],
        proceed: Callable[[], bool],
        is_overdue: Callable[[], bool] = bool,
    ) -> Iterator[list[tuple[Key, Answer[Value]]]]:
        batches = iter(batches)
        first = next(filter(None, batches), None)
        if first is None or not proceed():
            return
        stop = Event()
        with self.start(stop) as answer_one, _Crew[Key, Value](answer_one, self.concurrency, stop) as crew:
            batches, exhausted = itertools.chain([first], batches), False
            while not exhausted or crew.outstanding:
                if not proceed():
                    stop.set()
                exhausted = exhausted or stop.is_set()
                if not exhausted and crew.outstanding < self.batch_size:
                    try:
                        crew.add(next(batches))
                    except StopIteration:
                        exhausted = True
                    except Exception as error:  # the source is down, but calls under way are paid for
                        crew.fail(error)
                is_hungry = not exhausted and crew.outstanding < self.batch_size
                if answers := crew.finished(wait=not is_hungry):
                    yield answers
                if is_overdue() and (unanswered := crew.abandon()):
                    yield [(key, Answer(TransientError(_OVERDUE))) for key in unanswered]
                    if not crew.has_answered:
                        raise UnavailableError(_OVERDUE)
                    break
        if crew.failure:
            raise crew.failure


class _Crew[Key, Value]:
    """Daemon threads, unlike an executor's, so that one stuck in a call or a back-off can't hold up Ctrl-C."""

    def __init__(self, answer_one: Callable[[Task], Answer[Value]], size: int, stop: Event) -> None:
        self.outstanding = 0
        self.failure: BaseException | None = None
        self.has_answered = False
        self._under_way: dict[int, Key] = {}
        self._answer_one, self._size, self._stop = answer_one, size, stop
        self._tasks: SimpleQueue[tuple[Key, Task] | None] = SimpleQueue()
        self._answers: SimpleQueue[tuple[Key, Answer[Value]] | None] = SimpleQueue()

    def __enter__(self) -> _Crew[Key, Value]:
        for _ in range(self._size):
            Thread(target=self._work, name="agent", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for _thread in range(self._size):
            self._tasks.put(None)

    def add(self, batch: list[tuple[Key, Task]]) -> None:
        self.outstanding += len(batch)
        for item in batch:
            self._tasks.put(item)

    def fail(self, error: BaseException) -> None:
        self.failure = self.failure or error
        self._stop.set()

    def abandon(self) -> list[Key]:
        """The tasks that are under way, unless an answer is waiting to be collected."""
        self._stop.set()
        under_way = list(self._under_way.values())
        return under_way if self._answers.empty() else []

    def finished(self, wait: bool) -> list[tuple[Key, Answer[Value]]]:
        answers: list[tuple[Key, Answer[Value]]] = []
        deadline = time.monotonic() + (_POLL_SECONDS if wait else 0)
        with suppress(Empty):
            while self.outstanding:
                item = self._answers.get(timeout=max(deadline - time.monotonic(), 0))
                self.outstanding -= 1
                if item:
                    answers.append(item)
                deadline = min(deadline, time.monotonic() + _GATHER_SECONDS)
        return answers

    def _work(self) -> None:
        while item := self._tasks.get():
            key, task = item
            answered = None
            try:
                if not self._stop.is_set():
                    self._under_way[get_ident()] = key
                    answered = key, self._answer_one(task)
                    self.has_answered = True
            except Stopped:
                pass
            except BaseException as error:
                self.fail(error)
            self._under_way.pop(get_ident(), None)
            self._answers.put(answered)
