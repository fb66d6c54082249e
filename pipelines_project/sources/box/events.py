"""The account's event stream, as hints about which files and folders to look at again."""

import time
from collections.abc import Iterator

from pipelines_project.model.text import Json
from pipelines_project.sources.box.api import BoxApi
from pipelines_project.sources.box.items import key_of
from pipelines_project.sources.drives.api import RefusedError
from pipelines_project.sources.drives.drive import CursorExpiredError

_KEPT_SECONDS = 13 * 24 * 3600
"""Box may drop events after two weeks without saying so. So a cursor holds its date too."""
_HARMLESS = ("ITEM_DOWNLOAD", "ITEM_PREVIEW", "ITEM_OPEN", "ITEM_SYNC", "ITEM_UNSYNC", "COMMENT_", "TASK_", "LOCK_")


def present(api: BoxApi) -> str:
    return f"{_page(api, 'now')['next_stream_position']} {time.time():.0f}"


def touched_since(api: BoxApi, cursor: str) -> tuple[list[str], str]:
    """The keys of the items that events name, each once, and the next cursor."""
    (position, date), now = cursor.split(), time.time()
    if now - float(date) > _KEPT_SECONDS:
        raise CursorExpiredError
    keys, passed, was_empty = dict[str, None](), set[str](), False
    while True:
        passed.add(position)
        page = _page(api, position)
        keys |= dict.fromkeys(key for event in page["entries"] for key in _named_by(event))
        position, is_empty = str(page["next_stream_position"]), not page["entries"]
        if is_empty and (was_empty or position in passed):  # a short page isn't the end, nor is one that moves on
            return list(keys), f"{position} {now:.0f}"
        if position in passed:
            raise CursorExpiredError
        was_empty = is_empty


def _page(api: BoxApi, position: str) -> Json:
    try:  # only the stream `all` has shared links
        return api.json("/events", params={"stream_type": "all", "stream_position": position, "limit": 500})
    except RefusedError as error:
        if error.status == 400 and position != "now":
            raise CursorExpiredError from None
        raise


def _named_by(event: Json) -> Iterator[str]:
    """Any kind of event counts unless it is known to be harmless, as Box's list of kinds isn't complete."""
    if (kind := event.get("event_type", "")).startswith(_HARMLESS):
        return
    source = event.get("source", {})
    match source.get("item", source):  # a collaboration names its item
        case {"type": "file" | "folder" as of, "id": box_id} | {
            "item_type": "file" | "folder" as of,
            "item_id": box_id,
        }:
            yield key_of(of, box_id)
        case {"type": "web_link"}:
            pass
        case _ if kind.startswith(("ITEM_", "COLLAB")):  # something changed, and only a listing can tell what
            raise CursorExpiredError
