"""The `targets` section. This is the one registry of their types."""

from datetime import timedelta
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from pipelines_project.config.base import LocalPath, Secret, Section
from pipelines_project.config.sources.python import Options
from pipelines_project.model.errors import public_url
from pipelines_project.model.text import Json


def _plain_address(url: str) -> str:
    if public_url(url) != url:
        raise ValueError("should hold no credentials or query. Credentials have keys of their own")
    if not url.startswith(("http://", "https://", "${")):
        raise ValueError("should start with http:// or https://")
    return url.rstrip("/")


def _one_name(name: str) -> str:
    """A pattern or a list would reach other indexes."""
    if name.startswith(("_", "-", "+", ".")) or set(name) & set('*?,/\\#%<>|": '):
        raise ValueError("should be one plain name")
    return name


Address = Annotated[str, AfterValidator(_plain_address)]
Name = Annotated[str, Field(min_length=1), AfterValidator(_one_name)]


class TargetSettings(Section):
    server_keys: ClassVar[frozenset[str]]
    part_keys: ClassVar[frozenset[str]] = frozenset()
    """Together these say where the copy is: on which server, and in which part of it."""

    type: str
    interval: timedelta = Field(timedelta(minutes=15), ge=timedelta(seconds=30))
    """The longest time between two catch-ups."""

    @property
    def server(self) -> Json:
        return self.model_dump(mode="json", include={"type", *self.server_keys})

    @property
    def part(self) -> Json:
        return self.model_dump(mode="json", include={*self.part_keys})


class OpenSearchSettings(TargetSettings):
    server_keys = frozenset({"url"})
    part_keys = frozenset({"index"})

    type: Literal["opensearch"]
    url: Address
    index: Name = "pipelines"
    username: str | None = None
    password: Secret | None = None

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("give `username` and `password` together")
        return self


class QdrantSettings(TargetSettings):
    server_keys = frozenset({"url", "path"})
    part_keys = frozenset({"collection"})

    type: Literal["qdrant"]
    url: Address | None = None
    path: LocalPath | None = None
    collection: Name = "pipelines"
    api_key: Secret | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.url is None) == (self.path is None):
            raise ValueError("give either `url` or `path`")
        return self


class PythonTargetSettings(TargetSettings):
    server_keys = frozenset({"class_name", "options"})

    type: Literal["python"]
    class_name: str = Field(alias="class")
    options: Options = Field(default_factory=dict, repr=False)
    resources: tuple[str, ...] = ()
    """Dagster resources that the class is given, as keyword arguments."""


AnyTarget = Annotated[OpenSearchSettings | QdrantSettings | PythonTargetSettings, Field(discriminator="type")]
