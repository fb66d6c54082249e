"""Verify each worker's output, by a judge session or a condition. Only a clear pass goes on."""

from collections.abc import Iterable, Mapping

import msgspec

from pipelines_project.agents.contract import Agent, Answer, InstantAgent, Output, Task, Verdict
from pipelines_project.agents.rewrites import verdict_after_rewrite
from pipelines_project.config.agents import AgentVerification
from pipelines_project.model.content import read_layout
from pipelines_project.model.errors import RecordError, TransientError, describe
from pipelines_project.model.text import from_json, optional_json, to_json
from pipelines_project.store import Transaction, outputs, runs, sessions
from pipelines_project.store.outputs import Treatment
from pipelines_project.store.sessions import Answered
from pipelines_project.sync import pending
from pipelines_project.sync.allowance import Allowance
from pipelines_project.sync.background import write_each
from pipelines_project.sync.intake import new_task
from pipelines_project.sync.questions import Question, Questions, verdict_keys
from pipelines_project.sync.run import Run

BATCH_CHARACTERS = 8_000_000
REJECTED = "Rejected by verification: "


def judge(run: Run) -> None:
    if (agent := run.pipeline.judge) is None:
        return
    batches = pending.answered(run, False, agent.batch_size, BATCH_CHARACTERS)
    if not isinstance(run.pipeline.config.verification, AgentVerification):
        _Judging(run, agent).without_sessions(batches)
    elif isinstance(agent, InstantAgent) and run.store.is_postgres:  # with no budget to share, batches can overlap
        write_each(run.store, lambda batch: _Judging(run, agent).in_sessions([batch]), batches)
    else:
        _Judging(run, agent).in_sessions(batches)


class _Judging:
    def __init__(self, run: Run, agent: Agent[Verdict]) -> None:
        self.run, self.agent = run, agent
        self.questions = Questions()
        self.allowance = Allowance(run, agent)

    def in_sessions(self, batches: Iterable[pending.Batch]) -> None:
        for answers in self.allowance.ask(self.open_sessions(*batch) for batch in batches):
            self.save(answers)
        if not self.allowance.has_time():
            with self.run.commit(beside=True) as tx:
                runs.advance(tx, self.run.id, judge_fell_behind=True)

    def without_sessions(self, batches: Iterable[pending.Batch]) -> None:
        tasks = ([(each.id, task) for each, task in self.tasks(*batch)] for batch in batches)
        for results in self.agent.answer(tasks, lambda: True):
            with self.run.commit(beside=True) as tx:
                _decide(tx, self.run, ((number, answer.value) for number, answer in results))

    def open_sessions(
        self, batch: list[Answered], texts: Mapping[int, str]
    ) -> list[tuple[tuple[Question, Task], Task]]:
        """Returns the tasks that no stored verdict serves."""
        keys = verdict_keys(self.run.pipeline, [(each.output_id, each.record) for each in batch])
        with self.run.commit(beside=True) as tx:
            ids = tx.allocate("sessions", len(batch))
            output_ids, questions = self.questions.assign(tx, keys, ids, [(each.id, each.record.id) for each in batch])
            sessions.open_judges(tx, self.run.handle, ids, batch, output_ids)
            stored = outputs.values(
                tx, [number for number, asked in zip(output_ids, questions, strict=True) if not asked]
            )
            decode = msgspec.json.Decoder(Verdict).decode
            reused = zip(batch, output_ids, strict=True)
            _decide(tx, self.run, ((each.id, decode(stored[number])) for each, number in reused if number in stored))
        asked = {each.id: question for each, question in zip(batch, questions, strict=True) if question}
        return [((asked[each.id], task), task) for each, task in self.tasks([e for e in batch if e.id in asked], texts)]

    def tasks(self, batch: list[Answered], texts: Mapping[int, str]) -> list[tuple[Answered, Task]]:
        originals: Mapping[int, outputs.Original] = {}
        if changed := [each.output_id for each in batch if each.treatment is not Treatment.KEPT]:
            with self.run.store.read() as tx:
                originals = outputs.load_originals(tx, self.run.id, changed)
        tasks = []
        for each in batch:
            text, title = texts.get(each.text_id or 0, ""), read_layout(each.layout).title
            task = new_task(self.run.pipeline, each.record, text, title, self.agent.inputs)
            task.output = Output(fields=from_json(each.fields) or {}, discard=each.treatment is Treatment.DISCARDED)
            if each.treatment is Treatment.REWRITTEN:
                task.output.text, task.output.title = text, task.title
            if original := originals.get(each.output_id):
                task.text, task.title = original.text, original.title
            elif each.treatment is not Treatment.KEPT and self.agent.reads_source:
                continue  # the transform ran out of time first, so it is left for the next run
            tasks.append((each, task))
        return tasks

    def save(self, given: list[tuple[tuple[Question, Task], Answer[Verdict]]]) -> None:
        rewrites = self.run.pipeline.worker.rewrites
        answers = [(question, verdict_after_rewrite(task, answer, rewrites)) for (question, task), answer in given]
        rows = [
            outputs.Output(question.output_id, question.key, optional_json(answer.usage), to_json(answer.value))
            if isinstance(answer.value, Verdict)
            else outputs.Output(question.output_id, None, optional_json(answer.usage))
            for question, answer in answers
        ]
        with self.run.commit(beside=True) as tx:
            outputs.save(tx, rows)
            self.allowance.spend(tx, (answer.usage for _, answer in answers))
            self.run.count(tx, judge_cost=sum(answer.usage.cost or 0 for _, answer in answers if answer.usage))
            _decide(tx, self.run, ((number, answer.value) for asked, answer in answers for number, _ in asked.waiting))
        for question, _ in answers:
            self.questions.close(question)


def _decide(tx: Transaction, run: Run, verdicts: Iterable[tuple[int, Verdict | RecordError]]) -> None:
    passed, errors, passing = [], {}, set()
    for session_id, verdict in verdicts:
        if isinstance(verdict, RecordError):
            errors[session_id] = f"Verification gave no verdict: {describe(verdict)}"
            passing |= {session_id} if isinstance(verdict, TransientError) else set()
        elif verdict.success is True:
            passed.append(session_id)
        else:
            errors[session_id] = f"{REJECTED}{describe(verdict.reason)}"
    if passed:
        sessions.verify(tx, passed)
    sessions.fail(tx, errors, passing)
    run.count(tx, records_judged=len(passed) + len(errors))
