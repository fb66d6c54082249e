"""What the UI is shown. It has no login, so nothing here holds a document's text, and users' text is never Markdown."""

from collections.abc import Iterable, Mapping
from typing import Any

import dagster as dg

from pipelines_project.config.agents import EXTRACT
from pipelines_project.model.errors import describe
from pipelines_project.model.text import Json
from pipelines_project.store import dead_letters
from pipelines_project.sync.pipeline import Pipeline
from pipelines_project.sync.run_judge_sessions import REJECTED

TABLE_ROWS = 20

_FIGURES = {
    "source_records": "records_fetched files_passed_over listing_seconds",
    "sessions": "records_transformed records_judged records_skipped records_parked input_tokens output_tokens"
    " cost judge_cost compare_seconds transform_seconds judge_seconds",
    "documents": "records_processed records_deleted records_discarded records_restored records_held acls_updated"
    " publish_seconds",
    "chunks": "chunks_embedded chunks_deferred chunks_refused embed_seconds",
    "dead_letters": "records_failed records_deferred",
}


def figures(asset: str, run: Json) -> dict[str, Any]:
    """Every figure on every run, and always of one type, so that each plots as an unbroken line."""
    names = _FIGURES[asset].split()
    return {name: (float if name.endswith(("seconds", "cost")) else int)(run.get(name, 0)) for name in names}


def in_words(counts: Json) -> str:
    shown = {name: count for name, count in counts.items() if type(count) is int and count}
    return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in shown.items()) or "nothing"


def unlisted_parts(run: Json) -> dict[str, Any]:
    return {"not_listed": _table(run["unlisted"][:TABLE_ROWS])} if run["unlisted"] else {}


def latest_dead_letters(pipeline: Pipeline) -> dict[str, Any]:
    with pipeline.store.read() as tx:
        total, latest = dead_letters.total(tx, pipeline.key), dead_letters.describe(tx, pipeline.key, TABLE_ROWS)
    rows = [
        {
            "record": letter["source_record_id"],
            "cause": _cause(letter["error_message"], pipeline),
            "attempts": letter["attempt_count"],
        }
        for letter in latest
    ]
    return {"dead_letters": total} | ({"latest": _table(rows)} if rows else {})


def _cause(message: str, pipeline: Pipeline) -> str:
    """What follows the first colon is left out wherever an agent may have written it."""
    head, _, detail = describe(message).partition(": ")
    may_quote = message.startswith((REJECTED, "Verification ")) or set(pipeline.config.transform.agents) != {EXTRACT}
    return f"{head} (more in: pipelines dead-letters list)" if may_quote and detail else describe(message)


def _table(rows: Iterable[Mapping[str, Any]]) -> dg.TableMetadataValue:
    records = [dg.TableRecord(dict(row)) for row in rows]
    columns = [
        dg.TableColumn(name, "int" if type(value) is int else "string") for name, value in records[0].data.items()
    ]
    return dg.MetadataValue.table(records, dg.TableSchema(columns))
