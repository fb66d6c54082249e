"""A user's function as a worker or judge."""

import asyncio
import copy
import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Event
from typing import Any

import msgspec
from msgspec.structs import replace
from pydantic_core import to_jsonable_python

from pipelines_project.agents.contract import Answer, Output, Task, Usage, Verdict
from pipelines_project.agents.failures import raised_by
from pipelines_project.agents.pace import Pace
from pipelines_project.agents.source_code import code_fingerprint
from pipelines_project.agents.threaded import ThreadedAgent
from pipelines_project.config import Settings
from pipelines_project.config.agents import PythonAgentSettings
from pipelines_project.config.user_code import import_named
from pipelines_project.model.errors import ConfigError, RecordError, UnavailableError, describe
from pipelines_project.model.text import as_title, clean, digest, from_json, to_json


class PythonAgent[Value](ThreadedAgent[Value]):
    batch_size = 256

    def __init__(self, name: str, agent: PythonAgentSettings, read: Callable[[Any], Value], settings: Settings) -> None:
        self.name, self.agent, self.read, self.settings = name, agent, read, settings
        self.concurrency = agent.concurrency
        self.inputs = agent.inputs
        self.fingerprint = digest(
            " ".join([read.__name__, code_fingerprint(agent.function, settings.root), *agent.inputs])
        )

    @contextmanager
    def start(self, stop: Event) -> Iterator[Callable[[Task], Answer[Value]]]:
        self.settings.require(f"agents.{self.name}")
        with self.settings.additions.borrow(self.agent.resources) as resources:
            function = import_named(self.agent.function, self.settings.root)
            try:
                inspect.signature(function).bind(None, **resources)
            except TypeError:
                wanted = " and ".join(["a Task", *(f"`{name}`" for name in resources)])
                raise ConfigError(f"agents.{self.name}.function: should be a function that takes {wanted}") from None
            yield self._answerer(partial(function, **resources), Pace(stop, self.agent.requests_per_minute))

    def _answerer(self, function: Callable[[Task], Any], pace: Pace) -> Callable[[Task], Answer[Value]]:
        def answer_one(task: Task) -> Answer[Value]:
            pace.wait()
            started, usage = time.perf_counter(), Usage()
            value: Value | RecordError
            try:
                result = call(function, task)
            except UnavailableError:
                raise
            except (Exception, SystemExit) as error:
                value = raised_by(self.agent.function, error, task)
                usage.messages.append({"role": "error", "content": describe(error)})
            else:
                try:
                    value = self.read(result)
                except RecordError as error:
                    value = error
            usage.seconds = time.perf_counter() - started
            return Answer(value, usage)

        return answer_one


def call(function: Callable[[Task], Any], task: Task) -> Any:
    """The function gets a copy, so that only what it returns counts."""
    result = function(replace(task, metadata=copy.deepcopy(task.metadata), output=copy.deepcopy(task.output)))
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def as_output(result: Any) -> Output:
    output = result if isinstance(result, Output) else Output(fields=result)
    try:
        fields = from_json(to_json(to_jsonable_python(output.fields, fallback=msgspec.to_builtins)))
    except TypeError, ValueError, RecursionError:
        raise RecordError("The worker returned fields that can't be written as JSON") from None
    if not isinstance(fields, dict):
        raise RecordError(f"A worker should return an Output or its fields, not {type(output.fields).__name__}")
    if not all(isinstance(each, str | None) for each in (output.text, output.title)) or not isinstance(
        output.discard, bool
    ):
        raise RecordError("An Output's `text` and `title` should be strings or None, and its `discard` True or False")
    title = output.title and as_title(output.title)
    return Output(fields=fields, text=output.text and clean(output.text), discard=output.discard, title=title or None)


def as_verdict(result: Any) -> Verdict:
    match result:
        case bool():
            return Verdict(result, f"The judge returned {result}")
        case Verdict(success=bool(success), reason=str(reason)) | {"success": bool(success), "reason": str(reason)}:
            return Verdict(success, clean(reason))
    raise RecordError("A judge should return True, False, or a Verdict whose `success` is one of these")
