"""Reads permissions from the file system, working out each distinct combination once."""

import errno
import logging
import os
import sys
from collections.abc import Iterable

from pipelines_project.model.access import Permissions
from pipelines_project.sources.files.accounts import Accounts
from pipelines_project.sources.files.posix import NOBODY, READ, SEARCH, Gate, resolve

log = logging.getLogger(__name__)

_ACL_ATTRIBUTE = "system.posix_acl_access"
TRUSTED_TYPES = frozenset(
    {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "reiserfs", "nilfs2", "ecryptfs"}
    | {"apfs", "hfs", "ufs", "ffs"}
    | {"overlay", "aufs", "squashfs", "erofs", "tmpfs", "ramfs", "rootfs", "devtmpfs", "autofs"}
)
"""Where this machine's kernel enforces the mode bits. Elsewhere a server decides, or the bits are made up."""

Inode = tuple[int, int, int, int, bytes | None]
"""All that decides access to one file or folder: device, mode, owner, group and ACL."""


class Way:
    """The folders from `/` down to a file. Folders that restrict alike share one `Way`, and so its answers."""

    def __init__(self, reader: PermissionReader, gates: tuple[Gate, ...] | None) -> None:
        """`gates` is `None` when a folder on the way doesn't tell its real permissions."""
        self._reader = reader
        self._gates = gates
        self._folders: dict[Inode, Way] = {}
        self._files: dict[Inode, Permissions] = {}

    def through(self, path: str, status: os.stat_result, fd: int | None = None) -> Way:
        """The way to what a folder holds."""
        inode = _inode(path if fd is None else fd, status)
        if inode not in self._folders:
            gate = Gate.of(SEARCH, *inode[1:])
            if self._gates is None or self._reader.is_foreign(path, status.st_dev):
                self._folders[inode] = Way(self._reader, None)
            else:
                self._folders[inode] = self if gate.admits_everyone() else Way(self._reader, (*self._gates, gate))
        return self._folders[inode]

    @property
    def passable_by(self) -> Permissions:
        """Who could read a file here that was itself open to everyone."""
        if self._gates is None:
            return NOBODY
        return resolve(Gate.of(READ, 0o444, 0, 0, None), self._gates, self._reader.accounts, self._reader.pipeline_key)

    def to(self, path: str, status: os.stat_result, fd: int | None = None) -> Permissions:
        """The permissions of a file at the end of this way."""
        inode = _inode(path if fd is None else fd, status)
        permissions = self._files.get(inode)
        if permissions is None:
            reader = self._reader
            if self._gates is None or reader.is_foreign(path, status.st_dev):
                permissions = NOBODY
            else:
                permissions = resolve(Gate.of(READ, *inode[1:]), self._gates, reader.accounts, reader.pipeline_key)
            self._files[inode] = permissions
        return permissions


class PermissionReader:
    """Remembers accounts and mounts, so it should last no longer than a run."""

    def __init__(self, pipeline_key: str, also_trusted: Iterable[str] = ()) -> None:
        self._trusted = TRUSTED_TYPES.union(also_trusted)
        self.pipeline_key = pipeline_key
        self.accounts = Accounts()
        self._start = Way(self, ())
        self._foreign: dict[int, bool] = {}

    def way_into(self, folder: str) -> Way:
        parent = os.path.dirname(folder)
        return (self._start if parent == folder else self.way_into(parent)).through(folder, os.stat(folder))

    def is_foreign(self, path: str, device: int) -> bool:
        if device not in self._foreign:  # looked up on first sight, because an automount appears only once entered
            mount, kind = mount_of(path)
            self._foreign[device] = sys.platform == "win32" or kind not in self._trusted
            if self._foreign[device]:
                log.warning(
                    "%s: mode bits on %s (%s) don't tell who may read, so only admins can find its files. "
                    "Set `acl` on the source to share them, or add the type to `trustedFileSystems` if they do tell.",
                    *(self.pipeline_key, mount, kind),
                )
        return self._foreign[device]


def mount_of(path: str) -> tuple[str, str]:
    """The mount point above a path, and the type of its file system."""
    import psutil

    kinds = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    while path not in kinds and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path, kinds.get(path, "unknown")


def _inode(file: str | int, status: os.stat_result) -> Inode:
    acl = None
    if sys.platform == "linux":
        try:  # most files have no ACL, and listing is cheaper than catching that error
            if _ACL_ATTRIBUTE in os.listxattr(file):
                acl = os.getxattr(file, _ACL_ATTRIBUTE)
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
    return status.st_dev, status.st_mode, status.st_uid, status.st_gid, acl
