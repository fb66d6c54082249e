"""Box's files and folders as a drive's items."""

from pipelines_project.model.text import Json
from pipelines_project.sources.box.settings import is_id
from pipelines_project.sources.contract import Record
from pipelines_project.sources.drives.drive import Item

# Naming any field drops Box's default ones.
FIELDS = (
    "type,id,name,item_status,size,sha1,file_version,created_at,modified_at,"
    "owned_by,is_externally_owned,shared_link,path_collection,has_collaborations"
)
_FOLDER = "d_"
ALL_FILES = f"{_FOLDER}0"
"""The account's own top folder. Nobody can be invited to it."""


def key_of(kind: str, box_id: str) -> str:
    """An item's id. Box numbers files and folders apart, so one of each may have the same number."""
    return _FOLDER + box_id if kind == "folder" else box_id


def is_folder(key: str) -> bool:
    return key.startswith(_FOLDER)


def is_key(text: str) -> bool:
    return is_id(text.removeprefix(_FOLDER))


def address_of(key: str) -> str:
    return f"/folders/{key.removeprefix(_FOLDER)}" if is_folder(key) else f"/files/{key}"


def folders_above(entry: Json) -> list[str]:
    """From the top down. Unlike `parent`, this leads from a folder that was shared with us to our own top one."""
    return [key_of("folder", folder["id"]) for folder in entry["path_collection"]["entries"]]


def as_item(entry: Json, parent: str | None) -> Item:
    key = key_of(entry["type"], entry["id"])
    if entry.get("item_status", "active") != "active":
        return Item(id=key)
    if entry["type"] == "folder":
        return Item(id=key, parent=parent, name=entry["name"], is_folder=True)
    version = entry.get("file_version", {}).get("id")
    record = Record(
        id=key,
        name=entry["name"],
        link=f"https://app.box.com/file/{key}",  # never the shared link, which opens the file to whoever has it
        watermark=entry.get("sha1") or version,
        permissions=None,
        system_metadata={
            "size": entry.get("size"),
            "created_at": entry.get("created_at"),
            "modified_at": entry.get("modified_at"),
            "sha1": entry.get("sha1"),
            "version_id": version,
            "parent_id": parent,
        },
    )
    return Item(id=key, parent=parent, name=entry["name"], record=record)
