"""A record's content on its way from bytes to chunks."""

from typing import Literal, NamedTuple

from msgspec import Struct, json

PlaceKind = Literal["heading", "sheet", "slide", "table"]


class File(Struct, gc=False):
    name: str
    data: bytes
    content_type: str | None = None
    """As the source claims it; it may be wrong."""
    is_typed: bool = False
    """Whether `content_type` outranks the name."""


class Place(NamedTuple):
    """A part of a text's structure, by its offsets in the text."""

    kind: PlaceKind
    start: int
    end: int
    """`text[start:end]` is the heading's words, the sheet's or slide's name, or the table's header row."""
    until: int
    """Where the section or the table ends."""
    level: int = 0
    """From 1 for the highest heading. A table has none."""
    label: str = ""
    """The words of a PDF's bookmark, if its page lacks them."""

    def words(self, text: str) -> str:
        return self.label or text[self.start : self.end]


class Extracted(Struct, gc=False):
    text: str
    content_type: str
    title: str | None = None
    page_starts: tuple[int, ...] = ()
    """The offset in `text` of each page, for formats that have pages."""
    unread_pages: tuple[int, ...] = ()
    """Pages, counted from 1, that hold only a picture."""
    left_out: tuple[str, ...] = ()
    """What the file holds and the text lacks, such as "attachment scan.tif: can't be read". Short, and few."""
    outline: tuple[Place, ...] = ()
    """In the order of the text."""


class Layout(Struct, omit_defaults=True, gc=False):
    """What is known of a text besides its characters."""

    content_type: str
    title: str | None = None
    page_starts: tuple[int, ...] = ()
    unread_pages: tuple[int, ...] = ()
    left_out: tuple[str, ...] = ()
    outline: tuple[Place, ...] = ()

    @classmethod
    def of(cls, extracted: Extracted) -> Layout:
        return cls(
            extracted.content_type,
            extracted.title,
            extracted.page_starts,
            extracted.unread_pages,
            extracted.left_out,
            extracted.outline,
        )


read_layout = json.Decoder(Layout).decode


class Section(NamedTuple):
    start: int
    headings: str | None
    table_header: str | None


class Chunk(Struct, gc=False):
    content: str
    hash: str
    pages: tuple[tuple[int, int], ...] = ()
    """Each page that the chunk touches, with the offset in `content` where it starts."""
    sections: tuple[Section, ...] = ()
    """Likewise. Empty if it is under no heading and in no table."""
    words: str | None = None
    """Its indexed form, if that was worked out ahead."""
