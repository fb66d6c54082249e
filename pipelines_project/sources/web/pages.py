"""Visiting one URL, and what the answer means for its record."""

import mimetypes
import re
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto

from msgspec import Struct
from selectolax.lexbor import LexborHTMLParser

from pipelines_project.extraction.kinds import is_media
from pipelines_project.model.errors import RecordError, TransientError
from pipelines_project.model.text import digest
from pipelines_project.net.client import Response
from pipelines_project.net.errors import ForbiddenAddressError
from pipelines_project.net.retry import RETRIED_STATUSES
from pipelines_project.net.urls import redact
from pipelines_project.sources.web.scope import Scope, canonical, path_of
from pipelines_project.sources.web.settings import WebSettings
from pipelines_project.sources.web.site import Site, is_refusal, is_temporary_redirect

_HTML = ("text/html", "application/xhtml+xml")
_VAGUE = (None, "application/octet-stream", "text/plain")
_LINKS = {"a[href], area[href]": "href", "frame[src], iframe[src]": "src"}
_REFRESH = re.compile(r"url\s*=\s*['\"]?([^'\"]+)", re.IGNORECASE)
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
    noindex: bool = False
    links: list[str] = []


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
    return _TYPES.guess_type(path_of(url).rpartition("/")[2])[0] in (None, *_HTML)


class Visitor:
    def __init__(self, settings: WebSettings, scope: Scope, site: Site) -> None:
        self._settings = settings
        self._scope = scope
        self._site = site

    def visit(self, url: str, known: Snapshot | None = None, *, download: bool = False) -> Visit:
        """Unless asked to `download`, reads a body only for its links, or when no header tells its version."""

        def is_unchanged(response: Response) -> bool:
            version = _version(response)
            return known is not None and (response.status == 304 or version == known.watermark)

        def wants_body(response: Response) -> bool:
            if response.status != 200:
                return True  # it is short, and reading it keeps the connection open
            if is_unchanged(response) or _is_unwanted_media(url, response):
                return False
            return download or _content_type(url, response) in _HTML or not _version(response)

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
        if response.status != 200:
            return self._without_content(url, response)
        if _is_unwanted_media(url, response):
            return Visit(Outcome.MEDIA, f"{redact(url)} is an image, audio, video or an archive")
        return Visit(Outcome.FOUND, snapshot=self._snapshot(url, response), body=response.body if download else b"")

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

    def _snapshot(self, url: str, response: Response) -> Snapshot:
        content_type = _content_type(url, response)
        # A directive that names a crawler, as in `otherbot: noindex`, isn't meant for us.
        directives = [tag for tag in response.headers.get_list("x-robots-tag") if ":" not in tag.partition(",")[0]]
        links: list[str] = []
        if content_type in _HTML:
            page = LexborHTMLParser(response.body, encoding=True)
            directives += _values(page, 'meta[name="robots" i]', "content")
            links = [link for link in _links(page, url) if self._scope.on_site(link)]
        obeyed = set(re.split(r"[\s,]+", ",".join(directives).lower())) if self._settings.obey_robots else set()
        return Snapshot(
            name=_name(url, response, content_type),
            watermark=_version(response) or digest(response.body),
            content_type=content_type,
            etag=response.headers.get("etag"),
            last_modified=_last_modified(response),
            noindex=bool(obeyed & {"noindex", "none"}),
            links=[] if obeyed & {"nofollow", "none"} else links,
        )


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
    except (ValueError, OverflowError):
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


def _links(page: LexborHTMLParser, url: str) -> list[str]:
    base = canonical(next(iter(_values(page, "base[href]", "href")), ""), url) or url
    written = [link for selector, attribute in _LINKS.items() for link in _values(page, selector, attribute)]
    written += _REFRESH.findall("'".join(_values(page, 'meta[http-equiv="refresh" i]', "content")))
    distinct = dict.fromkeys(link.partition("#")[0] for link in written)
    return list(dict.fromkeys(filter(None, (canonical(link, base) for link in distinct))))


def _values(page: LexborHTMLParser, selector: str, attribute: str) -> list[str]:
    return [node.attrs.get(attribute) or "" for node in page.css(selector)]
