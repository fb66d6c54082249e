"""Notice that a source changed, without running the pipeline."""

import threading
import time
from concurrent.futures import Future
from contextlib import closing
from itertools import takewhile
from typing import Any

from msgspec import Struct

from pipelines_project.model.access import Permissions
from pipelines_project.model.errors import describe
from pipelines_project.model.text import Json, from_json
from pipelines_project.model.text import number_for as hashed
from pipelines_project.sources import Connector, End, Page
from pipelines_project.store import pipelines, records, runs
from pipelines_project.sync.pipeline import Pipeline

PATIENCE_SECONDS = 5.0
FIRST_RETRY_SECONDS = 60


class Look(Struct):
    """A listing, boiled down."""

    digest: int = 0
    """The same in whatever order the records came. Zero for a delta with nothing in it."""
    records: int = 0
    is_whole: bool = True
    error: str | None = None


class Watch(Struct):
    """What is remembered between looks. A run is launched for a change from the last look, and not for a difference
    from the index, which a failing record would always make."""

    digest: int | None = None
    surplus: int = 0
    """How many more records the index had than the source."""
    launched_at: float = 0.0


_under_way: dict[tuple[str, str, str], Future[Look]] = {}


def decide(pipeline: Pipeline, watch: Watch, max_seconds: float) -> tuple[bool, str]:
    """Whether to launch a run now, and why. Updates `watch`, and returns within about `PATIENCE_SECONDS`."""
    look = _look_in_background(pipeline)
    has_changed = look is not None and _take_in(pipeline, watch, look)
    if reason := "the source changed" if has_changed else _overdue(pipeline, watch, max_seconds):
        watch.launched_at = time.time()
        return True, reason
    if look is None:
        return False, "Still listing the source; a later tick has the answer."
    return False, f"Can't list the source: {look.error}" if look.error else "Nothing changed."


def _take_in(pipeline: Pipeline, watch: Watch, look: Look) -> bool:
    has_changed = look.digest not in (watch.digest, 0)
    # A record that came and went between two looks leaves the digest as it was, though a run may have indexed it.
    with pipeline.store.read() as tx:
        surplus = max(0, records.total(tx, pipeline.key) - look.records) if look.is_whole else 0
    has_changed |= surplus not in (watch.surplus, 0)
    watch.digest, watch.surplus = look.digest, surplus
    return has_changed


def _overdue(pipeline: Pipeline, watch: Watch, max_seconds: float) -> str | None:
    with pipeline.store.read() as tx:
        latest = runs.summaries(tx, pipeline.key, limit=16)
    failures = len(list(takewhile(lambda run: run["status"] == "failed", latest)))
    waited = time.time() - watch.launched_at
    if waited >= max_seconds:
        return "maxInterval passed"
    return "the last run failed" if failures and waited >= FIRST_RETRY_SECONDS * 2 ** (failures - 1) else None


def _look_in_background(pipeline: Pipeline) -> Look | None:
    """A listing that outlasts this call carries on, and a later call collects it."""
    key = (str(pipeline.settings.path), pipeline.key, pipeline.source_settings)
    if key not in _under_way:
        with pipeline.store.read() as tx:
            saved = pipelines.get(tx, pipeline.key)
        state = from_json(saved.source_state) if saved and saved.source_settings == pipeline.source_settings else None
        future = _under_way[key] = Future()
        threading.Thread(target=lambda: future.set_result(_look(pipeline, state)), daemon=True).start()
    try:
        look = _under_way[key].result(PATIENCE_SECONDS)
    except TimeoutError:
        return None
    del _under_way[key]
    return look


def _look(pipeline: Pipeline, state: Json | None) -> Look:
    look = Look()
    try:
        with closing(pipeline.connect()) as connector:
            _list_into(look, connector, state)
    except Exception as error:  # a change too, so that one run reports it and hides what was denied
        return Look(hashed(type(error).__name__), 0, False, describe(error))
    return look


def _list_into(look: Look, connector: Connector[Any], state: Json | None) -> None:
    total = 0
    for item in connector.list(state, state is None):
        if isinstance(item, End):
            look.is_whole &= item.full
            total += item.full
        else:
            total += _digest(item)
            look.records += len(item.records)
            look.is_whole &= not item.gaps
    look.digest = total % 2**63


def _digest(page: Page) -> int:
    facts: list[object] = [*page.deleted, *((gap.prefix, gap.denied) for gap in page.gaps)]
    for record in page.records:
        access = record.permissions.id if isinstance(record.permissions, Permissions) else type(record.permissions)
        facts.append(
            (record.id, record.name, record.title, record.watermark, access, sorted(record.user_metadata.items()))
        )
    return sum(hashed(ascii(fact)) for fact in facts)
