"""Threads that are kept for short work."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from pipelines_project.runtime.machine import cores


def pool(name: str) -> ThreadPoolExecutor:
    """A thread for each core. Work must not wait for other work in the same pool."""
    return _pool(name, os.getpid())  # threads don't survive a fork, as a web server's workers are made


@cache
def _pool(name: str, _: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), name)
