"""What a submitter may send. Unknown fields are refused: a misspelt `acl` must not publish a document."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from pipelines_project.documents.file_roots import FileRoots
from pipelines_project.documents.submitting import Submission
from pipelines_project.model.access import MAX_NAME_LENGTH, Acl, Caller, Level
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.text import Json, clean, to_json
from pipelines_project.net.errors import TooLargeError
from pipelines_project.net.urls import parse

MAX_DEPTH = 32
MAX_METADATA_BYTES = 64 * 1024

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH), AfterValidator(clean)]
Names = Annotated[list[Name], Field(max_length=10_000)]


def _cleaned(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"nested more than {MAX_DEPTH} deep")
    match value:
        case str():
            return clean(value)
        case dict():
            return {clean(key): _cleaned(item, depth + 1) for key, item in value.items()}
        case list():
            return [_cleaned(item, depth + 1) for item in value]
        case float() if not math.isfinite(value):
            raise ValueError("a number isn't finite")
    return value


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _storable(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError("should be a JSON object" + (", sent as application/json" * isinstance(data, bytes)))
        return _cleaned(data)


class AclBody(Body):
    """Who may read the document, besides its submitter."""

    owners: Names | None = None
    editors: Names | None = None
    commenters: Names | None = None
    readers: Names | None = None
    group_editors: Names | None = None
    group_commenters: Names | None = None
    group_readers: Names | None = None
    public_access: Level | None = None
    org_wide_access: Level | None = None

    def resolve(self) -> Acl:
        fields: Json = {name: tuple(value) if isinstance(value, list) else value for name, value in self}
        return Acl(**fields)


class Described(Body):
    connector_id: Name | None = None
    metadata: Json | None = None
    agent_id: Name | None = None
    project: Name | None = None
    acl: AclBody | None = None

    @field_validator("metadata")
    @classmethod
    def _small(cls, metadata: Json | None) -> Json | None:
        if len(to_json(metadata).encode()) > MAX_METADATA_BYTES:
            raise ValueError(f"larger than {MAX_METADATA_BYTES:,} bytes")
        return metadata

    def details(self) -> Json:
        acl = self.acl.resolve() if self.acl else None
        return {"connector_id": self.connector_id, "metadata": to_json(self.metadata or {}), "acl": acl}


class NewDocument(Described):
    model_config = ConfigDict(json_schema_extra={"examples": [{"source_type": "text", "content": "Lunch is at noon."}]})

    source_type: Literal["text", "url", "file"]
    content: str | None = Field(None, description="For `text`.")
    url: str | None = Field(None, max_length=8192, description="For `url`; for `file`, a path or a file:// URL.")
    title: str | None = Field(None, max_length=2000)
    content_type: Name | None = None
    external_id: Name | None = Field(None, description="Your own id. Posting it again replaces that document.")

    @model_validator(mode="after")
    def _has_its_source(self) -> Self:
        if self.source_type == "text" and self.content is None:
            raise ValueError("`content` is required for source_type text")
        if self.source_type != "text" and not self.url:
            raise ValueError(f"`url` is required for source_type {self.source_type}")
        if self.source_type != "text" and self.content:
            raise ValueError("`content` is only for source_type text")
        return self

    def submission(self, caller: Caller, file_roots: FileRoots, limit: int) -> Submission:
        """For a `file`, this looks at the disk."""
        text, url = self.content if self.source_type == "text" else None, self.url or None
        if text and len(text.encode()) > limit:
            raise too_large("content", limit)
        if url and self.source_type == "url" and parse(url := url.strip()).userinfo:
            raise ConfigError("url: can't hold a user name or password, since every reader would see it")
        return Submission(
            caller=caller,
            source_type=self.source_type,
            text=text,
            url=file_roots.url_for(url, caller) if url and self.source_type == "file" else url,
            title=self.title,
            content_type=self.content_type,
            external_id=self.external_id,
            **self.details(),
        )


def too_large(what: str, limit: int) -> TooLargeError:
    return TooLargeError(f"{what} is larger than `maxContentBytes`, {limit:,} bytes")
