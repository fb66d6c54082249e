"""Verification by an expression."""

import re
from collections.abc import Callable
from functools import cached_property

from pipelines_project.agents.contract import InstantAgent, Output, Task, Verdict
from pipelines_project.agents.failures import without_document
from pipelines_project.model.text import digest


class Condition(InstantAgent[Verdict]):
    def __init__(self, expression: str) -> None:
        self.expression = expression
        self.fingerprint = digest(f"condition {expression}")
        self.reads_source = re.search(r"(?<![.\w])text\b", expression) is not None

    @cached_property
    def _evaluate(self) -> Callable[..., object]:
        from pipelines_project.config.conditions import compile_condition

        return compile_condition(self.expression)

    def answer_one(self, task: Task) -> Verdict:
        output = task.output or Output()
        fields = {"text": task.indexed_text, "discard": output.discard} | output.fields
        try:
            result = self._evaluate(output=fields, text=task.text, metadata=task.metadata)
            bool(result)  # raises if it is a missing field
        except Exception as error:
            if not output.fields and not task.indexed_text.strip():  # blank or discarded, so it has no fields to test
                return Verdict(True, "There is nothing to index")
            cause = without_document(str(error), task, own_words=self.expression)
            return Verdict(False, f"The condition `{self.expression}` can't be evaluated: {cause}")
        if isinstance(result, bool):
            return Verdict(result, f"The condition `{self.expression}` is {str(result).lower()}")
        return Verdict(False, f"The condition `{self.expression}` gave a {type(result).__name__}, not true or false")
