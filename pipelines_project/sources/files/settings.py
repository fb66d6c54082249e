from typing import Literal

from pipelines_project.config.base import LocalPath
from pipelines_project.config.sources.base import SourceSettings


class FilesSettings(SourceSettings):
    connector = "pipelines_project.sources.files.connector:FilesConnector"

    type: Literal["files"]
    path: LocalPath
