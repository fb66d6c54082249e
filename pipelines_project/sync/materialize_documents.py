"""Stage 5: chunk, embed and publish. A record's chunks, ACL, sessions and watermark commit together."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import msgspec

from pipelines_project.documents.chunking import chunk
from pipelines_project.documents.vectorizer import Vectorizer
from pipelines_project.model.content import Chunk, Layout
from pipelines_project.store import Transaction, dead_letters, documents, records, sessions
from pipelines_project.store.sessions import Transformed
from pipelines_project.sync import pending
from pipelines_project.sync.asking import optional_json
from pipelines_project.sync.permissions import is_served
from pipelines_project.sync.run import Run

BATCH_RECORDS = 5000
BATCH_CHARACTERS = 6_000_000
BATCH_CHARACTERS_TO_EMBED = 500_000

_read_layout = msgspec.json.Decoder(Layout).decode


class _Ready(NamedTuple):
    session: Transformed
    layout: Layout
    chunks: list[Chunk]


def shards_to_publish(run: Run) -> list[int]:
    with run.store.read() as tx:
        return sessions.pending_shards(tx, run.id)


def publish(run: Run) -> None:
    pipeline = run.pipeline
    vectorizer = Vectorizer(run.store, pipeline.settings)
    size = BATCH_CHARACTERS_TO_EMBED if vectorizer.has_model else BATCH_CHARACTERS

    def count_embedded(tx: Transaction, embedded: int) -> None:
        run.hold(tx)
        run.count(tx, chunks_embedded=embedded)

    batches = pending.transformed(run, pipeline.judge is not None, BATCH_RECORDS, size, grows=True)
    prepared = ([_prepare(run, each, texts) for each in batch] for batch, texts in batches)
    with ThreadPoolExecutor(1) as helper:
        upcoming = helper.submit(next, prepared, None)
        while ready := upcoming.result():
            refused = vectorizer.embed((piece for each in ready for piece in each.chunks), count_embedded)
            errors = (
                {e.session.id: refused[c.hash] for e in ready for c in e.chunks if c.hash in refused} if refused else {}
            )
            with run.commit() as tx:
                vectorizer.adopt_model(tx)
                sessions.fail(tx, errors)
                _commit(tx, run, [each for each in ready if each.session.id not in errors])
                upcoming = helper.submit(next, prepared, None)  # while the commit waits for the disk
    vectorizer.tune()


def _prepare(run: Run, session: Transformed, texts: Mapping[int, str]) -> _Ready:
    layout, text = _read_layout(session.layout), "" if session.text_id is None else texts[session.text_id]
    return _Ready(session, layout, chunk(text, run.pipeline.settings.documents, layout.page_starts))


def _commit(tx: Transaction, run: Run, ready: list[_Ready]) -> None:
    entries = [each.session.entry for each in ready]
    record_ids = [entry.id for entry in entries]
    known = records.known(tx, run.key, record_ids)
    document_ids: dict[str, int | None] = {
        key: each.document_id if is_served(each) else None for key, each in known.items()
    }
    wanted, discarded = [], []
    for each in ready:
        record_id = each.session.entry.id
        if each.session.text_id is None:
            discarded.append(document_ids.pop(record_id, None))
        elif record_id in known and _stays_deleted(run, each.session, known[record_id]):
            document_ids[record_id] = known[record_id].document_id
        else:
            wanted.append(each)
    documents.delete(tx, [number for number in discarded if number], "The worker discarded the record")
    published = _publish(tx, run, wanted, [document_ids.get(each.session.entry.id) for each in wanted])
    document_ids.update(zip((each.session.entry.id for each in wanted), published, strict=True))
    settings, scope_id = run.pipeline.document_settings, run.pipeline.scope.id
    records.save_successes(tx, run.key, entries, [document_ids.get(key) for key in record_ids], settings, scope_id)
    sessions.succeed(tx, [each.session.id for each in ready])
    dead_letters.remove(tx, run.key, record_ids)
    unread = sum(len(each.layout.unread_pages) for each in wanted)
    run.count(tx, records_processed=len(ready), records_discarded=len(discarded), pages_unread=unread)


def _stays_deleted(run: Run, session: Transformed, record: Any) -> bool:
    """A document deleted by hand comes back only when its record changes or is retried."""
    if record.served_status != "deleted" or run.options.by_id:
        return False
    if session.entry.watermark is None:
        return bool(session.text_id == record.served_text_id)
    return bool(session.entry.watermark == record.served_watermark)


def _publish(tx: Transaction, run: Run, ready: list[_Ready], document_ids: list[int | None]) -> list[int]:
    entries, source_type = [each.session.entry for each in ready], run.pipeline.config.source.type
    acl_ids = [entry.acl_id for entry in entries]
    return documents.publish(
        tx,
        run.pipeline.scope,
        document_ids,
        [each.chunks for each in ready],
        source_type="url" if source_type == "web" else "file",
        connector_id=source_type,
        pipeline_key=run.key,
        source_record_id=[entry.id for entry in entries],
        source_url=[entry.link for entry in entries],
        watermark=[entry.watermark for entry in entries],
        metadata=[entry.user_metadata for entry in entries],
        acl_id=acl_ids,
        published_acl_id=acl_ids,
        acl_checked_at=None,
        hidden=False,
        text_id=[each.session.text_id for each in ready],
        fields=[each.session.fields for each in ready],
        title=[each.layout.title or each.session.entry.name for each in ready],
        content_type=[each.layout.content_type for each in ready],
        unread_pages=[optional_json(each.layout.unread_pages) for each in ready],
    )
