"""Confluence's storage format as plain HTML. No macro is run: one may bring in text that the reader may not see."""

import re
from collections import Counter
from html import escape
from html.parser import HTMLParser

_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.S)
_AS_HTML = {
    "ac:plain-text-body": "pre",
    "ac:rich-text-body": "div",
    "ac:layout-cell": "div",
    "ac:adf-content": "div",
    "ac:caption": "div",
    "ac:task-list": "ul",
    "ac:task": "li",
}
# Settings and bookkeeping, which no reader sees.
_SILENT = {"ac:adf-attribute", "ac:adf-parameter", "ac:placeholder", "ac:task-id", "ac:task-uuid", "ac:task-status"}
_EMPTY = {"br", "hr", "col", "img"}
_KEPT_ATTRIBUTES = {"colspan", "rowspan", "start", "alt"}
_LINK_TARGETS = ("ri:content-title", "ri:filename")


def to_html(title: str, storage: str) -> str:
    converter = _Converter()
    converter.feed(_CDATA.sub(lambda section: escape(section[1]), storage))
    converter.close()
    return f'<!DOCTYPE html><meta charset="utf-8"><title>{escape(title)}</title><body>{"".join(converter.pieces)}'


class _Converter(HTMLParser):
    """Lenient, since the format declares neither its prefixes nor its entities."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._open: list[tuple[str, str, bool]] = []
        """Each element's name, what ends it in HTML, and whether it is silent."""
        self._depths = Counter[str]()
        self._link_target = ""
        """What a link shows if it has no text of its own."""
        self._has_content = False
        """Whether the latest extension has given its text, which its fallback would repeat."""

    @property
    def _is_silent(self) -> bool:
        return bool(self._open) and self._open[-1][2]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        is_silent = self._is_silent or self._silences(tag, values)
        start, end = ("", "") if is_silent else self._translate(tag, values)
        self.pieces.append(start)
        if tag not in _EMPTY:
            self._open.append((tag, end, is_silent))
            self._depths[tag] += 1

    def handle_endtag(self, tag: str) -> None:
        while self._depths[tag]:
            name, end, _ = self._open.pop()
            self._depths[name] -= 1
            if name == "ac:link":
                end, self._link_target = escape(self._link_target), ""
            self.pieces.append(end)
            if name == tag:
                return

    def handle_data(self, data: str) -> None:
        if not self._is_silent:
            self.pieces.append(escape(data))
            self._link_target = "" if data.strip() else self._link_target

    def _silences(self, tag: str, values: dict[str, str]) -> bool:
        if tag in ("ac:adf-extension", "ac:adf-content"):
            self._has_content = tag == "ac:adf-content"
        if tag == "ac:parameter":
            return values.get("ac:name") != "title"
        return tag in _SILENT or tag in ("script", "style") or (tag == "ac:adf-fallback" and self._has_content)

    def _translate(self, tag: str, values: dict[str, str]) -> tuple[str, str]:
        if tag.startswith("ri:") and self._depths["ac:link"]:
            self._link_target = self._link_target or next((values[key] for key in _LINK_TARGETS if key in values), "")
        if tag in ("time", "ac:image", "ac:parameter"):
            return f" {escape(values.get('datetime') or values.get('ac:alt', ''))}", " "
        if ":" in (name := _AS_HTML.get(tag, tag)):
            return "", ""
        kept = "".join(f' {key}="{escape(value)}"' for key, value in values.items() if key in _KEPT_ATTRIBUTES)
        return f"<{name}{kept}>", f"</{name}>"
