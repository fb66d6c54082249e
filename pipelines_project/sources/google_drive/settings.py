from datetime import timedelta
from typing import Literal, Self

from pydantic import model_validator

from pipelines_project.config.sign_in import GoogleSignIn
from pipelines_project.config.sources.base import SourceSettings


class GoogleDriveSettings(GoogleSignIn, SourceSettings):
    connector = "pipelines_project.sources.google_drive.connector:GoogleDriveConnector"
    place = ("api_url",)

    type: Literal["google_drive"]
    shared_drives: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    """Whose My Drive to read, through domain-wide delegation."""
    impersonate: str | None = None
    """Who reads `shared_drives` and `folders`, if not the service account itself."""
    trust_links: bool = False
    """Lets link-only sharing open a file in search."""
    permission_sweep: timedelta = timedelta(hours=1)
    api_url: str = "https://www.googleapis.com/drive/v3"
    docs_url: str = "https://docs.google.com"
    """Serves the exports that are too large for the API."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.users or self.impersonate) and not self.can_impersonate:
            raise ValueError("`users` and `impersonate` need `serviceAccount`, the account that has the delegation")
        if not (self.shared_drives or self.folders or self.users):
            raise ValueError("say what to read with `sharedDrives`, `folders` or `users`")
        return self
