from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from pipelines_project.store.tables import schema


def test_the_migrations_give_the_declared_schema(site):
    def is_declared(name, kind, _):
        if kind == "index":  # Postgres indexes only the start of a record's id
            return not (site.store.is_postgres and name.endswith("_by_record"))
        return kind != "table" or not name.startswith(("keyword", "place", "vector_windows", "pipelines_version"))

    options = {"include_name": is_declared, "include_object": lambda _, name, kind, *__: is_declared(name, kind, None)}
    with site.store.read() as tx:
        context = MigrationContext.configure(tx.connection, opts=options)
        assert compare_metadata(context, schema) == []


def test_processes_that_open_a_new_store_together_do_not_race(unopened_site):
    commands = [unopened_site.spawn("documents", "list") for _ in range(3)]
    assert [command.communicate() for command in commands] == [("No documents.\n", "")] * 3


def test_only_its_owner_may_open_the_store(sqlite_site):
    assert sqlite_site.store.files[0].stat().st_mode & 0o077 == 0
