"""A search that lacks only its query."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, StrictBool, model_validator

from pipelines_project.documents.drafts import Name
from pipelines_project.index import Index
from pipelines_project.index.arguments import Who, as_config_errors, caller_of
from pipelines_project.model.filters import Where
from pipelines_project.model.text import Json
from pipelines_project.search import Mode


class Passage(NamedTuple):
    id: str
    text: str
    metadata: Json
    """The hit's other fields, with `citation` and `source`. The document's own stay nested, so they replace none."""


class Retrieval(BaseModel):
    """Frozen, so that whom it is for is settled when it is made."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)

    index: Index
    user: Name | None = None
    groups: tuple[Name, ...] = ()
    agent: Name | None = None
    project: Name | None = None
    admin: StrictBool = False

    k: int = 4
    mode: Mode = "hybrid"
    where: Where | None = None
    under: str | None = None
    context: int = 0
    per_document: int | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _is_for_someone(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        with as_config_errors():
            made = validate(given)
        caller_of(made._who())
        return made

    def passages(self, query: str, k: int | None = None) -> list[Passage]:
        hits = self.index.search(
            query,
            limit=self.k if k is None else k,
            mode=self.mode,
            where=self.where,
            under=self.under,
            context=self.context,
            per_document=self.per_document,
            **self._who(),
        )
        passages = []
        for hit in hits:
            fields = {name: value for name, value in asdict(hit).items() if name not in ("id", "content", "context")}
            cited = {"citation": hit.citation, "source": hit.source_url or hit.path or hit.document_id}
            passages.append(Passage(hit.id, hit.context or hit.content, cited | fields))
        return passages

    def _who(self) -> Who:
        return Who(user=self.user, groups=self.groups, agent=self.agent, project=self.project, admin=self.admin)
