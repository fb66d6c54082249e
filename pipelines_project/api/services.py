"""What the routes work with: one of each per server."""

from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

from starlette.exceptions import HTTPException

from pipelines_project.access.audit import AuditLog
from pipelines_project.api.grouping import Grouped
from pipelines_project.api.launching import Launcher
from pipelines_project.api.metrics import Metrics
from pipelines_project.api.reading import Reading
from pipelines_project.config import Settings
from pipelines_project.documents.file_roots import FileRoots
from pipelines_project.documents.library import Library
from pipelines_project.documents.submitting import Receipt, Submission, submit
from pipelines_project.documents.worker import DocumentWorker
from pipelines_project.model.access import Caller
from pipelines_project.model.errors import MissingExtraError
from pipelines_project.model.tokens import Token
from pipelines_project.search import Searcher
from pipelines_project.store import Store, tokens

if TYPE_CHECKING:
    from pipelines_project.access.sign_in import SignIn
    from pipelines_project.api.mcp_http import McpOverHttp


class Services:
    def __init__(self, store: Store, settings: Settings, worker: DocumentWorker | None) -> None:
        self.store = store
        self.settings = settings
        self.worker = worker
        self.searcher = Searcher(store, settings)
        self.audit = AuditLog(store, settings.audit)
        self.reading = Reading(store, settings, self.searcher, self.audit)
        self.sign_in = _sign_in(store, settings)
        self.file_roots = FileRoots(store, settings)
        self.launcher = Launcher(store, settings)
        self.metrics = Metrics(store, settings, self.audit)
        self.submit = Grouped(self.submit_all)
        self.token_for = Grouped(self._tokens_for)  # never cached, so a revocation holds from the next request

    def library(self, caller: Caller) -> Library:
        return Library(self.store, self.settings, caller)

    @cached_property
    def mcp(self) -> McpOverHttp:
        """Loaded by its first request, since most servers get none and the SDK is slow to import."""
        if find_spec("mcp") is None:
            raise HTTPException(501, str(MissingExtraError("/mcp", "mcp")))
        from pipelines_project.api.mcp_http import McpOverHttp

        return McpOverHttp(self.reading)

    def submit_all(self, submissions: list[Submission]) -> list[Receipt]:
        receipts = submit(self.store, self.settings, submissions)
        if self.worker:
            for quick in {each.is_quick for each in submissions}:
                self.worker.wake(quick)
        return receipts

    def _tokens_for(self, secrets: list[str]) -> list[Token | None]:
        with self.store.read() as tx:
            return tokens.look_up(tx, secrets)


def _sign_in(store: Store, settings: Settings) -> SignIn | None:
    if settings.auth.oidc is None:
        return None
    from pipelines_project.access.sign_in import SignIn

    return SignIn(store, settings.auth.oidc, settings.access.domains)
