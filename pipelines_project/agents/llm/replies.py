"""Read a model's reply strictly: one JSON object that fits the schema, and nothing else."""

import json
import math
import re
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from pipelines_project.model.errors import RecordError
from pipelines_project.model.text import Json, from_json, to_json

_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)


class BadReply(RecordError):
    def __init__(self, problem: str, detail: str = "") -> None:
        super().__init__(f"The model's answer {problem}")
        self.correction = f"Your answer {problem}. {detail} Answer again, with one JSON object that fits the schema."
        """For the model only: unlike the message, it may quote the reply."""


class ReplyReader:
    def __init__(self, schema: Json) -> None:
        self._validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)

    def read(self, reply: str) -> Json:
        fenced = _FENCED.fullmatch(reply)
        try:
            parsed = json.loads(
                fenced[1] if fenced else reply, object_pairs_hook=_unique, parse_constant=_finite, parse_float=_finite
            )
            answer: Json = from_json(to_json(parsed))  # cleans NUL and lone surrogates
            error = best_match(self._validator.iter_errors(answer))
        except ValueError, OverflowError, RecursionError:
            raise BadReply("isn't valid JSON") from None
        if error:
            # The place in the schema, since the place in the answer and the value are the model's words.
            rule = ".".join(map(str, error.absolute_schema_path))
            missing = f" ({error.message})" if error.validator == "required" else ""
            raise BadReply(
                f"breaks the schema's rule `{rule}`{missing}", f"At {error.json_path}: {error.message[:500]}."
            )
        return answer


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    """`{"success": false, "success": true}` is no answer."""
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError
    return members


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError
    return value
