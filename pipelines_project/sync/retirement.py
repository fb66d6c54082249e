"""A pipeline that has left its configuration reads no more permissions, so its documents are hidden."""

import time

from pipelines_project.access.origins import retire_directories
from pipelines_project.config import Settings
from pipelines_project.config.additions import NONE
from pipelines_project.documents.apply import Origin, apply
from pipelines_project.model.lifecycle import Notice, Rules, plan
from pipelines_project.store import Store, Transaction, catalog, pipelines, records
from pipelines_project.store.pipelines import StoredPipeline
from pipelines_project.sync.batching import in_batches
from pipelines_project.sync.pipeline import configuration_of
from pipelines_project.sync.settlement import end_run


def retire_departed(store: Store, settings: Settings) -> dict[str, int]:
    """Returns how many documents each newly retired pipeline has."""
    retire_departed_directories(store, settings)
    ours = _configurations(store, settings)

    def has_departed(stored: StoredPipeline) -> bool:
        return stored.key not in settings.pipelines and stored.retired_at is None and stored.configuration in ours

    def claim(tx: Transaction, key: str) -> bool:
        """Another configuration may take the pipeline up at any moment."""
        if (stored := pipelines.get(tx, key)) is None or not has_departed(stored):
            return False
        if stored.lease_run_id:
            end_run(tx, stored.lease_run_id, "cancelled", None)
        pipelines.revise(tx, key, sweep_due=True)
        return True

    with store.read() as tx:
        departed = [each.key for each in pipelines.every(tx) if has_departed(each)]
    retired = {}
    for key in departed:
        with store.write() as tx:
            ids = records.all_ids(tx, key) if claim(tx, key) else []
        for batch in in_batches(ids):
            with store.write() as tx:
                known = records.known(tx, key, batch).values() if claim(tx, key) else ()
                apply(tx, [action for each in known for action in plan(Notice.RETIRED, each, Rules())], Origin(key=key))
        with store.write() as tx:
            if claim(tx, key):
                pipelines.revise(tx, key, retired_at=time.time())
                retired[key] = catalog.totals(tx).get(key, catalog.Totals()).documents
    return retired


def retire_departed_directories(store: Store, settings: Settings) -> list[str]:
    return retire_directories(store, settings.directories, _configurations(store, settings))


def _configurations(store: Store, settings: Settings) -> set[str | None]:
    """Those whose pipelines and directories these settings may retire."""
    return {None, configuration_of(settings, store), configuration_of(settings, store, settings.additions is not NONE)}


def in_words(key: str, documents: int) -> str:
    return (
        f"Pipeline `{key}` is no longer configured, so it is retired and its {documents:,} documents are hidden."
        f" They reopen if the key returns. To erase them: pipelines purge {key}"
    )
