"""Plain text and source code, and the decoding that every text format shares."""

import re

from pipelines_project.extraction.limits import Options
from pipelines_project.extraction.reading import counted, extracted
from pipelines_project.model.content import Extracted
from pipelines_project.model.errors import RecordError

_MOST_SHRINKAGE = 8  # CRLF in UTF-32 becomes one byte
# A payload that is wrapped over lines is taken only up to a closing bracket or quote, lest it take prose along.
_INLINE_FILE = re.compile(
    r"""data:[\w.+-]++\\?/[\w.+-]++(?:;(?!base64,)[\w=.-]++)*+
    (?:;base64,\s*+[A-Za-z0-9+/%\\]{40,}+(?:(?:[\r\n]\s*+[A-Za-z0-9+/]++)++(?==*+\s*+[)"'>]))?=*+
      |,%3[Cc][^\s)"]{40,}+)""",
    re.X,
)
_TERMINAL_ESCAPE = re.compile(rb"\x1b(?=[][\\]|\(B\x1b\[)")  # chardet takes many of these for a sign of binary


def read(data: bytes, kind: str, options: Options) -> Extracted:
    options.check_size(len(data) // _MOST_SHRINKAGE)
    return without_inline_files(extracted(decode(data, options.charset), kind))


def decode(data: bytes, declared: str | None = None) -> str:
    """Only what is valid neither in UTF-8 nor in its declared charset needs a guess, which is slow."""
    if b"\0" not in data and (declared or b"\x1b$" not in data):  # UTF-16 and ISO-2022 would pass for UTF-8
        # Beyond ASCII, nothing is UTF-8 by chance, so that outranks a stale declaration.
        for encoding in filter(None, (declared, "utf-8") if data.isascii() else ("utf-8", declared)):
            try:
                return data.decode(encoding).removeprefix("\ufeff")
            except UnicodeError, LookupError:
                continue
    import chardet

    sample = _TERMINAL_ESCAPE.sub(b" ", data)
    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data), compat_names=False)
    if found["encoding"] is None:
        raise RecordError(
            f"The file is binary ({found['mime_type'] or 'unknown type'}), in no format that can be read. "
            "Save it as PDF or text, or exclude it."
        )
    return data.decode(found["encoding"], "replace")


def without_inline_files(result: Extracted) -> Extracted:
    """Pictures and fonts in `data:` addresses."""
    if "data:" in result.text:
        result.text, number = _INLINE_FILE.subn("", result.text)
        result.left_out += counted(number, "inline file", "inline files")
    return result
