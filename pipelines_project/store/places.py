"""The keyword index of what places a chunk: its document's name, title and folders, and its headings and table header.

Chunks are shared between documents, so these words are kept apart from theirs, under keys that name the document.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import select

from pipelines_project.model.content import Section
from pipelines_project.model.document import PRIVATE_FOLDERS
from pipelines_project.model.words import name_form
from pipelines_project.store.database import Transaction
from pipelines_project.store.tables import documents

SLOTS = 1 << 22
"""A key is the document's id times this, plus one of the slots below."""
NAME, PRIVATE_PATH, FIRST_CHUNK = range(3)


def name(tx: Transaction, named: Iterable[tuple[int, str | None, str | None, str | None]]) -> None:
    """Each is a document that has no name here yet, with its title, path and source's type."""
    rows = []
    for number, title, path, source in named:
        folders, _, file = (path or "").rpartition("/")
        if folders and source in PRIVATE_FOLDERS:
            rows.append((number * SLOTS + PRIVATE_PATH, name_form(folders)))
            folders = ""
        words = (
            f"{folders} {_without_extension(file or title or '')} {title if file and title and title != file else ''}"
        )
        rows.append((number * SLOTS + NAME, name_form(words)))
    tx.words.add_places(sorted(rows))


def rename(tx: Transaction, ids: Collection[int]) -> None:
    """To what their rows now say."""
    if ids:
        _remove(tx, ids, NAME, PRIVATE_PATH)
        named = select(*documents.c["id", "title", "path", "connector_id"])
        name(tx, tx.tuples(named.where(tx.among(documents.c.id, ids))))


def add_sections(tx: Transaction, by_chunk: Mapping[tuple[int, int], Sequence[Section]]) -> None:
    """By document and chunk index. Only a chunk's first section began outside it, so only that adds words."""
    rows = [
        (number * SLOTS + FIRST_CHUNK + index, name_form(words))
        for (number, index), (first, *_) in by_chunk.items()
        if (words := " ".join(filter(None, first[1:])))
    ]
    tx.words.add_places(sorted(rows))


def forget_sections(tx: Transaction, ids: Collection[int]) -> None:
    _remove(tx, ids, FIRST_CHUNK, SLOTS - 1)


def forget(tx: Transaction, ids: Collection[int]) -> None:
    _remove(tx, ids, NAME, SLOTS - 1)


def _remove(tx: Transaction, ids: Collection[int], first: int, last: int) -> None:
    if ids:
        tx.words.remove_places([(each * SLOTS + first, each * SLOTS + last) for each in sorted(ids)])


def _without_extension(file: str) -> str:
    stem, _, ending = file.rpartition(".")
    return stem if stem and len(ending) <= 5 and ending[:1].isalpha() and ending.isalnum() else file
