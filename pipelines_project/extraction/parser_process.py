"""A parser process, and what it says to its parent."""

import fcntl
import os
import resource
import signal
import socket
from contextlib import suppress
from typing import NamedTuple

import msgspec

from pipelines_project.extraction.limits import Options
from pipelines_project.extraction.reading import read
from pipelines_project.model.content import Extracted, File
from pipelines_project.model.errors import EncryptedError, RecordError, describe


class Refusal(NamedTuple):
    message: str
    is_encrypted: bool = False


Outcome = Extracted | Refusal
"""A file's text, or why it has none."""

INTEGER_BYTES = 8
OUT_OF_MEMORY = 12
"""An exit code."""


def send(channel: socket.socket, message: bytes) -> None:
    channel.sendall(len(message).to_bytes(INTEGER_BYTES) + message)


def receive(channel: socket.socket) -> bytes:
    return _receive_exactly(channel, int.from_bytes(_receive_exactly(channel, INTEGER_BYTES)))


def _receive_exactly(channel: socket.socket, size: int) -> bytes:
    # One system call as a rule: after each, a thread of the busy parent has to wait for the GIL.
    message = b""
    while len(message) < size:
        if not (more := channel.recv(size - len(message), socket.MSG_WAITALL)):
            raise ConnectionError("The other process is gone")
        message += more
    return message


def attempt(file: File, options: Options) -> Outcome:
    try:
        return read(file, options)
    except RecordError as error:
        return Refusal(describe(error), isinstance(error, EncryptedError))


def as_result(outcome: Outcome) -> Extracted | RecordError:
    if isinstance(outcome, Extracted):
        return outcome
    return (EncryptedError if outcome.is_encrypted else RecordError)(outcome.message)


def serve(channel_fd: int, progress_fd: int, lifeline_fd: int) -> None:
    """Read batches until the parent goes. `progress_fd` names the file in hand, for the parent to blame if we die."""
    _die_with_parent(lifeline_fd)
    channel = socket.socket(fileno=channel_fd)
    channel.setblocking(True)
    options = msgspec.msgpack.decode(receive(channel), type=Options)
    _cap_memory(options.memory_bytes)
    decode = msgspec.msgpack.Decoder(list[File]).decode
    while True:
        outcomes = []
        for position, file in enumerate(decode(receive(channel)), start=1):
            os.pwrite(progress_fd, position.to_bytes(INTEGER_BYTES), 0)
            options.restart_clock()
            try:
                outcomes.append(attempt(file, options))
            except MemoryError:
                os._exit(OUT_OF_MEMORY)
            except ImportError as error:
                send(channel, msgspec.msgpack.encode(describe(error)))
                return
        signal.setitimer(signal.ITIMER_REAL, 0)
        send(channel, msgspec.msgpack.encode(outcomes))


def _die_with_parent(lifeline_fd: int) -> None:
    """Have the kernel send SIGIO, which is fatal on Linux, when the parent's end of the pipe closes.

    A watching thread would need the GIL, and PR_SET_PDEATHSIG fires when the parent's *thread* ends.
    """
    fatal = {signal.SIGIO, signal.SIGALRM}
    for number in fatal:  # the parent may have ignored or blocked them
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, fatal)
    fcntl.fcntl(lifeline_fd, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline_fd, fcntl.F_SETFL, os.O_ASYNC)


def _cap_memory(limit: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold the document
    with suppress(ValueError, OSError):  # the system's own cap is lower, or it has none to set
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
