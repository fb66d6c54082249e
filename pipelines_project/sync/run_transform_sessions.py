"""A transform session for each queued record: fetch it, extract its text, and ask the worker.

The steps are generators in a row, so downloads, parsers and the agent all run at once, and memory stays flat.
"""

from collections.abc import Callable
from contextlib import closing
from hashlib import sha256
from operator import call
from typing import Any

from msgspec import Struct

from pipelines_project.agents.chain import Chain
from pipelines_project.agents.contract import Answer, InstantAgent, Output, Task
from pipelines_project.agents.rewrites import after_rewrite, pages_after_rewrite
from pipelines_project.extraction import versions
from pipelines_project.extraction.formats import identify
from pipelines_project.extraction.outline import outline_of
from pipelines_project.model.content import Extracted, File, Layout
from pipelines_project.model.errors import EncryptedError, RecordError, TransientError, describe
from pipelines_project.model.lifecycle import Notice
from pipelines_project.model.record import ListedRecord
from pipelines_project.model.text import clean, optional_json, to_json
from pipelines_project.sources import Connector
from pipelines_project.store import Transaction, outputs, sessions, texts
from pipelines_project.store.outputs import Original, Treatment
from pipelines_project.sync.allowance import Allowance
from pipelines_project.sync.background import write_each
from pipelines_project.sync.fetching import Fetching, Haul
from pipelines_project.sync.intake import new_task, optional_inputs
from pipelines_project.sync.questions import Question, Questions, verdict_keys
from pipelines_project.sync.run import Run


class _Draft(Struct, gc=False):
    question: Question
    record: ListedRecord
    is_answered: bool = False
    """A stored output serves, but the judge must see what it was made from, which is never kept."""


_Asked = tuple[_Draft, Extracted, Task]


def transform(run: Run, connector: Connector[Any]) -> None:
    stage = _Transforming(run)
    fetching = Fetching(run, connector, stage.allowance.has_time)
    with closing(run.pipeline.new_extractor()) as extractor:
        files = (stage.open_sessions(fetching, haul) for haul in fetching.hauls())
        tasks = (stage.tasks(batch) for batch in extractor.stream(files))
        writes = map(stage.saving, stage.allowance.ask(tasks))
        if isinstance(stage.worker, InstantAgent) and run.store.is_postgres:  # any other must first know what it spent
            write_each(run.store, call, writes)
        else:
            for write in writes:
                write()
    fetching.finish()


