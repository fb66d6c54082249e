"""The built-in judge: is this text, or the debris of a failed decoding?"""

import re
from typing import NamedTuple

from pipelines_project.agents.contract import InstantAgent, Task, Verdict

# Line breaks and the escapes of coloured logs are ordinary.
_CONTROLS = bytes([*range(0x09), *range(0x0E, 0x1B), *range(0x1C, 0x20), 0x7F])
_FEWEST_CHARACTERS = 3


def _continuation_bytes(*misread_as: str) -> str:
    """A pattern for what UTF-8's trailing bytes look like in other encodings."""
    return "[" + "".join(bytes(range(0x80, 0xC0)).decode(encoding, "ignore") for encoding in misread_as) + "]"


_WESTERN = _continuation_bytes("latin-1", "cp1252")
_CYRILLIC = _continuation_bytes("cp1251")
_MISREAD = f"(?:[Â-ß]{_WESTERN}|[à-ï]{_WESTERN}{{2}})"
_PRIVATE = "[\ue000-\uf8ff\U000f0000-\U0010ffff]"


class _Fault(NamedTuple):
    description: str
    tolerated_share: float
    pattern: re.Pattern[str]


_FAULTS = [
    _Fault(description, share, re.compile(pattern))
    for description, share, pattern in [
        ("characters that couldn't be decoded", 0.05, "[\ufffd\ufffe\uffff\ud800-\udfff]+"),
        # One misread sequence can be real text, as in German `ß“`, so most count only in runs.
        ("UTF-8 read in another encoding (mojibake)", 0.02, f"{_MISREAD}{{2,}}|(?:[ÂÃÄÅ]|â€|ðŸ{_WESTERN}){_WESTERN}"),
        ("UTF-8 read in another encoding (mojibake)", 0.1, f"(?:[\u0420\u0421]{_CYRILLIC}){{3,}}"),
        ("another script read as Latin letters (mojibake)", 0.3, "[À-ÿ]{5,}"),
        ("control characters", 0.05, f"[{_CONTROLS.decode()}\x80-\x9f]+"),
        # A lone one is a bullet or an icon.
        ("private-use characters, from a font with no Unicode map", 0.1, f"{_PRIVATE}(?: ?{_PRIVATE})+"),
        ("glyph numbers, from a PDF font with no Unicode map", 0.2, r"\(cid:\d+\)"),
        ("question marks in place of letters", 0.4, r"(?<![\w?])\?{3,}"),
    ]
]
_NEVER_TEXT = "\x80-\x9f\ud800-\uf8ff\ufffd-\uffff\U000f0000-\U0010ffff"
# Every fault outside ASCII holds a match, and ordinary text seldom does. One leading class makes the search quick.
_SUSPECT = re.compile(f"[{_NEVER_TEXT}À-ÿ\u0420\u0421](?:(?<=[{_NEVER_TEXT}])|{_WESTERN}|{_CYRILLIC}|[À-ÿ]{{4}})")


class Quality(InstantAgent[Verdict]):
    fingerprint = "quality"
    reads_source = False

    def answer_one(self, task: Task) -> Verdict:
        text = task.indexed_text
        if _deserves_a_look(text):
            for description, tolerated_share, pattern in _FAULTS:
                garbled = sum(match.end() - match.start() for match in pattern.finditer(text))
                if garbled >= _FEWEST_CHARACTERS and garbled > tolerated_share * len(text):
                    return Verdict(False, f"The text is garbled: {garbled * 100 // len(text)} % of it is {description}")
        return Verdict(True, "The text is readable")


def _deserves_a_look(text: str) -> bool:
    data = text.encode(errors="surrogatepass")
    if len(data.translate(None, _CONTROLS)) < len(data) or "(cid:" in text or "???" in text:
        return True
    return not text.isascii() and _SUSPECT.search(text) is not None
