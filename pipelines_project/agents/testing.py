"""Unit-test a Python agent: its result is read as a run reads it, and its exceptions reach the test."""

from collections.abc import Callable
from typing import Any

from pipelines_project.agents.contract import Output, Task, Verdict
from pipelines_project.agents.python import as_output, as_verdict, call
from pipelines_project.model.text import Json


def run_worker(
    function: Callable[[Task], Any], text: str, *, name: str = "example.txt", metadata: Json | None = None, **more: str
) -> Output:
    """`more` may give the task's `title`, `path` and `modified_at`."""
    return as_output(call(function, _task(name, text, metadata, None, more)))


def run_judge(
    function: Callable[[Task], Any],
    text: str,
    output: Output | Json | None = None,
    *,
    name: str = "example.txt",
    metadata: Json | None = None,
    **more: str,
) -> Verdict:
    return as_verdict(call(function, _task(name, text, metadata, as_output(output or {}), more)))


def _task(name: str, text: str, metadata: Json | None, output: Output | None, more: dict[str, str]) -> Task:
    return Task(name, text, metadata or {}, output, **{"title": name} | more)
