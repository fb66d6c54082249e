"""The code of the last release, taken from git and run in processes of its own."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from pipelines_project_tests import needs
from pipelines_project_tests.site import Result, Site

COMMIT = "7bc9c48"
CHECKOUT = Path(__file__).parents[2]


def unpack(folder, commit=COMMIT):
    command = [needs.program("git"), "archive", commit, "pipelines_project", "docs"]
    archive = subprocess.run(command, cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {commit}, which a shallow clone lacks")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        for member in filter(tarfile.TarInfo.isfile, files):
            (path := folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files.extractfile(member).read())
    return folder


class ReleasedSite(Site):
    """A project whose commands are the release's. They share a process, as importing takes longer than they do."""

    def __init__(self, root, store_url, code):
        super().__init__(root, store_url)
        self._environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (code, CHECKOUT)))}
        for name in ("PIPELINES_CONFIG", "DAGSTER_HOME"):
            self._environment.pop(name, None)
        self._shell = None

    @property
    def store(self):
        raise AssertionError("Opening it with today's code would migrate it")

    def spawn(self, *arguments, **options):
        return super().spawn(*arguments, env=self._environment, **options)

    def cli(self, *arguments):
        if self._shell is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            command = [sys.executable, "-m", f"{__package__}.shell"]
            self._shell = subprocess.Popen(command, cwd=self.root, env=self._environment, **pipes)
        print(json.dumps(list(map(str, arguments))), file=self._shell.stdin, flush=True)
        if answer := self._shell.stdout.readline():
            return Result(*json.loads(answer))
        return Result(self.close(), "", "The process ended")

    def close(self):
        if shell := self._shell:
            self._shell = None
            shell.communicate()
            return shell.returncode
        return None
