import json

import pytest

from pipelines_project.extraction.limits import Options
from pipelines_project.extraction.reading import read
from pipelines_project.model.content import File
from pipelines_project.model.errors import RecordError


def node(kind, *content, **attrs):
    held = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    return {"type": kind, "attrs": attrs, "content": held}


def read_note(note):
    return read(File(name="a.boxnote", data=json.dumps(note).encode()), Options(10**6, False, 60, 2**30))


def test_a_note_keeps_its_structure_and_its_text_stays_text():
    def row(*cells):
        return node("table_row", *(node("table_cell", node("paragraph", cell)) for cell in cells))

    struck = {"type": "text", "text": "May", "marks": [{"type": "strikethrough"}]}
    bold = {"type": "text", "text": "ron", "marks": [{"type": "strong"}, {"type": "author_id"}]}
    tree = node(
        "doc",
        node("heading", "Birds", level=2),
        node("paragraph", "A he", bold, " in ", struck, node("hard_break"), "<script>x</script>", node("image")),
        node("check_list", node("check_list_item", node("paragraph", "Count"), checked=True)),
        node("table", row("Kind", "Seen"), row("Egret", "3")),
        node("a type to come", node("paragraph", "Kept")),
    )
    result = read_note({"doc": tree, "savepoint_metadata": {"allAuthorNames": {"1": "An author"}}})
    for piece in ("## Birds\n", "A heron in ~~May~~", r"\<script>x", "[x] Count", "| Egret | 3 |", "Kept"):
        assert piece in result.text
    assert "author" not in result.text and result.left_out == ("1 picture",)


def test_an_old_note_an_empty_one_and_a_damaged_one():
    assert read_note({"atext": {"text": "A heron\nAn egret\n", "attribs": "*0+7"}}).text == "A heron\nAn egret"
    assert read_note({"doc": node("doc", node("paragraph"))}).text == ""
    with pytest.raises(RecordError, match="has no body"):
        read_note(["doc"])
