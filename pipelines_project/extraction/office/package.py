"""The ZIP package of an Office, OpenDocument or EPUB file."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from io import BytesIO
from typing import NamedTuple
from urllib.parse import unquote
from xml.parsers import expat
from zipfile import ZipFile

from lxml import etree

from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.extraction.limits import LimitError

type Element = etree.Element

_TEXT_PART = re.compile(r"(?:xl/worksheets|ppt/slides|ppt/notesSlides)/[^/]+\.xml|word/\w+notes\.xml")
_MEDIA_PART = re.compile(r"(?:word|ppt|xl)/media/.|(?:Pictures|Media)/.")
_BULKY_BYTES = 64 << 20
_UNPACKED_BYTES = 2 * MAX_FILE_BYTES


class Link(NamedTuple):
    kind: str
    part: str


class Package:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._zip = ZipFile(BytesIO(data))
        self._parts: dict[str, bytes] = {}
        self.names = dict.fromkeys(self._zip.namelist()).keys()
        self._media = {name for name in self.names if _MEDIA_PART.match(name)}
        if sum(part.file_size for part in self._zip.infolist() if part.filename not in self._media) > _UNPACKED_BYTES:
            raise LimitError(f"The file unpacks to over the limit of {_UNPACKED_BYTES >> 20} MiB. Split it.")

    @property
    def has_pictures(self) -> bool:
        return bool(self._media)

    @cached_property
    def main(self) -> str:
        """The part that an Office file starts from."""
        usual = ("word/document.xml", "ppt/presentation.xml", "xl/workbook.xml", "xl/workbook.bin")
        return next(filter(self.names.__contains__, usual), None) or self.linked("", "officeDocument")[0]

    def read(self, name: str) -> bytes:
        if name not in self._parts:
            self._parts[name] = self._zip.read(name)
        return self._parts[name]

    def tree(self, name: str) -> Element:
        return etree.fromstring(self.read(name), etree.XMLParser(resolve_entities=False, remove_comments=True))

    def links(self, name: str) -> dict[str, Link]:
        """The parts that this one refers to, by the reference's id."""
        folder, base = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{base}.rels")
        links = {}
        for link in self.tree(listing) if listing in self.names else ():
            target = posixpath.normpath(posixpath.join("/", folder, link.get("Target", ""))).lstrip("/")
            if (part := self._spellings.get(unquote(target).lower())) and link.get("TargetMode") != "External":
                links[link.get("Id", "")] = Link(link.get("Type", "").rpartition("/")[2], part)
        return links

    def linked(self, name: str, *kinds: str) -> list[str]:
        return list(dict.fromkeys(link.part for link in self.links(name).values() if link.kind in kinds))

    def listed(self, tag: str) -> Iterator[tuple[Element, str | None]]:
        """The main part's entries for its sheets or slides, each with its own part."""
        links = self.links(self.main)
        for entry in self.tree(self.main).iterfind(f"{{*}}*/{{*}}{tag}"):
            link = links.get(next((value for key, value in entry.items() if key.endswith("}id")), ""))
            yield entry, link.part if link else None

    def edited(self, changes: Mapping[str, bytes]) -> bytes:
        """Also without bulky media: anydoc keeps every picture and film in memory, and refuses too many."""
        if not changes and sum(self._zip.getinfo(name).file_size for name in self._media) < _BULKY_BYTES:
            return self._data
        copy = BytesIO()
        with ZipFile(copy, "w") as package:
            for name in self.names:
                package.writestr(name, b"" if name in self._media else changes.get(name) or self.read(name))
        return copy.getvalue()

    def check_parts(self) -> None:
        """Raise if a slide, sheet or chapter is damaged, since anydoc skips it without a word."""
        for name in self.names:
            if _TEXT_PART.fullmatch(name):
                expat.ParserCreate().Parse(self.read(name), True)
            elif name.endswith((".htm", "html")):
                self.read(name)  # a chapter needn't be well-formed, but its checksum must hold

    def title(self) -> str | None:
        name = next((name for name in ("docProps/core.xml", "meta.xml") if name in self.names), None)
        return name and self.tree(name).findtext(".//{*}title")

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {unquote(name).lower(): name for name in self.names}


def lines(element: Element) -> Iterator[str]:
    """The paragraphs within an element of Word's or of a drawing."""
    etree.strip_elements(element, "{*}Fallback", "{*}rt", "{*}pPr", with_tail=False)
    for paragraph in element.iter("{*}p"):
        pieces = paragraph.iter("{*}t", "{*}tab", "{*}ptab", "{*}br")
        own = (piece for piece in pieces if next(piece.iterancestors("{*}p")) is paragraph)  # not its text boxes'
        yield "".join(piece.text or ("" if piece.tag.endswith("}t") else " ") for piece in own)
