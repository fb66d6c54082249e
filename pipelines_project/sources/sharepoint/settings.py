from datetime import timedelta
from typing import Literal, Self

from pydantic import model_validator

from pipelines_project.config.base import LocalPath, Secret
from pipelines_project.config.sources.base import SourceSettings


class SharePointSettings(SourceSettings):
    connector = "pipelines_project.sources.sharepoint.connector:SharePointConnector"
    place = "site", "tenant_id", "graph_url"

    type: Literal["sharepoint"]
    site: str
    """The site's address, as in a browser."""
    libraries: tuple[str, ...] = ()
    """Document libraries, by name. Empty means all."""
    tenant_id: str
    client_id: str
    client_secret: Secret | None = None
    certificate_file: LocalPath | None = None
    """A PEM file with the app's certificate and its private key."""
    trust_links: bool = False
    """Lets link-only sharing open a file in search."""
    permission_sweep: timedelta = timedelta(hours=6)
    graph_url: str = "https://graph.microsoft.com"
    login_url: str = "https://login.microsoftonline.com"

    @model_validator(mode="after")
    def _has_one_credential(self) -> Self:
        if (self.client_secret is None) == (self.certificate_file is None):
            raise ValueError("give either `clientSecret` or `certificateFile`")
        return self
