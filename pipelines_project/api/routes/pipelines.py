"""Pipelines, their runs, sessions and dead letters. For admins, within the token's scope."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends

from pipelines_project.access.audit import Visitor
from pipelines_project.api import responses
from pipelines_project.api.callers import Admin, Served
from pipelines_project.api.requests import Limit, Offset, RecordId, Retry, Trigger
from pipelines_project.config import Settings
from pipelines_project.documents.drafts import Name
from pipelines_project.documents.library import MAX_PAGE
from pipelines_project.model.errors import NotFoundError
from pipelines_project.model.runs import RunOptions
from pipelines_project.model.text import Json, clean
from pipelines_project.model.tokens import Token
from pipelines_project.store import Transaction, audit, dead_letters, runs, sessions
from pipelines_project.sync.choices import letters_to_retry

router = APIRouter(prefix="/pipelines", tags=["Pipelines"])


def _visible(token: Token, settings: Settings) -> list[str]:
    return [key for key, each in settings.pipelines.items() if token.scope in (None, each.scope.resolve())]


async def _key(key: str, token: Admin, services: Served) -> str:
    if key not in _visible(token, services.settings):
        raise NotFoundError("Pipeline not found")
    return key


async def _page(limit: Limit = 50, offset: Offset = 0) -> Json:
    return {"limit": min(limit, MAX_PAGE), "offset": offset}


Key = Annotated[str, Depends(_key)]
Page = Annotated[Json, Depends(_page)]


def _describe(tx: Transaction, settings: Settings, key: str) -> Json:
    pipeline = settings.pipelines[key]
    return {
        "pipeline_key": key,
        "source": pipeline.source.type,
        "trigger": pipeline.trigger.type,
        "sync_mode": pipeline.sync_mode,
        "agent_id": pipeline.scope.agent,
        "project": pipeline.scope.project,
        "dead_letters": dead_letters.total(tx, key),
        "last_run": next(iter(runs.summaries(tx, key, limit=1)), None),
    }


@router.get("", response_model=responses.Pipelines)
def list_pipelines(token: Admin, services: Served) -> Json:
    with services.store.read() as tx:
        return {"pipelines": [_describe(tx, services.settings, key) for key in _visible(token, services.settings)]}


@router.get("/{key}", response_model=responses.Pipeline)
def get_pipeline(key: Key, services: Served) -> Json:
    with services.store.read() as tx:
        return _describe(tx, services.settings, key)


@router.get("/{key}/runs", response_model=responses.Runs)
def list_runs(key: Key, page: Page, services: Served) -> Json:
    services.launcher.settle(key)
    with services.store.read() as tx:
        return {"runs": runs.summaries(tx, key, **page), "total": runs.total(tx, key), **page}


@router.get("/{key}/runs/{run_id}", response_model=responses.Run)
def get_run(key: Key, run_id: str, services: Served) -> Json:
    services.launcher.settle(key)
    with services.store.read() as tx:
        for run in runs.summaries(tx, key, runs.full_id(tx, clean(run_id), key)):
            return run
    raise NotFoundError("Run not found")


@router.get("/{key}/sessions", response_model=responses.Sessions)
def list_sessions(
    key: Key,
    page: Page,
    token: Admin,
    services: Served,
    source_record_id: RecordId | None = None,
    run_id: Name | None = None,
) -> Json:
    with services.store.read() as tx:
        found = sessions.describe(tx, key, source_record_id, run_id, **page)
        shown = audit.keys_of_records(tx, key, {each["metadata"]["source_record_id"] for each in found})
    services.audit.record(Visitor(token.id, token.caller()), "sessions", shown)
    return {"sessions": found, **page}


@router.get("/{key}/dead_letters", response_model=responses.DeadLetters)
def list_dead_letters(
    key: Key,
    page: Page,
    token: Admin,
    services: Served,
    status: Literal["pending", "parked", "retrying"] | None = None,
    last_run_id: Name | None = None,
    origin: Literal["pipeline", "manual"] | None = None,
) -> Json:
    with services.store.read() as tx:
        letters = dead_letters.describe(tx, key, status=status, last_run_id=last_run_id, origin=origin, **page)
        shown = audit.keys_of_records(tx, key, {each["source_record_id"] for each in letters})
    services.audit.record(Visitor(token.id, token.caller()), "dead_letters", shown)
    return {"dead_letters": letters, **page}


@router.post("/{key}/trigger", status_code=202, response_model=responses.Run)
def trigger(key: Key, services: Served, body: Trigger | None = None) -> Json:
    """Answers once the run has begun, or with 409 while another holds the pipeline."""
    flags = [f"--{name.replace('_', '-')}" for name, is_set in body or () if is_set]
    return services.launcher.start(key, "sync", key, *flags)


@router.post("/{key}/dead_letters/process", status_code=202, response_model=responses.Run)
def process_dead_letters(key: Key, services: Served, body: Retry | None = None) -> Json:
    """Starts a retry run, and answers as `trigger` does."""
    filters = []
    if body:
        chosen = RunOptions(
            records=tuple(body.source_record_ids or ()), retry_run_id=body.last_run_id, retry_origin=body.origin
        )
        with services.store.read() as tx:
            letters_to_retry(tx, key, chosen)  # an id that matches nothing starts no run
        filters = [("record", each) for each in body.source_record_ids or ()]
        filters += [(name, value) for name, value in (("run", body.last_run_id), ("origin", body.origin)) if value]
    return services.launcher.start(key, "dead-letters", "retry", key, *(f"--{name}={value}" for name, value in filters))
