"""The `source` section. This is the one registry of source types; each type's settings live with its connector."""

from typing import Annotated

from pydantic import Field

from pipelines_project.config.sources.python import PythonSettings
from pipelines_project.sources.box.settings import BoxSettings
from pipelines_project.sources.confluence.settings import ConfluenceSettings
from pipelines_project.sources.files.settings import FilesSettings
from pipelines_project.sources.google_drive.settings import GoogleDriveSettings
from pipelines_project.sources.s3.settings import S3Settings
from pipelines_project.sources.sharepoint.settings import SharePointSettings
from pipelines_project.sources.web.settings import WebSettings

AnySource = Annotated[
    FilesSettings
    | GoogleDriveSettings
    | SharePointSettings
    | S3Settings
    | PythonSettings
    | WebSettings
    | BoxSettings
    | ConfluenceSettings,
    Field(discriminator="type"),
]
