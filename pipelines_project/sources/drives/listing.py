"""One drive's share of a listing: what its feed says, and the scans that this calls for."""

from collections.abc import Collection, Iterator
from concurrent.futures import Executor
from contextlib import suppress

from msgspec import Struct

from pipelines_project.config.sources.base import SourceSettings
from pipelines_project.sources.contract import Gap, Page
from pipelines_project.sources.drives.drive import CursorExpiredError, Drive, Item
from pipelines_project.sources.drives.records import RecordReader
from pipelines_project.sources.drives.sharing import Sharing
from pipelines_project.sources.drives.tree import Folders, FolderTree
from pipelines_project.sources.selection import Selection

_PAGE_SIZE = 200


class DriveState(Struct):
    cursor: str
    folders: Folders
    root_sharing: str | None
    """A hash of the top folder's permissions."""


class DriveListing:
    """No feed names the files below a folder that was moved, deleted or shared, so those are scanned."""

    def __init__(self, drive: Drive, saved: DriveState | None, settings: SourceSettings, pool: Executor) -> None:
        self.drive = drive
        self.reader = RecordReader(drive, settings.acl)
        self._pool = pool
        self._selection = Selection(settings)
        self.tree = FolderTree(drive.root, self._selection, saved.folders if saved else None)
        self.changed: dict[str, Item] = {}
        self.needs_everything = True
        """Only a full listing can show which files are left."""
        self._stale = {drive.root}
        """Folders whose files' permissions must be read."""

        # Membership of a drive or a site, and sharing above the top folder, need not show in the feed.
        sharing = self.reader.sharing(drive.root)
        self._root_sharing = str(sharing.permissions.id) if isinstance(sharing, Sharing) else None
        cursor = None
        if saved:
            with suppress(CursorExpiredError):
                cursor = self._read_feed(saved.cursor)
                if saved.root_sharing != self._root_sharing:
                    self._stale.add(drive.root)
        self._cursor = cursor or drive.cursor()

    @property
    def state(self) -> DriveState:
        return DriveState(self._cursor, self.tree.folders, self._root_sharing)

    def everything(self) -> Iterator[Page]:
        """Every file. Only those that changed, or whose folder did, come with permissions."""
        before, self.tree = self.tree, FolderTree(self.drive.root, self._selection)
        for items in self.drive.scan([self.drive.root], self.tree.__contains__):
            for folder in items:
                if self.tree.add(folder):
                    moved = self.tree.folders[folder.id] != before.folders.get(folder.id)
                    if moved or folder.parent in self._stale:
                        self._stale.add(folder.id)
            yield from self._pages(items)
        # A scan misses what moves behind its back. The cursor stays, so the next run sees these changes too.
        with suppress(CursorExpiredError):
            self._read_feed(self._cursor)
            yield from self.changes()

    def changes(self) -> Iterator[Page]:
        """The files that changed, and those below the folders that did."""
        left = dict(self.changed)
        if self._stale:
            for items in self.drive.scan(list(self._stale), self.tree.__contains__):
                for folder in items:
                    if folder.parent in self._stale and self.tree.add(folder):
                        self._stale.add(folder.id)
                below = [item for item in items if item.parent in self._stale]
                for item in below:
                    left.pop(item.id, None)
                    if item.id in self.changed:
                        self.changed[item.id] = item
                yield from self._pages(below)
        yield from self._pages(left.values())

    def _read_feed(self, cursor: str) -> str:
        self.changed, cursor = self.drive.changes(cursor)
        self._stale, self.needs_everything = set(), False
        for item in self.changed.values():
            if item.id in self.tree:
                self.needs_everything |= (
                    item.id != self.drive.root and self.tree.place_of(item) != self.tree.folders[item.id]
                )
                if item.reshared:
                    self._stale.add(item.id)
            elif self.tree.add(item):  # it may have been moved here with all that it holds
                self._stale.add(item.id)
        return cursor

    def _pages(self, items: Collection[Item]) -> Iterator[Page]:
        list(
            self._pool.map(self.reader.settle, [file for file in items if file.may_be_draft and self.tree.wants(file)])
        )
        kept, unread = [], []
        for file in filter(self.tree.wants, items):
            if file.parent in self._stale or file.id in self.changed:
                unread.append((file, self.tree.path(file)))
            else:
                kept.append(self.reader.bare(file, self.tree.path(file)))
        for start in range(0, len(unread), _PAGE_SIZE):
            yield Page(records=self.reader.complete_all(unread[start : start + _PAGE_SIZE], self._pool))
        passed_over = sum(map(self.tree.passes_over, items))
        gaps = [
            Gap(
                f"{self.drive.key}/{item.id}",
                f"The folder {path} has limited access",
                denied=True,
                exact=True,
                resumes=True,
            )
            for item in items
            if item.locked and (path := self.tree.path(item)) and self._selection.enters(path)
        ]
        if kept or passed_over or gaps:
            yield Page(records=kept, passed_over=passed_over, gaps=gaps)
