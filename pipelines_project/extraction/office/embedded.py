"""Files inside an Office or OpenDocument file, which a reader opens with a double click."""

import posixpath
import re
from collections.abc import Iterator

from pipelines_project.extraction import reading
from pipelines_project.extraction.formats import OLE
from pipelines_project.extraction.kinds import is_media
from pipelines_project.extraction.limits import LimitError, Options
from pipelines_project.extraction.office.compound import Compound
from pipelines_project.extraction.office.contents import Contents
from pipelines_project.extraction.office.package import Package
from pipelines_project.extraction.outline import as_section
from pipelines_project.model.content import File
from pipelines_project.model.errors import RecordError

_OBJECT = re.compile(r"(?:word|ppt|xl)/embeddings/[^/]+|Object \d+")
_CHART = re.compile(r"\w+/charts/[^/]+\.xml")
# Windows' wrapper of any file: its name, its two paths, and then its size.
_WRAPPER = re.compile(rb".{6}([^\0]*)\0[^\0]*\0.{8}[^\0]*\0(.{4})", re.S)


def add_to(contents: Contents, package: Package, options: Options) -> None:
    """One that can't be read is named, and doesn't fail the file that holds it."""
    for name in _objects(package):
        file = File(posixpath.basename(name), package.read(name))
        try:
            file = _unwrapped(file)
            inner = None if is_media(file.name) else reading.read(file, options.nested())
        except LimitError:
            raise
        except RecordError, OSError:
            inner = None
        if inner:
            contents.blocks.append(as_section(inner, 2))
            options.check_size(sum(map(len, contents.blocks)))
        missing = inner.left_out if inner else ["can't be read"]
        contents.left_out += tuple(f"embedded object {file.name}: {each}" for each in missing)


def _objects(package: Package) -> Iterator[str]:
    if objects := list(filter(_OBJECT.fullmatch, package.names)):
        # A chart's workbook only repeats the chart's figures.
        charted = {
            link.part for name in filter(_CHART.fullmatch, package.names) for link in package.links(name).values()
        }
        yield from (name for name in objects if name not in charted)


def _unwrapped(file: File) -> File:
    if not file.data.startswith(OLE):
        return file
    compound = Compound(file.data)
    if wrapper := _WRAPPER.match(wrapped := compound.read("\x01Ole10Native")):
        size = int.from_bytes(wrapper[2], "little")
        return File(wrapper[1].decode("cp1252", "replace"), wrapped[wrapper.end() : wrapper.end() + size])
    return File(file.name, compound.read("Package", "CONTENTS") or file.data)
