"""A language model as a worker or judge.

A role (`worker`, `judge`) decides what to ask; `conversation` gets one valid answer, calling tools on the way;
`provider` makes one call, and decides who is to blame when it fails; `clients` builds the vendor's client,
and `compatible` allows for other servers.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from threading import Event

from pipelines_project.agents.contract import Answer, Task, Usage
from pipelines_project.agents.llm.role import Role
from pipelines_project.agents.source_code import code_fingerprint
from pipelines_project.agents.threaded import ThreadedAgent
from pipelines_project.config import Settings
from pipelines_project.model.errors import MissingExtraError, RecordError
from pipelines_project.model.text import digest, to_json

_CHANGE_NO_ANSWER = ("api_key", "concurrency", "requests_per_minute", "tokens_per_minute", "prices", "timeout_seconds")


class LlmAgent[Value](ThreadedAgent[Value]):
    spends_tokens = True

    def __init__(self, name: str, role: Role[Value], settings: Settings) -> None:
        self.name, self.role, self.settings = name, role, settings
        self.concurrency = role.agent.concurrency
        self.inputs, self.rewrites = role.agent.inputs, role.rewrites
        self.batch_size = 2 * self.concurrency
        tools = [code_fingerprint(tool, settings.root) for tool in role.agent.tools]
        self.fingerprint = digest(to_json([type(role).__name__, role.agent.fingerprint(*_CHANGE_NO_ANSWER), tools]))

    def estimate_tokens(self, text_length: int) -> int:
        return self.role.estimate_tokens(text_length)

    @contextmanager
    def start(self, stop: Event, patient: bool = True) -> Iterator[Callable[[Task], Answer[Value]]]:
        self.settings.require(f"agents.{self.name}")
        if not all(map(find_spec, ("pydantic_ai", self.role.agent.model.partition(":")[0]))):
            raise MissingExtraError(f"The agent `{self.name}`", "llm")
        from pipelines_project.agents.llm.conversation import Conversations
        from pipelines_project.agents.llm.provider import connect

        with connect(self.name, self.role.agent, stop, patient) as provider:
            conversations = Conversations(provider, self.role, self.settings.root)

            def answer_one(task: Task) -> Answer[Value]:
                started, usage = time.perf_counter(), Usage()
                value: Value | RecordError
                try:
                    value = self.role.answer(task, partial(conversations.ask, task, usage))
                except RecordError as error:
                    value = error
                usage.seconds = time.perf_counter() - started
                if prices := self.role.agent.prices:
                    usage.cost = (usage.input_tokens * prices.input + usage.output_tokens * prices.output) / 1e6
                return Answer(value, usage)

            yield answer_one
