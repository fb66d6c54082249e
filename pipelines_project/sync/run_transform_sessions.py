"""Stage 3: a transform session for each queued record: fetch it, extract its text, and ask the worker.

The steps are generators in a row, so downloads, parsers and the agent all run at once, and memory stays flat.
"""

import time
from collections.abc import Iterator
from contextlib import closing
from hashlib import sha256
from typing import Any

from pipelines_project.agents.contract import Answer, Output, Task
from pipelines_project.model.content import Extracted, File, Layout
from pipelines_project.model.errors import PermissionsError, RecordError, describe
from pipelines_project.model.runs import Entry
from pipelines_project.model.text import clean, from_json, to_json
from pipelines_project.sources import Connector, Fetched, Record
from pipelines_project.store import Transaction, access, batches, outputs, records, sessions, texts
from pipelines_project.sync import permissions
from pipelines_project.sync.asking import Asker, Question, optional_json
from pipelines_project.sync.batching import growth
from pipelines_project.sync.compare_watermarks import work_queue
from pipelines_project.sync.downloads import Download, download_all
from pipelines_project.sync.entries import Entries, as_listed
from pipelines_project.sync.run import Run

BATCH_BYTES = 8 * 1024 * 1024
BATCH_SECONDS = 2.0

Asked = tuple[Question, Extracted]


def transform(run: Run, connector: Connector[Any]) -> None:
    stage, pipeline = _Transforming(run, connector), run.pipeline
    with closing(pipeline.new_extractor()) as extractor:
        files = (stage.open_sessions(batch) for batch in stage.downloads())
        tasks = (stage.tasks(batch) for batch in extractor.stream(files))
        for answers in pipeline.worker.answer(tasks, stage.asker.within_budget):
            stage.save(answers)


