"""Listing and fetching over several drives."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property

import msgspec

from pipelines_project.config.sources.base import SourceSettings
from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.model.access import Permissions
from pipelines_project.model.errors import ConfigError, RecordError, UnavailableError
from pipelines_project.model.text import Json, digest
from pipelines_project.net.errors import TooLargeError
from pipelines_project.sources.contract import Connector, End, Fetched, Gap, Page, Record
from pipelines_project.sources.drives.api import DriveDownError, RefusedError
from pipelines_project.sources.drives.drive import Drive, Item
from pipelines_project.sources.drives.listing import DriveListing, DriveState
from pipelines_project.sources.drives.records import RecordReader, outage_check
from pipelines_project.sources.drives.tree import FolderTree
from pipelines_project.sources.selection import Selection

_FETCH_ATTEMPTS = 3
_RULES = 2
"""Raise this when the same source must give other records or permissions. The next listing then reads them all."""


class DeniedError(ConfigError):
    """The whole source refuses us, so what was indexed from it can no longer be vouched for."""


class State(msgspec.Struct):
    settings: str
    drives: dict[str, DriveState] = {}
    closed: tuple[str, ...] = ()
    sweep_by: float | None = None


class DrivesConnector[SettingsT: SourceSettings](Connector[SettingsT]):
    ids_span_drives = False
    """Whether a file keeps its id when it moves to another drive."""

    @abstractmethod
    def find_drives(self) -> Sequence[Drive]: ...

    @cached_property
    def drives(self) -> Mapping[str, Drive]:
        return {drive.key: drive for drive in self.find_drives()}

    def list(self, state: Json | None, sweep: bool) -> Iterator[Page | End]:
        self.__dict__.pop("drives", None)  # libraries come and go
        settings = digest(f"{_RULES}{self.settings.fingerprint('permission_sweep')}{self.context.domains}")
        saved = State(settings)
        if state and not sweep and state["settings"] == settings:
            saved = msgspec.convert(state, State)
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            yield from self._list(saved, pool)
        except DeniedError as error:
            yield Page(gaps=[Gap("", str(error), denied=True)])
            raise
        except RecordError as error:
            raise UnavailableError(f"The listing broke off: {error}") from None
        finally:
            pool.shutdown(cancel_futures=True)

    def fetch(self, record_id: str, listed: Record | None = None) -> Fetched | None:
        drive = self.drives.get((listed.location or "").rpartition("/")[0]) if listed else None
        found = (drive, listed) if drive and listed and isinstance(listed.permissions, Permissions) else None
        for _ in range(_FETCH_ATTEMPTS):
            if not (found := found or self._look_up(record_id, drive)):
                return None
            drive, record = found
            if (record.system_metadata.get("size") or 0) > MAX_FILE_BYTES:
                raise TooLargeError(f"{record.name} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
            if (data := _download_unchanged(drive, record)) is not None:
                return Fetched(record, data)
            found = None
        raise RecordError("The file changed during every attempt to download it")

    def _list(self, saved: State, pool: Executor) -> Iterator[Page | End]:
        listings, closed = [], dict[str, Gap]()
        for key, drive in self.drives.items():
            with _closing_only(drive, closed):
                listings.append(DriveListing(drive, saved.drives.get(key), self.settings, pool))
        early = dict(closed) if listings else {}
        if early:  # before any record, since `pipelines check` reads no further
            yield Page(gaps=list(early.values()))
        lost_a_drive = not self.drives.keys() >= {*saved.drives, *saved.closed}
        full = lost_a_drive or any(listing.needs_everything for listing in listings)
        for listing in listings:
            with _closing_only(listing.drive, closed):
                yield from listing.everything() if full else listing.changes()

        listings = [listing for listing in listings if listing.drive.key not in closed]
        if not listings and all(gap.denied for gap in closed.values()):
            raise DeniedError(next(iter(closed.values())).reason)
        if late := [gap for key, gap in closed.items() if key not in early]:
            yield Page(gaps=late)
        if not listings:
            raise UnavailableError(next(gap.reason for gap in closed.values() if not gap.denied))
        if not full and (deleted := self._deleted(listings, pool)):
            yield Page(deleted=deleted)
        expiries = (saved.sweep_by, *(listing.reader.first_expiry for listing in listings))
        drives = {listing.drive.key: listing.state for listing in listings}
        state = State(saved.settings, drives, tuple(closed), min(filter(None, expiries), default=None))
        yield End(full=full, state=msgspec.to_builtins(state))

    def _deleted(self, listings: Sequence[DriveListing], pool: Executor) -> Sequence[str]:
        """What the feeds name and no drive holds. One feed's removal may be a move, or just one user's loss."""
        changes = [(listing.tree, item) for listing in listings for item in listing.changed.values()]
        present = {item.id for tree, item in changes if tree.wants(item)}
        absent = [item for _, item in changes if item.id not in present and not item.is_folder]
        if self.ids_span_drives and len(listings) > 1:
            doubtful = {
                item.id
                for item in absent
                if item.parent is None or any(listing.tree.wants(item) for listing in listings)
            }

            def is_held(item_id: str) -> bool:
                return any(listing.tree.wants(_item(listing.drive, item_id)) for listing in listings)

            present |= {item_id for item_id, held in zip(doubtful, pool.map(is_held, doubtful), strict=True) if held}
        return sorted({item.id for item in absent} - present)

    def _look_up(self, record_id: str, likely: Drive | None) -> tuple[Drive, Record] | None:
        unreadable = None
        for drive in sorted(self.drives.values(), key=lambda drive: drive is not likely):
            try:
                with outage_check(drive):
                    tree = FolderTree(drive.root, Selection(self.settings))
                    file = _item(drive, record_id)
                    _add_ancestors(tree, drive, file)
            except RefusedError as error:
                if not error.is_denial:
                    raise
                unreadable = RecordError(f"Can't look in {drive.title}: {error}. {drive.right_to_list}")
                continue
            if tree.wants(file):
                return drive, RecordReader(drive, self.settings.acl).complete(file, tree.path(file))
        if unreadable:  # so there is no proof that the file is gone
            raise unreadable
        return None


@contextmanager
def _closing_only(drive: Drive, closed: dict[str, Gap]) -> Iterator[None]:
    """One drive's failure mustn't hold up the others' revocations."""
    try:
        yield
    except (RecordError, DriveDownError) as error:
        is_denial = isinstance(error, RefusedError) and error.is_denial
        reason = f"Can't read {drive.title}: {error}" + (f". {drive.right_to_list}" if is_denial else "")
        closed[drive.key] = Gap(f"{drive.key}/", reason, denied=is_denial, resumes=True)


def _item(drive: Drive, item_id: str) -> Item:
    try:
        return drive.item(item_id)
    except RefusedError as error:
        if error.status != 404:
            raise
        return Item(id=item_id)


def _add_ancestors(tree: FolderTree, drive: Drive, item: Item) -> None:
    ancestors: dict[str, Item] = {}
    while item.parent and item.parent not in tree and item.parent not in ancestors:
        item = ancestors.setdefault(item.parent, _item(drive, item.parent))
    for folder in reversed(ancestors.values()):
        tree.add(folder)


def _download_unchanged(drive: Drive, record: Record) -> bytes | None:
    """`None` if the file changed since `record` was read: new content must never get old permissions."""
    with outage_check(drive):
        try:
            data = drive.download(record)
        except RefusedError as error:
            if error.status == 404 and _has_changed(drive, record):
                return None
            raise
        return None if _has_changed(drive, record) else data


def _has_changed(drive: Drive, record: Record) -> bool:
    now, before = _item(drive, record.id), (record.watermark, record.name, record.system_metadata["parent_id"])
    return not now.record or (now.record.watermark, now.record.name, now.parent) != before
