"""Visiting one URL, and what the answer means for its record."""

import mimetypes
import time
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto

from msgspec import Struct

from pipelines_project.extraction.formats import charset_of
from pipelines_project.extraction.kinds import is_media
from pipelines_project.model.errors import RecordError, TransientError
from pipelines_project.model.text import digest
from pipelines_project.net.client import Response
from pipelines_project.net.errors import ForbiddenAddressError
from pipelines_project.net.retry import RETRIED_STATUSES
from pipelines_project.net.urls import redact
from pipelines_project.sources.web.error_pages import ErrorPages
from pipelines_project.sources.web.markup import HTML, Markup, read_markup
from pipelines_project.sources.web.robots_tags import rules_in
from pipelines_project.sources.web.scope import Scope, canonical, path_of
from pipelines_project.sources.web.settings import WebSettings
from pipelines_project.sources.web.site import Site, is_refusal, is_temporary_redirect

_VAGUE = (None, "application/octet-stream", "text/plain")
_SERVED_AS_PAGES = ("application/x-httpd-php", "text/markdown", "text/x-rst")
_TYPES = mimetypes.MimeTypes()  # Python's own table, so that every machine gives a record the same name


class Snapshot(Struct, omit_defaults=True):
    """All that a listing needs of a page, so that a 304 can stand in for it."""

    name: str
    watermark: str
    content_type: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    lastmod: str | None = None
    """What the sitemap said when the page was last visited."""
    in_feed: bool = False
    """Whether a feed has ever named it."""
    robots_headers: list[str] = []
    noindex: bool = False
    unavailable_after: float | None = None
    original: str | None = None
    """Another page in scope, which this one names as its canonical URL."""
    text_hash: str | None = None
    links: list[str] = []

    @property
    def is_withheld(self) -> bool:
        """Whether the page asks not to be indexed."""
        return self.noindex or (self.unavailable_after is not None and self.unavailable_after <= time.time())


class Outcome(Enum):
    FOUND = auto()
    VOUCHED_FOR = auto()
    """Not visited, because the sitemap's `lastmod` is unchanged."""
    MEDIA = auto()
    GONE = auto()
    DIVERTED = auto()
    """Redirected for the time being, perhaps to a sign-in page that we don't recognise."""
    DENIED = auto()
    FAILED = auto()


class Visit(Struct):
    outcome: Outcome
    reason: str = ""
    snapshot: Snapshot | None = None
    target: str | None = None
    """Where a redirect leads."""
    body: bytes = b""


def may_have_links(url: str) -> bool:
    return _TYPES.guess_type(path_of(url).rpartition("/")[2])[0] in (None, *HTML, *_SERVED_AS_PAGES)


