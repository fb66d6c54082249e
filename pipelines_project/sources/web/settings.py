import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from pipelines_project.config.base import Secret, Section
from pipelines_project.config.sources.base import SourceSettings


def _web_url(url: str) -> str:
    if "${" not in url:  # an unset variable is reported when the source is used
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("should start with http:// or https:// and name a host")
        if "@" in parts.netloc:
            raise ValueError("shouldn't hold a user name or password; put credentials in `auth`")
    return url


def _pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"isn't a regular expression: {error}") from None
    return pattern


def _host(host: str) -> str:
    if "/" in host:
        raise ValueError("should be a host such as wiki.example.com, not a URL")
    return host


WebUrl = Annotated[str, AfterValidator(_web_url)]
Pattern = Annotated[str, AfterValidator(_pattern)]
Host = Annotated[str, AfterValidator(_host)]


class BearerAuth(Section):
    type: Literal["bearer"]
    token: Secret


class HeaderAuth(Section):
    type: Literal["header"]
    name: str
    value: Secret


class OAuth(Section):
    """The client credentials grant."""

    type: Literal["oauth"]
    token_url: WebUrl
    client_id: str
    client_secret: Secret
    scope: str | None = None


class WebSettings(SourceSettings):
    connector = "pipelines_project.sources.web.connector:WebConnector"
    place = ()  # a page's id is its address

    type: Literal["web"]
    url: WebUrl
    mode: Literal["sitemap", "crawl", "sitemap_crawl"] = "sitemap_crawl"
    sitemaps: tuple[WebUrl, ...] = ()
    """Defaults to those in robots.txt, else `/sitemap.xml`."""
    hosts: tuple[Host, ...] = ()
    """Other hosts that belong to the site."""
    include_urls: tuple[Pattern, ...] = ()
    exclude_urls: tuple[Pattern, ...] = ()
    allow_hosts: tuple[Host, ...] = ()
    """Private hosts that may be reached."""
    auth: Annotated[BearerAuth | HeaderAuth | OAuth, Field(discriminator="type")] | None = None
    obey_robots: bool = True
    requests_per_second: float = Field(2, gt=0)
    concurrency: int = Field(4, ge=1, le=64)
    max_pages: int = Field(10_000, ge=1)
    max_depth: int = Field(3, ge=0)
    max_page_bytes: int = Field(10 * 1024 * 1024, ge=1)
