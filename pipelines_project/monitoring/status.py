"""How each pipeline stands: what is hidden, held, parked or left over, why, and what to do about it."""

import time
from collections.abc import Iterator

from pipelines_project.access import identities
from pipelines_project.config import Settings
from pipelines_project.model.record import Presence
from pipelines_project.model.text import Json
from pipelines_project.monitoring import origins
from pipelines_project.store import (
    Store,
    Transaction,
    access,
    catalog,
    dead_letters,
    pipelines,
    records,
    runs,
    vectors,
)
from pipelines_project.store.catalog import Totals
from pipelines_project.sync.pipeline import UNKNOWN_SETTINGS, Pipeline, configuration_of
from pipelines_project.targets import lag

_ADVICE = {
    "held": "records left the source at once, and are hidden. They reopen if they return;"
    " if they really are gone: pipelines sync {key} --allow-empty",
    "missing": "documents left the source, and are hidden until the new records show whether they moved:"
    " pipelines sync {key}",
    "unreadable": "documents are hidden because their permissions couldn't be read. The causes are in"
    " `pipelines dead-letters list {key}`, or under `unlisted` in the last run",
    "expired": "documents are closed because their permissions are too old (access.maxAclAge): pipelines sync {key}",
    "encrypted": "documents are hidden because their files are now encrypted. Remove the password, or exclude them",
    "wrong_scope": "documents are hidden until they are published in the pipeline's new scope: pipelines sync {key}",
    "retired": "documents are hidden until a sync has read their permissions again: pipelines sync {key}",
    "parked": "records are parked after repeated failures. See `pipelines dead-letters list {key}`, mend the cause,"
    " then: pipelines dead-letters retry {key}",
    "deferred": "records are left over from a run that stopped short, and go first next time: pipelines sync {key}",
    "chunks_unembedded": "chunks have no vectors yet, and are found by their words alone: pipelines sync {key}",
    "incomplete": "documents lack a part that couldn't be read. It is named under `left_out` in"
    " `pipelines documents list --json`",
    "outdated": "records were made under older settings, or by an older reader: pipelines sync {key} --outdated",
}


def status(store: Store, settings: Settings) -> Json:
    with store.read() as tx:
        totals, model = catalog.totals(tx), vectors.active_model(tx)
        expired = access.expired(tx, settings)
        is_any_hidden = expired is not None or any(each.hidden for each in totals.values())
        hidden = catalog.count_hidden(tx, expired) if is_any_hidden else {}
        has_model = settings.embedding.provider != "none" or (model is not None and model.name != "none")
        unembedded = vectors.count_lacking(tx, model.id if model else 0) if has_model else {}
        is_another_model = model is not None and model.name != settings.embedding.identity
        others = list(_other_pipelines(tx, settings, configuration_of(settings, store), totals))
        return {
            "store": str(store.url.set(query={})),
            "embedding_model": model and model.name,
            "needs_reembed": model is not None and is_another_model and vectors.is_in_use(tx, model.id),
            "chunks_unembedded": sum(unembedded.values()),
            "submitted_documents": totals.get(None, Totals()).documents,
            "unmatched_principals": len(identities.unmatched(tx, settings.access.domains)),
            "wrongly_joined_addresses": len(identities.joined_addresses(tx)),
            "unconfigured_pipelines": [each["pipeline_key"] for each in others],
            "other_pipelines": others,
            "targets": lag.report(tx, settings),
            "origins": list(origins.report(tx, settings).values()),
            "pipelines": [
                _pipeline_status(
                    tx,
                    Pipeline(key, settings, store),
                    totals.get(key, Totals()),
                    hidden.get(key, {}),
                    unembedded.get(key, 0),
                )
                for key in settings.pipelines
            ],
        }


def _pipeline_status(
    tx: Transaction, pipeline: Pipeline, totals: Totals, hidden: dict[str, int], unembedded: int
) -> Json:
    key, checked_at, made_under = pipeline.key, totals.oldest_permission, pipeline.document_settings
    total, outdated = records.total_and_outdated(tx, key, pipeline.current_settings)
    counts = {
        "held": records.count_by_presence(tx, key)[Presence.HELD],
        "parked": dead_letters.total(tx, key, is_parked=True),
        "deferred": records.count_owed(tx, key),
        "chunks_unembedded": unembedded,
        "incomplete": totals.incomplete,
        "outdated": 0 if made_under == UNKNOWN_SETTINGS else outdated,
    }
    reasons = hidden | counts
    return {
        "pipeline_key": key,
        "source": pipeline.config.source.type,
        "records": total,
        "documents": totals.documents,
        "chunks": totals.chunks,
        "hidden": sum(hidden.values()),
        "hidden_by_reason": hidden,
        **counts,
        "dead_letters": dead_letters.total(tx, key),
        "oldest_permission_seconds": checked_at and round(time.time() - checked_at),
        "max_acl_age_seconds": pipeline.settings.max_acl_age(key),
        "last_run": next(iter(runs.summaries(tx, key, limit=1)), None),
        "advice": [f"{reasons[name]:,} {text.format(key=key)}" for name, text in _ADVICE.items() if reasons.get(name)],
    }


def _other_pipelines(
    tx: Transaction, settings: Settings, ours: str, totals: dict[str | None, Totals]
) -> Iterator[Json]:
    for stored in pipelines.every(tx):
        if (key := stored.key) in settings.pipelines:
            continue
        remedies = f"If its key changed: pipelines rename {key} NEW. To erase it: pipelines purge {key}"
        if stored.retired_at is not None:
            advice = f"is retired, and its documents are hidden. They reopen if the key returns. {remedies}"
        elif stored.configuration in (ours, None):
            advice = f"is no longer configured, and the next sync will hide its documents. {remedies}"
        else:
            advice = f"belongs to the configuration {stored.configuration}, and its documents are served. {remedies}"
        yield {
            "pipeline_key": key,
            "documents": totals.get(key, Totals()).documents,
            "retired": stored.retired_at is not None,
            "configuration": stored.configuration,
            "advice": [advice],
        }
