"""The IO manager. Ops pass small handles through the store, so nothing depends on local disk.

Any other asset that takes one of a pipeline's assets gets its rows.
"""

from typing import Any

import dagster as dg
import msgspec
from pydantic import PrivateAttr

from pipelines_project.model.errors import StaleCursorError
from pipelines_project.model.runs import RunHandle
from pipelines_project.model.text import to_json
from pipelines_project.orchestration.names import dagster_name
from pipelines_project.orchestration.resources import ProjectResource
from pipelines_project.store import batches

HANDLES = "pipelines_io"


class HandleIOManager(dg.ConfigurableIOManager):
    """Keeps each step's output in the store, and loads a pipeline's assets as tables."""

    project: dg.ResourceDependency[ProjectResource]
    _instance: dg.DagsterInstance | None = PrivateAttr(None)

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        self._instance = context.instance

    def handle_output(self, context: dg.OutputContext, obj: RunHandle) -> None:
        if not context.has_asset_key:
            with self.project.store.write(beside=True) as tx:
                batches.save_handle(tx, "/".join(context.get_identifier()), to_json(obj))

    def load_input(self, context: dg.InputContext) -> Any:
        """A step finds its run by itself, so an asset's handle says nothing, like one that was pruned."""
        if context.has_asset_key and context.dagster_type.typing_type is not RunHandle:
            return self._rows(context)
        with self.project.store.read() as tx:
            stored = not context.has_asset_key and batches.load_handle(tx, "/".join(context.get_identifier()))
        return msgspec.json.decode(stored, type=RunHandle) if stored else RunHandle("", "")

    def _rows(self, context: dg.InputContext) -> Any:
        import pyarrow as pa

        from pipelines_project.feed import tables

        name, table = context.asset_key.path
        if table not in tables.NAMES:
            raise dg.Failure(
                f"`{table}` has no rows to load. Take `documents`, `chunks`, `sessions` or `dead_letters`."
            )
        key = next(key for key in self.project.settings.pipelines if dagster_name(key) == name)
        asked = context.definition_metadata or {}
        if asked.keys() >= {"since", "since_last"} or (asked.keys() & {"since", "since_last"} and table != "chunks"):
            raise dg.Failure("Give an input one of `since` and `since_last`, and only if it takes `chunks`.")
        follower = asked.get("since_last")
        since = _last_cursor(self._instance, follower) if "since_last" in asked else asked.get("since")
        try:
            rows = tables.stream(self.project.store, self.project.settings, table, key, since)
        except StaleCursorError as error:
            remedy = f" To do so, wipe the materializations of `{follower}`." if follower else ""
            raise dg.Failure(f"{error}{remedy}") from None
        if (wanted := context.dagster_type.typing_type) is pa.RecordBatchReader:
            return rows.batches
        return rows.batches.read_all() if wanted is pa.Table else rows.to_pandas()


def _last_cursor(instance: dg.DagsterInstance | None, asset: object) -> str | None:
    """An asset notes its cursor as it succeeds, so after a failure it gets the same changes again."""
    if not (asset and isinstance(asset, str)):
        raise dg.Failure("`since_last` should be the key of the asset that takes the input, as `prefix/name`.")
    event = instance.get_latest_materialization_event(dg.AssetKey(asset.split("/"))) if instance else None
    if event is None or event.asset_materialization is None:
        return None
    if (cursor := event.asset_materialization.metadata.get("cursor")) is None:
        raise dg.Failure(  # the whole table would tell it of no deletion
            f"The last materialization of `{asset}` has no `cursor` in its metadata. Have the asset record it,"
            " empty its copy, and wipe its materializations."
        )
    return str(cursor.value)
