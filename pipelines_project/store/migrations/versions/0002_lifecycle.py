"""Typed states for records and documents, all-of grants, the change log, and record ids of any length."""

import secrets
import time
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
UNSETTLED = "(presence != 'present' OR outcome != 'succeeded' OR owed_at IS NOT NULL)"
LONGEST_PRINCIPAL = 330


def upgrade() -> None:
    _runs()
    if op.get_bind().dialect.name == "postgresql":
        _long_record_ids()
    _outputs()
    _records()
    _documents()
    _grants()
    _new_tables()


def _runs() -> None:
    _add("pipelines", terms=sa.Text, configuration=sa.Text, retired_at=sa.Double, local_prefix=sa.Text)
    _add("pipelines", max_acl_age=sa.Double)
    _require("pipelines", "created_at", sa.Double, "0")
    _require("pipelines", "sweep_due", sa.Boolean, "false")
    op.execute(
        "UPDATE pipelines SET sweep_due = true, source_settings = rtrim(source_settings, '!')"
        " WHERE source_settings != rtrim(source_settings, '!')"
    )
    _add("pipeline_runs", progress=sa.Text)
    op.execute("DELETE FROM batches")  # an interrupted run's listing, which the next one makes again
    _add("sessions", form=ID, bytes_hash=ID, may_pass=sa.Boolean)
    _add("memory_jobs", submitter=sa.Text)
    _add("embedding_models", probe=sa.LargeBinary)
    op.drop_index("embedding_models_by_name")


def _long_record_ids() -> None:
    op.execute("ALTER TABLE records DROP CONSTRAINT records_pkey")
    op.execute("DROP INDEX sessions_by_record, dead_letters_by_record")
    op.execute("CREATE INDEX sessions_by_record ON sessions (left(source_record_id, 400))")
    for table in ("records", "dead_letters"):
        op.execute(
            f"CREATE UNIQUE INDEX {table}_by_record ON {table}"
            " (pipeline_key, left(source_record_id, 400), md5(source_record_id))"
        )


def _outputs() -> None:
    _add("outputs", treatment=sa.Text)
    op.execute(
        "UPDATE outputs SET treatment = CASE WHEN text_id IS NULL THEN 'discarded'"
        " WHEN text_id = source_text_id THEN 'kept' ELSE 'rewritten' END WHERE layout IS NOT NULL"
    )
    op.execute(  # what workers rewrote, which nothing ever showed
        "DELETE FROM texts WHERE id IN (SELECT source_text_id FROM outputs WHERE treatment != 'kept'"
        " EXCEPT SELECT text_id FROM outputs EXCEPT SELECT text_id FROM documents)"
    )
    op.drop_column("outputs", "source_text_id")


def _records() -> None:
    _add("records", owed_at=sa.Double, form=ID, bytes_hash=ID, error=sa.Text, retry_at=sa.Double)
    _require("records", "presence", sa.Text, "'present'")
    _require("records", "outcome", sa.Text, "'succeeded'")
    _require("records", "since", sa.Double, "0")
    _require("records", "owed_afresh", sa.Boolean, "false")
    op.execute("UPDATE records SET presence = 'unreadable' WHERE hidden")
    op.execute("UPDATE records SET outcome = 'untried', owed_at = 0 WHERE NOT succeeded AND failures = 0")
    _analyze("sessions")
    is_same = _same_record("sessions", "records")
    latest = f"FROM sessions WHERE {is_same} AND worker_id IS NULL ORDER BY id DESC LIMIT 1"
    op.execute(  # one that failed with no output couldn't be fetched, and is worth another try
        f"UPDATE records SET outcome = 'failed', error = (SELECT error_message {latest}),"
        f" retry_at = (SELECT CASE WHEN output_id IS NULL THEN 0 END {latest}) WHERE NOT succeeded AND failures > 0"
    )
    op.drop_column("records", "hidden")
    op.drop_column("records", "succeeded")
    op.create_index("records_unsettled", "records", ["pipeline_key", "presence"], **_where(UNSETTLED))
    _analyze("records")
    _add("dead_letters", retry_at=sa.Double)
    _require("dead_letters", "is_parked", sa.Boolean, "false")
    op.execute(
        "UPDATE dead_letters SET is_parked = true WHERE EXISTS (SELECT 1 FROM records"
        f" WHERE {_same_record('records', 'dead_letters')} AND failures >= 3 AND retry_at IS NULL)"
    )


def _documents() -> None:
    _add("documents", deletion=sa.Text, bytes_hash=ID, path=sa.Text, modified_at=sa.Text, external_id=sa.Text)
    _add("document_memories", place=sa.Text)
    _require("documents", "visibility", sa.Text, "'open'")
    _require("documents", "guard_id", ID, "0")
    op.drop_index("documents_by_revision")
    op.execute(
        "UPDATE documents SET guard_id = acl_id, visibility = CASE WHEN hidden THEN 'wrong_scope' ELSE 'open' END,"
        " deletion = CASE WHEN status != 'deleted' THEN NULL WHEN pipeline_key IS NULL THEN 'by_hand'"
        " ELSE 'until_published' END"
    )
    # Not within the CASEs, where Postgres would read all the records for each document once they outgrow work_mem.
    recorded = "SELECT document_id FROM records"
    unreadable = f"{recorded} WHERE presence = 'unreadable'"
    op.execute(f"UPDATE documents SET visibility = 'unreadable' WHERE hidden AND id IN ({unreadable})")
    op.execute(f"UPDATE documents SET deletion = 'by_hand' WHERE status = 'deleted' AND id IN ({recorded})")
    op.drop_column("documents", "hidden")
    op.drop_column("documents", "revision")
    op.execute("DELETE FROM counters WHERE name = 'revision'")
    op.create_index(
        "documents_by_external_id", "documents", ["scope_id", "external_id"], **_where("external_id IS NOT NULL")
    )


