"""What agents answered, kept so that no answer is paid for twice."""

from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum

from msgspec import Struct
from sqlalchemy import delete, select, update

from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import originals, outputs


class Treatment(StrEnum):
    """What a worker did with a record's text."""

    KEPT = "kept"
    REWRITTEN = "rewritten"
    DISCARDED = "discarded"


class Output(Struct, gc=False):
    id: int
    key: str | None
    usage: str | None
    value: str | None = None
    treatment: Treatment | None = None
    text_id: int | None = None
    text_length: int = 0
    layout: str | None = None


class Original(Struct, array_like=True):
    """What a judge compares an output with, where that isn't the output's own text."""

    output_id: int
    text: str
    title: str | None


def save(tx: Transaction, answers: Sequence[Output]) -> None:
    tx.insert(
        outputs,
        unpublished=False,
        id=[each.id for each in answers],
        key=[each.key for each in answers],
        usage=[each.usage for each in answers],
        value=[each.value for each in answers],
        treatment=[each.treatment for each in answers],
        text_id=[each.text_id for each in answers],
        text_length=[each.text_length for each in answers],
        layout=[each.layout for each in answers],
    )


def reuse(tx: Transaction, keys: Collection[str], afresh: Collection[str] = ()) -> dict[str, int]:
    """The latest output for each key. For those in `afresh`, only one that an interrupted run never published."""
    query = select(outputs.c.key, outputs.c.id, outputs.c.unpublished).where(tx.among(outputs.c.key, keys))
    latest = {key: (number, unpublished) for key, number, unpublished in sorted(tx.tuples(query))}
    if resumed := [number for number, unpublished in latest.values() if unpublished]:
        mark_unpublished(tx, resumed, False)
    return {key: number for key, (number, unpublished) in latest.items() if unpublished or key not in afresh}


def stored_keys(tx: Transaction, keys: Collection[str]) -> set[str]:
    return set(tx.scalars(select(outputs.c.key).where(tx.among(outputs.c.key, keys))))


def mark_unpublished(tx: Transaction, ids: Collection[int], unpublished: bool = True) -> None:
    tx.execute(update(outputs).where(tx.among(outputs.c.id, ids)).values(unpublished=unpublished))


def values(tx: Transaction, ids: Collection[int]) -> dict[int, str]:
    return dict(tx.tuples(select(outputs.c.id, outputs.c.value).where(tx.among(outputs.c.id, ids))))


def without_own_text(tx: Transaction, ids: Collection[int]) -> set[int]:
    """Those whose record's text was rewritten or discarded."""
    chosen = select(outputs.c.id).where(tx.among(outputs.c.id, ids), outputs.c.treatment != Treatment.KEPT)
    return set(tx.scalars(chosen)) if ids else set()


def save_originals(tx: Transaction, run_id: str, given: Sequence[Original]) -> None:
    distinct = {each.output_id: each for each in given}.values()
    tx.upsert(
        originals,
        run_id=run_id,
        output_id=[each.output_id for each in distinct],
        text=[each.text for each in distinct],
        title=[each.title for each in distinct],
    )


def load_originals(tx: Transaction, run_id: str, ids: Collection[int]) -> Mapping[int, Original]:
    query = select(originals.c.output_id, originals.c.text, originals.c.title)
    chosen = query.where(originals.c.run_id == run_id, tx.among(originals.c.output_id, ids))
    return {each.output_id: each for each in tx.rows(Original, chosen)}


def shred_originals(tx: Transaction, run_id: str) -> None:
    with tx.dialect.shredding(tx.connection):
        if tx.execute(delete(originals).where(originals.c.run_id == run_id)).rowcount:
            tx.shredded.add(originals)
