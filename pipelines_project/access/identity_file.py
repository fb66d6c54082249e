"""Read aliases and group memberships from CSV."""

import csv
import io
from pathlib import Path

from pipelines_project.access.identities import MAX_NAME_LENGTH
from pipelines_project.extraction.readers.text import decode
from pipelines_project.model.access import principal
from pipelines_project.model.errors import ConfigError, RecordError
from pipelines_project.store.identities import Link

COLUMNS = ("relation", "from", "to")
RELATIONS = {
    "alias": ("user", "user"),
    "member": ("user", "group"),
    "subgroup": ("group", "group"),
    "group_alias": ("group", "group"),
}


def read_links(path: Path) -> set[Link]:
    """All of the file, or an error that names the line."""
    try:
        text = decode(path.read_bytes()).removeprefix("\ufeff")
    except OSError as error:
        raise ConfigError(f"Can't read {path}: {error.strerror}") from None
    except RecordError:
        raise ConfigError(f"{path.name} isn't text. Save it as CSV.") from None
    delimiter = max(",;\t", key=text.lstrip()[:200].partition("\n")[0].count)
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = (cells for line in lines if any(cells := [cell.strip() for cell in line]))
    links: set[Link] = set()
    alias_of: dict[str, str] = {}
    try:
        header = [name.lower() for name in next(rows, [])]
        if not set(COLUMNS) <= set(header):
            raise ValueError(f"the header should name the columns {', '.join(COLUMNS)}")
        for cells in rows:
            if any(cells[len(header) :]):
                raise ValueError("there are more cells than columns. Quote a name that holds the delimiter.")
            row = dict(zip(header, cells, strict=False))
            relation, first, second = (row.get(name, "") for name in COLUMNS)
            links |= _links(relation, first, second, alias_of)
    except (ValueError, csv.Error) as error:
        raise ConfigError(f"{path.name}, line {lines.line_num}: {error}") from None
    return links


def _links(relation: str, first: str, second: str, alias_of: dict[str, str]) -> set[Link]:
    if (relation := relation.lower()) not in RELATIONS:
        raise ValueError(f"`relation` should be one of {', '.join(RELATIONS)}")
    if not all(0 < len(name) <= MAX_NAME_LENGTH for name in (first, second)):
        raise ValueError(f"`from` and `to` should each have 1 to {MAX_NAME_LENGTH} characters")
    one, other = map(principal, RELATIONS[relation], (first, second))
    if not relation.endswith("alias"):
        return {(one, other)}
    # Aliases work both ways, so an account that two people share would give each the other's documents.
    if alias_of.setdefault(other, one) != one:
        raise ValueError(f"`{second}` is already an alias of `{alias_of[other].partition(':')[2]}`")
    return {(one, other), (other, one)}
