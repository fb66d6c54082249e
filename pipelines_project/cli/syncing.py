"""`sync`."""

from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines_project.cli import targets
from pipelines_project.cli.common import ConfigOption, JsonOption, chosen_keys, project
from pipelines_project.cli.output import print_json, print_table, say, warn
from pipelines_project.model.errors import ConfigError, PipelinesError
from pipelines_project.model.runs import COUNTS, RunOptions
from pipelines_project.model.text import Json

if TYPE_CHECKING:
    from pipelines_project.sync.pipeline import Pipeline

_COLUMNS = {"Pipeline": "pipeline_key", "Status": "status"} | dict(
    zip(("Fetched", "Processed", "Skipped", "Failed", "Deleted", "ACLs", "Embedded"), COUNTS, strict=True)
)
_SUMMED = (
    "pages_unread",
    "documents_incomplete",
    "records_discarded",
    "records_restored",
    "input_tokens",
    "output_tokens",
    "cost",
)
"""Over a chain of runs. For the other notes, its last run has the whole figure."""


def sync(
    keys: Annotated[list[str] | None, typer.Argument(help="Pipelines; by default all.", show_default=False)] = None,
    full_refresh: Annotated[bool, typer.Option("--full-refresh", help="Process every record afresh.")] = False,
    outdated: Annotated[bool, typer.Option("--outdated", help="Also redo records made under older settings.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")] = False,
    allow_empty: Annotated[bool, typer.Option("--allow-empty", help="Confirm that missing records are gone.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Bring the index up to date with the sources."""
    options = RunOptions(full_refresh=full_refresh, outdated=outdated, dry_run=dry_run, allow_empty=allow_empty)
    run_pipelines(config, keys, options, as_json)


def run_pipelines(config: Path | None, keys: list[str] | str | None, options: RunOptions, as_json: bool) -> None:
    from pipelines_project.cli.progress import showing_progress
    from pipelines_project.sync import choices, retirement
    from pipelines_project.sync.pipeline import Pipeline

    summaries, exit_codes = [], {0}
    with project(config) as (settings, store):
        keys = chosen_keys(settings, keys)
        retired = {} if options.dry_run else retirement.retire_departed(store, settings)
        for each in retired.items():
            warn(retirement.in_words(*each))
        if not (keys or retired):
            hint = ". To read its directories: pipelines identities sync" if settings.directories else ""
            raise ConfigError(f"{settings.path.name} defines no pipelines{hint}")
        with store.read() as tx:
            due = deque(choices.narrow(tx, keys, options).items())
        from pipelines_project.orchestration.instance import project_instance
        from pipelines_project.orchestration.launch import launch

        with project_instance(settings) as instance:
            while due:
                key, its_options = due.popleft()
                with showing_progress(store, key):
                    summary, failure = launch(pipeline := Pipeline(key, settings, store), instance, its_options)
                summaries.append(summary)
                exit_codes |= _report(pipeline, summary, failure)
                if summary["status"] == "cancelled":
                    break
                if summary.get("continues"):
                    due.appendleft((key, RunOptions(follows=summary["run_id"])))
            is_cut_short = options.dry_run or any(each["status"] == "cancelled" for each in summaries)
            copies, _ = targets.catch_up(settings, instance, () if is_cut_short else settings.targets)
    if as_json:
        more = {"retired": retired, "targets": copies}
        print_json({"runs": summaries} | {name: value for name, value in more.items() if value})
    else:
        _print_summaries(summaries, options)
        if copies:
            say()
            targets.print_summaries(copies)
    raise typer.Exit(min(exit_codes - {0}, default=0))


def _report(pipeline: Pipeline, run: Json, failure: PipelinesError | None) -> set[int]:
    """Say at once what needs attention. Returns the exit codes that the run calls for."""
    from pipelines_project.monitoring.asset_checks import no_large_deletion
    from pipelines_project.store import dead_letters

    with pipeline.store.read() as tx:
        deletion, letters = no_large_deletion(tx, pipeline, run), dead_letters.total(tx, pipeline.key)
    if not deletion.passed and not run["options"].get("dry_run"):
        days = pipeline.settings.retention.days
        warn(f"Warning in {pipeline.key}: {deletion.summary} They are restored if they return within {days:g} days.")
    if failure and run["status"] != "cancelled":
        warn(f"Error in {pipeline.key}: {run['error']}")
    codes = {3} if run["records_failed"] and letters else set()
    return codes | {2 if isinstance(failure, ConfigError) else 1} if failure else codes


def _print_summaries(summaries: list[Json], options: RunOptions) -> None:
    from pipelines_project.monitoring import run_notes

    if options.dry_run:
        say("Dry run: this is what would happen. Nothing was changed.")
    print_table(_COLUMNS, summaries, "")
    for key in dict.fromkeys(run["pipeline_key"] for run in summaries):
        chain = [run for run in summaries if run["pipeline_key"] == key]
        run: Json = chain[-1] | {name: sum(each.get(name, 0) for each in chain) for name in _SUMMED}
        notes = run_notes.notes(run)
        if run["records_failed"] and run["status"] == "completed":
            notes.append(f"see why records failed with `pipelines dead-letters list {run['pipeline_key']}`")
        for note in notes:
            say(f"{run['pipeline_key']}: {note}")
