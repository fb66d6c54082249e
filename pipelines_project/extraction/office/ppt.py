"""PowerPoint 97 to 2003, slide by slide, which anydoc can't give. The records are those of [MS-PPT]."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise
from struct import Struct, unpack_from
from typing import NamedTuple

from pipelines_project.extraction.office import slides
from pipelines_project.extraction.office.compound import Compound
from pipelines_project.extraction.office.contents import Contents, comment, paragraphs, unread_objects
from pipelines_project.extraction.office.markdown import Markdown
from pipelines_project.extraction.office.parsing import parse


class Kind(IntEnum):
    SLIDE_ATOM = 0x03EF
    SLIDE_ENTRY = 0x03F3
    MARGIN_PLACEHOLDER = 0x0420
    PLACEHOLDER = 0x0BC3
    TEXT_HEADER = 0x0F9F
    WIDE_TEXT = 0x0FA0
    NARROW_TEXT = 0x0FA8
    STRING = 0x0FBA
    EMBEDDED = 0x0FCC
    SLIDE_LIST = 0x0FF0
    EDIT = 0x0FF5
    TAG_DATA = 0x138B
    COMMENT = 0x2EE0
    SHAPE = 0xF004


_HEADER = Struct("<HHI")
_SLIDES, _NOTES = 0, 2  # instances of SLIDE_LIST
_COMMENT_TEXT = 1  # an instance of STRING
_TITLES = (0, 6)  # kinds of text
_FURNITURE = range(7, 11)  # placeholders for the date, slide number, footer and header


class Record(NamedTuple):
    kind: int
    instance: int
    is_container: bool
    body: memoryview

    def children(self) -> Iterator[Record]:
        at = 0
        while at + _HEADER.size <= len(self.body):
            yield (child := _record(self.body, at))
            at += _HEADER.size + len(child.body)

    def descendants(self) -> Iterator[Record]:
        """Without page furniture."""
        for child in self.children():
            inner = list(child.descendants()) if child.is_container else []
            if child.kind != Kind.SHAPE or not any(map(_marks_furniture, inner)):
                yield child
                yield from inner


def read(data: bytes) -> Contents:
    document = parse(data, "ppt")  # names a password or damage
    compound = Compound(data)
    stream = memoryview(compound.read("PowerPoint Document"))
    edits = list(_edits(stream, int.from_bytes(compound.read("Current User")[16:20], "little")))
    if not edits:  # anydoc salvages the text of such a file
        return Contents(Markdown(document).body(), has_pictures=bool(document.assets))
    places = {key: place for edit in reversed(edits) for key, place in _directory(stream, edit)}
    root = _record(stream, places[unpack_from("<16xI", edits[0].body)[0]])

    def pages(instance: int) -> Iterator[tuple[int, list[Record]]]:
        """Each page's id, and its records: first its outline text, which follows its entry in the list."""
        lists = (each for each in root.children() if (each.kind, each.instance) == (Kind.SLIDE_LIST, instance))
        listed = [record for each in lists for record in each.children()]
        starts = [index for index, record in enumerate(listed) if record.kind == Kind.SLIDE_ENTRY]
        for start, end in pairwise([*starts, len(listed)]):
            key, page_id = unpack_from("<I8xI", listed[start].body)
            yield page_id, [*listed[start:end], *_record(stream, places[key]).descendants()]

    notes = dict(pages(_NOTES))
    blocks = slides.headed(_slide(records, notes) for _, records in pages(_SLIDES))
    objects = sum(record.kind == Kind.EMBEDDED for record in root.descendants())
    return Contents(blocks, unread_objects(objects), bool(document.assets))


def _slide(records: list[Record], notes: dict[int, list[Record]]) -> list[str]:
    notes_id = next((unpack_from("<16xI", each.body)[0] for each in records if each.kind == Kind.SLIDE_ATOM), 0)
    strings = (each for record in records if record.kind == Kind.COMMENT for each in record.children())
    comments = (each for each in strings if (each.kind, each.instance) == (Kind.STRING, _COMMENT_TEXT))
    spoken = (f"> {block.removeprefix('## ')}" for block in _texts(notes.get(notes_id, [])))
    return [*_texts(records), *spoken, *(comment(str(each.body, "utf-16-le", "replace")) for each in comments)]


def _texts(records: list[Record]) -> Iterator[str]:
    is_title = False
    for record in records:
        if record.kind == Kind.TEXT_HEADER:
            is_title = record.body[0] in _TITLES
        elif record.kind in (Kind.WIDE_TEXT, Kind.NARROW_TEXT):
            text = str(record.body, "utf-16-le" if record.kind == Kind.WIDE_TEXT else "latin-1", "replace")
            lines = paragraphs(line for line in text.replace("\v", " ").split("\r") if line != "*")  # a field's stub
            yield from [f"## {' '.join(lines)}"] if is_title and lines else lines


def _marks_furniture(record: Record) -> bool:
    return record.kind == Kind.MARGIN_PLACEHOLDER or (record.kind == Kind.PLACEHOLDER and record.body[4] in _FURNITURE)


def _edits(stream: memoryview, place: int) -> Iterator[Record]:
    """Newest first. A quick save appends to the file, and leaves what it replaced in it."""
    end = len(stream) - _HEADER.size
    while 0 < place < end and (edit := _record(stream, place)).kind == Kind.EDIT:
        yield edit
        end, place = place, unpack_from("<8xI", edit.body)[0]


def _directory(stream: memoryview, edit: Record) -> Iterator[tuple[int, int]]:
    """Where an edit put each object."""
    entries, at = _record(stream, unpack_from("<12xI", edit.body)[0]).body, 0
    while at < len(entries):
        count, first_key = divmod(unpack_from("<I", entries, at)[0], 1 << 20)
        yield from enumerate(unpack_from(f"<{count}I", entries, at + 4), start=first_key)
        at += 4 + 4 * count


def _record(stream: memoryview, at: int) -> Record:
    flags, kind, size = _HEADER.unpack_from(stream, at)
    start = at + _HEADER.size
    return Record(kind, flags >> 4, flags & 0xF == 0xF or kind == Kind.TAG_DATA, stream[start : start + size])
