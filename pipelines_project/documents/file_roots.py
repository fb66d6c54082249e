"""The files that `file` documents may name: inside `api.fileRoots`, the submitter's to read, and not our own."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

from pipelines_project.config import Settings
from pipelines_project.model.access import ORGANISATION, Caller, Permissions
from pipelines_project.model.content import File
from pipelines_project.model.errors import ConfigError, ForbiddenError, RecordError
from pipelines_project.net.errors import TooLargeError
from pipelines_project.sources.files.permissions import PermissionReader, Way
from pipelines_project.store import Store, pipelines
from pipelines_project.store.access import Reader

_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_HERE = "here"
# One answer for every refusal, so that it says nothing of what exists.
_REFUSAL = (
    "The file must be inside `api.fileRoots`, neither hidden nor one of the project's own,"
    " and readable there by you or by everyone"
)


class FileRoots:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._folder = settings.root
        self._roots = settings.api.file_roots
        self._own = [*settings.own_files, *store.files]
        self._limit = settings.documents.max_content_bytes

    def url_for(self, reference: str, submitter: Caller) -> str:
        """The one URL of a path or `file://` URL, however it was written."""
        root, parts = self._locate(reference)
        if not submitter.admin:
            # Any other fault is the worker's to report, and tells nothing of a folder that is closed to the submitter.
            with suppress(OSError, RecordError), self._approach(root, parts, submitter) as (folder, way):
                self._check(status := os.stat(parts[-1], dir_fd=folder, follow_symlinks=False))
                self._authorise(way.to(str(root.joinpath(*parts)), status) if way else None, submitter)
        return root.joinpath(*parts).as_uri()

    def read(self, url: str, submitter: Caller) -> File:
        try:
            root, parts = self._locate(url)
            return File(parts[-1], self._read(root, parts, submitter))
        except ConfigError as error:  # the file was allowed when it was submitted
            raise RecordError(str(error)) from None
        except OSError as error:
            raise RecordError(f"The file can't be read: {error.strerror}") from None

    def _locate(self, reference: str) -> tuple[Path, tuple[str, ...]]:
        if reference.lower().startswith("file://"):
            host, _, rest = reference[7:].partition("/")
            if host not in ("", "localhost"):
                raise ConfigError("url: a file:// URL can't name another host")
            reference = "/" + os.fsdecode(unquote_to_bytes(rest))
        if "\0" in reference:
            raise ConfigError("url: a path can't hold NUL")
        path = Path(os.path.realpath(self._folder / reference))
        if not any(path.is_relative_to(os.path.realpath(own)) for own in self._own):
            for root in self._roots:
                parts = path.relative_to(root).parts if root in path.parents else ()
                if parts and not any(part.startswith(".") for part in parts):
                    return root, parts
        raise ForbiddenError(_REFUSAL)

    @contextmanager
    def _approach(
        self, root: Path, parts: tuple[str, ...], submitter: Caller
    ) -> Iterator[tuple[int | None, Way | None]]:
        """The file's folder. Each step is opened from the one before, so a symlink swapped in late isn't followed."""
        way = None if submitter.admin else PermissionReader(_HERE).way_into(str(root.parent))
        with ExitStack() as stack:
            folder, path = None, Path()
            for name in (str(root), *parts[:-1]):
                folder, path = os.open(name, _OPEN | os.O_DIRECTORY, dir_fd=folder), path / name
                stack.callback(os.close, folder)
                way = way and way.through(str(path), os.fstat(folder), folder)
                self._authorise(way.passable_by if way else None, submitter)
            yield folder, way

    def _read(self, root: Path, parts: tuple[str, ...], submitter: Caller) -> bytes:
        with self._approach(root, parts, submitter) as (folder, way):
            # Before opening too: closing a hard link to the store would drop this process's locks on it.
            self._check(os.stat(parts[-1], dir_fd=folder, follow_symlinks=False))
            with open(os.open(parts[-1], _OPEN, dir_fd=folder), "rb") as file:
                self._check(status := os.fstat(file.fileno()))
                self._authorise(way.to(str(root.joinpath(*parts)), status, file.fileno()) if way else None, submitter)
                return file.read(status.st_size)

    def _authorise(self, permissions: Permissions | None, submitter: Caller) -> None:
        """A submitter's accounts on this machine are their local names in any `files` pipeline."""
        if permissions is None or ORGANISATION in (granted := permissions.grants.principals()):
            return
        with self._store.read() as tx:
            names = Reader(tx, submitter, self._settings).principals
            local = {key for key, each in self._settings.pipelines.items() if each.source.type == "files"}
            local |= {each.local_prefix for each in pipelines.every(tx) if each.key in local and each.local_prefix}
        split = (parts for name in names if len(parts := name.split(":", 2)) == 3)
        if not any(f"{kind}:{_HERE}:{name}" in granted for kind, key, name in split if key in local):
            raise ForbiddenError(_REFUSAL)

    def _check(self, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode):
            raise RecordError("The path isn't a regular file")
        if status.st_nlink > 1 and any(os.path.samestat(status, own) for own in self._own_statuses()):
            raise RecordError("The file is one of the project's own")
        if status.st_size > self._limit:
            raise TooLargeError(f"The file is larger than `maxContentBytes`, {self._limit:,} bytes")

    def _own_statuses(self) -> Iterable[os.stat_result]:
        for own in self._own:
            for path in (own, *own.glob("*")):
                with suppress(OSError):
                    yield path.stat()
