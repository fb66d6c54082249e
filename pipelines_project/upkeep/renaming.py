"""`rename`: give a pipeline another key, with everything that it has stored."""

from pipelines_project.documents.apply import apply
from pipelines_project.model.actions import Rename
from pipelines_project.model.errors import AlreadyRunningError, ConfigError, NotFoundError
from pipelines_project.store import Store, pipelines, records
from pipelines_project.sync.settlement import settle_abandoned


def rename(store: Store, old: str, new: str) -> int:
    """Returns how many records it has. Its local names keep the first key, so that identities and tokens hold."""
    with store.write() as tx:
        stored = {each.key: each for each in pipelines.every(tx)}
        if old not in stored:
            raise NotFoundError(f"The store has no pipeline `{old}`. `pipelines status` names those that it has.")
        if new in stored:
            raise ConfigError(
                f"The store already has a pipeline `{new}`. To put `{old}` in its place, first: pipelines purge {new}"
            )
        if heir := next((each.key for each in stored.values() if each.local_prefix == new and each.key != old), None):
            raise ConfigError(f"`{heir}` was once `{new}`, and its local names still start so. Choose another key.")
        if run_id := settle_abandoned(tx, old):
            raise AlreadyRunningError(f"Pipeline `{old}` is running (run {run_id}). Rename it when it has finished.")
        first_key = stored[old].local_prefix or old
        pipelines.rename(tx, old, new)
        pipelines.revise(tx, new, local_prefix=None if first_key == new else first_key)
        apply(tx, [Rename(old, new)])
        return records.total(tx, new)
