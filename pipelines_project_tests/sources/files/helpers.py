import os
import subprocess
from contextlib import contextmanager

import pytest

from pipelines_project.sources import Context, connect
from pipelines_project.sources.files.settings import FilesSettings
from pipelines_project_tests import needs

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


def connector(root, own_files=(), **settings):
    context = Context(pipeline_key="docs", root=root, own_files=tuple(own_files))
    return connect(FilesSettings(type="files", path=root, **settings), context)


def write(root, path, data=b"text", mode=0o644):
    file = root / path
    for folder in reversed(file.parents):
        if not folder.exists():
            folder.mkdir()
            folder.chmod(0o755)
    file.write_bytes(data)
    file.chmod(mode)
    return file


def setfacl(path, entries):
    subprocess.run([needs.program("setfacl"), "-m", entries, path], check=True)


@contextmanager
def acting_as(uid, groups=(65534,)):
    """The kernel checks the effective ids, and root gives up its privileges with them."""
    gid, supplementary = os.getegid(), os.getgroups()
    os.setgroups(groups)
    os.setegid(groups[0])
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(gid)
        os.setgroups(supplementary)
