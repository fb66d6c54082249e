"""What a pipeline's things are called in Dagster."""

import dagster as dg

ASSETS = ("source_records", "sessions", "documents", "dead_letters", "chunks")
PIPELINE_TAG = "pipelines/key"
PROCESS_TAG = ".dagster/pipelines_process"  # the UI hides tags with this prefix


def dagster_name(pipeline_key: str) -> str:
    return pipeline_key.replace("-", "_")


def asset_key(pipeline_key: str, asset: str) -> dg.AssetKey:
    return dg.AssetKey([dagster_name(pipeline_key), asset])


def node_name(pipeline_key: str, asset: str) -> str:
    return f"{dagster_name(pipeline_key)}__{asset}"


def pool_name(pipeline_key: str) -> str:
    return f"pipelines_{dagster_name(pipeline_key)}"


def store_run_id(dagster_run_id: str, pipeline_key: str, is_shared: bool) -> str:
    """One Dagster run may sync several pipelines, and each then has a run of its own in the store."""
    return f"{dagster_run_id}:{pipeline_key}" if is_shared else dagster_run_id


def dagster_run_id(store_run_id: str) -> str:
    return store_run_id.partition(":")[0]
