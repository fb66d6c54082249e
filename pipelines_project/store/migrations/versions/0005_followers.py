"""Room for replacing a submission while it is served, for logging expiry, and for writers side by side."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

SMALL_GRAPHS = """
    SELECT relname FROM pg_class JOIN pg_index ON indexrelid = oid
    WHERE indrelid = 'vector_windows'::regclass AND starts_with(relname, 'vector_windows_hnsw_') AND reltuples < 5e6
"""


def upgrade() -> None:
    op.add_column("documents", sa.Column("next_status", sa.Text))
    op.add_column("memory_jobs", sa.Column("replacement", sa.Text))
    key = sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True, autoincrement=False)
    op.create_table("lapsed_documents", key)
    op.create_index("audit_events_by_time", "audit_events", ["at"])
    if (bind := op.get_bind()).dialect.name == "postgresql":
        used: dict[str, int] = dict(bind.exec_driver_sql("SELECT name, value FROM counters").all())
        for table in ("dead_letters", "documents", "memories", "sessions", "texts"):
            op.execute(f"CREATE SEQUENCE pipelines_{table}_ids START {used.get(table, 0) + 1:d}")
        for name in bind.exec_driver_sql(SMALL_GRAPHS).scalars().all():  # a scan in memory now serves this many
            op.execute(f"DROP INDEX {name}")
