"""The Box API's view of one folder and all below it."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from pipelines_project.model.errors import RecordError
from pipelines_project.model.text import Json
from pipelines_project.sources.box import events
from pipelines_project.sources.box.api import THREADS, BoxApi
from pipelines_project.sources.box.download import download
from pipelines_project.sources.box.grants import Grants, Holder
from pipelines_project.sources.box.items import FIELDS, address_of, as_item, folders_above, is_key, key_of
from pipelines_project.sources.box.permissions import Rules
from pipelines_project.sources.contract import Record
from pipelines_project.sources.drives.api import RefusedError
from pipelines_project.sources.drives.drive import CursorExpiredError, Drive, Item
from pipelines_project.sources.drives.sharing import Sharing


class BoxFolder(Drive):
    right_to_list = "Check `folderId`, and invite the app's service account, or `userId`, to that folder as a co-owner."
    right_to_read_sharing = "A folder may hide its collaborators: make the account a co-owner, or supply `acl`."

    def __init__(self, api: BoxApi, folder_id: str, rules: Rules) -> None:
        self.key, self.title = folder_id, f"the Box folder {folder_id}"
        self._api = api
        self._rules = rules
        self._top = key_of("folder", folder_id)
        self._listed = Grants(api, self._top)

    @cached_property
    def root(self) -> str:
        if not self._look_up(self._top, self._listed).is_folder:
            raise RefusedError("it is in the trash", 404)
        return self._top

    def cursor(self) -> str:
        return events.present(self._api)

    def changes(self, cursor: str) -> tuple[dict[str, Item], str]:
        keys, cursor = events.touched_since(self._api, cursor)
        if keys:  # what was read before may be what changed
            self._listed = Grants(self._api, self._top)
        with ThreadPoolExecutor(THREADS) as pool:
            return dict(zip(keys, pool.map(self._changed, keys), strict=True)), cursor

    def scan(self, folders: Collection[str], enters: Callable[[str], bool]) -> Iterator[list[Item]]:
        waiting, listed, yielded = list(folders), set(folders), set[str]()
        with ThreadPoolExecutor(THREADS) as pool:
            while waiting:
                batch = waiting[-THREADS:]
                del waiting[-THREADS:]
                items = {item.id: item for held in pool.map(self._children, batch) for item in held}
                yield [item for key, item in items.items() if key not in yielded]
                found = [key for key, item in items.items() if item.is_folder and key not in yielded]
                waiting += [key for key in found if key not in listed and enters(key)]
                yielded.update(found)

    def item(self, item_id: str) -> Item:
        self._listed.holders.pop(item_id, None)
        return self._look_up(item_id, None) if is_key(item_id) else Item(id=item_id)

    def sharing(self, item_id: str) -> Sharing:
        # A file that is fetched by its id may be newer than any folder's grants that we hold.
        grants = self._listed if item_id in self._listed.holders else Grants(self._api, self._top)
        holder = grants.take(item_id)
        return self._rules.resolve(holder.owner, grants.reaching(holder))

    def download(self, record: Record) -> bytes:
        return download(self._api, record)

    def _look_up(self, key: str, grants: Grants | None) -> Item:
        entry = self._api.json(address_of(key), params={"fields": FIELDS})
        if grants:
            grants.holders[key] = Holder.of(entry)
        return as_item(entry, next(reversed(folders_above(entry)), None))

    def _if_present(self, key: str) -> Item:
        try:
            return self._look_up(key, self._listed)
        except RefusedError as error:
            if error.status != 404:
                raise
            return Item(id=key)

    def _changed(self, key: str) -> Item:
        try:
            item = self._if_present(key)
        except RecordError:
            raise CursorExpiredError from None  # one item mustn't block the feed: a listing decides
        item.reshared = item.is_folder
        return item

    def _children(self, folder: str) -> list[Item]:
        entries = self._api.by_marker(f"{address_of(folder)}/items", usemarker=True, fields=FIELDS)
        try:
            return [self._child(entry, folder) for entry in entries if entry["type"] in ("file", "folder")]
        except RefusedError as error:
            if error.status == 404 and folder != self._top and not self._if_present(folder).is_folder:
                return []  # it left after its parent was listed
            raise RefusedError(f"{error} for {address_of(folder)}", error.status) from None

    def _child(self, entry: Json, parent: str) -> Item:
        item, holder, holders = as_item(entry, parent), Holder.of(entry), self._listed.holders
        item.inherits = holder.adds_nothing_to(holders.get(parent))
        if not item.inherits:
            holders[item.id] = holder
        return item
