"""Read aliases and group memberships from CSV."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from pipelines_project.access.identities import indirect_joins, is_address
from pipelines_project.extraction.readers.text import decode
from pipelines_project.model.access import MAX_NAME_LENGTH, principal
from pipelines_project.model.errors import ConfigError, RecordError
from pipelines_project.store.identities import Pair

COLUMNS = ("relation", "from", "to")
RELATIONS = {
    "alias": ("user", "user"),
    "member": ("user", "group"),
    "subgroup": ("group", "group"),
    "group_alias": ("group", "group"),
}
_HEADER = re.compile("(?<![^\r\n])" + "".join(rf"(?=[^\r\n]*\b{name}\b)" for name in COLUMNS) + "[^\r\n]*", re.I)
# A name that was pasted from a page or a mail brings these along, and would be another name that looks the same.
_UNUSUAL_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f]")
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_CONTROL = re.compile("[\\x00-\\x1f\\x7f]")


def read_links(path: Path) -> set[Pair]:
    """All of the file, or an error that names the line."""
    try:
        text = decode(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"Can't read {path}: {error.strerror}") from None
    except RecordError:
        raise ConfigError(f"{path.name} isn't text. Save it as CSV.") from None
    text = unicodedata.normalize("NFC", _UNUSUAL_SPACE.sub(" ", _INVISIBLE.sub("", text)))
    heading = _HEADER.search(text)
    delimiter = max(",;\t|", key=(heading[0] if heading else "").count)
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = (cells for line in lines if any(cells := [cell.strip() for cell in line]))
    links: set[Pair] = set()
    line_of_alias: dict[Pair, int] = {}
    try:
        header = _header(rows)
        for cells in rows:
            if [cell.lower() for cell in cells] == header:  # exports that were joined each have one
                continue
            if any(cells[len(header) :]):
                raise ValueError("there are more cells than columns. Quote a name that holds the delimiter.")
            row = dict(zip(header, cells, strict=False))
            relation, first, second = (row.get(name, "") for name in COLUMNS)
            links.add(link := _link(relation.lower(), first, second))
            if relation.lower().endswith("alias"):
                line_of_alias.setdefault(link, lines.line_num)
    except (ValueError, csv.Error) as error:
        raise ConfigError(f"{path.name}, line {lines.line_num or 1}: {error}") from None
    if refusal := min(_shared_ids(line_of_alias), key=lambda refusal: refusal[0], default=None):
        raise ConfigError(f"{path.name}, line {refusal[0]}: {refusal[1]}")
    return links | {(other, one) for one, other in line_of_alias}


def _header(rows: Iterator[list[str]]) -> list[str]:
    """Pass over a title, a note or Excel's `sep=;`, but never over a link."""
    for cells in rows:
        names = [cell.lower() for cell in cells]
        if set(COLUMNS) <= set(names):
            if any(names.count(name) > 1 for name in COLUMNS):
                raise ValueError(f"the header should name each of {', '.join(COLUMNS)} once")
            return names
        if not RELATIONS.keys().isdisjoint(names):
            break
    raise ValueError(f"a header that names the columns {', '.join(COLUMNS)} should come before the first link")


def _link(relation: str, first: str, second: str) -> Pair:
    if relation not in RELATIONS:
        raise ValueError(f"`relation` should be one of {', '.join(RELATIONS)}")
    if not all(0 < len(name) <= MAX_NAME_LENGTH for name in (first, second)):
        raise ValueError(f"`from` and `to` should each have 1 to {MAX_NAME_LENGTH} characters")
    if _CONTROL.search(first + second):
        raise ValueError("a name holds a line break or another control character")
    first_kind, second_kind = RELATIONS[relation]
    return principal(first_kind, first), principal(second_kind, second)


def _shared_ids(line_of_alias: Mapping[Pair, int]) -> Iterator[tuple[int, str]]:
    """Aliases work both ways, so an account that two people share would give each the other's documents."""
    for alias, (one, other) in indirect_joins(list(line_of_alias)):
        yield (
            line_of_alias[alias],
            f"this joins `{_name(one)}` and `{_name(other)}` through another id, so each would gain the other's"
            " documents. Remove the row, or if they are the same, pair the two addresses in a row of their own.",
        )
    # A shared mailbox is itself an address, and people may be named without one.
    owners: dict[str, str] = {}
    for (one, other), line in line_of_alias.items():
        if is_address(other) and ":" in _name(one):  # a source's id, written before its owner's address
            continue
        owner = owners.setdefault(other, one)
        if owner != one and (owner, one) not in line_of_alias and (one, owner) not in line_of_alias:
            yield line, f"`{_name(other)}` is already an alias of `{_name(owner)}`"


def _name(of_principal: str) -> str:
    return of_principal.partition(":")[2]
