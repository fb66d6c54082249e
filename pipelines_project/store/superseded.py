"""Letting go of a record's earlier texts, so that often-edited files don't fill the store."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import delete, except_, select

from pipelines_project.model.text import from_json, to_json
from pipelines_project.store.database import Transaction, columns_of
from pipelines_project.store.outputs import Treatment
from pipelines_project.store.tables import documents, outputs, sessions, texts

VERSIONS_KEPT = 2
SHORT_TEXT = 2000
"""In characters. It takes about as much room as its session, and stays as long."""
BATCH_RECORDS = 5000


class _Use(Struct, array_like=True, gc=False):
    """A transform session whose output is still whole."""

    pipeline_key: str
    source_record_id: str
    status: str
    output_id: int
    treatment: Treatment
    text_length: int


_USES = (
    select(*columns_of(_Use, sessions, outputs))
    .join(outputs, outputs.c.id == sessions.c.output_id)
    .where(outputs.c.key.is_not(None), sessions.c.worker_id.is_(None))
    .order_by(sessions.c.id.desc())
)


def let_go_after(tx: Transaction, run_id: str, after_session: int) -> int:
    """For the records that the run touched. Returns how many outputs lost their text."""
    if not after_session:
        return 0
    touched = select(sessions.c.source_record_id).where(sessions.c.id > after_session, sessions.c.run_id == run_id)
    record_ids = tx.scalars(touched.where(sessions.c.worker_id.is_(None)))
    return let_go(tx, _superseded(tx, record_ids))


def let_go(tx: Transaction, output_ids: Collection[int]) -> int:
    """The sessions keep their fields and figures, but neither the text nor the messages that quote it."""
    if not output_ids:
        return 0
    judges, chosen = sessions.alias(), tx.among(outputs.c.id, output_ids)
    verdicts = select(judges.c.output_id).join(sessions, sessions.c.judge_id == judges.c.id)
    verdict_ids = tx.scalars(verdicts.where(tx.among(sessions.c.output_id, output_ids)))
    quoting = select(outputs.c.id, outputs.c.usage).where(tx.among(outputs.c.id, {*output_ids, *verdict_ids}))
    usages = tx.tuples(quoting.where(outputs.c.usage.is_not(None)))
    bare = [to_json(from_json(usage) | {"messages": []}) for _, usage in usages]
    tx.update(outputs, id=[number for number, _ in usages], usage=bare)
    text_ids = tx.scalars(select(outputs.c.text_id).where(chosen))
    tx.update(outputs, id=list(output_ids), key=None, text_id=None, layout=None)
    uses = [select(each).where(tx.among(each, text_ids)) for each in (outputs.c.text_id, documents.c.text_id)]
    unused = tx.scalars(except_(select(texts.c.id).where(tx.among(texts.c.id, text_ids)), *uses))
    tx.execute(delete(texts).where(tx.among(texts.c.id, unused)))
    return len(output_ids)


def _superseded(tx: Transaction, record_ids: Collection[str]) -> set[int]:
    """Identical records share an output, so it goes only when none of them needs it."""
    if not (candidates := _sort_out(tx, record_ids)[1]):
        return set()
    sharing = tx.scalars(select(sessions.c.source_record_id).where(tx.among(sessions.c.output_id, candidates)))
    return candidates - _sort_out(tx, sharing)[0]


def _sort_out(tx: Transaction, record_ids: Collection[str]) -> tuple[set[int], set[int]]:
    """The outputs that these records need, and those that they don't."""
    needed: set[int] = set()
    spare: set[int] = set()
    ids = sorted(set(record_ids))
    for start in range(0, len(ids), BATCH_RECORDS):
        by_record: dict[tuple[str, str], list[_Use]] = defaultdict(list)
        for use in tx.rows(
            _Use, _USES.where(tx.among(sessions.c.source_record_id, ids[start : start + BATCH_RECORDS]))
        ):
            by_record[use.pipeline_key, use.source_record_id].append(use)
        for uses in by_record.values():
            kept = _needed(uses)
            needed |= kept
            spare.update(use.output_id for use in uses if use.output_id not in kept)
    return needed, spare - needed


def _needed(newest_first: list[_Use]) -> set[int]:
    kept = {use.output_id for use in newest_first if use.status == "pending"}
    kept.update([use.output_id for use in newest_first if use.status == "succeeded"][:1])
    if newest_first[0].treatment is Treatment.REWRITTEN:  # an earlier one may hold what this one took out
        return kept | {newest_first[0].output_id}
    kept.update(list(dict.fromkeys(use.output_id for use in newest_first))[:VERSIONS_KEPT])
    return kept | {use.output_id for use in newest_first if use.text_length <= SHORT_TEXT}
