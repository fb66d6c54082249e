"""Several workers in a row, within one session. Each sees only what the one before it left."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from threading import Event, Semaphore

from msgspec.structs import replace

from pipelines_project.agents.contract import Answer, Output, Task, Usage
from pipelines_project.agents.rewrites import after_rewrite
from pipelines_project.agents.threaded import Stopped, ThreadedAgent
from pipelines_project.model.errors import RecordError
from pipelines_project.model.text import digest

Step = Callable[[Task], Answer[Output]]


class Chain(ThreadedAgent[Output]):
    """Given a task that has its `output` already, it runs only the first agent, for the judge's basis."""

    rewrites = True

    def __init__(self, agents: Sequence[ThreadedAgent[Output]]) -> None:
        self._agents = agents
        self.fingerprint = digest(" then ".join(agent.fingerprint for agent in agents))
        self.concurrency = sum(agent.concurrency for agent in agents)
        self.batch_size = max(min(agent.batch_size for agent in agents), 2 * self.concurrency)
        self.spends_tokens = any(agent.spends_tokens for agent in agents)
        self.inputs = tuple(sorted({name for agent in agents for name in agent.inputs}))

    def estimate_tokens(self, text_length: int) -> int:
        return sum(agent.estimate_tokens(text_length) for agent in self._agents)

    @contextmanager
    def start(self, stop: Event) -> Iterator[Step]:
        # What the first agent has begun is finished, or its work would have to be done again.
        ended = Event()
        with ExitStack() as stack:
            steps = [
                _taking_turns(agent, stack.enter_context(agent.start(until)), until)
                for agent, until in zip(self._agents, [stop, *[ended] * (len(self._agents) - 1)], strict=True)
            ]
            stack.callback(ended.set)
            yield lambda task: _run(steps, task)


def _taking_turns(agent: ThreadedAgent[Output], answer: Step, stop: Event) -> Step:
    turns = Semaphore(agent.concurrency)

    def step(task: Task) -> Answer[Output]:
        path, modified_at = ("path" in agent.inputs and task.path), ("modified_at" in agent.inputs and task.modified_at)
        with turns:
            if stop.is_set():
                raise Stopped
            answered = answer(replace(task, path=path or None, modified_at=modified_at or None))
        return after_rewrite(task, answered, agent.rewrites)

    return step


def _run(steps: Sequence[Step], given: Task) -> Answer[Output]:
    task, basis, total, made = replace(given, output=None), None, Usage(), Output()
    for step in steps:
        answer = step(task)
        output, total = answer.value, _sum(total, answer.usage or Usage())
        if isinstance(output, RecordError) or output.discard or output.text not in (None, task.text):
            total.messages = []  # they may quote a text that isn't the final one
        if isinstance(output, RecordError):
            return Answer(output, total)
        task = replace(task, text=task.text if output.text is None else output.text, title=output.title or task.title)
        basis = basis or task
        made = Output(fields=made.fields | output.fields, text=task.text, discard=output.discard, title=task.title)
        if output.discard or given.output:
            break
    return Answer(replace(made, text=None) if made.text == given.text else made, total, basis)


def _sum(one: Usage, other: Usage) -> Usage:
    return Usage(
        input_tokens=one.input_tokens + other.input_tokens,
        output_tokens=one.output_tokens + other.output_tokens,
        cost=None if one.cost is None and other.cost is None else (one.cost or 0) + (other.cost or 0),
        seconds=one.seconds + other.seconds,
        messages=[*one.messages, *other.messages],
    )
