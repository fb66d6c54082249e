"""Reading sitemaps: XML or plain text, perhaps gzipped, perhaps an index of others."""

from collections import deque
from collections.abc import Iterator
from io import BytesIO

from defusedxml.ElementTree import ParseError, iterparse

from pipelines_project.model.errors import PermissionsError, RecordError
from pipelines_project.net.body import inflate, read_past
from pipelines_project.net.urls import redact
from pipelines_project.sources.web.scope import canonical, origin_of, path_of
from pipelines_project.sources.web.settings import WebSettings
from pipelines_project.sources.web.site import Site, is_refusal

MAX_BYTES = 50 * 1024 * 1024
MAX_NESTING = 3
MAX_SITEMAPS = 1000
_MAX_XML_DEPTH = 20


class _NoSitemapError(RecordError):
    """The server answered, but with something else."""


def is_sitemap(url: str) -> bool:
    return path_of(url).endswith((".xml", ".xml.gz"))


def entries(site: Site, settings: WebSettings, start: str) -> Iterator[tuple[str, str | None] | RecordError]:
    """Each page's URL and `lastmod`, and the reason for each sitemap that can't be read."""
    named = [*settings.sitemaps, *[start] * is_sitemap(start)] or site.declared_sitemaps()
    is_optional = not named and settings.mode == "sitemap_crawl"
    seen = dict.fromkeys(filter(None, (canonical(url, start) for url in named or [f"{origin_of(start)}/sitemap.xml"])))
    queue = deque((url, 0) for url in seen)
    while queue:
        sitemap, nesting = queue.popleft()
        try:
            for kind, location, lastmod in _parse(_download(site, sitemap)):
                if not (url := canonical(location, sitemap)):
                    continue
                if kind == "url":
                    yield url, lastmod
                elif url not in seen:
                    if nesting >= MAX_NESTING or len(seen) >= MAX_SITEMAPS:
                        raise RecordError(f"sitemaps may nest {MAX_NESTING} deep and number {MAX_SITEMAPS:,}")
                    seen[url] = None
                    queue.append((url, nesting + 1))
        except RecordError as error:
            if not (is_optional and nesting == 0 and isinstance(error, _NoSitemapError | PermissionsError)):
                yield type(error)(f"The sitemap {redact(sitemap)} can't be read: {error}")


def _download(site: Site, url: str) -> bytes:
    response = site.get_file(url, MAX_BYTES)
    if is_refusal(response):
        raise PermissionsError(f"it answers {response.status}; check `auth`")
    if response.status in (404, 410):
        raise _NoSitemapError(f"it answers {response.status}; name one in `sitemaps`, or set `mode: crawl`")
    if response.status != 200:
        raise RecordError(f"it answers {response.status}")
    data = read_past(inflate([response.body]), MAX_BYTES) if response.body.startswith(b"\x1f\x8b") else response.body
    if len(data) > MAX_BYTES:
        raise RecordError(f"it unpacks to more than {MAX_BYTES:,} bytes")
    return data.removeprefix(b"\xef\xbb\xbf").lstrip()


def _parse(data: bytes) -> Iterator[tuple[str, str, str | None]]:
    """Each entry's kind, `url` or `sitemap`, with its location and `lastmod`."""
    if data.startswith((b"http://", b"https://")):
        yield from (("url", line.decode(errors="replace"), None) for line in BytesIO(data) if line.strip())
        return
    root, depth = None, 0
    try:
        for event, element in iterparse(BytesIO(data), ("start", "end")):
            depth += 1 if event == "start" else -1
            kind = element.tag.rpartition("}")[2]
            if root is None:
                if kind not in ("urlset", "sitemapindex"):
                    raise _NoSitemapError("it isn't a sitemap")
                root = element
            elif depth > _MAX_XML_DEPTH:
                raise RecordError("its XML is nested too deeply")
            elif event == "end" and depth == 1:
                if kind in ("url", "sitemap") and (location := element.findtext("{*}loc")):
                    yield kind, location, (element.findtext("{*}lastmod") or "").strip() or None
                root.clear()  # keeps memory flat
    except (ParseError, ValueError, LookupError) as error:  # also entities, and unknown encodings
        if root is None and b"<urlset" not in data and b"<sitemapindex" not in data:
            raise _NoSitemapError("it isn't a sitemap") from None
        raise RecordError(f"its XML is malformed or declares entities ({type(error).__name__})") from None
