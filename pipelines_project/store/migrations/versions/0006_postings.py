"""On Postgres, keywords as postings. On both databases, words by Unicode 16, which knows more letters."""

from alembic import op

revision = "0006"
down_revision = "0005"

ON_SQLITE = ["INSERT INTO keywords (keywords) VALUES ('delete-all')", "DELETE FROM places"]
ON_POSTGRES = [
    "DROP TABLE keywords",
    "TRUNCATE places",
    "DROP TEXT SEARCH CONFIGURATION pipelines_words",
    "DROP TEXT SEARCH DICTIONARY pipelines_stems",
    "CREATE TABLE keyword_segments (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
    " first_id bigint NOT NULL, last_id bigint NOT NULL, members bytea NOT NULL)",
    'CREATE TABLE keywords (segment bigint, stem text COLLATE "C", postings bytea NOT NULL,'
    " PRIMARY KEY (segment, stem)) WITH (toast_tuple_target = 8160)",
    "ALTER TABLE keyword_segments ALTER members SET STORAGE EXTERNAL",  # neither compresses well
    "ALTER TABLE keywords ALTER postings SET STORAGE EXTERNAL",
    "ALTER TABLE sessions SET (fillfactor = 45)",  # a run updates each row, which is quick if its page has room
]


def upgrade() -> None:
    for statement in ON_POSTGRES if op.get_bind().dialect.name == "postgresql" else ON_SQLITE:
        op.execute(statement)
    op.get_context().config.attributes["stale"].add("indexes")  # type: ignore[union-attr]
