from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property

from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.model.access import Permissions
from pipelines_project.model.errors import RecordError, TransientError, UnavailableError
from pipelines_project.model.text import Json
from pipelines_project.net.errors import TooLargeError
from pipelines_project.sources.confluence.client import Client
from pipelines_project.sources.confluence.cloud import Cloud
from pipelines_project.sources.confluence.data_center import DataCenter
from pipelines_project.sources.confluence.listing import CONTAINERS, Chooser, Listing
from pipelines_project.sources.confluence.people import people_of
from pipelines_project.sources.confluence.permissions import Names
from pipelines_project.sources.confluence.settings import ConfluenceSettings
from pipelines_project.sources.confluence.site import Site, Space
from pipelines_project.sources.confluence.storage import to_html
from pipelines_project.sources.confluence.tree import Tree
from pipelines_project.sources.contract import Connector, Context, End, Fetched, Gap, Group, Page, Person, Record
from pipelines_project.sources.drives.api import RefusedError
from pipelines_project.sources.drives.connector import DeniedError

_FETCH_ATTEMPTS = 3


class ConfluenceConnector(Connector[ConfluenceSettings]):
    concurrency = 8

    def __init__(self, settings: ConfluenceSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._client = Client(settings)
        self._deployment: type[Site] = Cloud if settings.deployment == "cloud" else DataCenter
        self._names = Names(context.pipeline_key, self._deployment.has_global_ids)

    def people(self) -> Iterator[Person | Group]:
        with self._threads() as pool:
            roster = self._site().roster([*self._spaces.values()], pool)
        return people_of(self._names, *roster)

    def list(self, state: Json | None, sweep: bool) -> Iterator[Page | End]:
        self.__dict__.pop("_spaces", None)  # they come and go
        # With no interval between sweeps, the look that `on_change` takes must see permissions too.
        site, chooser = self._site(), Chooser(self.settings, sweep or not self.settings.permission_sweep)
        try:
            trees = [Tree(site, self._names, space) for space in self._spaces.values()]
            with self._threads() as pool:
                yield from Listing(site, chooser, pool).pages(trees)
        except DeniedError as error:
            yield Page(gaps=[Gap("", str(error), denied=True)])
            raise
        yield End(state={})

    def fetch(self, record_id: str, listed: Record | None = None) -> Fetched | None:
        record = listed if listed and isinstance(listed.permissions, Permissions) else None
        for _ in range(_FETCH_ATTEMPTS):
            if not (record := record or self._look_up(record_id)):
                return None
            if (record.system_metadata["size"] or 0) > MAX_FILE_BYTES:
                raise TooLargeError(f"{record.name} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
            if (data := self._read_unchanged(record)) is not None:
                return Fetched(record, data)
            record = None
        raise RecordError("It changed during every attempt to read it")

    def close(self) -> None:
        self._client.close()

    def _site(self) -> Site:
        """A new one each time, as it remembers the site's roles and whether visitors may enter."""
        return self._deployment(self._client, self.settings)

    @cached_property
    def _spaces(self) -> Mapping[str, Space]:
        self._client.check()
        keys = self.settings.space_keys
        try:
            return {space.id: space for space in self._site().spaces() if not keys or space.key in keys}
        except RecordError as error:
            failure = DeniedError if isinstance(error, RefusedError) and error.is_denial else UnavailableError
            raise failure(f"Can't list the spaces: {error}. Check `deployment`, and the token's rights.") from None

    def _look_up(self, record_id: str) -> Record | None:
        site, spaces = self._site(), self._spaces
        node = container = site.node(record_id)
        if node and node.ref.kind == "attachment":
            container = site.node(node.parent.id, node.parent.kind) if node.parent else None
        if not (node and container and container.is_current and container.ref.kind in CONTAINERS):
            return None
        if not (space := spaces.get(container.space_id or "")):
            return None
        tree = Tree(site, self._names, space)
        tree.nodes[container.ref] = container
        return next(iter(Chooser(self.settings, True).page_of(tree, node).records), None)

    def _read_unchanged(self, record: Record) -> bytes | None:
        """`None` if it was edited or moved since `record` was read: new content must never get old permissions."""
        site, known = self._site(), record.system_metadata
        is_file = known["type"] == "attachment"
        node = site.node(record.id, known["type"], with_body=not is_file)
        if not (node and node.is_current):
            return None
        if (node.version, node.parent and node.parent.id) != (known["version"], known["parent_id"]):
            return None
        if is_file:
            return site.download(node)
        if not (space := self._spaces.get(node.space_id or "")) or space.key != known["space_key"]:
            return None
        if node.body is None:
            raise TransientError("Confluence gave no body")
        return to_html(node.title, node.body).encode()

    @contextmanager
    def _threads(self) -> Iterator[Executor]:
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
