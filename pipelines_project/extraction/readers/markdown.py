"""Markdown, as written, without its inline pictures."""

import re

from pipelines_project.extraction.limits import Options
from pipelines_project.extraction.outline import FRONT_MATTER
from pipelines_project.extraction.readers import text
from pipelines_project.extraction.reading import tidy
from pipelines_project.model.content import Extracted

_TITLE_FIELD = re.compile(r"^title *[:=](.*(?:\n+[ \t].*)*)", re.M)
_HEADING = re.compile(r"\s*#{1,2}[ \xa0](.+)")
_LONGEST_FIELD = 2000


def read(data: bytes, kind: str, options: Options) -> Extracted:
    result = text.read(data, kind, options)
    result.text = tidy(result.text)
    front = FRONT_MATTER.match(result.text)
    field = front and _TITLE_FIELD.search(front["fields"])
    title = _value(field[1][:_LONGEST_FIELD].strip()) if field else None
    result.title = title or opening_heading(result.text, front.end() if front else 0)
    return result


def opening_heading(markdown: str, start: int = 0) -> str | None:
    heading = _HEADING.match(markdown, start)
    return heading[1].strip("* ") if heading else None


def _value(written: str) -> str | None:
    """People write colons and hashes in a bare title, whatever YAML makes of them, so that is taken as it is."""
    if not written.startswith((">", "|", '"', "'")):
        return None if written in ("~", "null") else written
    import yaml

    try:
        return str(yaml.load(written, yaml.BaseLoader)).strip()
    except yaml.YAMLError, RecursionError:
        return written
