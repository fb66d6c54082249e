"""Stage 4: verify each worker's output, by a judge session or a condition. Only a clear pass goes on."""

from collections.abc import Iterable, Mapping

import msgspec

from pipelines_project.agents.contract import Answer, Output, Task, Verdict
from pipelines_project.config.agents import AgentVerification
from pipelines_project.model.errors import RecordError, describe
from pipelines_project.model.text import digest, from_json, to_json
from pipelines_project.store import Transaction, outputs, sessions
from pipelines_project.store.sessions import Transformed
from pipelines_project.sync import pending
from pipelines_project.sync.asking import Asker, Question, optional_json
from pipelines_project.sync.run import Run

BATCH_CHARACTERS = 8_000_000
REJECTED = "Rejected by verification: "


def judge(run: Run) -> None:
    if (agent := run.pipeline.judge) is None:
        return
    batches = pending.transformed(run, False, agent.batch_size, BATCH_CHARACTERS)
    if isinstance(run.pipeline.config.verification, AgentVerification):
        stage = _Judging(run, agent.fingerprint)
        for answers in agent.answer((stage.open_sessions(*batch) for batch in batches), stage.asker.within_budget):
            stage.save(answers)
        return
    tasks = ([(each.id, _task(each, texts)) for each in batch] for batch, texts in batches)
    for results in agent.answer(tasks, lambda: True):
        with run.commit() as tx:
            _decide(tx, run, ((number, answer.value) for number, answer in results))


class _Judging:
    def __init__(self, run: Run, settings: str) -> None:
        self.run = run
        self.settings = settings
        self.asker = Asker(run)

    def open_sessions(self, batch: list[Transformed], texts: Mapping[int, str]) -> list[tuple[Question, Task]]:
        """Returns the tasks that no stored verdict serves."""
        # The worker's output id stands for the bytes, name and metadata, and keeps these keys together in their index.
        settings = digest(self.settings)[:16]
        keys = [f"judge:{each.output_id:012}:{settings}" for each in batch]
        with self.run.commit() as tx:
            ids = tx.allocate("sessions", len(batch))
            output_ids, questions = self.asker.assign(tx, keys, ids, [each.id for each in batch])
            sessions.open_judges(tx, self.run.handle, ids, batch, output_ids)
            stored = outputs.values(
                tx, [number for number, asked in zip(output_ids, questions, strict=True) if not asked]
            )
            decode = msgspec.json.Decoder(Verdict).decode
            reused = zip(batch, output_ids, strict=True)
            _decide(tx, self.run, ((each.id, decode(stored[number])) for each, number in reused if number in stored))
        return [(question, _task(each, texts)) for each, question in zip(batch, questions, strict=True) if question]

    def save(self, answers: list[tuple[Question, Answer[Verdict]]]) -> None:
        rows = [
            outputs.Output(question.output_id, question.key, optional_json(answer.usage), to_json(answer.value))
            if isinstance(answer.value, Verdict)
            else outputs.Output(question.output_id, None, optional_json(answer.usage))
            for question, answer in answers
        ]
        with self.run.commit() as tx:
            outputs.save(tx, rows)
            self.asker.spend(tx, (answer.usage for _, answer in answers))
            self.run.count(tx, judge_cost=sum(answer.usage.cost or 0 for _, answer in answers if answer.usage))
            _decide(
                tx, self.run, ((number, answer.value) for question, answer in answers for number in question.waiting)
            )
        for question, _ in answers:
            self.asker.close(question)


def _task(record: Transformed, texts: Mapping[int, str]) -> Task:
    rewritten = None if record.text_id in (None, record.source_text_id) else texts[record.text_id or 0]
    output = Output(fields=from_json(record.fields) or {}, text=rewritten, discard=record.text_id is None)
    return Task(str(record.entry.name), texts[record.source_text_id], from_json(record.entry.user_metadata), output)


def _decide(tx: Transaction, run: Run, verdicts: Iterable[tuple[int, Verdict | RecordError]]) -> None:
    passed, errors = [], {}
    for session_id, verdict in verdicts:
        if isinstance(verdict, RecordError):
            errors[session_id] = f"Verification gave no verdict: {describe(verdict)}"
        elif verdict.success is True:
            passed.append(session_id)
        else:
            errors[session_id] = f"{REJECTED}{describe(verdict.reason)}"
    if passed:
        sessions.verify(tx, passed)
    sessions.fail(tx, errors)
    run.count(tx, records_judged=len(passed) + len(errors))
