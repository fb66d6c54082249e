"""The schema. Times are seconds since the epoch, JSON is text, and ids come from `counters`.

The keyword indexes, pgvector's table and the indexes of record ids differ by database: see the migrations.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text, text

schema = MetaData()
Id = BigInteger().with_variant(Integer(), "sqlite")  # SQLite's INTEGER key is the row id


def _key(name: str, kind: Any = Id) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _record_id(primary_key: bool = False) -> Column[Any]:
    """It may be longer than a row of a Postgres index, where only its start is indexed."""
    return Column("source_record_id", Text, primary_key=primary_key, nullable=False, info={"is_long": True})


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


counters = Table("counters", schema, _key("name", Text), _required("value", Id))

embedding_models = Table(
    "embedding_models",
    schema,
    _key("id"),
    _required("name"),
    _required("active", Boolean),  # the one whose vectors search uses
    Column("settings", Text),  # without secrets; search needs them while agent.yaml names another model
    Column("retired_at", Double),
    Column("probe", LargeBinary),  # its vector for a fixed text, by which it is recognised
)

# Runs

pipelines = Table(
    "pipelines",
    schema,
    _key("key", Text),
    Column("source_state", Text),
    Column("source_settings", Text),  # the state means nothing under other settings
    Column("swept_at", Double),
    Column("lease_run_id", Text),
    Column("lease_holder", Text),
    Column("lease_expires_at", Double),
    _required("created_at", Double),
    _required("sweep_due", Boolean),
    Column("terms", Text),
    Column("configuration", Text),  # the one that last synced it, which alone may retire it
    Column("retired_at", Double),
    Column("local_prefix", Text),  # the key that it had before it was renamed, which its local names keep
    Column("max_acl_age", Double),  # in seconds, for readers whose configuration lacks the pipeline
)

runs = Table(
    "pipeline_runs",  # Dagster's own `runs` may share the database
    schema,
    _key("id", Text),
    _required("pipeline_key"),
    _required("status"),
    _required("options"),
    _required("attempt_settings"),
    _required("counts"),
    Column("listing", Text),
    Column("error", Text),
    _required("started_at", Double),
    Column("finished_at", Double),
    Column("progress", Text),
    Index("runs_by_pipeline", "pipeline_key", "started_at"),
)

batches = Table(
    "batches",
    schema,
    _key("run_id", Text),
    _key("queue", Text),
    _key("number"),
    _required("data", LargeBinary),
)

handles = Table("handles", schema, _key("key", Text), _required("value"), _required("created_at", Double))

UNSETTLED = "(presence != 'present' OR outcome != 'succeeded' OR owed_at IS NOT NULL)"

records = Table(
    "records",
    schema,
    _key("pipeline_key", Text),
    _record_id(primary_key=True),
    Column("fingerprint", Id),  # of the whole listing entry; null unless an equal entry needs no attention
    Column("document_id", Id),
    Column("location", Text),
    Column("name", Text),
    _required("presence"),
    _required("since", Double),  # when it came to the source, or left it
    Column("owed_at", Double),
    _required("owed_afresh", Boolean),
    # About the latest attempt:
    _required("outcome"),
    Column("form", Id),
    Column("bytes_hash", Id),
    Column("error", Text),
    Column("retry_at", Double),
    Column("watermark", Text),
    Column("settings", Text),
    Column("inputs", Id),  # a hash of the name and user metadata
    _required("inputs_changed", Boolean),
    _required("failures", Integer),  # in a row, with all of these the same
    _partial("records_unsettled", "pipeline_key", "presence", where=UNSETTLED),
    sqlite_with_rowid=False,
)

sessions = Table(
    "sessions",
    schema,
    _key("id"),
    _required("pipeline_key"),
    _required("run_id"),
    _record_id(),
    _required("created_at", Double),
    Column("output_id", Id),  # its own id, or that of the session whose output it reuses
    Column("worker_id", Id),  # set on a judge session, which takes the rest from its worker
    Column("shard", Integer),
    Column("status", Text),
    Column("verified", Boolean),
    Column("judge_id", Id),
    Column("error_message", Text),
    Column("name", Text),
    Column("link", Text),
    Column("location", Text),
    Column("watermark", Text),
    Column("acl_id", Id),
    Column("system_metadata", Text),
    Column("user_metadata", Text),
    Column("form", Id),
    Column("bytes_hash", Id),
    Column("may_pass", Boolean),  # whether time alone might mend its failure
    Index("sessions_by_record", "source_record_id"),
    _partial("sessions_pending", "run_id", "shard", "id", where="status = 'pending'"),
    _partial("sessions_failed", "run_id", "id", where="status = 'failed'"),
)

outputs = Table(
    "outputs",
    schema,
    _key("id"),  # the session that made it
    Column("key", Text),  # null when it may not be reused
    _required("unpublished", Boolean),  # its run was interrupted
    Column("treatment", Text),  # what a worker did with the text
    Column("text_id", Id),  # null when the record is discarded, or the text was let go
    _required("text_length", Integer),
    Column("value", Text),  # a worker's fields or a judge's verdict
    Column("layout", Text),
    Column("usage", Text),
    Index("outputs_by_key", "key"),
)

# What a worker rewrote or discarded, for its judge. It is never backed up, and is shredded when the run settles.
originals = Table(
    "originals", schema, _key("run_id", Text), _key("output_id"), _required("text"), Column("title", Text)
)

dead_letters = Table(
    "dead_letters",
    schema,
    _key("id"),
    _required("pipeline_key"),
    _record_id(),
    _required("status"),
    _required("origin"),
    _required("permissions_only", Boolean),  # reading the permissions again clears it
    _required("error_message"),
    Column("last_run_id", Text),
    _required("attempt_count", Integer),
    _required("created_at", Double),
    _required("updated_at", Double),
    _required("is_parked", Boolean),
    Column("retry_at", Double),
    Index("dead_letters_by_record", "pipeline_key", "source_record_id", unique=True),
)

# The index

texts = Table(
    "texts", schema, _key("id"), _required("hash"), _required("content"), Index("texts_by_hash", "hash", unique=True)
)

documents = Table(
    "documents",
    schema,
    _key("id"),
    _required("key"),  # the id that users see
    _required("scope_id", Id),
    _required("acl_id", Id),
    _required("published_acl_id", Id),  # the two differ while a newer version is unpublished
    _required("guard_id", Id),  # both at once, which is what a reader must pass
    _required("visibility"),
    Column("deletion", Text),
    Column("bytes_hash", Id),
    Column("acl_checked_at", Double),  # null means at the pipeline's last sweep
    _required("status"),
    _required("agent_id"),
    Column("project", Text),
    _required("source_type"),
    Column("source_url", Text),
    Column("content_type", Text),
    Column("title", Text),
    Column("text_id", Id),
    Column("error", Text),
    Column("connector_id", Text),
    _required("chunk_count", Integer),
    _required("memory_count", Integer),
    _required("metadata"),
    Column("fields", Text),
    Column("unread_pages", Text),
    Column("left_out", Text),
    Column("pipeline_key", Text),
    Column("source_record_id", Text),
    Column("watermark", Text),
    Column("delete_reason", Text),
    Column("url_key", Id),  # a hash of the scope and URL that a submission is deduplicated by
    _required("created_at", Double),
    _required("updated_at", Double),
    Column("completed_at", Double),
    Index("documents_by_key", "key", unique=True),
    Column("path", Text),
    Column("modified_at", Text),  # as the source gave it, in ISO 8601
    Column("external_id", Text),
    Column("next_status", Text),  # of the submission that will replace a version that is done
    _partial("documents_by_external_id", "scope_id", "external_id", where="external_id IS NOT NULL"),
    _partial("documents_unchecked", "pipeline_key", where="acl_checked_at IS NOT NULL"),
    _partial("documents_by_url", "url_key", where="url_key IS NOT NULL"),
)

memories = Table(
    "memories",
    schema,
    _key("id"),
    _required("scope_id", Id),
    _required("hash"),
    Column("deleted_at", Double),
    _required("content"),
    _partial("memories_live", "hash", "scope_id", where="deleted_at IS NULL", unique=True),
)

document_memories = Table(
    "document_memories",
    schema,
    _key("document_id"),
    _key("chunk_index", Integer),
    _required("memory_id", Id),
    _required("length", Integer),  # here, so that ranking needn't read the text
    Column("pages", Text),
    Column("place", Text),  # its sections
    Index("document_memories_by_memory", "memory_id"),
    sqlite_with_rowid=False,
)

vectors = Table(
    "vectors",
    schema,
    _key("model_id"),
    _key("hash", Text),
    _required("dimensions", Integer),
    _required("windows", LargeBinary),  # int8, one row per window of the text
)

changes = Table(
    "changes",
    schema,
    _key("position"),
    _required("stamp", Id),  # random, so that no other store's history has this entry
    _required("op"),
    _required("document_ids"),
    Column("erased_keys", Text),  # the ids that users saw, of documents whose rows are gone
    _required("created_at", Double),
)

# The documents whose expiry the change log has told of.
lapsed_documents = Table("lapsed_documents", schema, _key("id"))

memory_jobs = Table(
    "memory_jobs",
    schema,
    _key("document_id"),  # a submitted document has one job
    _required("key"),  # the id that users see
    _required("job_type"),
    _required("status"),
    _required("quick", Boolean),  # a short text, which never waits behind a download or a long document
    _required("attempts", Integer),
    Column("error", Text),
    _required("available_at", Double),  # when a pending job is due, or a lease lapses
    Column("lease", Text),
    Column("lease_holder", Text),
    _required("created_at", Double),
    _required("updated_at", Double),
    Column("leased_at", Double),
    Column("completed_at", Double),  # set once the job is completed or dead
    Column("upload", LargeBinary),  # an uploaded file's bytes, until then
    Column("submitter", Text),  # for a file on the server, whose permissions are checked as it is read
    Column("replacement", Text),  # what the document will say of itself, if this is a new version of it
    Index("memory_jobs_by_key", "key", unique=True),
    _partial("memory_jobs_open", "quick", "document_id", where="completed_at IS NULL"),
    _partial("memory_jobs_leased", "lease", where="lease IS NOT NULL"),
)

# Access

tokens = Table(
    "tokens",
    schema,
    _key("hash", Text),
    _required("name"),
    _required("rights"),
    _required("created_at", Double),
    Column("revoked_at", Double),
    _partial("tokens_by_name", "name", where="revoked_at IS NULL", unique=True),
)

acls = Table("acls", schema, _key("id"), _required("acl"), _required("grants"), Column("restrictions", Text))

acl_grants = Table(
    "acl_grants",
    schema,
    _key("principal", Text),
    _key("acl_id"),
    _key("part", Integer),  # which of the ACL's required parts grants this
    _required("parts", Integer),
    _required("can_edit", Boolean),
    sqlite_with_rowid=False,
)

identities = Table(
    "identities",
    schema,
    _key("principal", Text),
    _key("also", Text),  # an alias of it, or a group that it belongs to
    Column("origin", Text, primary_key=True, server_default="csv"),
)

identity_origins = Table(
    "identity_origins", schema, _key("name", Text), Column("read_at", Double), Column("state", Text)
)

disabled_people = Table("disabled_people", schema, _key("principal", Text), _key("origin", Text))

audit_events = Table(
    "audit_events",
    schema,
    _key("id"),
    _required("at", Double),
    *(Column(name, Text) for name in ("token", "principal", "action", "document_keys", "query")),
    Index("audit_events_by_time", "at"),
)

targets = Table("targets", schema, _key("name", Text), Column("cursor", Text), Column("state", Text))