class _Transforming:
    def __init__(self, run: Run) -> None:
        self.run, self.pipeline, self.worker = run, run.pipeline, run.pipeline.worker
        self.questions = Questions()
        judge = run.pipeline.judge  # it must be left time and tokens, or nothing would be published
        self.keeps_originals = judge is not None and judge.reads_source
        self.allowance = Allowance(
            run,
            self.worker,
            share_of_time=1.0 if judge is None or isinstance(judge, InstantAgent) else 0.5,
            share_of_tokens=0.4 if judge and judge.spends_tokens else 1.0,
        )

    def open_sessions(self, fetching: Fetching, haul: Haul) -> list[tuple[_Draft, File]]:
        """Returns the files that must be read."""
        run, fetched = self.run, haul.fetched
        files = list(map(self._file, fetched, haul.contents, strict=True))
        keys = list(map(self._output_key, fetched, files, strict=True))
        afresh = {key for key, record in zip(keys, fetched, strict=True) if record.afresh}

        def commit(tx: Transaction) -> dict[int, _Draft]:
            fetching.apply_findings(tx, haul)
            ids = tx.allocate("sessions", len(fetched))
            waiting = [(number, record.id) for number, record in zip(ids, fetched, strict=True)]
            output_ids, questions = self.questions.assign(tx, keys, ids, waiting, afresh)
            sessions.open_transforms(tx, run.handle, ids, fetched, list(output_ids))
            run.count(tx, records_transformed=questions.count(None))
            reused = [(row, output_ids[row]) for row, question in enumerate(questions) if question is None]
            unjudged = self._unjudged(tx, reused, fetched) if reused and self.keeps_originals else []
            asked = {row: _Draft(question, fetched[row]) for row, question in enumerate(questions) if question}
            return asked | {
                row: _Draft(Question("", output_ids[row], [waiting[row]]), fetched[row], True) for row in unjudged
            }

        drafts = run.commit_beside(commit)
        self.allowance.has_progressed |= bool(haul.failed) or len(drafts) < len(fetched)
        return [(draft, files[row]) for row, draft in drafts.items()]

    def _output_key(self, record: ListedRecord, file: File) -> str:
        """A hash of every input. A content type is one where it changes how the bytes are read."""
        inputs = self.worker.inputs and optional_inputs(self.pipeline, record, self.worker.inputs)
        decides = file.content_type and identify(file) != identify(File(file.name, file.data))
        optional = [file.content_type if decides else None, record.title, inputs]
        more = (to_json(optional) if any(optional) else "") + versions.mark_for(file)
        key = sha256(f"{self.pipeline.transform_settings}{more}\0{record.name}\0{record.user_metadata}\0".encode())
        key.update(file.data)
        return key.hexdigest()[:32]

    def _file(self, record: ListedRecord, data: bytes) -> File:
        name = str(record.name)
        is_title = record.title is not None and record.title.endswith(name)  # so its ending isn't an extension
        return File("" if is_title else name, data, record.content_type, self.pipeline.config.source.states_types)

    def _unjudged(self, tx: Transaction, reused: list[tuple[int, int]], fetched: list[ListedRecord]) -> list[int]:
        changed = outputs.without_own_text(tx, [number for _, number in reused])
        rows = [(row, number) for row, number in reused if number in changed]
        keys = verdict_keys(self.pipeline, [(number, fetched[row]) for row, number in rows])
        judged = outputs.stored_keys(tx, keys) if keys else set()
        return [row for (row, _), key in zip(rows, keys, strict=True) if key not in judged]

    def tasks(self, batch: list[tuple[_Draft, Extracted | RecordError]]) -> list[tuple[_Asked, Task]]:
        failures, originals, tasks = [], [], []
        for draft, result in batch:
            if isinstance(result, RecordError):
                failures.append((draft, result))
                continue
            task = new_task(
                self.pipeline, draft.record, result.text, draft.record.title or result.title, self.worker.inputs
            )
            if draft.is_answered and not isinstance(self.worker, Chain):
                originals.append(Original(draft.question.output_id, task.text, task.title))
                continue
            task.output = Output() if draft.is_answered else None
            tasks.append(((draft, result, task), task))
        if failures or originals:
            self._close(failures)
            with self.run.commit(beside=True) as tx:
                self._fail(tx, failures)
                outputs.save_originals(tx, self.run.id, originals)
            self.allowance.has_progressed = True
        return tasks

    def saving(self, answers: list[tuple[_Asked, Answer[Output]]]) -> Callable[[], None]:
        """What stores them, which another thread may call."""
        failures, contents, originals = list[tuple[_Draft, RecordError]](), list[str](), list[Original]()
        made: list[outputs.Output] = []
        rows: list[outputs.Output] = []
        for (draft, extracted, task), given in answers:
            answer = given if isinstance(self.worker, Chain) else after_rewrite(task, given, self.worker.rewrites)
            question, output, usage = draft.question, self._checked(answer.value), optional_json(answer.usage)
            if isinstance(output, RecordError):
                failures.append((draft, output))
                rows += [] if draft.is_answered else [outputs.Output(question.output_id, None, usage)]
                continue
            text = task.text if output.text is None else output.text
            is_kept = not output.discard and (output.text is None or text == task.text)
            if self.keeps_originals and (draft.is_answered or not is_kept):
                basis = answer.basis or task
                originals.append(Original(question.output_id, basis.text, basis.title))
            if not draft.is_answered:
                made.append(_row(question, usage, extracted, task, output, is_kept))
                contents += [] if output.discard else [text]

        usages, answered = [answer.usage for _, answer in answers], [draft.question for (draft, _, _), _ in answers]
        self._close(failures)

        def commit(tx: Transaction) -> None:
            text_ids = iter(texts.save(tx, contents))
            for row in made:
                row.text_id = None if row.treatment is Treatment.DISCARDED else next(text_ids)
            outputs.save(tx, [*made, *rows])
            outputs.save_originals(tx, self.run.id, originals)
            self.allowance.spend(tx, usages)
            self._fail(tx, failures)
            self.run.count(tx, records_transformed=len(made))

        def save() -> None:
            self.run.commit_beside(commit)
            for question in answered:
                self.questions.close(question)

        return save

    def _close(self, failures: list[tuple[_Draft, RecordError]]) -> None:
        """Before they are stored, so that no session joins them too late to fail with them."""
        for draft, _ in failures:
            self.questions.close(draft.question)

    def _checked(self, output: Output | RecordError) -> Output | RecordError:
        if isinstance(output, Output) and output.text is not None:
            output.text, limit = clean(output.text), self.pipeline.settings.documents.max_content_bytes
            if len(output.text.encode()) > limit:
                return RecordError(f"The worker's text is over maxContentBytes ({limit:,})")
        return output

    def _fail(self, tx: Transaction, failures: list[tuple[_Draft, RecordError]]) -> None:
        if not failures:
            return
        waiting = [(*waiter, error) for draft, error in failures for waiter in draft.question.waiting]
        passing = {number for number, _, error in waiting if isinstance(error, TransientError)}
        sessions.fail(tx, {number: describe(error) for number, _, error in waiting}, passing)
        self.run.tell(tx, Notice.ENCRYPTED, [each for _, each, error in waiting if isinstance(error, EncryptedError)])
        self.run.count(tx, records_transformed=sum(not draft.is_answered for draft, _ in failures))


def _row(
    question: Question, usage: str | None, extracted: Extracted, task: Task, output: Output, is_kept: bool
) -> outputs.Output:
    layout, treatment, length = Layout.of(extracted), Treatment.KEPT, len(task.text)
    layout.title = output.title or task.title
    if output.discard:
        layout, treatment = Layout(layout.content_type), Treatment.DISCARDED
    elif not is_kept and output.text is not None:
        layout.page_starts = pages_after_rewrite(layout.page_starts, task.text, output.text)
        layout.outline = outline_of(output.text, layout.content_type)
        layout.left_out = ("a part of the file",) * len(layout.left_out)  # a redactor never saw their names
        treatment, length = Treatment.REWRITTEN, max(length, len(output.text))
    if layout.title == task.name:
        layout.title = None
    fields = optional_json(output.fields)
    return outputs.Output(question.output_id, question.key, usage, fields, treatment, None, length, to_json(layout))
