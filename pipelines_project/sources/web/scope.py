"""One spelling per URL, and which URLs belong to the source."""

import re
import string
from functools import lru_cache
from urllib.parse import unquote, urljoin, urlsplit

from pipelines_project.model.errors import ConfigError, RecordError
from pipelines_project.net.urls import origin, parse
from pipelines_project.sources.selection import Selection
from pipelines_project.sources.web.settings import WebSettings

MAX_URL_LENGTH = 2048
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_TRACKING = ("utm_", "gclid=", "fbclid=")


def canonical(link: str, base: str = "") -> str | None:
    """The record id for a link, or `None` if it isn't a usable web URL."""
    try:
        return _canonical(urljoin(base, link.strip()).partition("#")[0])
    except RecordError, ValueError:
        return None


@lru_cache(16_384)  # a site's pages repeat the same links
def _canonical(absolute: str) -> str | None:
    url = parse(re.sub("%([0-9a-fA-F]{2})", _plainest, absolute))
    path, _, query = url.raw_path.decode().partition("?")
    query = "&".join(part for part in query.split("&") if not part.startswith(_TRACKING))
    spelling = f"{origin(url)}{path}{'?' if query else ''}{query}"
    return spelling if len(spelling) <= MAX_URL_LENGTH else None


def _plainest(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return character if character in _UNRESERVED else escape[0].upper()


def origin_of(url: str) -> str:
    """Of a canonical URL."""
    return "/".join(url.split("/", 3)[:3])


def path_of(url: str) -> str:
    """The URL's path as that of a file, for globs and names."""
    path = unquote(urlsplit(url).path).lstrip("/")
    return f"{path}index.html" if not path or path.endswith("/") else path


class Scope:
    """The site is the host of `url`, less any `www.`, with its subdomains and `hosts`."""

    def __init__(self, settings: WebSettings) -> None:
        start = canonical(settings.url)
        if not start:
            raise ConfigError(f"`url` isn't a valid http or https URL of at most {MAX_URL_LENGTH} characters")
        self.start = start
        self.selection = Selection(settings)
        self._domain = urlsplit(start).netloc.removeprefix("www.")
        self._hosts = {host.lower() for host in settings.hosts}
        self._include = [re.compile(pattern) for pattern in settings.include_urls]
        self._exclude = [re.compile(pattern) for pattern in settings.exclude_urls]

    def on_site(self, url: str) -> bool:
        host = origin_of(url).partition("://")[2]
        return f".{host}".endswith(f".{self._domain}") or host in self._hosts

    def visits(self, url: str) -> bool:
        """Pages that `include` leaves out are still visited, since they may link to those that it names."""
        return (
            self.on_site(url)
            and (not self._include or any(pattern.fullmatch(url) for pattern in self._include))
            and not any(pattern.fullmatch(url) for pattern in self._exclude)
            and self.selection.enters(path_of(url))
        )

    def indexes(self, url: str) -> bool:
        return self.visits(url) and self.selection.wants(path_of(url))
