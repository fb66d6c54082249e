"""One space as it is now: where each thing stands in it, and who may read it."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from threading import Lock
from urllib.parse import quote

from pipelines_project.model.access import Permissions
from pipelines_project.model.errors import MalformedError, PermissionsError, RecordError
from pipelines_project.sources.confluence.permissions import Names, resolve
from pipelines_project.sources.confluence.site import ANONYMOUS, Node, Ref, Site, Space
from pipelines_project.sources.contract import Record


class _Once[K: Hashable, V]:
    """Asks one time for each key, however many threads want it, and remembers a refusal too."""

    def __init__(self, ask: Callable[[K], V]) -> None:
        self._ask, self._locks, self._answers = ask, dict[K, Lock](), dict[K, V | RecordError]()

    def __call__(self, key: K) -> V:
        with self._locks.setdefault(key, Lock()):
            if key not in self._answers:
                try:
                    self._answers[key] = self._ask(key)
                except RecordError as error:
                    self._answers[key] = error
        if isinstance(answer := self._answers[key], RecordError):
            raise RecordError(str(answer))
        return answer


class Tree:
    """Thread-safe. It remembers what it has read, so it serves one listing or one look-up."""

    def __init__(self, site: Site, names: Names, space: Space) -> None:
        self.space = space
        self.nodes: dict[Ref, Node] = {}
        self.grants = partial(_Once(site.grants), space)
        self._site = site
        self._ancestor = _Once[Ref, Node | None](lambda ref: site.node(ref.id, ref.kind))
        self._restrictions, self._admits_anonymous = _Once(site.restrictions), _Once(site.admits_anonymous)
        self._resolve = cache(lambda *facts: resolve(names, self.grants(), *facts))  # most pages share an answer

    def record(self, node: Node) -> Record:
        """Without its permissions, unless they are an error."""
        is_file = node.ref.kind == "attachment"
        name = _as_name(node) + ("" if is_file else ".html")
        folders, error = [], None
        try:
            folders = [_as_name(each) for each in self._lineage(node)[:-1]]
        except RecordError as cause:  # hidden under the operator's ACL too, since `exclude` may cover it
            error = MalformedError(f"Can't tell where it stands in its space: {cause}")
        return Record(
            id=node.ref.id,
            name=name,
            link=self._link(node),
            watermark=str(node.version) if node.version else None,
            permissions=error,
            system_metadata={
                "type": node.ref.kind,
                "space_key": self.space.key,
                "parent_id": node.parent and node.parent.id,
                "version": node.version,
                "modified_at": node.modified_at,
                "size": node.size,
            },
            content_type=node.media_type if is_file else "text/html",
            location="/".join([self.space.key, *folders, name]),
            title=None if is_file else node.title,
        )

    def folder_of(self, container: Node) -> str:
        """What its attachments' locations start with."""
        return f"{str(self.record(container).location).removesuffix('.html')}/"

    def permissions(self, node: Node) -> Permissions | PermissionsError:
        """An attachment has its container's."""
        try:
            lineage = [each.ref for each in self._lineage(node) if each.ref.kind != "attachment"]
            restrictions = [self._restrictions(ref) for ref in lineage]
            views = tuple(each.view for each in restrictions if each.view is not None)
            witness = self.space.home if views else lineage[-1].id
            is_public = "read/space" in self.grants().get(ANONYMOUS, ()) and self._admits_anonymous(witness)
            return self._resolve(lineage[-1].kind, views, restrictions[-1].edit, is_public)
        except RecordError as error:
            return PermissionsError(f"Can't read the permissions: {error}")

    def _lineage(self, node: Node) -> Sequence[Node]:
        """From the top of the space down to the node. Errors name ids, as a title may be a secret."""
        chain = {node.ref: node}
        while above := node.parent:
            if above in chain or not (parent := self.nodes.get(above) or self._ancestor(above)):
                raise RecordError(f"the {above.kind} {above.id} above it can't be read")
            chain[above] = node = parent
        return list(chain.values())[::-1]

    def _link(self, node: Node) -> str:
        """By ids: Confluence's own links hold the titles of other pages."""
        root = self._site.settings.root_of(self._site.settings.base_url)
        if node.ref.kind == "attachment" and node.parent:
            return f"{root}/download/attachments/{quote(node.parent.id)}/{quote(node.title, safe='', errors='replace')}"
        return f"{root}/pages/viewpage.action?pageId={quote(node.ref.id)}"


def _as_name(node: Node) -> str:
    return node.title.replace("/", "-") or node.ref.id
