"""Parser processes that are reused, and replaced when a file kills one.

They are plain subprocesses. `multiprocessing` would import the parent's `__main__` in each, and refuses to start
from a daemonic process such as a Celery worker.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import msgspec

from pipelines_project.extraction.limits import Options
from pipelines_project.extraction.parser_process import INTEGER_BYTES, OUT_OF_MEMORY, Outcome, Refusal, receive, send
from pipelines_project.model.content import File
from pipelines_project.model.errors import PipelinesError
from pipelines_project.runtime.machine import cores

_PROGRAM = "import sys; from pipelines_project.extraction.parser_process import serve; serve(*map(int, sys.argv[1:]))"
_decode = msgspec.msgpack.Decoder(list[Outcome] | str).decode


class Pool:
    """One thread drives each process, so parsing goes on while the caller does other work."""

    def __init__(self, options: Options) -> None:
        self.size = cores()
        self.owner = os.getpid()
        self._options = options
        self._threads = ThreadPoolExecutor(self.size, "parser")
        self._lock = threading.Lock()
        self._processes: dict[int, _Process] = {}
        self._closed = False

    def submit(self, files: list[File]) -> Future[list[Outcome]]:
        return self._threads.submit(self._read, files)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes.values():
            process.close()

    def _read(self, files: list[File], may_retry: bool = True) -> list[Outcome]:
        if not files:
            return []
        process = self._own_process()
        try:
            return process.read(files)
        except ConnectionError:
            with self._lock:
                del self._processes[threading.get_ident()]
            culprit = process.file_in_hand()
            code = process.close()
        if culprit is not None and not self._closed:
            return [
                *self._read(files[:culprit]),
                Refusal(self._cause_of_death(code)),
                *self._read(files[culprit + 1 :]),
            ]
        if may_retry:  # it may have been killed while idle
            return self._read(files, may_retry=False)
        raise PipelinesError(f"The parser processes don't start (exit code {code}). Check free memory and the install.")

    def _own_process(self) -> _Process:
        thread = threading.get_ident()
        with self._lock:
            if self._closed:
                raise PipelinesError("The parser processes were stopped")
            if thread not in self._processes:
                self._processes[thread] = _Process(self._options)
            return self._processes[thread]

    def _cause_of_death(self, code: int) -> str:
        memory = f"the limit of {self._options.memory_bytes >> 20:,} MiB of memory"
        if code == -signal.SIGALRM:
            cause = f"Reading the file took over the limit of {self._options.seconds:g} seconds"
        elif code == OUT_OF_MEMORY:
            cause = f"Reading the file took over {memory}"
        else:
            cause = f"The parser crashed on the file (exit code {code}), or went over {memory}"
        return f"{cause}. Split it, or export it again."


class _Process:
    def __init__(self, options: Options) -> None:
        self._progress = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the process)
        self._channel, channel = socket.socketpair()
        self._channel.setblocking(True)  # whatever default timeout the application has set
        self._lifeline, lifeline = socket.socketpair()
        send(self._channel, msgspec.msgpack.encode(options))
        search_path = [*filter(None, sys.path), str(Path(__file__).parents[2])]
        environment = {
            "PYTHONPATH": os.pathsep.join(map(str, search_path)),
            "ORT_DISABLE_TELEMETRY": "1",
            # Each idle thread's buffers would count against the memory limit.
            "OPENBLAS_NUM_THREADS": "1",
            "OPENCV_FOR_THREADS_NUM": "1",
        }
        with channel, lifeline:
            descriptors = [channel.fileno(), self._progress.fileno(), lifeline.fileno()]
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, *map(str, descriptors)],
                pass_fds=descriptors,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # a parser's complaints may quote the document
                start_new_session=True,  # Ctrl-C is for the parent, and must not look like a crash
            )

    def read(self, files: list[File]) -> list[Outcome]:
        os.pwrite(self._progress.fileno(), bytes(INTEGER_BYTES), 0)
        send(self._channel, msgspec.msgpack.encode(files))
        answer: list[Outcome] | str = _decode(receive(self._channel))
        if isinstance(answer, str):
            raise PipelinesError(f"A parser can't be loaded ({answer}). Install the project again.")
        return answer

    def file_in_hand(self) -> int | None:
        position = int.from_bytes(os.pread(self._progress.fileno(), INTEGER_BYTES, 0))
        return position - 1 if position else None

    def kill(self) -> None:
        self._child.kill()

    def close(self) -> int:
        """Returns the exit code."""
        self.kill()
        code = self._child.wait()
        for handle in (self._channel, self._lifeline, self._progress):
            handle.close()
        return code
