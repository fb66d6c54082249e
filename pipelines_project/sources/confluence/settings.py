import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from pipelines_project.config.base import Secret
from pipelines_project.config.sources.base import SourceSettings


def _site_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
        raise ValueError("give the site's address, such as https://example.atlassian.net, with no password or query")
    return url.rstrip("/")


Address = Annotated[str, AfterValidator(_site_address)]
Content = Literal["page", "blogpost", "attachment"]


class ConfluenceSettings(SourceSettings):
    connector = "pipelines_project.sources.confluence.connector:ConfluenceConnector"
    place = "base_url", "deployment"

    type: Literal["confluence"]
    base_url: Address
    deployment: Literal["cloud", "data_center"] = "cloud"
    space_keys: tuple[str, ...] = ()
    """Empty means every space that isn't archived."""
    content: Annotated[tuple[Content, ...], Field(min_length=1)] = ("page", "blogpost", "attachment")
    email: str | None = None
    """On Cloud, the token's owner."""
    token: Secret
    api_url: Address | None = None
    """Where requests go, if not to `base_url`: Atlassian's gateway, for a scoped token."""
    site_groups: tuple[str, ...] = ()
    """On Cloud, the ids or names of the groups that give access to Confluence. By default the site is asked."""

    @model_validator(mode="after")
    def _suits_the_deployment(self) -> Self:
        if not self.token.get_secret_value().strip():
            raise ValueError("`token` is empty")
        if self.deployment == "cloud" and not (self.email or self.api_url):
            raise ValueError("give the `email` of the token's owner, or `deployment: data_center`")
        if self.deployment == "data_center" and (self.email or self.site_groups):
            raise ValueError("`email` and `siteGroups` are for Cloud. Data Center takes only a personal access `token`")
        return self

    def root_of(self, url: str) -> str:
        return f"{url.removesuffix('/wiki')}/wiki" if self.deployment == "cloud" else url

    def path_of(self, record_id: str, name: str, location: str | None) -> str | None:
        return location and location.partition("/")[2]
