"""Add pipelines, from `agent.yaml` or defined in Python, to an existing Dagster project."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from pipelines_project.config import load_settings
from pipelines_project.config.additions import Additions
from pipelines_project.model.errors import UnavailableError
from pipelines_project.orchestration.build import build_definitions
from pipelines_project.orchestration.directory_resources import DirectoryResource
from pipelines_project.orchestration.resources import SourceResource
from pipelines_project.sources.resource import BuiltInSource


def load_pipelines(
    config: str | Path | None = None,
    *,
    pipelines: Mapping[str, Mapping[str, Any]] = {},
    agents: Mapping[str, Mapping[str, Any]] = {},
    targets: Mapping[str, Mapping[str, Any]] = {},
    directories: Mapping[str, Mapping[str, Any] | DirectoryResource] = {},
    resources: Mapping[str, Any] = {},
    sources: Mapping[str, SourceResource] = {},
) -> dg.Definitions:
    """The assets, checks, jobs, triggers and resources of every pipeline and directory, for `Definitions.merge`.

    `config` is the path of `agent.yaml`; by default `PIPELINES_CONFIG`, or the one in the working directory.
    `pipelines`, `agents`, `targets` and `directories` add to its sections of those names. `resources` are for the
    classes and functions that ask for them. `sources` stand in for those of the pipelines with these keys.
    """
    needs_file = bool(config) or not (pipelines or directories)
    written = _as_written({"pipelines": pipelines, "agents": agents, "targets": targets, "directories": directories})
    additions = Additions(**written, resources=resources, set_up=_set_up, needs_file=needs_file)
    settings = load_settings(config, additions)
    for key in sources:
        settings.pipeline(key)
    return build_definitions(settings, sources)


def _as_written(value: Any) -> Any:
    """As `agent.yaml` would have it."""
    match value:
        case BuiltInSource() | DirectoryResource():
            return _as_written(value.written())
        case dg.EnvVar():
            return f"${{{value.env_var_name}}}"
        case Mapping():
            return {key: _as_written(each) for key, each in value.items()}
        case list() | tuple():
            return [_as_written(each) for each in value]
    is_code = inspect.isfunction(value) or inspect.isclass(value)
    return f"{value.__module__}:{value.__qualname__}" if is_code else value


@contextmanager
def _set_up(resources: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """In the step that needs them, so that run config can't reach them, and one that is down stops no revocation."""
    with ExitStack() as stack:
        try:
            built = stack.enter_context(dg.build_resources(resources))
        except dg.DagsterError as error:  # its message may hold a secret that we know nothing of
            cause = type(error.__cause__ or error).__name__
            raise UnavailableError(f"The resources `{', '.join(resources)}` can't be set up: {cause}") from None
        yield {name: getattr(built, name) for name in resources}


class PipelinesComponent(dg.Component, dg.Model, dg.Resolvable):
    """The pipelines of an `agent.yaml`, which keep a search index true to their sources."""

    config: str = Field("agent.yaml", description="The path of agent.yaml, from the folder of defs.yaml.")

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return load_pipelines(context.path / Path(self.config).expanduser())
