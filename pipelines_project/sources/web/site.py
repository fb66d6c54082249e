"""Polite access to a site's hosts: robots.txt, pacing and credentials."""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from threading import Lock
from urllib.parse import urlsplit

from protego import Protego

from pipelines_project.model.errors import ConfigError, RecordError, UnavailableError
from pipelines_project.net.client import USER_AGENT, HttpClient, Response
from pipelines_project.net.errors import ForbiddenAddressError
from pipelines_project.net.guard import AddressGuard
from pipelines_project.net.retry import RETRIED_STATUSES
from pipelines_project.net.urls import redact
from pipelines_project.sources.web.credentials import credentials
from pipelines_project.sources.web.scope import Scope, canonical, origin_of
from pipelines_project.sources.web.settings import WebSettings

MAX_CRAWL_DELAY = 60
_MAX_ROBOTS_BYTES = 2 * 1024 * 1024
_SIGN_IN = re.compile(r"(?<![a-z])(log[-_]?[io]n|sign[-_]?in|sso|saml2?|o?auth2?|authorize)(?![a-z])", re.IGNORECASE)


def is_temporary_redirect(response: Response) -> bool:
    return response.is_redirect and response.status not in (301, 308)


def is_refusal(response: Response) -> bool:
    """Whether the answer says that we may not read this, or must sign in first."""
    if not is_temporary_redirect(response):
        return response.status in (401, 403, 407, 451)
    target = urlsplit(canonical(response.headers["location"], response.url) or "")
    return bool(_SIGN_IN.search(target.netloc + target.path)) and not _SIGN_IN.search(response.url)


@dataclass
class _Host:
    client: HttpClient
    robots: Protego


class Site:
    def __init__(self, settings: WebSettings, scope: Scope) -> None:
        self._settings = settings
        self._start = scope.start
        self._guard = AddressGuard(settings.allow_hosts)
        self._credentials = credentials(settings.auth) if settings.auth else None
        self._hosts: dict[str, _Host | str] = {}  # a string says why the host is closed to us
        self._lock = Lock()

    def open(self) -> None:
        """Raise, with the remedy, if no page of the site can be read."""
        try:
            self._host(self._start)
        except ForbiddenAddressError as error:
            raise ConfigError(str(error)) from None
        except RecordError as error:
            raise UnavailableError(str(error)) from None

    def require_up(self) -> None:
        """After a page has failed, tell a broken page from a site that is down."""
        try:
            response = self.get(self._start, {}, lambda _: False)
        except RecordError as error:
            raise UnavailableError(f"The site is down: {error}") from None
        if response.status in RETRIED_STATUSES:
            raise UnavailableError(f"The site is down: {redact(self._start)} answers {response.status}")

    def allows(self, url: str) -> bool:
        robots = self._host(url).robots
        return not self._settings.obey_robots or robots.can_fetch(url, USER_AGENT)

    def declared_sitemaps(self) -> list[str]:
        return list(self._host(self._start).robots.sitemaps)

    def get(self, url: str, headers: dict[str, str], wants_body: Callable[[Response], bool]) -> Response:
        """Redirects are left to the caller, who must check where they lead."""
        return self._host(url).client.get(
            url, headers=headers, max_bytes=self._settings.max_page_bytes, follow_redirects=False, wants_body=wants_body
        )

    def get_file(self, url: str, max_bytes: int) -> Response:
        """A file about the site, which another host may serve."""
        return _follow(self._host(url).client, url, max_bytes)

    def close(self) -> None:
        """Also forgets each robots.txt."""
        with self._lock:
            for host in self._hosts.values():
                if isinstance(host, _Host):
                    host.client.close()
            self._hosts.clear()

    def _host(self, url: str) -> _Host:
        origin = origin_of(url)
        with self._lock:
            if origin not in self._hosts:
                try:
                    self._hosts[origin] = self._meet(origin)
                except ForbiddenAddressError:
                    raise
                except RecordError as error:
                    self._hosts[origin] = str(error)
            host = self._hosts[origin]
        if isinstance(host, str):
            raise RecordError(host)
        return host

    def _meet(self, origin: str) -> _Host:
        auth = self._credentials if origin == origin_of(self._start) else None
        with closing(HttpClient(guard=self._guard, auth=auth)) as client:
            response = _follow(client, f"{origin}/robots.txt", _MAX_ROBOTS_BYTES)
        robots = Protego.parse(response.body.decode("utf-8-sig", "replace") if response.status == 200 else "")
        rate = self._settings.requests_per_second
        if self._settings.obey_robots:
            if response.status >= 500 or response.status == 429:
                raise RecordError(f"{origin}/robots.txt answers {response.status}, so nothing there may be crawled")
            if (delay := robots.crawl_delay(USER_AGENT) or 0) > MAX_CRAWL_DELAY:
                raise RecordError(
                    f"{origin}/robots.txt asks for {delay:g} seconds between requests; the limit is {MAX_CRAWL_DELAY}. "
                    "If the site is yours, set `obeyRobots: false`."
                )
            rate = min(rate, 1 / delay) if delay > 0 else rate
        return _Host(HttpClient(guard=self._guard, auth=auth, requests_per_second=rate), robots)


def _follow(client: HttpClient, url: str, max_bytes: int) -> Response:
    """Follow redirects, except one to a sign-in page."""
    response = client.get(url, max_bytes=max_bytes, follow_redirects=False)
    return client.get(url, max_bytes=max_bytes) if response.is_redirect and not is_refusal(response) else response
