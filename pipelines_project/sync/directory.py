"""Read a configured directory into the store."""

from collections.abc import Iterable

from pipelines_project.access.origins import read_into
from pipelines_project.config import Settings
from pipelines_project.model.people import Group, Person
from pipelines_project.model.standing import DIRECTORY
from pipelines_project.store import Store
from pipelines_project.store.identities import Origin
from pipelines_project.sync.pipeline import configuration_of


def sync_directory(
    store: Store, settings: Settings, name: str, entries: Iterable[Person | Group], allow_empty: bool = False
) -> Origin:
    configuration = configuration_of(settings, store, name in settings.additions.directories)
    max_age = settings.max_directory_age(name)
    return read_into(store, DIRECTORY + name, entries, allow_empty, max_age=max_age, configuration=configuration)
