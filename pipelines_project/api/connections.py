"""Limits on connections. uvicorn alone waits for ever for a request, and holds any amount of one or of its answer."""

import asyncio
import resource
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from pipelines_project.api import drops

HEAD_SECONDS = 10.0
ANSWER_SECONDS = 120.0
MAX_HEAD_BYTES = 128 * 1024
MAX_HEADERS = 200
MAX_PIPELINED = 16
MAX_UNSENT_BYTES = 256 * 1024 * 1024
"""For all clients together."""


def _capacity() -> int:
    """A connection may need a second file for its body, and the store and the worker need theirs."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return 2000 if files == resource.RLIM_INFINITY else min(2000, files * 2 // 5)


class Connection(HttpToolsProtocol):
    _awaited: ClassVar[dict[Connection, None]] = {}
    """Those whose client we are waiting for, the longest wait first."""
    _unsent: ClassVar[dict[Connection, int]] = {}

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._head_bytes = self._header_count = self._unanswered = 0
        self._is_over = False
        super().__init__(*arguments, **options)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request()
        if len(self.connections) > _capacity():
            next(iter(self._awaited))._drop("the server is full, and it had been waited for longest")

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        super().connection_lost(exc)

    def data_received(self, data: Any) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self._drop(f"its URL and headers are larger than {MAX_HEAD_BYTES:,} bytes")

    def on_header(self, name: bytes, value: bytes) -> None:
        self._header_count += 1
        if self._header_count > MAX_HEADERS:
            self._drop(f"it sent more than {MAX_HEADERS} headers")
        if not self._is_over:
            super().on_header(name, value)

    def on_headers_complete(self) -> None:
        self._head_bytes = self._header_count = 0
        self._unanswered += 1
        self._cancel("request")
        if self._unanswered > MAX_PIPELINED:
            self._drop(f"it sent more than {MAX_PIPELINED} requests ahead of their answers")
        if not self._is_over:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if not self._is_over:
            self._awaited.pop(self, None)
            self._awaited[self] = None
            super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._is_over:
            if self._unanswered and self not in self._unsent:
                self._awaited.pop(self, None)
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._unanswered -= 1
        super().on_response_complete()
        self._await_request()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._cancel("request")
        self._limit("answer", ANSWER_SECONDS, f"it took over {ANSWER_SECONDS:g} seconds to read an answer")
        self._unsent[self] = self.transport.get_write_buffer_size()
        while len(self._unsent) > 1 and sum(self._unsent.values()) > MAX_UNSENT_BYTES:
            next(iter(self._unsent))._drop("it was the slowest to read, and unread answers fill their memory")

    def resume_writing(self) -> None:
        super().resume_writing()
        self._cancel("answer")
        self._unsent.pop(self, None)
        self._await_request()

    def _await_request(self) -> None:
        if not (self._unanswered or self._timers or self._is_over):
            self._limit("request", HEAD_SECONDS, f"it sent no whole request in {HEAD_SECONDS:g} seconds")

    def _limit(self, wait: str, seconds: float, reason: str) -> None:
        self._awaited[self] = None
        self._timers[wait] = self.loop.call_later(seconds, self._drop, reason)

    def _cancel(self, wait: str) -> None:
        if timer := self._timers.pop(wait, None):
            timer.cancel()

    def _drop(self, reason: str) -> None:
        if not self._is_over:
            drops.report(self.client[0] if self.client else "an unknown address", reason)
            self._forget()
            self.transport.abort()

    def _forget(self) -> None:
        self._is_over = True
        for wait in list(self._timers):
            self._cancel(wait)
        self._awaited.pop(self, None)
        self._unsent.pop(self, None)
