"""One file to text, in this process."""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module

from msgspec.structs import replace

from pipelines_project.extraction.formats import FORMATS, charset_of, identify
from pipelines_project.extraction.limits import Options, damaged
from pipelines_project.extraction.outline import outline_of
from pipelines_project.model.content import Extracted, File
from pipelines_project.model.errors import RecordError, describe
from pipelines_project.model.text import as_title, clean

Reader = Callable[[bytes, str, Options], Extracted]
"""Takes a file's bytes and its key in `FORMATS`."""

MAX_LEFT_OUT = 50
_LEFT_OUT_LENGTH = 200
# Colours and cursor moves; window titles and link targets; character sets and keypad modes.
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[()][0AB]|[=>78M])?")


def read(file: File, options: Options) -> Extracted:
    try:
        return _read(file, options)
    except RecordError, MemoryError, ImportError:  # a broken install is not the file's fault
        raise
    except Exception as error:
        raise damaged(describe(error)) from None


def _read(file: File, options: Options) -> Extracted:
    kind = identify(file) if file.data else "text"
    if kind not in FORMATS:
        from pipelines_project.extraction.containers import look_inside

        kind = look_inside(file.data)
    if charset := charset_of(file.content_type):
        options = replace(options, charset=charset)
    result = _reader(kind)(file.data, kind, options)
    result.text = "" if result.text.isspace() else tidy(result.text)
    options.check_size(len(result.text) if result.text.isascii() else len(result.text.encode()))
    if result.title is not None:
        result.title = as_title(result.title) or None
    if not options.nesting:  # an inner file's are part of the outer one's
        result.outline = result.outline or outline_of(result.text, result.content_type)
        result.left_out = result.left_out and _bounded(result.left_out)
    return result


def _bounded(left_out: tuple[str, ...]) -> tuple[str, ...]:
    if len(left_out) > MAX_LEFT_OUT:
        left_out = (*left_out[: MAX_LEFT_OUT - 1], f"and {len(left_out) - MAX_LEFT_OUT + 1:,} more")
    return tuple(as_title(each)[:_LEFT_OUT_LENGTH] for each in left_out)


def counted(number: int, one: str, several: str) -> tuple[str, ...]:
    """For `left_out`."""
    return (f"{number:,} {one if number == 1 else several}",) if number else ()


def tidy(text: str) -> str:
    """Storable, with one kind of line end and no terminal codes."""
    if "\x1b" in text:
        text = _TERMINAL_CODE.sub("", text)
    return clean(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)


def extracted(text: str, kind: str, title: str | None = None) -> Extracted:
    return Extracted(text, FORMATS[kind].content_type, title)


@cache
def _reader(kind: str) -> Reader:
    reader: Reader = import_module(f"pipelines_project.extraction.readers.{FORMATS[kind].reader}").read
    return reader
