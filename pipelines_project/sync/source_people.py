"""Read a source's own accounts and groups."""

from collections.abc import Iterator
from typing import Any

from pipelines_project.access import origins
from pipelines_project.model.errors import describe
from pipelines_project.model.people import Group, Person
from pipelines_project.model.standing import SOURCE
from pipelines_project.sources import Connector
from pipelines_project.store import identities, pipelines
from pipelines_project.sync.run import Run


def read_people(run: Run, connector: Connector[Any]) -> tuple[str | None, bool]:
    """Returns why they couldn't be read, and whether that leaves earlier memberships in force."""
    source = run.pipeline.config.source
    with run.store.read() as tx:
        before = identities.origins(tx).get(name := SOURCE + pipelines.first_key(tx, run.key))
    try:
        entries = connector.people() if source.acl is None else None
    except Exception as error:
        entries = _failing(error)
    if before and (entries is None or before.place != source.origin):
        with run.commit() as tx:
            identities.forget(tx, name)
        before = None
    try:
        if entries is not None:
            origins.read_into(run.store, name, entries, place=source.origin)
    except Exception as error:
        return f"The source's groups couldn't be read: {describe(error)}", bool(before and before.read_at)
    return None, False


def _failing(error: Exception) -> Iterator[Person | Group]:
    """So that a failure before the first entry is noted like any other."""
    yield from ()
    raise error
