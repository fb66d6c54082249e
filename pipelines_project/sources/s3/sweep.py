"""Reads many objects' details on several cores. boto3 spends about a millisecond of one on each request."""

import os
import subprocess
import sys
from collections.abc import Sequence
from multiprocessing.connection import Connection, Pipe

from pipelines_project.model.errors import PipelinesError, UnavailableError
from pipelines_project.runtime.machine import cores
from pipelines_project.sources.s3.bucket import Bucket
from pipelines_project.sources.s3.client import CONNECTIONS
from pipelines_project.sources.s3.details import Details, DetailsReader
from pipelines_project.sources.s3.settings import S3Settings

SHARED_FROM_KEYS = 500
"""Fewer are read before another process could start."""
MAX_PROCESSES = 3


class Sweep:
    def __init__(self, settings: S3Settings, bucket: Bucket) -> None:
        self._settings = settings
        self._reader = DetailsReader(settings, bucket)
        self._helpers: list[_Helper] = []

    def read(self, keys: Sequence[str]) -> dict[str, Details]:
        makes_requests = self._settings.acl is None or self._settings.tags
        if makes_requests and len(keys) >= SHARED_FROM_KEYS and not self._helpers:
            self._helpers += (_Helper(self._settings) for _ in range(1, min(cores(), MAX_PROCESSES)))
        processes = len(self._helpers) + 1
        ours, *theirs = (keys[start::processes] for start in range(processes))
        threads = CONNECTIONS // processes
        try:
            for helper, share in zip(self._helpers, theirs, strict=True):
                helper.channel.send((share, threads))
            found = dict(zip(ours, self._reader.read_all(ours, threads), strict=True))
            for helper, share in zip(self._helpers, theirs, strict=True):
                if isinstance(answer := helper.channel.recv(), PipelinesError):
                    raise answer
                found.update(zip(share, answer, strict=True))
        except EOFError, ConnectionError:
            raise UnavailableError("A process that was reading the objects' ACLs and tags has died") from None
        return found

    def close(self) -> None:
        for helper in self._helpers:
            helper.close()


class _Helper:
    """Not one of multiprocessing's, which would run the host program's main module again."""

    def __init__(self, settings: S3Settings) -> None:
        self.channel, other_end = Pipe()
        with other_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(other_end.fileno())],
                pass_fds=[other_end.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # a traceback may quote a credential
            )
        self.channel.send(settings)

    def close(self) -> None:
        self.channel.close()
        self._process.kill()
        self._process.wait()


def _help(channel: Connection) -> None:
    """Ends when the other end closes, as it does when the parent dies."""
    settings = channel.recv()
    reader = DetailsReader(settings, Bucket(settings))
    while True:
        try:
            channel.send(reader.read_all(*channel.recv()))
        except PipelinesError as error:
            channel.send(error)


if __name__ == "__main__":
    _help(Connection(int(sys.argv[1])))
