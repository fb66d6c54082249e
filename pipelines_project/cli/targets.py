"""`targets`, and what other commands say of them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines_project.cli.common import ConfigOption, JsonOption, project
from pipelines_project.cli.output import print_json, print_table, say, warn
from pipelines_project.model.errors import CancelledError, ConfigError
from pipelines_project.model.text import Json

if TYPE_CHECKING:
    from dagster import DagsterInstance

    from pipelines_project.config import Settings

app = typer.Typer(help="Copies of the index in other systems.", no_args_is_help=True)


@app.command()
def sync(
    name: Annotated[str | None, typer.Argument(help="A target; by default all of them.", show_default=False)] = None,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Delete our points, and copy them again.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Bring the targets up to date with the index."""
    with project(config) as (settings, _):
        if name is not None:
            settings.target(name)
        elif not settings.targets:
            raise ConfigError(f"{settings.path.name} defines no targets")
        from pipelines_project.orchestration.instance import project_instance

        with project_instance(settings) as instance:
            summaries, code = catch_up(settings, instance, [name] if name else settings.targets, rebuild)
    if as_json:
        print_json({"targets": summaries})
    else:
        print_summaries(summaries)
    raise typer.Exit(code)


def catch_up(
    settings: Settings, instance: DagsterInstance, names: Iterable[str], rebuild: bool = False
) -> tuple[list[Json], int]:
    """The runs' summaries, and the exit code that they call for."""
    summaries, codes = [], []
    for name in names:
        from pipelines_project.orchestration.targets import launch_target

        summary, failure = launch_target(settings, instance, name, rebuild)
        summaries.append(summary)
        if failure:
            warn(f"Target {name} failed, and will catch up later: {failure}")
            codes.append(2 if isinstance(failure, ConfigError) else 1)
        if isinstance(failure, CancelledError):
            break
    return summaries, min(codes, default=0)


def print_summaries(summaries: list[Json]) -> None:
    counts = {"Written": "documents_written", "ACLs": "acls_updated", "Deleted": "documents_deleted"}
    print_table({"Target": "name", "Status": "status", **counts}, summaries, "")
    for each in summaries:
        if each["status"] == "skipped":
            say(f"{each['name']}: another run is catching it up")
        if "rebuilt" in each:
            say(f"{each['name']}: copied afresh, as {each['rebuilt']}")
        if "left_behind" in each:
            say(f"{each['name']}: our points couldn't be deleted from where it was before: {each['left_behind']}")


def print_standing(targets: list[Json]) -> None:
    columns = {"Target": "name", "Type": "type", "State": "state", "Documents behind": "documents_behind"}
    print_table(columns | {"Caught up": "caught_up_at"}, targets, "")
    for each in targets:
        if each["error"]:
            say(f"{each['name']}: the last catch-up failed: {each['error']}")
        if not each["configured"]:
            say(f"{each['name']}: isn't in this configuration, whose syncs leave its copy as it is")
