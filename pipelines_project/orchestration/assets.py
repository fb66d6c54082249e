"""A pipeline's five assets, each a graph of the shared ops."""

from typing import Any

import dagster as dg

from pipelines_project.config import Settings
from pipelines_project.config.agents import AgentVerification
from pipelines_project.orchestration import ops, options
from pipelines_project.orchestration.names import asset_key, dagster_name, node_name, pool_name

_SOURCE_KINDS = {"files": "file", "google_drive": "googledrive"}  # as Dagster names its icons


def build_assets(settings: Settings, key: str) -> list[dg.AssetsDefinition]:
    name, pipeline = dagster_name(key), settings.pipeline(key)
    common: dict[str, Any] = {"key_prefix": name, "group_name": name}
    database = "sqlite" if settings.store.url.get_secret_value().startswith("sqlite") else "postgres"
    agents = set(pipeline.transform.agents)
    agents |= {pipeline.verification.agent} if isinstance(pipeline.verification, AgentVerification) else set()
    agent_kinds = {settings.agents[agent].type if agent in settings.agents else "python" for agent in agents}
    embedding_kinds = {"local": {"onnx"}, "openai": {"openai"}, "none": set()}[settings.embedding.provider]
    source_kind = _SOURCE_KINDS.get(pipeline.source.type, pipeline.source.type)
    shard_documents = ops.shard_documents(node_name(key, "shard_documents"), pool=pool_name(key))

    def after(asset: str) -> dict[str, dg.AssetIn]:
        return {"handle": dg.AssetIn(asset_key(key, asset))}

    @dg.config_mapping(config_schema=options.schema(*options.SYNC_OPTIONS, *options.RETRY_OPTIONS, "retry"))
    def for_this_pipeline(given: dict[str, Any]) -> dict[str, Any]:
        return {"fetch_records": {"config": {"pipeline": key, **given}}}

    @dg.graph_asset(config=for_this_pipeline, kinds={source_kind}, **common)
    def source_records() -> Any:
        """What the source holds: each record's id, watermark and permissions."""
        return ops.fetch_records()

    @dg.graph_asset(ins=after("source_records"), kinds=agent_kinds, **common)
    def sessions(handle: Any) -> Any:
        """A transform session, and a judge session if there is a judge, for each record that changed."""
        shards = ops.compare_watermarks(handle).map(ops.run_transform_sessions).map(ops.run_judge_sessions)
        return ops.collect_sessions(handle, shards.collect())

    @dg.graph_asset(ins=after("sessions"), kinds={database}, **common)
    def documents(handle: Any) -> Any:
        """The chunked documents that search serves, with their permissions."""
        shards = shard_documents.alias("shard_documents")(handle)
        return ops.collect_documents(handle, shards.map(ops.materialize_documents).collect())

    @dg.graph_asset(ins=after("documents"), kinds={database}, **common)
    def dead_letters(handle: Any) -> Any:
        """The records that failed, with their causes."""
        return ops.route_dead_letters(handle)

    @dg.graph_asset(ins=after("documents"), kinds={database, *embedding_kinds}, **common)
    def chunks(handle: Any) -> Any:
        """The documents' chunks with their vectors. Until a chunk has them, search finds it by its words."""
        return ops.embed_chunks(handle)

    return [source_records, sessions, documents, dead_letters, chunks]
