from pipelines_project.store import export, tables


def count(site, table):
    return site.sql(f"SELECT count(*) FROM {table}")[0][0]


def dump(site):
    """Every row of every table, as text."""
    names = [*tables.schema.tables, *(["keywords"] if site.store.is_postgres else ["keyword_occurrences"])]
    return "\n".join(repr(site.sql(f"SELECT * FROM {name}")) for name in names)


def index_of(site):
    """What search serves, without the ids that differ from store to store."""
    shown = ["source_record_id", "chunk_index", "id", "content", "vectors", "required_grants", "hidden"]
    with site.store.read() as tx:
        return sorted(export.chunks(tx).read_all().select(shown).to_pylist(), key=lambda row: list(row.values())[:2])
