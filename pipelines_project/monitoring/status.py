"""How each pipeline stands."""

import time

from pipelines_project.access import identities
from pipelines_project.config import Settings
from pipelines_project.model.text import Json
from pipelines_project.store import Store, Transaction, catalog, dead_letters, records, runs, vectors
from pipelines_project.sync.pipeline import Pipeline

_NOTHING = {"documents": 0, "chunks": 0, "hidden": 0, "oldest_permission": None}


def status(store: Store, settings: Settings) -> Json:
    with store.read() as tx:
        totals, model = catalog.totals(tx), vectors.active_model(tx)
        unmatched = identities.unmatched(tx, settings.access.domains)
        pipelines = [
            _pipeline_status(tx, Pipeline(key, settings, store), totals.get(key, _NOTHING))
            for key in settings.pipelines
        ]
    return {
        "store": str(store.url.set(query={})),
        "embedding_model": model and model.name,
        "needs_reembed": model is not None and model.name != settings.embedding.identity,
        "submitted_documents": totals.get(None, _NOTHING)["documents"],
        "unmatched_principals": len(unmatched),
        "unconfigured_pipelines": sorted(key for key in totals if key and key not in settings.pipelines),
        "pipelines": pipelines,
    }


def _pipeline_status(tx: Transaction, pipeline: Pipeline, totals: Json) -> Json:
    key, checked_at = pipeline.key, totals["oldest_permission"]
    return {
        "pipeline_key": key,
        "source": pipeline.config.source.type,
        "records": records.total(tx, key),
        **{name: totals[name] for name in ("documents", "chunks", "hidden")},
        "outdated": records.count_outdated(tx, key, pipeline.document_settings),
        "dead_letters": dead_letters.total(tx, key),
        "oldest_permission_seconds": checked_at and round(time.time() - checked_at),
        "last_run": next(iter(runs.summaries(tx, key, limit=1)), None),
    }
