"""The `python` source: a user's own connector, with the globs, limits and errors that the built-in ones have."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from msgspec.structs import asdict, replace

from pipelines_project.config.sources.python import PythonSettings
from pipelines_project.config.user_code import import_named
from pipelines_project.extraction.formats import is_readable_type
from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.model.access import Acl, Permissions
from pipelines_project.model.errors import (
    ConfigError,
    MalformedError,
    PermissionsError,
    PipelinesError,
    RecordError,
    TransientError,
    UnavailableError,
    describe,
)
from pipelines_project.model.text import Json
from pipelines_project.sources.contract import Connector, Context, End, Fetched, Group, Page, Person, Record
from pipelines_project.sources.selection import Selection

# msgspec doesn't check a struct that is built in code, and a wrong type would fail far from its cause.
_RECORD_TYPES: dict[str, Any] = {
    "id": str,
    "name": str,
    "link": str | None,
    "watermark": str | None,
    "permissions": Permissions | PermissionsError | None,
    "system_metadata": dict,
    "user_metadata": dict,
    "content_type": str | None,
    "location": str | None,
    "title": str | None,
}


class PythonConnector(Connector[PythonSettings]):
    def __init__(self, settings: PythonSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._selection = Selection(settings)
        connector_class = import_named(settings.class_name, context.root)
        if not (isinstance(connector_class, type) and issubclass(connector_class, Connector)):
            raise ConfigError(f"`{settings.class_name}` isn't a subclass of pipelines_project.sources.Connector")
        with self._failing_as(ConfigError), ExitStack() as opened:
            resources = opened.enter_context(context.additions.borrow(settings.resources))
            self._connector: Connector[PythonSettings] = connector_class(settings, context, **resources)
            self._borrowed = opened.pop_all()
        self.concurrency = self._connector.concurrency

    def list(self, state: Json | None, sweep: bool) -> Iterator[Page | End]:
        with self._failing_as(UnavailableError):
            for item in self._connector.list(state, sweep):
                self._expect("what `list` yields", item, Page | End)
                yield item if isinstance(item, End) else self._select(item, sweep or state is None)

    def fetch(self, record_id: str, listed: Record | None = None) -> Fetched | None:
        with self._failing_as(TransientError):
            fetched = self._connector.fetch(record_id, listed)
        if fetched is None:
            return None
        self._expect("what `fetch` returns", fetched, Fetched)
        self._expect("a record's data", fetched.data, bytes)
        record = self._checked(fetched.record, needs_permissions=True)
        if record.id != record_id:
            raise ConfigError(f"`{self.settings.class_name}`: `fetch` returned another record than it was asked for")
        if not self._wants(record):
            return None
        if len(fetched.data) > MAX_FILE_BYTES:
            raise RecordError(
                f"The file is too large: {len(fetched.data):,} bytes, and the limit is {MAX_FILE_BYTES:,}"
            )
        return Fetched(record, fetched.data)

    def people(self) -> Iterator[Person | Group] | None:
        with self._failing_as(UnavailableError):
            entries = self._connector.people()
        return None if entries is None else self._checked_people(entries)

    def _checked_people(self, entries: Iterable[Person | Group]) -> Iterator[Person | Group]:
        with self._failing_as(UnavailableError):
            for entry in entries:
                self._expect("what `people` yields", entry, Person | Group)
                self._expect("an id", entry.id, str)
                for field in {"aliases", "users", "groups"}.intersection(entry.__struct_fields__):
                    self._expect(f"`{field}`", getattr(entry, field), tuple | list)  # not a name's letters
                yield entry

    def close(self) -> None:
        with self._borrowed:
            self._connector.close()

    def _select(self, page: Page, sweep: bool) -> Page:
        records, deleted, passed_over = [], [*page.deleted], page.passed_over
        for given in page.records:
            record = self._checked(given, needs_permissions=sweep)
            if self._wants(record):
                records.append(record)
                continue
            passed_over += self._selection.matches(self._path(record))
            if not sweep:  # it may have been renamed out of the selection, and a delta deletes nothing by omission
                deleted.append(record.id)
        return Page(records=records, deleted=deleted, gaps=page.gaps, passed_over=passed_over)

    def _path(self, record: Record) -> str:
        return self.settings.path_of(record.id, record.name, record.location)

    def _wants(self, record: Record) -> bool:
        """What a name suggests counts only for a file, and gives way to a stated type."""
        path, selection = self._path(record), self._selection
        if record.title is not None:
            return selection.matches(path)
        if is_readable_type(record.content_type):
            return selection.matches(path) and not selection.hides(path)
        return selection.wants(path)

    def _check_types(self, record: Record) -> None:
        for field, value in asdict(record).items():
            self._expect(f"a record's {field}", value, _RECORD_TYPES[field])
        for acl in record.permissions.required if isinstance(record.permissions, Permissions) else ():
            self._expect("an ACL", acl, Acl)
            for field, names in asdict(acl).items():
                if not field.endswith("_access"):  # a bare string would grant access to each of its letters
                    self._expect(f"an ACL's {field}", names, tuple | list | None)
                    for name in names or ():
                        self._expect(f"each of an ACL's {field}", name, str | None)

    def _checked(self, record: Record, needs_permissions: bool) -> Record:
        self._expect("a record", record, Record)
        try:
            self._check_types(record)
        except ConfigError as error:  # one bad row mustn't stop the listing, and with it every revocation
            location = record.location if isinstance(record.location, str) else None
            name = record.name if isinstance(record.name, str) else str(record.id)
            return Record(str(record.id), name, None, None, MalformedError(str(error)), location=location)
        if record.permissions is None and needs_permissions and self.settings.acl is None:
            unknown = f"`{self.settings.class_name}` gave no permissions. Give them, or set `acl` on the source."
            return replace(record, permissions=PermissionsError(unknown))
        return record

    def _expect(self, what: str, value: object, expected: Any) -> None:
        if not isinstance(value, expected):
            wanted = getattr(expected, "__name__", expected)
            raise ConfigError(f"`{self.settings.class_name}`: {what} should be {wanted}, not {type(value).__name__}")

    @contextmanager
    def _failing_as(self, kind: type[PipelinesError]) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # never chained, since the original's text may hold a secret
            if isinstance(error, PipelinesError):
                error.args = (describe(error),)
                raise error from None
            raise kind(f"`{self.settings.class_name}` raised {describe(error)}") from None
