"""The time and the tokens that a stage may spend on its agent."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

from pipelines_project.agents.contract import Agent, Answer, Task, Usage
from pipelines_project.store import Transaction, runs
from pipelines_project.sync.run import Run

SHORTEST_GRACE_SECONDS = 30
"""How long, at least, a call that is under way may outlast the run's time."""
CAUTION = 20
"""Until an answer shows how good the estimates are, calls side by side are taken to cost this many times theirs."""


class Allowance[Value]:
    """However little there is, one record gets through, so that every chain of runs makes progress."""

    def __init__(self, run: Run, agent: Agent[Value], share_of_time: float = 1.0, share_of_tokens: float = 1.0) -> None:
        progress, execution = run.stored.progress, run.pipeline.settings.execution
        self._run, self._agent = run, agent
        self._deadline = progress.deadline - progress.work_seconds * (1 - share_of_time)
        self._overdue_at = progress.deadline + max(progress.work_seconds, SHORTEST_GRACE_SECONDS)
        self._is_first_in_chain = not progress.chain_tokens
        self._tokens = (run.pipeline.config.token_budget - progress.chain_tokens) * share_of_tokens
        self._rivals = execution.shards if execution.executor == "celery" else 1
        self._under_way = self._estimated = self._used = 0
        self.has_progressed = False
        with run.store.read() as tx:
            self._read_spending(tx)

    def has_time(self) -> bool:
        return not self.has_progressed or time.time() < self._deadline

    def ask[Key](self, batches: Iterable[list[tuple[Key, Task]]]) -> Iterator[list[tuple[Key, Answer[Value]]]]:
        """The caller passes each list of answers to `spend` before it takes the next."""
        answering = self._ask_within_budget if self._agent.spends_tokens else self._ask
        for answers in answering(batches):
            self.has_progressed |= bool(answers)
            yield answers

    def spend(self, tx: Transaction, usages: Iterable[Usage | None]) -> None:
        if used := [usage for usage in usages if usage]:
            self._read_spending(tx)
            self._spent += sum(usage.input_tokens + usage.output_tokens for usage in used)
            self._run.count(
                tx,
                input_tokens=sum(usage.input_tokens for usage in used),
                output_tokens=sum(usage.output_tokens for usage in used),
                cost=sum(usage.cost or 0 for usage in used),
                agent_seconds=sum(usage.seconds for usage in used),
            )

    def _ask[Key](self, batches: Iterable[list[tuple[Key, Task]]]) -> Iterator[list[tuple[Key, Answer[Value]]]]:
        began = time.time()  # a judge may start late

        def proceed() -> bool:
            return self.has_time() and not (self._agent.spends_tokens and self._spent >= self._tokens)

        overdue_at = max(self._overdue_at, began + SHORTEST_GRACE_SECONDS)
        return self._agent.answer(batches, proceed, lambda: time.time() > overdue_at)

    def _ask_within_budget[Key](
        self, batches: Iterable[list[tuple[Key, Task]]]
    ) -> Iterator[list[tuple[Key, Answer[Value]]]]:
        """A task starts only if its estimate fits beside those under way. If it doesn't, they finish first."""
        upcoming, waiting = iter(batches), deque[tuple[tuple[Key, int], Task]]()

        def admitted() -> Iterator[list[tuple[tuple[Key, int], Task]]]:
            for batch in chain([[]], upcoming):
                waiting.extend(((key, self._estimate(task)), task) for key, task in batch)
                fitting = []
                while waiting and self._fits(waiting[0][0][1]):
                    self._under_way += waiting[0][0][1]
                    fitting.append(waiting.popleft())
                yield fitting
                if waiting:
                    return

        while True:
            for answers in self._ask(admitted()):
                for (_, estimate), answer in answers:
                    self._under_way -= estimate
                    if used := answer.usage and answer.usage.input_tokens + answer.usage.output_tokens:
                        self._estimated, self._used = self._estimated + estimate, self._used + used
                yield [(key, answer) for (key, _), answer in answers]
            if not self.has_time() or not (waiting or self._under_way):
                return
            if self._under_way or not self._fits(waiting[0][0][1]):
                with self._run.commit() as tx:
                    runs.advance(tx, self._run.id, out_of_budget=True)
                return

    def _estimate(self, task: Task) -> int:
        rewritten = task.output.text if task.output else None
        return 1 + self._agent.estimate_tokens(len(task.text) + len(rewritten or ""))

    def _fits(self, estimate: int) -> bool:
        if not (self._spent or self._under_way) and self._is_first_in_chain:
            return True
        accuracy = self._used / self._estimated if self._estimated else CAUTION if self._under_way else 1
        return self._spent + (self._under_way * self._rivals + estimate) * accuracy <= self._tokens

    def _read_spending(self, tx: Transaction) -> None:
        counts = runs.counts(tx, self._run.id)
        self._spent: float = counts.get("input_tokens", 0) + counts.get("output_tokens", 0)
