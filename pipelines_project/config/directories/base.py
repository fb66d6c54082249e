"""The settings that every directory takes."""

from datetime import timedelta
from typing import Annotated, ClassVar

from pydantic import Field

from pipelines_project.config.base import Section
from pipelines_project.config.triggers import CronTrigger, IntervalTrigger, ManualTrigger


class DirectorySettings(Section):
    reader: ClassVar[str]
    """The function that takes these settings and yields each `Person` and `Group`. By name, to spare the import."""
    extra: ClassVar[tuple[str, str]]
    """The extra that it can't be imported without, and a module of it."""

    type: str
    trigger: Annotated[ManualTrigger | CronTrigger | IntervalTrigger, Field(discriminator="type")] = Field(
        default_factory=ManualTrigger
    )

    @property
    def default_max_acl_age(self) -> timedelta | None:
        gap = self.trigger.longest_gap()
        return gap and max(timedelta(weeks=1), 3 * gap)
