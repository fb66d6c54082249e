"""What requests may hold. Unknown fields are refused."""

import json
from typing import Annotated, Literal

from fastapi import Query, UploadFile
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from pipelines_project.api.search_options import Context, PerDocument, SearchOffset, Under, Where
from pipelines_project.documents.drafts import Body, Described, Name, Names
from pipelines_project.model.text import clean
from pipelines_project.search import MAX_LIMIT, MAX_QUERY_LENGTH, Mode

MAX_FILES = 100

RecordId = Annotated[str, Field(min_length=1, max_length=10_000), AfterValidator(clean)]
Limit = Annotated[int, Query(ge=1, description="More than 500 counts as 500.")]
Offset = Annotated[int, Query(ge=0, lt=2**31)]


class Uploads(BaseModel):
    model_config = ConfigDict(extra="forbid")

    files: list[UploadFile] = Field(min_length=1, max_length=MAX_FILES)
    # Empty, not null: the docs page would fill those with the word "string".
    connector_id: str = ""
    metadata: str = Field("", description="A JSON object.")
    agent_id: str = ""
    project: str = ""
    acl: str = Field("", description="A JSON object.")

    def described(self) -> Described:
        """Raises `ValueError`."""
        fields = {name: value for name, value in self if value and name != "files"}
        for name in fields.keys() & {"metadata", "acl"}:
            try:
                fields[name] = json.loads(fields[name])
            except ValueError, RecursionError:
                raise ValueError(f"{name}: should be a JSON object") from None
        return Described.model_validate(fields)


class Recall(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"query": "lunch", "limit": 10}]})

    query: str = Field(min_length=1, max_length=MAX_QUERY_LENGTH)
    limit: int = Field(10, ge=1, le=MAX_LIMIT)
    mode: Mode = "hybrid"
    where: Where = None
    under: Under = None
    offset: SearchOffset = 0
    context: Context = 0
    per_document: PerDocument = None
    user: Name | None = Field(None, alias="as")
    groups: Names | None = None
    agent_id: Name | None = None
    project: Name | None = None


class Trigger(Body):
    full_refresh: bool = False
    outdated: bool = False
    allow_empty: bool = False


class Retry(Body):
    """Without filters, every pending dead letter is retried."""

    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    source_record_ids: list[RecordId] | None = Field(None, min_length=1, max_length=1000)
    last_run_id: Name | None = None
    origin: Literal["pipeline", "manual"] | None = None
