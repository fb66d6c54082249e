"""Ask an agent each question once."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from pipelines_project.model.record import ListedRecord
from pipelines_project.model.text import digest, to_json
from pipelines_project.store import Transaction, outputs
from pipelines_project.sync.intake import optional_inputs
from pipelines_project.sync.pipeline import Pipeline


class Question(Struct, gc=False):
    key: str
    """A hash of all that the answer depends on."""
    output_id: int
    """The session that asks, under whose id the answer is stored."""
    waiting: list[tuple[int, str]]
    """The transform sessions whose outcome it decides, each with its record's id."""


class Questions:
    def __init__(self) -> None:
        self._open: dict[str, Question] = {}

    def assign(
        self,
        tx: Transaction,
        keys: Sequence[str],
        session_ids: Sequence[int],
        waiting: Sequence[tuple[int, str]],
        afresh: Collection[str] = (),
    ) -> tuple[list[int], list[Question | None]]:
        """Each session's output id, and its question if no stored or awaited answer serves."""
        stored = outputs.reuse(tx, keys, afresh)
        output_ids: list[int] = []
        questions: list[Question | None] = []
        for key, session_id, waiter in zip(keys, session_ids, waiting, strict=True):
            question = None
            if asked := self._open.get(key):
                asked.waiting.append(waiter)
                output_ids.append(asked.output_id)
            elif key in stored:
                output_ids.append(stored[key])
            else:
                self._open[key] = question = Question(key, session_id, [waiter])
                output_ids.append(session_id)
            questions.append(question)
        return output_ids, questions

    def close(self, question: Question) -> None:
        if self._open.get(question.key) is question:
            del self._open[question.key]


def verdict_keys(pipeline: Pipeline, judged: Sequence[tuple[int, ListedRecord]]) -> list[str]:
    """The worker's output id stands for the bytes, name and metadata, and keeps these keys together in their index."""
    assert pipeline.judge
    settings, inputs = digest(pipeline.judge.fingerprint)[:16], pipeline.judge.inputs
    return [
        f"judge:{number:012}:{settings}{digest(to_json(optional_inputs(pipeline, record, inputs))) if inputs else ''}"
        for number, record in judged
    ]
