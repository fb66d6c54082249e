"""Options that many commands take, and opening the project."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines_project.model.access import Caller, Scope

if TYPE_CHECKING:
    from pipelines_project.config import Settings
    from pipelines_project.store import Store

ConfigOption = Annotated[Path | None, typer.Option("--config", help="The agent.yaml to use.", show_default=False)]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
KeyArgument = Annotated[str | None, typer.Argument(help="A pipeline; by default all of them.", show_default=False)]
UserOption = Annotated[str | None, typer.Option("--as", metavar="USER", help="See only what this user may read.")]
GroupsOption = Annotated[list[str] | None, typer.Option("--group", help="A group of the user's. May be repeated.")]
AgentOption = Annotated[str | None, typer.Option("--agent", help="The scope's agent.")]
ProjectOption = Annotated[str | None, typer.Option("--project", help="The scope's project.")]


def choose_config(config: ConfigOption = None) -> None:
    """`--config` may come before the command too."""
    if config is not None:
        os.environ["PIPELINES_CONFIG"] = str(config.absolute())


@contextmanager
def project(config: Path | None) -> Iterator[tuple[Settings, Store]]:
    from pipelines_project.config import load_settings
    from pipelines_project.store import Store

    settings = load_settings(config)
    with closing(Store.open(settings)) as store:
        yield settings, store


def chosen_keys(settings: Settings, keys: list[str] | str | None) -> list[str]:
    """The pipelines named, once each is known to exist, or else all of them."""
    named = [keys] if isinstance(keys, str) else list(dict.fromkeys(keys or []))
    for key in named:
        settings.pipeline(key)
    return named or list(settings.pipelines)


def caller(user: str | None, groups: list[str] | None, agent: str | None, project: str | None) -> Caller:
    """The operator sees everything, unless they ask to see as someone else."""
    is_admin = user is None and not groups
    every_scope = is_admin and agent is None and project is None
    scope = None if every_scope else Scope(agent or "default", project)
    return Caller(scope=scope, user=user, groups=tuple(groups or ()), admin=is_admin)
