"""Who has a file locked or open. Only Linux tells, so elsewhere the answer is nobody.

Asking `fcntl` would take a descriptor, and closing that drops every lock that SQLite has on the file in this process.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

FileId = tuple[int, int]


class FileLock(NamedTuple):
    pid: int
    is_exclusive: bool
    first_byte: int
    last_byte: float


def file_id(path: str | Path) -> FileId | None:
    """Tells a file from any other that takes its name, for as long as it is kept open."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def is_there(path: Path) -> bool:
    """Raises if there is no telling, where `Path.exists` would say no."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def locks_on(path: str | Path) -> list[FileLock]:
    if found := file_id(path):
        name = f"{os.major(found[0]):02x}:{os.minor(found[0]):02x}:{found[1]}"
        with suppress(OSError):
            held = (line.split()[1:] for line in Path("/proc/locks").read_text().splitlines() if "->" not in line)
            return [
                FileLock(int(pid), mode == "WRITE", int(first), float(last.replace("EOF", "inf")))
                for kind, _, mode, pid, file, first, last in held
                if kind == "POSIX" and file == name
            ]
    return []


def open_files(pid: int) -> set[FileId | None]:
    with suppress(OSError):
        return {file_id(descriptor) for descriptor in Path(f"/proc/{pid}/fd").iterdir()}
    return set()
