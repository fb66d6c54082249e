from datetime import timedelta
from typing import Literal, Self

from pydantic import model_validator

from pipelines_project.config.sign_in import MicrosoftSignIn
from pipelines_project.config.sources.base import SourceSettings


class _Site(SourceSettings):
    """These come before the sign-in's keys, since stores hold a hash of `place` in that order."""

    site: str
    """The site's address, as in a browser."""
    libraries: tuple[str, ...] = ()
    """Document libraries, by name. Empty means all."""


class SharePointSettings(MicrosoftSignIn, _Site):
    connector = "pipelines_project.sources.sharepoint.connector:SharePointConnector"
    extra = "sharepoint", "msal"
    place = "site", "tenant_id", "graph_url"

    type: Literal["sharepoint"]
    required_groups: tuple[str, ...] = ()
    """The groups of the site's Restricted Access Control, which Graph doesn't tell. A reader must be in one."""
    trust_links: bool = False
    """Lets link-only sharing open a file in search."""
    permission_sweep: timedelta = timedelta(hours=6)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.required_groups and self.acl:
            raise ValueError("`acl` replaces all permissions, so it can't be combined with `requiredGroups`")
        return self
