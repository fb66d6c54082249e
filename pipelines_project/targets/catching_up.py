"""Bring a target up to date, from nothing if what it holds can't be trusted."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager

from pipelines_project import feed
from pipelines_project.config import Settings
from pipelines_project.config.targets import TargetSettings
from pipelines_project.feed import cursors
from pipelines_project.model.changes import Changes, Delete
from pipelines_project.model.errors import PipelinesError, StaleCursorError, UnavailableError, describe
from pipelines_project.model.text import Json, digest, to_json
from pipelines_project.store import Store, targets, vectors
from pipelines_project.targets import kinds
from pipelines_project.targets.applying import apply_page, in_copy
from pipelines_project.targets.conditions import Above, AnyOf, Filter
from pipelines_project.targets.contract import Target
from pipelines_project.targets.lease import Lease
from pipelines_project.targets.points import COPY, HOME, SERIAL, WRITER

Opener = Callable[[Settings, TargetSettings], AbstractContextManager[Target]]


def catch_up(store: Store, settings: Settings, name: str, rebuild: bool = False, opener: Opener = kinds.opened) -> Json:
    """Returns the counts of what changed, and why it was rebuilt, if it was."""
    config, lease = settings.target(name), Lease(store, name)
    with lease.held() as state:
        if rebuild:  # remembered, in case the target is down
            with lease.revising() as state:
                state.is_spoiled = True
        settings.require(f"targets.{name}")
        # A store that replaces this one won't know the writer, but will have the same home.
        address = (store.url.host, store.url.port, store.url.database)
        home = digest(to_json([address, settings.store.configuration, name]))
        ours = Filter([[AnyOf(WRITER, [state.writer]), AnyOf(HOME, [home])]])
        notes = {}
        if state.server == config.server and state.part != config.part:
            try:
                with opener(settings, config.model_copy(update=state.part)) as former:
                    former.delete(ours)
            except PipelinesError as error:
                notes["left_behind"] = describe(error)
        with opener(settings, config) as target:
            return _CatchUp(store, settings, config, target, lease, state, home, ours).run() | notes


class _Untrusted(Exception):
    """Why the copy must be made again."""


class _CatchUp:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        config: TargetSettings,
        target: Target,
        lease: Lease,
        state: targets.State,
        home: str,
        ours: Filter,
    ) -> None:
        self.store, self.settings, self.config, self.target = store, settings, config, target
        self.lease, self.state, self.home, self.ours = lease, state, home, ours
        self.counts = Counter(documents_written=0, acls_updated=0, documents_deleted=0)

    def run(self) -> Json:
        self.prepared = self._embedding()
        self.target.prepare(self.prepared and self.prepared[1])
        try:
            self._vet()
            self._follow()
            return {**self.counts}
        except _Untrusted as cause:
            reason = str(cause)
        try:
            self._empty()
            self._follow()
        except _Untrusted as cause:
            raise UnavailableError(f"It was rebuilt, and must be again, as {cause}") from None
        return {**self.counts, "rebuilt": reason}

    def _vet(self) -> None:
        state = self.state
        if state.cursor is None:
            raise _Untrusted("it had no copy")
        if (state.server, state.part) != (self.config.server, self.config.part):
            raise _Untrusted("its address changed")
        if self.target.count(in_copy(state.copy).also(Above(SERIAL, state.serial))):
            raise _Untrusted("it was ahead of the store")

    def _empty(self) -> None:
        """Before the copy and not after, as the old points' permissions may be out of date."""
        with self.lease.revising() as state:
            state.cursor, state.copy, state.embedding, state.is_spoiled = None, targets.new_id(), None, False
            state.server, state.part = self.config.server, self.config.part
        self.state = state
        self.target.delete(self.ours)

    def _follow(self) -> None:
        while True:
            try:
                page = feed.read(self.store, self.settings, self.state.cursor)
            except StaleCursorError:
                raise _Untrusted("its cursor was refused") from None
            marks = self._begin(page)
            self.counts.update(apply_page(self.target, page.changes, marks))
            with self.lease.revising() as self.state:
                self.state.cursor = page.cursor
            if not page.has_more:
                return self._count()

    def _begin(self, page: Changes) -> Json:
        """The store learns of a page before the target does. Returns what marks its points."""
        embedding = self._embedding()
        with self.lease.revising() as state:
            if state.is_spoiled:
                raise _Untrusted("a rebuild was due")
            if state.embedding not in (None, embedding):
                raise _Untrusted("the embedding model changed")
            parts = (len(each.required_grants) for each in page.changes if not isinstance(each, Delete))
            state.embedding, state.grant_parts = embedding, max([state.grant_parts, *parts])
            state.serial += 1
        if embedding and embedding != self.prepared:
            self.target.prepare(embedding[1])
            self.prepared = embedding
        return {WRITER: state.writer, HOME: self.home, COPY: state.copy, SERIAL: state.serial}

    def _count(self) -> None:
        """This finds an index that was wiped, and deletions that a restored store knows nothing of."""
        with self.store.read() as tx:
            place = cursors.place_of(tx, self.state.cursor)
            if place.start != place.end:  # the store has moved on, so the two can't be compared
                return
            expected = targets.count_chunks(tx)
        if (held := self.target.count(in_copy(self.state.copy))) not in (None, expected):
            raise _Untrusted(f"it held {held:,} of {expected:,} chunks")

    def _embedding(self) -> tuple[str, int] | None:
        with self.store.read() as tx:
            model = vectors.active_model(tx)
            return (model.name, size) if model and (size := vectors.dimensions(tx, model.id)) else None
