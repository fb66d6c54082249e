"""The `directories` section. This is the one registry of their types."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pipelines_project.config.directories.base import DirectorySettings
from pipelines_project.config.sign_in import GoogleSignIn, MicrosoftSignIn


class EntraSettings(MicrosoftSignIn, DirectorySettings):
    reader = "pipelines_project.access.directories.entra:read"
    extra = "sharepoint", "msal"

    type: Literal["entra"]


class GoogleSettings(GoogleSignIn, DirectorySettings):
    reader = "pipelines_project.access.directories.google:read"
    extra = "google-drive", "google.auth"

    type: Literal["google"]
    impersonate: str = Field(min_length=1)
    """An administrator who may read users and groups."""
    api_url: str = "https://admin.googleapis.com/admin/directory/v1"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.can_impersonate:
            raise ValueError("`impersonate` needs `serviceAccount`, the account that has the delegation")
        return self


AnyDirectory = Annotated[EntraSettings | GoogleSettings, Field(discriminator="type")]
