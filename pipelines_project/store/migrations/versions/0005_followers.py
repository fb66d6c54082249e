"""Room for replacing a submission while its last version is served, and for logging expiry."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("documents", sa.Column("next_status", sa.Text))
    op.add_column("memory_jobs", sa.Column("replacement", sa.Text))
    key = sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True, autoincrement=False)
    op.create_table("lapsed_documents", key)
