"""`identities sync` and `identities forget`."""

from datetime import timedelta
from typing import Annotated

import typer

from pipelines_project.cli.common import ConfigOption, JsonOption, project
from pipelines_project.cli.output import print_json, print_table, say, warn
from pipelines_project.model.errors import CancelledError, ConfigError
from pipelines_project.model.standing import DIRECTORY
from pipelines_project.model.text import Json


def sync(
    name: Annotated[str | None, typer.Argument(help="A directory; by default all.", show_default=False)] = None,
    allow_empty: Annotated[bool, typer.Option("--allow-empty", help="Confirm that missing people have left.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Read the directories' people, aliases and groups."""
    from pipelines_project.monitoring import origins
    from pipelines_project.orchestration.instance import project_instance
    from pipelines_project.orchestration.launch import launch_directory
    from pipelines_project.sync.retirement import retire_departed_directories

    rows: list[Json] = []
    with project(config) as (settings, store):
        if name is not None:
            settings.directory(name)
        for each in (retired := retire_departed_directories(store, settings)):
            warn(f"{DIRECTORY}{each} {origins.retirement_in_words(DIRECTORY + each)}")
        if not (settings.directories or retired):
            raise ConfigError(f"{settings.path.name} defines no directories")
        with project_instance(settings) as instance:
            for each in [name] if name else settings.directories:
                with store.read() as tx:
                    before = origins.report(tx, settings)[DIRECTORY + each]
                run_id, failure = launch_directory(settings, instance, each, allow_empty)
                with store.read() as tx:
                    row = origins.report(tx, settings)[DIRECTORY + each]
                is_cancelled = isinstance(failure, CancelledError)
                status = "cancelled" if is_cancelled else "failed" if failure else "completed"
                rows.append(row | {"directory": each, "run_id": run_id, "status": status})
                if failure and not row["error"] and row["read_at"] == before["read_at"]:  # it never reached the store
                    rows[-1]["error"] = str(failure)
                    warn(f"Error in {row['origin']}: {failure}")
                for advice in row["advice"]:
                    warn(f"{row['origin']}: {advice}")
                if is_cancelled:
                    break
    if as_json:
        print_json({"directories": rows, "retired": retired})
    elif rows:
        print_origins(rows)
    raise typer.Exit(0 if all(row["status"] == "completed" for row in rows) else 1)


def forget(
    origin: Annotated[str, typer.Argument(help="As `pipelines status` names it, such as directory:company.")],
    yes: Annotated[bool, typer.Option("--yes", help="Also stop refusing the people whom it disabled.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Erase all that one origin said of people and groups."""
    from pipelines_project.config.settings import suggest
    from pipelines_project.store import identities

    with project(config) as (_, store), store.write() as tx:
        if origin not in (known := identities.origins(tx)):
            raise ConfigError(f"There is no origin `{origin}`. {suggest(origin, known)}")
        if (marks := identities.count_marks(tx, origin)) and not yes:
            raise ConfigError(
                f"{origin} refuses {marks:,} names of people who are disabled or have left. Without it, grants to"
                " those names and to the organisation would match again. Confirm with --yes."
            )
        identities.forget(tx, origin)
    if as_json:
        print_json({"forgotten": origin, "names_no_longer_refused": marks})
    else:
        say(f"Forgot {origin}.")


def print_origins(rows: list[Json]) -> None:
    columns = {name.capitalize(): name for name in ("origin", "people", "disabled", "groups", "held", "age", "expired")}
    ages = [None if row["age_seconds"] is None else timedelta(seconds=row["age_seconds"]) for row in rows]
    print_table(columns, [row | {"age": age} for row, age in zip(rows, ages, strict=True)], "")
