"""Read a file of questions, each with the record that answers it."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from pipelines_project.extraction.readers.text import decode
from pipelines_project.model.errors import ConfigError, RecordError
from pipelines_project.search import MAX_QUERY_LENGTH

MAX_BYTES = 64 << 20


class Question(NamedTuple):
    text: str
    records: list[str]
    """Any of them is right, as is any of the answers and of the pages."""
    answers: list[str]
    pages: list[int]


def read_questions(path: Path) -> list[Question]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise RecordError(f"it is larger than {MAX_BYTES:,} bytes")
        text = decode(data).removeprefix("\ufeff")
    except (OSError, RecordError) as error:
        raise ConfigError(f"Can't read {path}: {getattr(error, 'strerror', error)}") from None
    questions, line = [], 0
    try:
        for line, row in (_json_rows if text.lstrip().startswith(("{", "[")) else _csv_rows)(text):  # noqa: B007
            questions.append(_question(row))
    except (ValueError, csv.Error) as error:
        raise ConfigError(f"{path.name}{f', line {line}' if line else ''}: {error}") from None
    if not questions:
        raise ConfigError(f"{path.name} has no questions")
    return questions


def _json_rows(text: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            yield number, _parsed(line)


def _csv_rows(text: str) -> Iterator[tuple[int, Any]]:
    """The header is the first row that names both columns, under whichever separator makes it so."""
    for separator in ",;\t":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        headers = ([cell.strip().lower() for cell in row] for row in rows)
        if header := next((each for each in headers if {"question", "record"} <= set(each)), None):
            for row in rows:
                if any(cell.strip() for cell in row[len(header) :]):
                    yield rows.line_num, "it has more cells than the header. Quote any that holds the separator"
                elif any(cell.strip() for cell in row):
                    yield rows.line_num, {name: _cell(name, cell) for name, cell in zip(header, row, strict=False)}
            return
    raise ValueError("it should be JSON Lines, or CSV with the columns `question` and `record`")


def _cell(name: str, cell: str) -> Any:
    listed = name != "question" and cell.strip().startswith("[") and _parsed(cell)
    return listed if isinstance(listed, list) else cell


def _parsed(text: str) -> Any:
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        value = None
    return value if isinstance(value, dict | list) else "it isn't a JSON object"


def _question(row: Any) -> Question:
    if not isinstance(row, dict):
        raise ValueError(row if isinstance(row, str) else "it isn't a JSON object. Put one on each line")
    texts, records, answers, pages = (_texts(row, name) for name in ("question", "record", "answer", "page"))
    if len(texts) != 1 or len(texts[0]) > MAX_QUERY_LENGTH:
        raise ValueError(f"`question` should be a text of 1 to {MAX_QUERY_LENGTH:,} characters")
    if not records:
        raise ValueError("`record` should be a record's id or path, or a list of them")
    numbers = [page.removesuffix(".0") for page in pages]  # as a spreadsheet may save one
    if not all(number.isdecimal() and int(number) for number in numbers):
        raise ValueError("`page` should be a number from 1, or a list of them")
    return Question(texts[0], records, answers, list(map(int, numbers)))


def _texts(row: dict[str, Any], name: str) -> list[str]:
    values = given if isinstance(given := row.get(name), list) else [] if given is None else [given]
    if not all(type(each) in (str, int, float) for each in values):
        raise ValueError(f"`{name}` should be text or a number, or a list of those")
    return [text for each in values if (text := normalize("NFC", str(each)).strip())]