class Visitor:
    def __init__(self, settings: WebSettings, scope: Scope, site: Site) -> None:
        self._settings = settings
        self._scope = scope
        self._site = site
        self._error_pages = ErrorPages(scope, site)

    def visit(self, url: str, known: Snapshot | None = None, *, download: bool = False) -> Visit:
        """Unless asked to `download`, reads a body only for its links, or when no header tells its version."""

        def is_unchanged(response: Response) -> bool:
            """A server's robots headers can change while its files don't. A 304 needn't repeat them."""
            if known is None:
                return False
            if response.status == 304:
                return _robots_headers(response) in ([], known.robots_headers)
            return _version(response) == known.watermark and _robots_headers(response) == known.robots_headers

        def wants_body(response: Response) -> bool:
            if response.status != 200:
                return True  # it is short, and reading it keeps the connection open
            if is_unchanged(response) or _is_unwanted_media(url, response):
                return False
            return download or _content_type(url, response) in HTML or not _version(response)

        try:
            if not self._site.allows(url):
                reason = f"robots.txt forbids {redact(url)}. If the site is yours, set `obeyRobots: false`."
                return Visit(Outcome.GONE, reason)
            response = self._site.get(url, _conditions(known), wants_body)
        except ForbiddenAddressError as error:
            return Visit(Outcome.DENIED, str(error))
        except RecordError as error:
            if isinstance(error, TransientError):
                self._site.require_up()
            return Visit(Outcome.FAILED, str(error))
        if response.status in (200, 304) and is_unchanged(response):
            return Visit(Outcome.FOUND, snapshot=known)
        if response.status == 304 and known:
            return self.visit(url, download=download)
        if response.status != 200:
            return self._without_content(url, response)
        if _is_unwanted_media(url, response):
            return Visit(Outcome.MEDIA, f"{redact(url)} is an image, audio, video or an archive")
        markup = read_markup(url, response) if _content_type(url, response) in HTML else None
        if markup and self._error_pages.include(url, markup):
            return Visit(Outcome.GONE, f"{redact(url)} is the site's page for an address that doesn't exist")
        page = self._snapshot(url, response, markup)
        return Visit(Outcome.FOUND, snapshot=page, body=response.body if download else b"")

    def _without_content(self, url: str, response: Response) -> Visit:
        reason = f"{redact(url)} answers {response.status}"
        target = canonical(response.headers["location"], url) if response.is_redirect else None
        if target:
            reason = f"{redact(url)} redirects to {redact(target)}"
        if is_refusal(response):
            return Visit(Outcome.DENIED, reason)
        if is_temporary_redirect(response):
            return Visit(Outcome.DIVERTED, reason, target=target)
        if target or response.status in (204, 404, 410):
            return Visit(Outcome.GONE, reason, target=target)
        if response.status in RETRIED_STATUSES:
            self._site.require_up()
        return Visit(Outcome.FAILED, reason)

    def _snapshot(self, url: str, response: Response, markup: Markup | None) -> Snapshot:
        content_type, headers = _content_type(url, response), _robots_headers(response)
        rules = rules_in([*headers, *(markup.robots_tags if markup else ())] if self._settings.obey_robots else ())
        original = markup.original if markup else None
        charset = content_type and charset_of(response.headers.get("content-type"))
        return Snapshot(
            name=_name(url, response, content_type),
            watermark=_version(response) or digest(response.body),
            content_type=content_type if charset in (None, "utf-8") else f"{content_type}; charset={charset}",
            etag=response.headers.get("etag"),
            last_modified=_last_modified(response),
            robots_headers=headers,
            noindex=rules.noindex,
            unavailable_after=rules.unavailable_after,
            original=original if original and original != url and self._scope.indexes(original) else None,
            text_hash=markup.text_hash if markup else None,
            links=list(filter(self._scope.on_site, markup.links)) if markup and not rules.nofollow else [],
        )


def _robots_headers(response: Response) -> list[str]:
    return response.headers.get_list("x-robots-tag")


def _conditions(known: Snapshot | None) -> dict[str, str]:
    if known and known.etag:
        return {"If-None-Match": known.etag} if known.etag.isascii() else {}
    return {"If-Modified-Since": known.last_modified} if known and known.last_modified else {}


def _version(response: Response) -> str | None:
    return response.headers.get("etag") or _last_modified(response)


def _last_modified(response: Response) -> str | None:
    """Unless it is the time of the answer: the page is then generated, or may change again within that second."""
    value: str = response.headers.get("last-modified", "")
    try:
        modified, now = (parsedate_tz(date) for date in (value, response.headers.get("date", "")))
        is_settled = modified and (not now or mktime_tz(now) - mktime_tz(modified) > 1)
    except ValueError, OverflowError:
        return None
    return value if is_settled and value.isascii() else None


def _content_type(url: str, response: Response) -> str | None:
    claimed: str = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    return claimed or _TYPES.guess_type(path_of(url))[0]


def _is_unwanted_media(url: str, response: Response) -> bool:
    """Media that the URL didn't give away. A URL that does is visited only if `include` names it."""
    content_type = _content_type(url, response) or ""
    is_labelled = content_type.startswith(("image/", "audio/", "video/"))
    return (is_labelled or is_media(_name(url, response, content_type))) and not is_media(path_of(url))


def _name(url: str, response: Response, content_type: str | None) -> str:
    disposition = Message()
    disposition["Content-Disposition"] = response.headers.get("content-disposition", "")
    name = (disposition.get_filename() or path_of(url)).rpartition("/")[2]
    if not content_type or content_type in _VAGUE or _TYPES.guess_type(name)[0] == content_type:
        return name
    return name + (_TYPES.guess_extension(content_type) or "")
