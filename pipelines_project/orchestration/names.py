"""What a pipeline's and a directory's things are called in Dagster."""

import dagster as dg

UPSTREAM = {
    "source_records": None,
    "sessions": "source_records",
    "documents": "sessions",
    "dead_letters": "documents",
    "chunks": "documents",
}
PROJECT = "pipelines_project"
PIPELINE_TAG = "pipelines/key"
DIRECTORY_TAG = "pipelines/directory"
PROCESS_TAG = ".dagster/pipelines_process"  # the UI hides tags with this prefix


def dagster_name(pipeline_key: str) -> str:
    return pipeline_key.replace("-", "_")


def asset_key(pipeline_key: str, asset: str) -> dg.AssetKey:
    return dg.AssetKey([dagster_name(pipeline_key), asset])


def node_name(pipeline_key: str, asset: str) -> str:
    return f"{dagster_name(pipeline_key)}__{asset}"


def job_name(pipeline_key: str, retry: bool = False) -> str:
    return f"{dagster_name(pipeline_key)}_{'retry' if retry else 'sync'}"


def pool_name(pipeline_key: str) -> str:
    return f"pipelines_{dagster_name(pipeline_key)}"


def source_name(pipeline_key: str) -> str:
    return f"pipelines_source_{dagster_name(pipeline_key)}"


def target_name(name: str) -> str:
    """Of its job and of its resource."""
    return f"pipelines_target_{dagster_name(name)}"


def directory_name(name: str) -> str:
    """Of its asset, and of its resource."""
    return f"pipelines_directory_{dagster_name(name)}"


def directory_job_name(name: str) -> str:
    return f"pipelines_identities_{dagster_name(name)}"
