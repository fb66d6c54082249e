"""Every record of the chosen spaces. Confluence has no change feed, so each run lists them all, without bodies."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from itertools import islice

from pipelines_project.extraction.kinds import is_clutter
from pipelines_project.model.access import Permissions
from pipelines_project.model.errors import RecordError, UnavailableError
from pipelines_project.sources.confluence.settings import ConfluenceSettings
from pipelines_project.sources.confluence.site import Node, Ref, Site
from pipelines_project.sources.confluence.tree import Tree
from pipelines_project.sources.contract import Gap, Page, Record
from pipelines_project.sources.drives.api import RefusedError
from pipelines_project.sources.selection import Selection

CONTAINERS = ("page", "blogpost")
_AT_ONCE = 100


class Chooser:
    """Which nodes become records, for listing and fetching alike."""

    def __init__(self, settings: ConfluenceSettings, reads_permissions: bool) -> None:
        self._content, self._selection = settings.content, Selection(settings)
        self._supplied = Permissions.of(settings.acl) if settings.acl else None
        self.reads_permissions = reads_permissions and not settings.acl

    def page_of(self, tree: Tree, node: Node) -> Page:
        if node.ref.kind not in self._content or not node.is_current:
            return Page()
        record = tree.record(node)
        path = str(record.location).partition("/")[2]
        if not (record.permissions or self._selection.matches(path)):  # with an error, its path isn't known
            return Page()
        if node.ref.kind == "attachment":  # only its own name is a file's: a page may be called ".NET"
            if is_clutter(record.name) or (record.name.startswith(".") and self._selection.hides(path)):
                return Page()
            if self._selection.passes_over(path):
                return Page(passed_over=1)
        if not record.permissions:
            record.permissions = tree.permissions(node) if self.reads_permissions else self._supplied
        return Page(records=[record])


class Listing:
    def __init__(self, site: Site, chooser: Chooser, pool: Executor) -> None:
        self._site, self._chooser, self._pool = site, chooser, pool
        self._trees: dict[Ref, Tree] = {}

    def pages(self, trees: Sequence[Tree]) -> Iterator[Page]:
        missing = sorted({*self._site.settings.space_keys} - {tree.space.key for tree in trees})
        yield Page(gaps=list(map(_no_space, missing)))  # before any record, since `pipelines check` reads no further
        closed = 0
        for tree in trees:
            if gap := self._read(tree):  # one space's failure mustn't hold up the others' revocations
                closed += 1
                yield Page(gaps=[gap])
                continue
            self._trees |= dict.fromkeys(tree.nodes, tree)
            yield from self._records([(tree, node) for node in tree.nodes.values()])
        if closed == len(trees) and (closed or missing):
            raise UnavailableError("No space could be read.")
        if self._trees and "attachment" in self._site.settings.content:
            yield from self._all_attachments()

    def _all_attachments(self) -> Iterator[Page]:
        containers: Sequence[Ref | None] = [None] if self._site.has_one_attachment_list else list(self._trees)
        for batch in _batches(containers):
            found = list(self._pool.map(self._attachments, batch))
            if gaps := [each for each in found if isinstance(each, Gap)]:
                yield Page(gaps=gaps)
            yield from self._records([pair for each in found if not isinstance(each, Gap) for pair in each])

    def _read(self, tree: Tree) -> Gap | None:
        key = tree.space.key
        try:
            if self._chooser.reads_permissions:
                tree.grants()
        except RecordError as error:
            reason = f"Can't read the permissions of the space {key}: {error}. {self._site.right_to_read_grants}"
            return Gap(f"{key}/", reason, denied=True)
        try:
            nodes = (node for kind in CONTAINERS for node in self._site.contents(tree.space, kind))
            tree.nodes = {node.ref: node for node in nodes if node.is_current}
        except RecordError as error:
            is_denial = isinstance(error, RefusedError) and error.is_denial
            return Gap(f"{key}/", f"Can't list the space {key}: {error}", denied=is_denial)
        return None

    def _attachments(self, container: Ref | None) -> list[tuple[Tree, Node]] | Gap:
        try:
            files = self._site.attachments(container)
            return [(self._trees[file.parent], file) for file in files if file.parent and file.parent in self._trees]
        except RecordError as error:
            prefix = (tree := self._trees[container]).folder_of(tree.nodes[container]) if container else ""
            # They are hidden, or they would keep the readers whom their page has just lost.
            return Gap(prefix, f"Can't list attachments: {error}", denied=True)

    def _records(self, placed: Sequence[tuple[Tree, Node]]) -> Iterator[Page]:
        for batch in _batches(placed):
            pages = list(self._pool.map(lambda pair: self._chooser.page_of(*pair), batch))
            records: list[Record] = [record for page in pages for record in page.records]
            yield Page(records=records, passed_over=sum(page.passed_over for page in pages))


def _no_space(key: str) -> Gap:
    reason = f"Confluence shows no space with the key {key}. Check its case, and that the account may view it."
    return Gap(f"{key}/", reason, denied=True)


def _batches[T](items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, _AT_ONCE)):
        yield batch
