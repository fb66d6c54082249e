"""Graph's view of one document library."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from urllib.parse import quote, unquote

from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.model.text import Json
from pipelines_project.sources.contract import Record
from pipelines_project.sources.drives.api import Api, DriveDownError, RefusedError
from pipelines_project.sources.drives.drive import CursorExpiredError, Drive, Item
from pipelines_project.sources.drives.sharing import Sharing
from pipelines_project.sources.sharepoint.graph import graph_pages, graph_values
from pipelines_project.sources.sharepoint.versions import VERSION_FIELDS, is_published, last_published

_SHARING_CHANGES = "deltashowremovedasdeleted, deltatraversepermissiongaps, deltashowsharingchanges"
# `publication` comes only when it is asked for, and then all else must be too.
_SELECT = (
    "$select=id,name,eTag,size,webUrl,createdDateTime,lastModifiedDateTime,parentReference,"
    "file,folder,root,package,deleted,publication"
)
_UNIQUE_ID = re.compile(r"\{([0-9A-Fa-f-]{36})\}")
_BUILT_IN_COLUMNS = frozenset({"Title", "FileLeafRef", "ContentType", "Attachments"})


class Library(Drive):
    right_to_list = "Grant the app Sites.FullControl.All, or Sites.Selected with the `fullcontrol` role on the site."
    right_to_read_sharing = right_to_list

    def __init__(self, api: Api, drive: Json, resolve: Callable[[Iterable[Json]], Sharing] | None) -> None:
        """Without `resolve`, permissions aren't wanted."""
        self._api = api
        self.key, self.title = drive["id"], f"the library {drive['name']}"
        self._name, self._address = drive["name"], str(drive.get("webUrl", "")).rstrip("/")
        self._path = f"/drives/{drive['id']}"
        self._resolve = resolve
        self._headers = {"Prefer": _SHARING_CHANGES} if resolve else {}  # it needs more than the right to read

    @cached_property
    def root(self) -> str:
        return str(self._api.json(f"{self._path}/root?$select=id")["id"])

    def cursor(self) -> str:
        *_, last = self._delta(f"{self._path}/root/delta?token=latest&{_SELECT}")
        return str(last["@odata.deltaLink"])

    def changes(self, cursor: str) -> tuple[dict[str, Item], str]:
        changed: dict[str, Item] = {}
        try:
            for page in self._delta(cursor):
                for item in map(self._item, page["value"]):
                    item.reshared |= item.id in changed and changed[item.id].reshared
                    changed[item.id] = item
        except RefusedError as error:
            if error.status in (400, 410):
                raise CursorExpiredError from None
            raise
        return changed, page["@odata.deltaLink"]

    def scan(self, folders: Collection[str], enters: Callable[[str], bool]) -> Iterator[list[Item]]:
        """Always the whole library: only delta is sure to miss nothing while others write."""
        seen = {self.root}
        early: dict[str | None, list[Item]] = defaultdict(list)  # delta may give an item before its folder
        for page in self._enumerate():
            ready: list[Item] = []
            arrived = [self._item(value) for value in reversed(page["value"])]
            while arrived:
                item = arrived.pop()
                if item.id in seen or item.parent is None:
                    continue
                (ready if item.parent in seen else early[item.parent]).append(item)
                if item.is_folder and item.parent in seen:
                    seen.add(item.id)
                    arrived += reversed(early.pop(item.id, ()))
            yield ready

    def item(self, item_id: str) -> Item:
        value = self._api.json(f"{self._path_of(item_id)}?{_SELECT}")
        item = self._item(value)
        if item.record and (publication := value.get("publication")) and not is_published(publication):
            versions = graph_values(self._api, f"{self._path_of(item_id)}/versions?$select={VERSION_FIELDS}")
            item.record = last_published(item.record, publication, versions)
        return item

    def sharing(self, item_id: str) -> Sharing:
        assert self._resolve
        return self._resolve(graph_values(self._api, f"{self._path_of(item_id)}/permissions"))

    def download(self, record: Record) -> bytes:
        version = record.system_metadata.get("published_version")
        path = self._path_of(record.id) + (f"/versions/{quote(version, safe='')}/content" if version else "/content")
        try:
            return self._api.get(path, max_bytes=MAX_FILE_BYTES).body
        except RefusedError as error:
            if error.status not in (401, 403):
                raise
        # Graph redirects to a link that lasts minutes, which a pause for throttling can outlast.
        return self._api.get(path, max_bytes=MAX_FILE_BYTES).body

    def user_metadata(self, record: Record) -> Json:
        if "published_version" in record.system_metadata or not self._custom_columns:  # they would be the draft's
            return {}
        fields = self._api.json(f"{self._path_of(record.id)}/listItem/fields")
        return {name: value for name, value in fields.items() if name.removesuffix("LookupId") in self._custom_columns}

    @cached_property
    def _custom_columns(self) -> set[str]:
        return {
            column["name"]
            for column in graph_values(self._api, f"{self._path}/list/columns")
            if not column.get("hidden")
            and (not column.get("readOnly") or "calculated" in column)
            and column["name"] not in _BUILT_IN_COLUMNS
            # SharePoint's own start with an underscore; `_x` escapes the first character of a user's.
            and (not column["name"].startswith("_") or column["name"].startswith("_x"))
        }

    def _enumerate(self, restarts: int = 2) -> Iterator[Json]:
        try:
            yield from self._delta(f"{self._path}/root/delta?$top=999&{_SELECT}")
        except RefusedError as error:
            if not (restarts and error.status == 410):
                raise
            yield from self._enumerate(restarts - 1)

    def _delta(self, path: str) -> Iterator[Json]:
        for page in graph_pages(self._api, path, headers=self._headers):
            if not (page.get("@odata.nextLink") or page.get("@odata.deltaLink")):
                raise DriveDownError(f"SharePoint's listing of {self.title} stopped before its end")
            yield page

    def _path_of(self, item_id: str) -> str:
        return f"{self._path}/items/{quote(item_id, safe='', errors='replace').replace('.', '%2E')}"

    def _item(self, value: Json) -> Item:
        if "deleted" in value:
            return Item(id=value["id"])
        item = Item(id=value["id"], parent=value.get("parentReference", {}).get("id"), name=value.get("name", ""))
        if "package" in value:  # a OneNote notebook, which has no content to download
            return item
        if "folder" in value or "root" in value:
            item.is_folder = True
            item.reshared = str(value.get("@microsoft.graph.sharedChanged")).lower() == "true"
        elif "file" in value:
            item.record = self._record(value, item.parent)
            item.may_be_draft = not is_published(value.get("publication", {}))
        return item

    def _link(self, value: Json) -> str | None:
        """Never with a folder's name, which a reader of the file may not be allowed. Office files come without."""
        link: str | None = value.get("webUrl")
        below = unquote(link or "").partition(unquote(self._address) + "/")[2] if self._address else ""
        if "/" not in below:
            return link
        site, unique = self._address.rpartition("/")[0], _UNIQUE_ID.search(value.get("eTag") or "")
        return f"{site}/_layouts/15/download.aspx?UniqueId={unique[1]}" if unique else self._address

    def _record(self, value: Json, parent: str | None) -> Record:
        # Not `cTag`: delta may omit it, and listing and fetching must agree.
        content_hash = value["file"].get("hashes", {}).get("quickXorHash")
        return Record(
            id=value["id"],
            name=value["name"],
            link=self._link(value),
            watermark=content_hash or value.get("eTag"),
            permissions=None,
            system_metadata={
                "size": value.get("size"),
                "created_at": value.get("createdDateTime"),
                "modified_at": value.get("lastModifiedDateTime"),
                "etag": value.get("eTag"),
                "library": self._name,
                "drive_id": self.key,
                "parent_id": parent,
            },
            content_type=value["file"].get("mimeType"),
        )


class MissingLibrary(Library):
    """One that `libraries` names, and that the site doesn't show us."""

    def __init__(self, api: Api, name: str, others: Iterable[str]) -> None:
        super().__init__(api, {"id": name, "name": name}, None)
        self.right_to_list = f"It has: {', '.join(others)}"

    @cached_property
    def root(self) -> str:
        raise RefusedError(f"the site has no library {self._name}", 404)
