"""Who was shown which documents, and when. A request only appends to a queue, which a thread writes out."""

import logging
import re
import threading
import time
from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from pipelines_project.access.identities import is_address
from pipelines_project.config.auth import AuditSettings
from pipelines_project.model.access import Caller, principal
from pipelines_project.model.errors import describe
from pipelines_project.model.text import Json, timestamp
from pipelines_project.model.tokens import TOKEN_USER
from pipelines_project.store import Store, Transaction, audit, tokens
from pipelines_project.store.audit import Event

log = logging.getLogger(__name__)

Action = Literal["search", "read", "chunks", "list", "changes", "sessions", "dead_letters"]

WRITE_SECONDS = 1.0
CLOSE_SECONDS = 15.0
MAX_QUEUED_BYTES = 64 * 1024 * 1024

_BEARER = re.compile(r"pipelines_[\w-]{43}|(?<![\w-])eyJ[\w-]+\.[\w.-]+", re.ASCII)


class Visitor(NamedTuple):
    token: str | None
    """Its id."""
    caller: Caller


class AuditLog:
    """Writes while it is entered."""

    def __init__(self, store: Store, settings: AuditSettings) -> None:
        self._store = store
        self._settings = settings
        self._lock = threading.Lock()
        self._queue: list[Event] = []
        self._bytes = 0
        self.lost = 0
        """Events that found the queue full, and that the store hasn't counted yet."""
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, name="audit", daemon=True)

    def record(self, visitor: Visitor, action: Action, document_ids: Iterable[str], query: str | None = None) -> None:
        if not self._settings.enabled:
            return
        names = (visitor.caller.user, *visitor.caller.aliases)
        who = tuple(principal("user", name) for name in names if name and name != f"{TOKEN_USER}{visitor.token}")
        kept = describe(_BEARER.sub("***", query)) if query and self._settings.queries else None
        event = Event(time.time(), visitor.token, who, action, list(dict.fromkeys(document_ids)), kept)
        with self._lock:
            if self._bytes < MAX_QUEUED_BYTES:
                self._queue.append(event)
                self._bytes += _size(event)
            else:
                self.lost += 1

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.set()
        self._writer.join(CLOSE_SECONDS)
        if unwritten := len(self._queue) + self.lost:
            log.error("%d audit events are lost, since the store didn't take them before this process ended", unwritten)

    def _keep_writing(self) -> None:
        has_warned = is_last = False
        while not is_last:
            is_last = self._closing.wait(WRITE_SECONDS)
            try:
                self._write()
                has_warned = False
            except Exception as error:
                if not has_warned:
                    log.warning("Audit events wait in memory: %s", describe(error))
                has_warned = True

    def _write(self) -> None:
        """Events leave the queue only once they are committed."""
        with self._lock:
            events, lost = self._queue.copy(), self.lost
        if events or lost:
            with self._store.read() as tx:
                names = _with_aliases(tx, {tuple(each.principal) for each in events})
            with self._store.write(beside=True) as tx:
                audit.add(tx, [each._replace(principal=names[tuple(each.principal)]) for each in events], lost)
            size = sum(map(_size, events))
            with self._lock:
                del self._queue[: len(events)]
                self._bytes -= size
                self.lost -= lost


def _with_aliases(tx: Transaction, users: set[tuple[str, ...]]) -> dict[tuple[str, ...], list[str]]:
    """Kept with each event, since a directory forgets a leaver's addresses, and may hand them on."""
    onward: dict[str, list[str]] = {}
    wanted = {name for names in users for name in names}
    while wanted:
        onward |= {name: [] for name in wanted}
        for link in sorted(links := audit.aliases_from(tx, wanted)):
            onward[link.principal].append(link.also)
        wanted = {link.also for link in links} - onward.keys()
    widened = {names: list(names) for names in users}
    for names in widened.values():
        for name in names:  # which grows meanwhile
            names.extend(also for also in onward[name] if also not in names)
    return widened


def _size(event: Event) -> int:
    """Roughly, in memory."""
    return 400 + 100 * len(event.document_keys) + len(event.query or "")


def report(store: Store, user: str | None, document_id: str | None, since: float | None, limit: int) -> Json:
    with store.read() as tx:
        events = audit.newest(tx, None if user is None else principal("user", user), document_id, since, limit + 1)
        lost = audit.lost(tx)
        token_names = {each["id"]: each["name"] for each in tokens.describe(tx)}
    described = [
        {
            "at": timestamp(event.at),
            "token": token_names.get(event.token, event.token),
            "user": _user(event),
            "action": event.action,
            "document_ids": event.document_keys,
        }
        | ({} if event.query is None else {"query": event.query})
        for event in events[:limit]
    ]
    return {"events": described, "has_more": len(events) > limit, "lost": lost}


def _user(event: Event) -> str | None:
    """Whoever signed in has their id as the token, so an address says more."""
    has_signed_in = f"user:{event.token}" in event.principal
    names = [*filter(is_address, event.principal if has_signed_in else ()), *event.principal]
    return names[0].removeprefix("user:") if names else None
