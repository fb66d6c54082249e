"""The shape of `agent.yaml`."""

import re
from collections.abc import Iterable
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PlainValidator, PrivateAttr, SecretStr, TypeAdapter, model_validator

from pipelines_project.config.additions import NONE, Additions
from pipelines_project.config.agents import EXTRACT, QUALITY, AgentVerification, AnyAgent, AnyVerification, Transform
from pipelines_project.config.auth import AuditSettings, AuthSettings, PlainUrl
from pipelines_project.config.base import LocalPath, Secret, Section
from pipelines_project.config.directories import AnyDirectory
from pipelines_project.config.documents import DocumentSettings, Memory
from pipelines_project.config.embedding import EmbeddingSettings
from pipelines_project.config.scope import ScopeSettings
from pipelines_project.config.sources import AnySource
from pipelines_project.config.targets import AnyTarget
from pipelines_project.config.triggers import AnyTrigger, Cron, ManualTrigger
from pipelines_project.model.errors import ConfigError

STATE_FOLDER = ".pipelines"
KEY = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")


class StoreSettings(Section):
    url: Secret = SecretStr(f"sqlite:///{STATE_FOLDER}/store.db")
    configuration: str | None = Field(None, min_length=1)
    """Tells this file from others that share the store. By default its path does."""


def _duration_or_never(value: object) -> timedelta | Literal["never"]:
    try:
        return "never" if value == "never" else TypeAdapter(timedelta).validate_python(value)
    except ValueError:
        raise ValueError("should be an ISO 8601 duration, such as P1D, or `never`") from None


class AccessSettings(Section):
    domains: tuple[str, ...] = ()
    max_acl_age: Annotated[timedelta | Literal["never"], PlainValidator(_duration_or_never)] | None = None


class ApiSettings(Section):
    file_roots: tuple[LocalPath, ...] = ()
    allow_hosts: tuple[str, ...] = ()
    public_url: PlainUrl | None = None
    """Where clients reach the server, if that is through a proxy."""


class ExecutionSettings(Section):
    executor: Literal["in_process", "celery"] = "in_process"
    broker_url: Secret = SecretStr("redis://127.0.0.1:6379/0")
    shards: int = Field(default_factory=lambda given: 8 if given.get("executor") == "celery" else 1, ge=1, le=64)


class RetentionSettings(Section):
    days: float = Field(30, ge=0)
    """How long `prune` leaves history and deleted content."""
    scheduled: bool = True
    cron: Cron = "17 3 * * *"


class PipelineSettings(Section):
    source: AnySource
    trigger: AnyTrigger = Field(default_factory=ManualTrigger)
    sync_mode: Literal["incremental", "full_refresh"] = "incremental"
    transform: Transform = Field(default_factory=Transform)
    verification: AnyVerification | None = None
    scope: ScopeSettings = Field(default_factory=ScopeSettings)
    token_budget: int = Field(50_000_000, gt=0)
    max_run_time: timedelta = Field(timedelta(minutes=15), gt=timedelta(0))

    @property
    def default_max_acl_age(self) -> timedelta | None:
        """Only a pipeline that should be running by itself, and reading permissions, is expected to keep them fresh."""
        if self.source.acl is not None or (gap := self.trigger.longest_gap()) is None:
            return None
        return max(timedelta(weeks=1), 3 * gap, 3 * self.source.permission_sweep)


