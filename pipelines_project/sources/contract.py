"""What a connector is: something that lists records and fetches one. It knows nothing of the store."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from pipelines_project.config.additions import NONE, Additions
from pipelines_project.config.sources.base import SourceSettings
from pipelines_project.model.access import Permissions
from pipelines_project.model.errors import PermissionsError
from pipelines_project.model.people import Group as Group
from pipelines_project.model.people import Person as Person
from pipelines_project.model.runs import Gap as Gap
from pipelines_project.model.text import Json


class Record(Struct, gc=False):
    id: str
    """The source's own id."""
    name: str
    """The file name, with the extension of the bytes that `fetch` gives."""
    link: str | None
    watermark: str | None
    """Changes whenever the content does. `None` makes every run process the record."""
    permissions: Permissions | PermissionsError | None
    """An error hides the record. `None`, allowed in a listing that isn't a sweep, keeps the permissions and the
    user metadata that were last read. Ignored when the operator supplies `acl`."""
    system_metadata: Json = {}
    user_metadata: Json = {}
    content_type: str | None = None
    """From a `python` source, it outranks the name's extension."""
    location: str | None = None
    """Where the record sits, for matching a `Gap`. Defaults to the id."""
    title: str | None = None
    """For what has a title of its own, such as a row or a ticket. Rules about file names don't apply to it."""


class Page(Struct, kw_only=True):
    """A piece of a listing. When an id occurs twice, the later page wins; within a page, its deletion does."""

    records: Sequence[Record] = ()
    deleted: Sequence[str] = ()
    gaps: Sequence[Gap] = ()
    passed_over: int = 0
    """What was left out for its name or type, such as images, audio, video and archives."""


class End(Struct, kw_only=True):
    """Closes a listing. Without it, the listing broke off and nothing is deleted."""

    full: bool = True
    """Otherwise the listing is a delta: what it omits is unchanged."""
    state: Json | None = None
    """Given to the next `list`, once this run has completed. Its `sweep_by`, in seconds since the epoch, brings
    the next sweep forward, as when a grant expires."""


class Fetched(Struct, gc=False):
    record: Record
    """As it was when `data` was read, permissions included."""
    data: bytes


class Context(Struct, frozen=True, kw_only=True):
    pipeline_key: str
    """Prefixes source-local names in grants."""
    root: Path
    """The folder of `agent.yaml`."""
    domains: tuple[str, ...] = ()
    """The email domains of our organisation."""
    own_files: tuple[Path, ...] = ()
    """The product's configuration and state, which are never indexed."""
    additions: Additions = NONE
    """Lends a `python` source its resources."""


class Connector[SettingsT: SourceSettings](ABC):
    """Construction does no I/O. `list` and `fetch` may be called on different instances and machines."""

    concurrency = 1
    """How many threads may call `fetch` at once."""

    def __init__(self, settings: SettingsT, context: Context) -> None:
        self.settings = settings
        self.context = context

    @abstractmethod
    def list(self, state: Json | None, sweep: bool) -> Iterator[Page | End]:
        """Stream pages, then one `End`. Raise if the listing can't go on.

        A sweep is a full listing in which every record's permissions are read afresh. With no state, it is a sweep.
        So is the first listing after the settings change, which gets the state saved under the old ones.
        """

    @abstractmethod
    def fetch(self, record_id: str, listed: Record | None = None) -> Fetched | None:
        """The record with its bytes, or `None` if it is gone or outside what `list` covers.

        `listed` is the record from this run's listing, if any; what it says holds while the watermark is the same.
        Raise `RecordError` if this record can't be read, `TransientError` if that may pass, and `UnavailableError` if
        none can be read.
        """

    def people(self) -> Iterable[Person | Group] | None:
        """The source's own accounts and groups, if it has any. Every sync asks, before it lists.

        Name them as the grants do, so a local group as `PIPELINE:NAME`. Raise if they can't all be read. A disabled
        person, or one who is no longer given, reads nothing of this source but what is public.
        """
        return None

    def close(self) -> None:  # noqa: B027 (optional)
        """Release connections."""