class _Transforming:
    def __init__(self, run: Run, connector: Connector[Any]) -> None:
        self.run = run
        self.connector = connector
        self.entries = Entries(run.pipeline)
        judge = run.pipeline.judge  # if it spends tokens too, leave it some, or nothing would be published
        self.asker = Asker(run, 0.4 if judge and judge.spends_tokens else 1.0)

    def _queued(self) -> Iterator[tuple[Entry, Record | None]]:
        run, queue = self.run, work_queue(self.run.handle.shard)
        with run.store.read() as tx:
            numbers = batches.numbers(tx, run.id, queue)
        for number in numbers:
            with run.store.read() as tx:
                entries = batches.get(tx, run.id, queue, number)
                acls = access.load(tx, {entry.acl_id for entry in entries if entry.acl_id is not None})
            yield from ((entry, as_listed(entry, acls)) for entry in entries)

    def downloads(self) -> Iterator[list[tuple[Entry, Download]]]:
        batch: list[tuple[Entry, Download]] = []
        size, scale, due, batch_size = 0, 1, time.monotonic() + BATCH_SECONDS, self.run.pipeline.worker.batch_size
        for done, (entry, download) in enumerate(download_all(self.connector, self._queued())):
            batch.append((entry, download))
            size += len(download.data) if isinstance(download, Fetched) else 0
            if len(batch) >= batch_size * scale or size >= BATCH_BYTES * scale or time.monotonic() > due:
                yield batch
                if not self.asker.within_budget():
                    return
                batch, size, scale, due = [], 0, growth(done), time.monotonic() + BATCH_SECONDS
        if batch:
            yield batch

    def open_sessions(self, batch: list[tuple[Entry, Download]]) -> list[tuple[tuple[Question, Entry], File]]:
        """Returns the files that no stored output serves."""
        run, settings = self.run, self.run.pipeline.transform_settings
        fetched: list[Entry] = []
        contents: list[bytes] = []
        failed: list[tuple[Entry, str]] = []
        gone: list[str] = []
        hidden: list[str] = []
        repermissioned: list[Entry] = []
        for listed, download in batch:
            if isinstance(download, Fetched):
                entry = self.entries.of(download.record, must_have_permissions=True)
                entry.id = listed.id
                if entry.permissions_error:
                    hidden.append(entry.id)
                    failed.append((entry, entry.permissions_error))
                    continue
                fetched.append(entry)
                contents.append(download.data)
                if entry.acl_id != listed.acl_id:
                    repermissioned.append(entry)
            elif download is not None:
                hidden += [listed.id] if isinstance(download, PermissionsError) else []
                failed.append((listed, describe(download)))
            elif listed.name is None:
                gone.append(listed.id)
            else:
                failed.append((listed, "The record vanished between being listed and being read"))
        keys = [_output_key(entry, data, settings) for entry, data in zip(fetched, contents, strict=True)]
        with run.commit() as tx:
            self.entries.save_permissions(tx)
            self._apply_findings(tx, repermissioned, hidden, gone)
            failed_ids = tx.allocate("sessions", len(failed))
            sessions.open_transforms(tx, run.handle, failed_ids, [entry for entry, _ in failed], [None] * len(failed))
            sessions.fail(tx, {number: error for number, (_, error) in zip(failed_ids, failed, strict=True)})
            ids = tx.allocate("sessions", len(fetched))
            output_ids, questions = self.asker.assign(tx, keys, ids, ids)
            sessions.open_transforms(tx, run.handle, ids, fetched, list(output_ids))
            run.count(tx, records_transformed=len(failed) + questions.count(None))
        return [
            ((question, entry), File(str(entry.name), data, entry.content_type))
            for question, entry, data in zip(questions, fetched, contents, strict=True)
            if question
        ]

    def _apply_findings(self, tx: Transaction, repermissioned: list[Entry], hidden: list[str], gone: list[str]) -> None:
        """What fetching showed that the listing hadn't."""
        run = self.run
        if repermissioned:
            known = records.known(tx, run.key, [entry.id for entry in repermissioned])
            permissions.refresh(tx, run, repermissioned, known)
        permissions.hide(tx, run, hidden)
        permissions.delete(tx, run, gone)
        run.count(tx, records_fetched=-len(gone), records_queued=-len(gone))

    def tasks(self, batch: list[tuple[tuple[Question, Entry], Extracted | RecordError]]) -> list[tuple[Asked, Task]]:
        if unreadable := [(question, result) for (question, _), result in batch if isinstance(result, RecordError)]:
            with self.run.commit() as tx:
                self._fail(tx, unreadable)
        return [
            ((question, result), Task(str(entry.name), result.text, from_json(entry.user_metadata)))
            for (question, entry), result in batch
            if isinstance(result, Extracted)
        ]

    def save(self, answers: list[tuple[Asked, Answer[Output]]]) -> None:
        failures, made, paid_for, contents = [], [], [], []
        for (question, extracted), answer in answers:
            output, usage = self._checked(answer.value), optional_json(answer.usage)
            if isinstance(output, RecordError):
                failures.append((question, output))
                paid_for.append(outputs.Output(question.output_id, None, usage))
            else:
                made.append((question, extracted, output, usage))
                contents += [extracted.text] if output.text is None else [extracted.text, output.text]
        with self.run.commit() as tx:
            text_ids = iter(texts.save(tx, contents))
            for question, extracted, output, usage in made:
                source_text_id = next(text_ids)
                text_id, text = (
                    (source_text_id, extracted.text) if output.text is None else (next(text_ids), output.text)
                )
                layout = Layout.of(extracted)
                layout.page_starts = layout.page_starts if text_id == source_text_id else ()
                paid_for.append(
                    outputs.Output(
                        question.output_id,
                        question.key,
                        usage,
                        optional_json(output.fields),
                        source_text_id,
                        None if output.discard else text_id,
                        max(len(text), len(extracted.text)),
                        to_json(layout),
                    )
                )
                self.asker.close(question)
            outputs.save(tx, paid_for)
            self.asker.spend(tx, (answer.usage for _, answer in answers))
            self._fail(tx, failures)
            self.run.count(tx, records_transformed=len(made))

    def _checked(self, output: Output | RecordError) -> Output | RecordError:
        if isinstance(output, Output) and output.text is not None:
            output.text, limit = clean(output.text), self.run.pipeline.settings.documents.max_content_bytes
            if len(output.text.encode()) > limit:
                return RecordError(f"The worker's text is over maxContentBytes ({limit:,})")
        return output

    def _fail(self, tx: Transaction, failures: list[tuple[Question, RecordError]]) -> None:
        sessions.fail(tx, {number: describe(error) for question, error in failures for number in question.waiting})
        self.run.count(tx, records_transformed=len(failures))
        for question, _ in failures:
            self.asker.close(question)


def _output_key(entry: Entry, data: bytes, settings: str) -> str:
    key = sha256(f"{settings}\0{entry.name}\0{entry.user_metadata}\0".encode())
    key.update(data)
    return key.hexdigest()[:32]
