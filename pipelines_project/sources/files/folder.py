"""An open folder. All below the root is reached through one, so no symlink is followed, even one swapped in late."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from pipelines_project.model.access import Permissions
from pipelines_project.model.errors import PermissionsError
from pipelines_project.model.text import timestamp
from pipelines_project.sources.contract import Record
from pipelines_project.sources.files.permissions import Way

GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENXIO)
"""What opening gives when the name is missing, or now a symlink, a socket or no longer a folder."""

if sys.platform == "win32":
    _FILE = _FOLDER = os.O_RDONLY | os.O_BINARY
else:
    _FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY  # a FIFO would otherwise wait for a writer
    _FOLDER = _FILE | os.O_DIRECTORY

_HAS_DESCRIPTORS = os.scandir in os.supports_fd
_needs_quoting = re.compile(r"[^\w.~-]", re.ASCII).search


class Folder:
    def __init__(self, path: str, prefix: str, link: str, fd: int | None) -> None:
        self.path = os.path.join(path, "")
        self.prefix = prefix
        """What the ids of its files start with: "" for the root, else "a/b/"."""
        self.way: Way | None = None
        """`None` when the operator supplies the permissions."""
        self._link = link
        self._fd = fd
        self._parent_path = prefix[:-1]

    @classmethod
    def root(cls, path: str, way: Way | None) -> Folder:
        os.stat(path)
        root = cls(
            path, "", Path(path).as_uri().removesuffix("/") + "/", os.open(path, _FOLDER) if _HAS_DESCRIPTORS else None
        )
        root.way = way
        return root

    def enter(self, name: str) -> Folder:
        path = self.path + name
        fd = os.open(name, _FOLDER, dir_fd=self._fd) if self._fd is not None else None
        folder = Folder(path, f"{self.prefix}{name}/", f"{self._link}{quote(os.fsencode(name))}/", fd)
        try:
            status = os.stat(_unlinked(path) if fd is None else fd)
            folder.way = self.way and self.way.through(path, status, fd)
        except OSError:
            folder.close()
            raise
        return folder

    def entries(self) -> Iterator[os.DirEntry[str]]:
        with os.scandir(self.path if self._fd is None else self._fd) as entries:
            yield from entries

    def open(self, name: str) -> int:
        return os.open(_unlinked(self.path + name) if self._fd is None else name, _FILE, dir_fd=self._fd)

    def _permissions(
        self, name: str, status: os.stat_result, fd: int | None = None
    ) -> Permissions | PermissionsError | None:
        try:
            return self.way.to(self.path + name, status, fd) if self.way else None
        except OSError as error:
            return PermissionsError(f"Can't read the file's permissions: {error.strerror}")

    def record(self, name: str, status: os.stat_result, fd: int | None = None) -> Record:
        return Record(
            self.prefix + name,
            name,
            self._link + (quote(os.fsencode(name)) if _needs_quoting(name) else name),
            _watermark(status),
            self._permissions(name, status, fd),
            {"size": status.st_size, "modified_at": _date(status[8]), "parent_path": self._parent_path},
        )

    def is_as_listed(self, listed: Record, name: str, status: os.stat_result, fd: int) -> bool:
        if listed.watermark != _watermark(status):
            return False
        return self.way is None or listed.permissions == self._permissions(name, status, fd)

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)

    def __enter__(self) -> Folder:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _watermark(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


@lru_cache(maxsize=4096)
def _date(seconds: int) -> str | None:
    try:
        return timestamp(seconds)
    except OverflowError, ValueError, OSError:  # a date outside the years 1 to 9999
        return None


def _unlinked(path: str) -> str:
    """Windows can't open relative to a folder, so there the path is checked for symlinks and junctions."""
    if os.path.realpath(path) != path:
        raise OSError(errno.ELOOP, "Is a link")
    return path
