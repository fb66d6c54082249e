"""One pipeline of `agent.yaml`, with the store that it writes to."""

import os
from functools import cached_property
from typing import Any

from pipelines_project import agents, sources
from pipelines_project.agents.contract import Agent
from pipelines_project.config import Settings
from pipelines_project.extraction import Extractor, versions
from pipelines_project.model.access import Permissions
from pipelines_project.model.errors import PipelinesError
from pipelines_project.model.runs import Terms
from pipelines_project.model.text import digest
from pipelines_project.store import Store, pipelines

UNKNOWN_SETTINGS = "unknown"


def configuration_of(settings: Settings, store: Store, in_python: bool = False) -> str:
    """Beside a SQLite store the path is relative, so that the two can move together.

    Pipelines defined in Python have one of their own, or the commands, which can't see them, would retire them.
    """
    path = settings.path.parent.resolve() / settings.path.name
    name = settings.store.configuration or (os.path.relpath(path, store.files[0].parent) if store.files else str(path))
    return f"{name} (in Python)" if in_python else name


class Pipeline:
    def __init__(self, key: str, settings: Settings, store: Store) -> None:
        self.key = key
        self.settings = settings
        self.store = store
        self.config = settings.pipeline(key)
        self.scope = self.config.scope.resolve()
        self.supplied_permissions = None if (acl := self.config.source.acl) is None else Permissions.of(acl)

    def connect(self) -> sources.Connector[Any]:
        settings = self.settings
        settings.require(f"pipelines.{self.key}")
        with self.store.read() as tx:
            first_key = pipelines.first_key(tx, self.key)
        context = sources.Context(
            pipeline_key=first_key,
            root=settings.root,
            domains=settings.access.domains,
            own_files=(*settings.own_files, *self.store.files),
            additions=settings.additions,
        )
        return sources.connect(self.config.source, context)

    def new_extractor(self) -> Extractor:
        return Extractor(self.settings.documents.max_content_bytes)

    @cached_property
    def worker(self) -> Agent[agents.Output]:
        return agents.worker_for(self.config, self.settings)

    @cached_property
    def judge(self) -> Agent[agents.Verdict] | None:
        return agents.judge_for(self.config, self.settings)

    @cached_property
    def transform_settings(self) -> str:
        """A hash of the settings that shape a worker's output."""
        return digest(f"{self.new_extractor().fingerprint}\0{self.worker.fingerprint}")

    @cached_property
    def document_settings(self) -> str:
        """A hash of the settings that shape a document. One made under others is outdated."""
        chunking = self.settings.documents.fingerprint("worker_interval_ms", "max_content_bytes")
        try:
            return digest(f"{chunking}\0{self.transform_settings}\0{self.judge and self.judge.fingerprint}")[:16]
        except PipelinesError:  # a broken agent fails the step that calls it, and revocations come before that
            return UNKNOWN_SETTINGS

    @cached_property
    def current_settings(self) -> frozenset[str]:
        """A record keeps them with the mark of its reader, so a new reader outdates only its own files."""
        return frozenset(self.document_settings + mark for mark in versions.CURRENT)

    @cached_property
    def attempt_settings(self) -> str:
        """A hash of the settings that could make a record fail. Changing one unparks it."""
        limit, embedding = self.settings.documents.max_content_bytes, self.settings.embedding.fingerprint()
        return digest(f"{self.document_settings}\0{limit}\0{embedding}\0{self.source_settings}")[:16]

    @cached_property
    def source_settings(self) -> str:
        """The source's type, and a hash of the settings whose change calls for a sweep."""
        source, domains = self.config.source, sorted(self.settings.access.domains)
        return f"{source.type}:" + digest(f"{source.fingerprint('permission_sweep')}\0{self.scope.id}\0{domains}")

    @cached_property
    def terms(self) -> Terms:
        source, supplied = self.config.source, self.supplied_permissions
        return Terms(
            source.origin,
            source.fingerprint("permission_sweep", "acl", "link", "show_paths"),
            self.scope.id,
            supplied.id if supplied else None,
        )
