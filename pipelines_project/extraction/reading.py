"""One file to text, in this process."""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from pipelines_project.extraction.formats import FORMATS, identify
from pipelines_project.extraction.limits import Options, damaged
from pipelines_project.model.content import Extracted, File
from pipelines_project.model.errors import RecordError, describe
from pipelines_project.model.text import as_title, clean

Reader = Callable[[bytes, str, Options], Extracted]
"""Takes a file's bytes and its key in `FORMATS`."""


def read(file: File, options: Options) -> Extracted:
    try:
        return _read(file, options)
    except (RecordError, MemoryError, ImportError):  # a broken install is not the file's fault
        raise
    except Exception as error:
        raise damaged(describe(error)) from None


def _read(file: File, options: Options) -> Extracted:
    kind = identify(file) if file.data else "text"
    if kind not in FORMATS:
        from pipelines_project.extraction.containers import look_inside

        kind = look_inside(file.data)
    result = _reader(kind)(file.data, kind, options)
    result.text = "" if result.text.isspace() else tidy(result.text)
    options.check_size(len(result.text) if result.text.isascii() else len(result.text.encode()))
    if result.title is not None:
        result.title = as_title(result.title) or None
    return result


def tidy(text: str) -> str:
    """Storable, with one kind of line end."""
    return clean(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)


def extracted(text: str, kind: str, title: str | None = None) -> Extracted:
    return Extracted(text, FORMATS[kind].content_type, title)


@cache
def _reader(kind: str) -> Reader:
    reader: Reader = import_module(f"pipelines_project.extraction.readers.{FORMATS[kind].reader}").read
    return reader
