"""The table from format to reader, and how a file finds its row. Importing this loads no parser."""

import re
from typing import NamedTuple

from pipelines_project.extraction.kinds import extension
from pipelines_project.model.content import File


class Format(NamedTuple):
    content_type: str
    reader: str
    """A module in `readers`."""
    extensions: str
    signed: bool = False
    """Whether every sound file of this format starts with a signature."""


_OOXML = "application/vnd.openxmlformats-officedocument."
_ODF = "application/vnd.oasis.opendocument."
_CODE = (
    "c cc cfg conf cpp cs css erb go h hpp ini j2 java jinja js jsx kt lua pl ps1 py r rb rs scala sh sql svelte "
    "swift tex toml ts tsx vue yaml yml"
)

FORMATS = {
    "pdf": Format("application/pdf", "pdf", "pdf", signed=True),
    "docx": Format(f"{_OOXML}wordprocessingml.document", "office", "docx docm dotx dotm", signed=True),
    "pptx": Format(f"{_OOXML}presentationml.presentation", "office", "pptx pptm ppsx potx", signed=True),
    "xlsx": Format(f"{_OOXML}spreadsheetml.sheet", "office", "xlsx xlsm xlsb xltx", signed=True),
    "doc": Format("application/msword", "office", "doc", signed=True),
    "ppt": Format("application/vnd.ms-powerpoint", "office", "ppt pps", signed=True),
    "xls": Format("application/vnd.ms-excel", "office", "xls", signed=True),
    "odt": Format(f"{_ODF}text", "office", "odt ott", signed=True),
    "ods": Format(f"{_ODF}spreadsheet", "office", "ods", signed=True),
    "odp": Format(f"{_ODF}presentation", "office", "odp", signed=True),
    "rtf": Format("application/rtf", "office", "rtf", signed=True),
    "epub": Format("application/epub+zip", "office", "epub", signed=True),
    "msg": Format("application/vnd.ms-outlook", "outlook", "msg", signed=True),
    "eml": Format("message/rfc822", "mail", "eml mht mhtml"),
    "html": Format("text/html", "html", "html htm xhtml"),
    "csv": Format("text/csv", "csv", "csv"),
    "tsv": Format("text/tab-separated-values", "csv", "tsv"),
    "json": Format("application/json", "json", "json"),
    "jsonl": Format("application/jsonl", "json", "jsonl ndjson"),
    "xml": Format("application/xml", "xml", "xml"),
    "markdown": Format("text/markdown", "markdown", "md markdown mdx"),
    "text": Format("text/plain", "text", f"txt text log rst adoc {_CODE}"),
}
_BY_EXTENSION = {ending: name for name, row in FORMATS.items() for ending in row.extensions.split()}
_BY_CONTENT_TYPE = {row.content_type: name for name, row in FORMATS.items() if not row.signed} | {
    "application/x-ndjson": "jsonl",
    "application/xhtml+xml": "html",
    "text/xml": "xml",
}
_READABLE_TYPES = {*_BY_CONTENT_TYPE, *(row.content_type for row in FORMATS.values())}
# Programs export HTML, MHTML and delimited text under these names, and Office opens them.
_LOOSELY_USED = frozenset(["doc", "xls", "rtf", "msg"])

ZIP = b"PK\x03\x04"
OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_SIGNATURES = {b"%PDF-": "pdf", b"{\\rtf": "rtf", ZIP: "zip", OLE: "ole"}
_SIGNED = re.compile(rb"[\xef\xbb\xbf\s]{0,8}(%s)" % b"|".join(map(re.escape, _SIGNATURES)))

_HTML = re.compile(rb"\s*(?:<\?xml[^>]*>\s*|<!--(?>.*?-->)\s*)*<(?:!doctype html|html|head|body|table)\b", re.I | re.S)
_TAG = re.compile(rb"</[a-z][a-z0-9]*>|<(?:br|div|h1|meta|p|script)[ />]", re.I)
_HEADERS = re.compile(rb"(?:[\w-]+:.*\n(?:[ \t].*\n)*){2,}")
_MAIL_HEADER = re.compile(rb"^(?:mime-version|message-id|received|return-path|from):", re.I | re.M)
_SNIFFED_BYTES = 4096


def is_readable_type(content_type: str | None) -> bool:
    """Whether this names a format that can be read."""
    return bool(content_type) and _bare(content_type or "") in _READABLE_TYPES


def _bare(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def identify(file: File) -> str:
    """A key of `FORMATS`, or `zip` or `ole` for a container that must be opened to tell.

    The content outranks the name, and the name outranks the claimed type, unless that is known to be right.
    """
    if signature := _SIGNED.match(file.data):
        return _SIGNATURES[signature[1]]
    named = _BY_EXTENSION.get(extension(file.name))
    claimed = _BY_CONTENT_TYPE.get(_bare(file.content_type)) if file.content_type else None
    if claimed and file.is_typed:
        return claimed
    if named and named not in _LOOSELY_USED and claimed != "html":
        return named
    # Without NULs and byte-order marks, the ASCII in any Unicode encoding can be matched.
    start = file.data[:_SNIFFED_BYTES].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    if _HTML.match(start):
        return "html"
    if named and named not in _LOOSELY_USED:
        return named
    if (headers := _HEADERS.match(start)) and _MAIL_HEADER.search(headers[0]):
        return "eml"
    if claimed and (claimed != "html" or _TAG.search(file.data)):
        return claimed
    return "xml" if start.startswith(b"<?xml") else "text"
