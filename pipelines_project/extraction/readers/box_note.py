"""Box Notes, as Markdown. Only the note's body is read, not the authors and history that its file also holds."""

import json
from collections.abc import Iterator
from html import escape

from pipelines_project.extraction.limits import Options, damaged
from pipelines_project.extraction.readers import html
from pipelines_project.extraction.readers.text import decode
from pipelines_project.extraction.reading import counted, extracted
from pipelines_project.model.content import Extracted
from pipelines_project.model.text import Json

_TAGS = {
    "paragraph": "p",
    "bullet_list": "ul",
    "check_list": "ul",
    "ordered_list": "ol",
    "list_item": "li",
    "check_list_item": "li",
    "blockquote": "blockquote",
    "call_out_box": "blockquote",
    "code_block": "pre",
    "table": "table",
    "table_row": "tr",
    "table_header": "th",
    "table_cell": "td",
}
_PICTURE = "<img>"


def read(data: bytes, kind: str, options: Options) -> Extracted:
    try:
        note = json.loads(decode(data), strict=False)
    except json.JSONDecodeError:
        raise damaged("the Box Note is not valid JSON") from None
    match note:
        case {"doc": dict(tree)}:
            pieces = list(_as_html(tree))
            result = extracted(html.to_markdown("".join(pieces)).text, kind)
            result.left_out = counted(pieces.count(_PICTURE), "picture", "pictures")
            return result
        case {"atext": {"text": str(text)}}:  # before August 2022
            return extracted(text.strip(), kind)
    raise damaged("the Box Note has no body")


def _as_html(node: Json) -> Iterator[str]:
    """A node of an unknown type gives what it holds."""
    kind, attributes = node.get("type", ""), node.get("attrs") or {}
    tag, spans = _TAGS.get(kind, "div"), ""
    if "text" in node:
        is_struck = any(mark.get("type") == "strikethrough" for mark in node.get("marks") or ())
        yield f"<del>{escape(node['text'])}</del>" if is_struck else escape(node["text"])
        return
    if kind in ("hard_break", "image"):
        yield _PICTURE if kind == "image" else "<br>"
        return
    if kind == "heading":
        tag = f"h{min(max(int(attributes.get('level') or 1), 1), 6)}"
    elif tag in ("th", "td"):
        spans = "".join(f' {span}="{int(attributes.get(span) or 1)}"' for span in ("colspan", "rowspan"))
    yield f"<{tag}{spans}>"
    if kind == "check_list_item":
        yield f'<input type="checkbox"{" checked" if attributes.get("checked") else ""}>'
    for child in node.get("content") or ():
        yield from _as_html(child)
    yield f"</{tag}>"
