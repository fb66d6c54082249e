from collections.abc import Iterator, Sequence

from pipelines_project.sources.box.api import THREADS, BoxApi
from pipelines_project.sources.box.folder import BoxFolder
from pipelines_project.sources.box.people import Enterprise
from pipelines_project.sources.box.permissions import Rules
from pipelines_project.sources.box.settings import BoxSettings
from pipelines_project.sources.contract import Context, Group, Person
from pipelines_project.sources.drives.connector import DrivesConnector
from pipelines_project.sources.drives.drive import Drive


class BoxConnector(DrivesConnector[BoxSettings]):
    concurrency = THREADS

    def __init__(self, settings: BoxSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._api = BoxApi(settings)

    def find_drives(self) -> Sequence[Drive]:
        rules = Rules(self.context.pipeline_key, self.settings.trust_links, self.settings.allow_previewers)
        return [BoxFolder(self._api, self.settings.folder_id, rules)]

    def people(self) -> Iterator[Person | Group]:
        return Enterprise(self._api, self.context.pipeline_key, self.settings.email_aliases).people()

    def close(self) -> None:
        self._api.close()
