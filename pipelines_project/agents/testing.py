"""Unit-test a Python agent: its result is read as a run reads it, and its exceptions reach the test."""

from collections.abc import Callable
from typing import Any

from pipelines_project.agents.contract import Output, Task, Verdict
from pipelines_project.agents.python import as_output, as_verdict, call
from pipelines_project.model.text import Json


def run_worker(
    function: Callable[[Task], Any],
    text: str,
    *,
    name: str = "example.txt",
    metadata: Json | None = None,
    title: str | None = None,
) -> Output:
    return as_output(call(function, Task(name, text, metadata or {}, title=title or name)))


def run_judge(
    function: Callable[[Task], Any],
    text: str,
    output: Output | Json | None = None,
    *,
    name: str = "example.txt",
    metadata: Json | None = None,
) -> Verdict:
    return as_verdict(call(function, Task(name, text, metadata or {}, as_output(output or {}), name)))
