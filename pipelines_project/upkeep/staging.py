"""Folders for unfinished back-ups and exports. They hold everyone's documents, so none may outlive its process."""

import fcntl
import logging
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import fsdecode, fsync
from pathlib import Path
from secrets import token_hex

from pipelines_project.config import Settings
from pipelines_project.config.settings import STATE_FOLDER
from pipelines_project.model.errors import UnavailableError
from pipelines_project.runtime.file_locks import is_there

log = logging.getLogger(__name__)

_PREFIX = ".partial-"
_JANITOR = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


def backups_folder(settings: Settings) -> Path:
    return settings.root / STATE_FOLDER / "backups"


@contextmanager
def staged(settings: Settings, folder: Path) -> Iterator[Path]:
    """Files written here move into `folder` once all are whole."""
    remove_leftovers(settings)
    name = token_hex(8)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        staging = folder.resolve() / f"{_PREFIX}{name}"
        with _noted(_notes(settings) / name, staging), _removed_afterwards(staging):
            staging.mkdir(mode=0o700)
            yield staging
            for file in list(staging.iterdir()):
                file.replace(folder / file.name)
    except OSError as error:
        raise UnavailableError(f"Can't write to {folder}: {error.strerror or error}") from None


def remove_leftovers(settings: Settings) -> None:
    """Remove what dead back-ups and exports left, as after a power cut."""
    for note in _notes(settings).glob("*"):
        with _warning_if_it_stays(note), open(note, "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # An empty note is just being written, and a missing folder may be on a disk that isn't mounted.
            if (written := file.read()) and (folder := Path(fsdecode(written))).is_dir():
                if is_there(staging := folder / f"{_PREFIX}{note.name}"):
                    shutil.rmtree(staging)
                note.unlink()
    for staging in backups_folder(settings).glob(f"{_PREFIX}*"):  # this folder is ours, so it needs no note
        with _warning_if_it_stays(staging):
            if not is_there(_notes(settings) / staging.name.removeprefix(_PREFIX)):
                shutil.rmtree(staging)


def _notes(settings: Settings) -> Path:
    return settings.root / STATE_FOLDER / "unfinished"


@contextmanager
def _noted(note: Path, staging: Path) -> Iterator[None]:
    """The note says where the folder is. It is locked while this process lives, in whichever container."""
    with ExitStack() as stack:
        try:
            note.parent.parent.mkdir(mode=0o700, exist_ok=True)
            note.parent.mkdir(exist_ok=True)
            file = stack.enter_context(open(note, "xb", buffering=0))
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(bytes(staging.parent))
            fsync(file)
        except OSError as error:  # a full or read-only disk is no reason to go without a back-up
            log.warning("Can't write %s: %s. After a power cut, remove %s yourself.", note, error.strerror, staging)
        try:
            yield
        finally:
            with suppress(OSError):
                if not is_there(staging):
                    note.unlink()


@contextmanager
def _removed_afterwards(staging: Path) -> Iterator[None]:
    """Even after SIGKILL, which closes the janitor's input. Its own session spares it the signals to our group."""
    janitor = [sys.executable, "-I", "-S", "-c", _JANITOR, str(staging)]
    with subprocess.Popen(janitor, stdin=subprocess.PIPE, start_new_session=True):
        try:
            yield
        finally:
            shutil.rmtree(staging, ignore_errors=True)  # a service manager terminates the janitor along with us


@contextmanager
def _warning_if_it_stays(path: Path) -> Iterator[None]:
    try:
        yield
    except BlockingIOError, FileNotFoundError:  # its process is alive, or has just finished
        pass
    except OSError as error:
        log.warning("Can't remove an unfinished back-up or export (see %s): %s", path, error)
