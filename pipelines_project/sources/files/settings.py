from typing import Literal

from pipelines_project.config.base import LocalPath
from pipelines_project.config.sources.base import SourceSettings


class FilesSettings(SourceSettings):
    connector = "pipelines_project.sources.files.connector:FilesConnector"
    place = ("path",)

    type: Literal["files"]
    path: LocalPath

    def path_of(self, record_id: str, name: str, location: str | None) -> str | None:
        return record_id
