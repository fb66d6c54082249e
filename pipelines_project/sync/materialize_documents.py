"""Chunk and publish. A record's chunks, keywords, ACL, sessions and watermark commit together; vectors follow."""

from collections.abc import Mapping
from functools import partial

from pipelines_project.documents.chunking import chunk
from pipelines_project.extraction import versions
from pipelines_project.model.content import read_layout
from pipelines_project.model.document import Version
from pipelines_project.model.lifecycle import Passed, plan
from pipelines_project.model.words import indexed_form
from pipelines_project.store import Transaction, records, sessions
from pipelines_project.store.sessions import Answered
from pipelines_project.sync import batching, pending
from pipelines_project.sync.background import write_each
from pipelines_project.sync.run import Run

BATCH_CHARACTERS = 11_000_000


def shards_to_publish(run: Run) -> list[int]:
    with run.store.read() as tx:
        return sessions.pending_shards(tx, run.id)


def publish(run: Run) -> None:
    is_judged = run.pipeline.judge is not None
    batches = pending.answered(run, is_judged, 2 * batching.BATCH_RECORDS, BATCH_CHARACTERS)
    prepared = ({each.id: _prepare(run, each, texts) for each in batch} for batch, texts in batches)
    write_each(run.store, lambda passed: run.commit_beside(partial(_commit, run=run, passed=passed)), prepared)


def _prepare(run: Run, session: Answered, texts: Mapping[int, str]) -> Passed:
    layout = read_layout(session.layout)
    session.record.reader = versions.mark_of(layout.content_type)
    if session.text_id is None:
        return Passed(session.record, None)
    layout.title = layout.title or session.record.name
    chunks = chunk(texts[session.text_id], run.pipeline.settings.documents, layout)
    for each in chunks:  # here, while the database is busy with the last batch
        each.words = indexed_form(each.content)
    return Passed(session.record, Version(session.text_id, layout, chunks, session.fields))


def _commit(tx: Transaction, run: Run, passed: Mapping[int, Passed]) -> None:
    known, rules = records.known(tx, run.key, [each.record.id for each in passed.values()]), run.rules()
    run.carry_out(tx, [action for each in passed.values() for action in plan(each, known.get(each.record.id), rules)])
    sessions.succeed(tx, passed.keys())
    layouts = [each.version.layout for each in passed.values() if each.version]
    unread, incomplete = sum(len(each.unread_pages) for each in layouts), sum(bool(each.left_out) for each in layouts)
    run.count(tx, pages_unread=unread, documents_incomplete=incomplete)
