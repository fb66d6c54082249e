"""A run in words, for the terminal and for Dagster's log."""

import re

from pipelines_project.config.agents import EXTRACT
from pipelines_project.model.errors import describe
from pipelines_project.model.runs import COUNTS
from pipelines_project.model.text import Json
from pipelines_project.sync.pipeline import Pipeline
from pipelines_project.sync.run_judge_sessions import REJECTED

_NAMES = ("fetched", "processed", "skipped", "failed", "deleted", "ACLs updated", "chunks embedded")
_NOTES = {
    "files_passed_over": "passed over {:,} files for their names or types, such as images and archives",
    "pages_unread": "{:,} scanned pages weren't read; the `ocr` extra reads them",
    "documents_incomplete": "{:,} documents lack a part that couldn't be read, named in their `left_out`",
    "records_discarded": "the worker discarded {:,} records",
    "records_parked": "{:,} records are parked after repeated failures",
    "records_restored": "{:,} records came back",
    "records_missing": "{:,} records left the source, and are hidden until it shows whether they moved",
    "records_deferred": "{:,} records are left for the next run",
    "records_outdated": "{:,} records were made under older settings or readers; to redo them, sync with --outdated",
    "chunks_deferred": "{:,} chunks are left for the next run to embed",
    "chunks_refused": "the embedding model refused {:,} chunks, which are found by their words alone",
    "input_tokens": "{:,} input tokens",
    "output_tokens": "{:,} output tokens",
    "cost": "cost {:,.4f}",
    "estimated_tokens": "about {:,} tokens, judging by the files' sizes",
}


def notes(run: Json) -> list[str]:
    said = [note.format(run[name]) for name, note in _NOTES.items() if run.get(name)]
    said += [unread] if (unread := run.get("groups_unread")) and unread not in (run["error"] or "") else []
    return said + [f"couldn't list {gap['part'] or 'everything'}: {gap['reason']}" for gap in run["unlisted"][:10]]


def one_line(run: Json) -> str:
    """Without the run's error, which may quote a document."""
    key, counts = run["pipeline_key"], ", ".join(f"{run[c]:,} {name}" for c, name in zip(COUNTS, _NAMES, strict=True))
    start = f"Dry run of `{key}`; nothing was changed. A real one would give" if run["options"].get("dry_run") else None
    return "; ".join([f"{start or f'`{key}` ' + run['status']}: {counts}", *notes(run)]) + "."


def so_far(counts: Json) -> str:
    shown = {name: count for name, count in counts.items() if type(count) is int and count}
    return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in shown.items()) or "nothing"


def public_cause(letter: Json, pipeline: Pipeline) -> str:
    """What follows the first colon is left out wherever an agent may have written it."""
    head, _, detail = (message := describe(letter["error_message"])).partition(": ")
    may_quote = message.startswith((REJECTED, "Verification ")) or set(pipeline.config.transform.agents) != {EXTRACT}
    head = re.sub(r"\s*[(\[][^)\]]*$", "", head)  # with the bracket that the colon stands in
    return f"{head}. The rest is in `pipelines dead-letters list`." if may_quote and detail else message
