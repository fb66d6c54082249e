"""Gathers an item's grants: its own, and those of every folder above it."""

import logging
from collections.abc import Iterator
from threading import Lock

from msgspec import Struct

from pipelines_project.model.errors import RecordError
from pipelines_project.model.text import Json
from pipelines_project.sources.box.api import BoxApi
from pipelines_project.sources.box.items import ALL_FILES, FIELDS, address_of, folders_above, is_folder, key_of
from pipelines_project.sources.box.permissions import COLLABORATION_FIELDS, link_on
from pipelines_project.sources.drives.api import RefusedError

log = logging.getLogger(__name__)


class Holder(Struct):
    """What a file's or folder's own entry tells about its sharing."""

    key: str
    above: list[str]
    owner: Json | None
    link: list[Json]
    has_collaborations: bool

    @classmethod
    def of(cls, entry: Json) -> Holder:
        key = key_of(entry["type"], entry["id"])
        may_have_some = entry["type"] == "folder" or entry.get("has_collaborations", True)
        return cls(key, folders_above(entry), entry.get("owned_by"), link_on(entry), may_have_some)

    def adds_nothing_to(self, folder: Holder | None) -> bool:
        return folder is not None and folder.owner == self.owner and not (self.link or self.has_collaborations)


class Grants:
    """Asks about each folder once, since Box counts calls by the month. So keep it for one listing at most."""

    def __init__(self, api: BoxApi, root: str) -> None:
        self._api = api
        self._root = root
        self.holders: dict[str, Holder] = {}
        """Those that a listing has described already."""
        self._folders: dict[str, list[Json] | RecordError] = {}
        self._locks: dict[str, Lock] = {}

    def take(self, key: str) -> Holder:
        """A file is asked about once, so only folders are kept."""
        known = self.holders.get(key) if is_folder(key) else self.holders.pop(key, None)
        return known or Holder.of(self._api.json(address_of(key), params={"fields": FIELDS}))

    def reaching(self, holder: Holder) -> Iterator[Json]:
        folders = [*holder.above, holder.key] if is_folder(holder.key) else holder.above
        outside = folders[: folders.index(self._root)] if self._root in folders else []
        for key in folders:
            if key != ALL_FILES:
                yield from self._on_folder(key, is_outside=key in outside)
        if not is_folder(holder.key):
            yield from self._on(holder)

    def _on(self, holder: Holder) -> list[Json]:
        invited = self._api.by_marker(f"{address_of(holder.key)}/collaborations", fields=COLLABORATION_FIELDS)
        return [*holder.link, *(invited if holder.has_collaborations else ())]

    def _on_folder(self, key: str, is_outside: bool) -> list[Json]:
        with self._locks.setdefault(key, Lock()):
            if key not in self._folders:
                self._folders[key] = self._read_folder(key, is_outside)
        if isinstance(found := self._folders[key], RecordError):
            raise found.with_traceback(None)
        return found

    def _read_folder(self, key: str, is_outside: bool) -> list[Json] | RecordError:
        try:
            return self._on(self.take(key))
        except RecordError as error:
            if not (is_outside and isinstance(error, RefusedError) and error.is_denial):
                return error
            # Grants only add up, so going on can't leak.
            log.warning("Those invited to %s, above `folderId`, are unknown and left out: %s", address_of(key), error)
            return []
