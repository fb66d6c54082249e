"""What a Dagster project adds to `agent.yaml` in Python."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from pipelines_project.model.errors import ConfigError
from pipelines_project.model.text import Json

Borrowed = AbstractContextManager[Mapping[str, Any]]


@dataclass(frozen=True, eq=False, repr=False)  # a repr would show secrets
class Additions:
    pipelines: Json = field(default_factory=dict)
    agents: Json = field(default_factory=dict)
    resources: Mapping[str, Any] = field(default_factory=dict)
    set_up: Callable[[Mapping[str, Any]], Borrowed] = nullcontext
    needs_file: bool = True
    targets: Json = field(default_factory=dict)
    directories: Json = field(default_factory=dict)

    @property
    def sections(self) -> dict[str, Json]:
        return {
            "pipelines": self.pipelines,
            "agents": self.agents,
            "targets": self.targets,
            "directories": self.directories,
        }

    def borrow(self, names: Sequence[str]) -> Borrowed:
        """The named resources, set up for as long as the context lasts."""
        if missing := [name for name in names if name not in self.resources]:
            raise ConfigError(
                f"The resource `{missing[0]}` isn't available here. Pass it to `load_pipelines` under `resources`,"
                " and launch the pipeline from that Dagster project."
            )
        return self.set_up({name: self.resources[name] for name in names}) if names else nullcontext({})


NONE = Additions()
"""For the commands, which know the file alone."""
