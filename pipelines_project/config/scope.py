"""The `scope` of a pipeline, or of the people who sign in."""

from pydantic import Field

from pipelines_project.config.base import Section
from pipelines_project.model.access import Scope


class ScopeSettings(Section):
    agent: str = Field("default", min_length=1)
    project: str | None = None

    def resolve(self) -> Scope:
        return Scope(self.agent, self.project)