class Settings(Section):
    store: StoreSettings = Field(default_factory=StoreSettings)
    embedding: EmbeddingSettings = Field(default_factory=EmbeddingSettings)
    memory: Memory = Field(default_factory=Memory)
    access: AccessSettings = Field(default_factory=AccessSettings)
    api: ApiSettings = Field(default_factory=ApiSettings)
    auth: AuthSettings = Field(default_factory=AuthSettings)
    audit: AuditSettings = Field(default_factory=AuditSettings)
    execution: ExecutionSettings = Field(default_factory=ExecutionSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    agents: dict[str, AnyAgent] = Field(default_factory=dict)
    directories: dict[str, AnyDirectory] = Field(default_factory=dict)
    pipelines: dict[str, PipelineSettings] = Field(default_factory=dict)
    targets: dict[str, AnyTarget] = Field(default_factory=dict)

    _path: Path = PrivateAttr(default_factory=lambda: Path("agent.yaml").absolute())
    _additions: Additions = PrivateAttr(default_factory=lambda: NONE)
    _unset: dict[str, str] = PrivateAttr(default_factory=dict)
    """For each key that names an unset variable, the message."""

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        if taken := {EXTRACT, QUALITY} & self.agents.keys():
            raise ValueError(f"agents.{taken.pop()}: that name belongs to a built-in agent")
        for kind, keys in (("pipelines", self.pipelines), ("directories", self.directories), ("targets", self.targets)):
            if len({key.replace("-", "_") for key in keys}) < len(keys):
                raise ValueError(f"{kind}: two keys differ only in `-` and `_`, which Dagster can't tell apart")
            for key in keys:
                if not KEY.fullmatch(key):
                    raise ValueError(f"{kind}.{key}: a key takes letters, digits, `_` and `-`")
        for key, pipeline in self.pipelines.items():
            uses = [("transform", name, EXTRACT) for name in pipeline.transform.agents]
            if isinstance(pipeline.verification, AgentVerification):
                uses.append(("verification", pipeline.verification.agent, QUALITY))
            for section, name, built_in in uses:
                if name not in (known := [built_in, *self.agents]):
                    raise ValueError(f"pipelines.{key}.{section}.agent: `{name}` can't be used. {suggest(name, known)}")
        return self

    @property
    def path(self) -> Path:
        return self._path

    @property
    def additions(self) -> Additions:
        return self._additions

    @property
    def root(self) -> Path:
        """The folder that relative paths start from."""
        return self._path.parent

    @property
    def own_files(self) -> tuple[Path, ...]:
        """The project's state, settings and credentials, which must never become documents."""
        names = (STATE_FOLDER, ".env", "dagster.yaml", "workspace.yaml")
        sections = (*(each.source for each in self.pipelines.values()), *self.directories.values())
        keys = (path for each in sections for name, path in each if name.endswith("_file"))
        copies = (getattr(each, "path", None) for each in self.targets.values())
        return (self.path.resolve(), *(self.root.resolve() / name for name in names), *filter(None, (*keys, *copies)))

    @property
    def documents(self) -> DocumentSettings:
        return self.memory.pipeline_v2.documents

    @property
    def showing_paths(self) -> tuple[str, ...]:
        return tuple(key for key, each in self.pipelines.items() if each.source.show_paths)

    def max_acl_age(self, key: str, elsewhere: float | None = None) -> float | None:
        """In seconds. `elsewhere` is the limit of the configuration that syncs the pipeline, if this one doesn't."""
        return self._max_age(self.pipelines.get(key), elsewhere)

    def max_directory_age(self, name: str, elsewhere: float | None = None) -> float | None:
        return self._max_age(self.directories.get(name), elsewhere)

    def _max_age(self, section: PipelineSettings | AnyDirectory | None, elsewhere: float | None) -> float | None:
        given = self.access.max_acl_age
        if section:
            limit = section.default_max_acl_age if given is None else given
            return limit.total_seconds() if isinstance(limit, timedelta) else None
        ours = given.total_seconds() if isinstance(given, timedelta) else None
        return min((each for each in (ours, elsewhere) if each is not None), default=None)

    def with_embedding(self, embedding: EmbeddingSettings) -> Self:
        changed = self.model_copy(update={"embedding": embedding})
        changed._unset = {path: name for path, name in self._unset.items() if not path.startswith("embedding.")}
        return changed

    def pipeline(self, key: str) -> PipelineSettings:
        if key not in self.pipelines:
            raise ConfigError(f"There is no pipeline `{key}` in {self.path.name}. {suggest(key, self.pipelines)}")
        return self.pipelines[key]

    def target(self, name: str) -> AnyTarget:
        if name not in self.targets:
            raise ConfigError(f"There is no target `{name}` in {self.path.name}. {suggest(name, self.targets)}")
        return self.targets[name]

    def directory(self, name: str) -> AnyDirectory:
        if name not in self.directories:
            raise ConfigError(f"There is no directory `{name}` in {self.path.name}. {suggest(name, self.directories)}")
        return self.directories[name]

    def require(self, section: str) -> None:
        """Refuse to use a section, such as `agents.classify`, that names an unset variable.

        The check waits until here so that definitions load, and searches run, without every source's credentials.
        """
        for path, message in self._unset.items():
            if f"{path}.".startswith(f"{section}."):
                raise ConfigError(message)


def suggest(name: str, valid: Iterable[str]) -> str:
    names = list(valid)
    if nearest := get_close_matches(name, names, n=1, cutoff=0.5):
        return f"Did you mean `{nearest[0]}`?"
    return f"Choose from: {', '.join(names)}." if names else "None is defined."