def _grants() -> None:
    _add("acls", restrictions=sa.Text)
    _rebuild(
        "acl_grants",
        "principal, acl_id, 0, 1, can_edit",
        _key("principal", sa.Text),
        _key("acl_id", ID),
        _key("part", sa.Integer),
        sa.Column("parts", sa.Integer, nullable=False),
        sa.Column("can_edit", sa.Boolean, nullable=False),
        sqlite_with_rowid=False,
    )
    origin = sa.Column("origin", sa.Text, primary_key=True, server_default="csv")
    _rebuild("identities", "principal, \"also\", 'csv'", _key("principal", sa.Text), _key("also", sa.Text), origin)
    for table, column in (("acl_grants", "principal"), ("identities", "principal"), ("identities", '"also"')):
        for (name,) in _rows(f"SELECT DISTINCT {column} FROM {table} WHERE length({column}) > {LONGEST_PRINCIPAL}"):
            short = name[:LONGEST_PRINCIPAL] + sha256(name.encode()).hexdigest()[:32]
            _run(f"UPDATE {table} SET {column} = :short WHERE {column} = :name", short=short, name=name)
    # A document whose newer version is unpublished has two ACLs. Its guard requires both.
    behind = "SELECT id, acl_id, published_acl_id FROM documents WHERE acl_id != published_acl_id"
    guards: dict[tuple[int, int], int] = {}
    op.create_index("grants_by_acl", "acl_grants", ["acl_id"])  # or each guard would read every grant
    for document, now, published in _rows(behind):
        if (now, published) not in guards:
            guards[now, published] = _both(now, published)
        _run("UPDATE documents SET guard_id = :guard WHERE id = :id", guard=guards[now, published], id=document)
    op.drop_index("grants_by_acl")


def _both(now: int, published: int) -> int:
    guard = int.from_bytes(sha256(f"{now} and {published}".encode()).digest()[:8], signed=True)
    _run(
        "INSERT INTO acls (id, acl, grants, restrictions) SELECT :guard, acl, grants,"
        " (SELECT '[' || grants || ']' FROM acls WHERE id = :published) FROM acls WHERE id = :now",
        guard=guard,
        now=now,
        published=published,
    )
    for part, source in enumerate((now, published)):
        copied = "SELECT principal, :guard, :part, 2, can_edit FROM acl_grants WHERE acl_id = :source"
        _run(f"INSERT INTO acl_grants {copied}", guard=guard, part=part, source=source)
    return guard


def _new_tables() -> None:
    op.create_table(
        "changes",
        _key("position", ID),
        sa.Column("stamp", ID, nullable=False),
        sa.Column("op", sa.Text, nullable=False),
        sa.Column("document_ids", sa.Text, nullable=False),
        sa.Column("erased_keys", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    if any(_rows("SELECT 1 FROM documents LIMIT 1")):  # a store with documents has a history that tells it apart
        entry = {"stamp": secrets.randbits(63), "now": time.time()}
        _run("INSERT INTO changes VALUES (1, :stamp, 'upsert', '[]', NULL, :now)", **entry)
        op.execute("INSERT INTO counters VALUES ('changes', 1)")
    text = sa.Column("text", sa.Text, nullable=False)
    op.create_table("originals", _key("run_id", sa.Text), _key("output_id", ID), text, *_texts("title"))
    op.create_table("identity_origins", _key("name", sa.Text), sa.Column("read_at", sa.Double), *_texts("state"))
    op.create_table("disabled_people", _key("principal", sa.Text), _key("origin", sa.Text))
    op.create_table(
        "audit_events",
        _key("id", ID),
        sa.Column("at", sa.Double, nullable=False),
        *_texts("token", "principal", "action", "document_keys", "query"),
    )
    op.create_table("targets", _key("name", sa.Text), *_texts("cursor", "state"))


def _same_record(indexed: str, other: str) -> str:
    same = f"{indexed}.pipeline_key = {other}.pipeline_key AND {indexed}.source_record_id = {other}.source_record_id"
    if op.get_bind().dialect.name == "sqlite":
        return same
    return f"{same} AND left({indexed}.source_record_id, 400) = left({other}.source_record_id, 400)"


def _analyze(table: str) -> None:
    """Postgres plans badly around new columns and indexes until it has statistics for them."""
    if op.get_bind().dialect.name == "postgresql":
        op.execute(f"ANALYZE {table}")


def _add(table: str, **columns: Any) -> None:
    for name, kind in columns.items():
        op.add_column(table, sa.Column(name, kind))


def _require(table: str, name: str, kind: Any, default: str) -> None:
    op.add_column(table, sa.Column(name, kind, nullable=False, server_default=sa.text(default)))


def _rebuild(table: str, copied: str, *columns: sa.Column[Any], **options: Any) -> None:
    """SQLite can't change a primary key in place."""
    op.execute(f"CREATE TABLE earlier AS SELECT * FROM {table}")
    op.drop_table(table)
    op.create_table(table, *columns, **options)
    op.execute(f"INSERT INTO {table} SELECT {copied} FROM earlier")
    op.drop_table("earlier")


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text) for name in names]


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def _rows(query: str) -> Iterator[Any]:
    return iter(op.get_bind().execute(sa.text(query)).all())


def _run(statement: str, **values: Any) -> None:
    op.get_bind().execute(sa.text(statement), values)
