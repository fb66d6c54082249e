"""The table from format to reader, and how a file finds its row. Importing this loads no parser."""

import re
from typing import NamedTuple

from pipelines_project.extraction.kinds import POINTERS, extension
from pipelines_project.model.content import File, PlaceKind


class Format(NamedTuple):
    content_type: str
    reader: str
    """A module in `readers`."""
    extensions: str
    top_place: PlaceKind | None = None
    """What the highest headings of its text stand for. None if the text isn't Markdown."""
    signed: bool = False
    """Whether every sound file of this format starts with a signature."""
    version: int = 1
    """Raise it when files would give another text or title, and so should be read again. Mail and PDFs hold others."""


_OOXML = "application/vnd.openxmlformats-officedocument."
_ODF = "application/vnd.oasis.opendocument."
_CODE = (
    "c cc cfg conf cpp cs css erb go h hpp ini j2 java jinja js jsx kt lua pl ps1 py r rb rs scala sh sql svelte "
    "swift tex toml ts tsx vue yaml yml"
)

FORMATS = {
    "pdf": Format("application/pdf", "pdf", "pdf", signed=True, version=2),
    "docx": Format(
        f"{_OOXML}wordprocessingml.document", "office", "docx docm dotx dotm", "heading", signed=True, version=2
    ),
    "pptx": Format(
        f"{_OOXML}presentationml.presentation", "office", "pptx pptm ppsx potx", "slide", signed=True, version=2
    ),
    "xlsx": Format(f"{_OOXML}spreadsheetml.sheet", "office", "xlsx xlsm xlsb xltx", "sheet", signed=True, version=2),
    "doc": Format("application/msword", "office", "doc", "heading", signed=True, version=2),
    "ppt": Format("application/vnd.ms-powerpoint", "office", "ppt pps", "slide", signed=True, version=2),
    "xls": Format("application/vnd.ms-excel", "office", "xls", "sheet", signed=True, version=2),
    "odt": Format(f"{_ODF}text", "office", "odt ott", "heading", signed=True, version=2),
    "ods": Format(f"{_ODF}spreadsheet", "office", "ods", "sheet", signed=True, version=2),
    "odp": Format(f"{_ODF}presentation", "office", "odp", "slide", signed=True, version=2),
    "rtf": Format("application/rtf", "office", "rtf", "heading", signed=True, version=2),
    "epub": Format("application/epub+zip", "office", "epub", "heading", signed=True, version=2),
    "msg": Format("application/vnd.ms-outlook", "outlook", "msg", "heading", signed=True, version=2),
    "eml": Format("message/rfc822", "mail", "eml emlx mht mhtml", "heading", version=2),
    "mbox": Format("application/mbox", "mailbox", "mbox mbx", "heading", version=2),
    "html": Format("text/html", "html", "html htm xhtml", "heading", version=2),
    "csv": Format("text/csv", "csv", "csv", "heading", version=2),
    "tsv": Format("text/tab-separated-values", "csv", "tsv", "heading", version=2),
    "json": Format("application/json", "json", "json", version=2),
    "jsonl": Format("application/jsonl", "json", "jsonl ndjson", version=2),
    "ipynb": Format("application/x-ipynb+json", "notebook", "ipynb", "heading", version=2),
    "boxnote": Format("application/x-boxnote+json", "box_note", "boxnote", "heading"),
    "xml": Format("application/xml", "xml", "xml", version=2),
    "pointer": Format("application/internet-shortcut", "pointer", POINTERS, version=2),
    "markdown": Format("text/markdown", "markdown", "md markdown mdx", "heading", version=2),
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
_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid "
_SIGNATURES = {b"%PDF-": "pdf", b"{\\rtf": "rtf", ZIP: "zip", OLE: "ole", _LFS_POINTER: "pointer"}
_SIGNED = re.compile(rb"[\xef\xbb\xbf\s]{0,8}(%s)" % b"|".join(map(re.escape, _SIGNATURES)))

_HTML = re.compile(rb"\s*(?:<\?xml[^>]*>\s*|<!--(?>.*?-->)\s*)*<(?:!doctype html|html|head|body|table)\b", re.I | re.S)
_TAG = re.compile(rb"</[a-z][a-z0-9]*>|<(?:br|div|h1|meta|p|script)[ />]", re.I)
_HEADERS = re.compile(rb"(?:[\w-]+:.*\n(?:[ \t].*\n)*){2,}")
_MAIL_HEADER = re.compile(rb"^(?:mime-version|message-id|received|return-path|from):", re.I | re.M)
MAILBOX_SEPARATOR = rb"From (?=.*\d:\d\d).*\n(?=[\w-]+:)"
_MAILBOX = re.compile(MAILBOX_SEPARATOR)
_NOTEBOOK = re.compile(rb'\s*\{\s*"(?:cells":\s*\[\s*\{\s*"(?:cell_type|attachments)|nbformat)"')
_SNIFFED_BYTES = 4096


def is_readable_type(content_type: str | None) -> bool:
    """Whether this names a format that can be read."""
    return bool(content_type) and _bare(content_type or "") in _READABLE_TYPES


def charset_of(content_type: str | None) -> str | None:
    """The codec that a browser would take its `charset` for."""
    if not content_type or ";" not in content_type:
        return None
    from w3lib.encoding import http_content_type_encoding

    return http_content_type_encoding(content_type)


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
    if _MAILBOX.match(start):
        return "mbox"
    if _NOTEBOOK.match(start):
        return "ipynb"
    if claimed and (claimed != "html" or _TAG.search(file.data)):
        return claimed
    return "xml" if start.startswith(b"<?xml") else "text"
