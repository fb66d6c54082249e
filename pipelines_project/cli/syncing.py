"""`sync`."""

from pathlib import Path
from typing import Annotated
from uuid import uuid4

import typer

from pipelines_project.cli.common import ConfigOption, JsonOption, chosen_keys, project
from pipelines_project.cli.output import print_json, print_table, say, warn
from pipelines_project.model.errors import ConfigError, PipelinesError, describe
from pipelines_project.model.runs import COUNTS, RunOptions
from pipelines_project.model.text import Json

_COLUMNS = {"Pipeline": "pipeline_key", "Status": "status"} | dict(
    zip(("Fetched", "Processed", "Skipped", "Failed", "Deleted", "ACLs", "Embedded"), COUNTS, strict=True)
)
_NOTES = {
    "files_passed_over": "passed over {:,} images, audio, video or archives",
    "pages_unread": "{:,} scanned pages weren't read; the `ocr` extra reads them",
    "records_discarded": "the worker discarded {:,} records",
    "records_parked": "{:,} records are parked after repeated failures",
    "records_deferred": "{:,} records are left for the next run",
    "input_tokens": "{:,} input tokens",
    "output_tokens": "{:,} output tokens",
    "cost": "cost {:,.4f}",
    "estimated_tokens": "about {:,} tokens, judging by the files' sizes",
}

RunIdOption = Annotated[str | None, typer.Option(hidden=True, help="The id to give the first run.")]


def sync(
    keys: Annotated[list[str] | None, typer.Argument(help="Pipelines; by default all.", show_default=False)] = None,
    full_refresh: Annotated[bool, typer.Option("--full-refresh", help="Process every record afresh.")] = False,
    outdated: Annotated[bool, typer.Option("--outdated", help="Also redo records made under older settings.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")] = False,
    allow_empty: Annotated[bool, typer.Option("--allow-empty", help="Let an empty source delete everything.")] = False,
    run_id: RunIdOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Bring the index up to date with the sources."""
    options = RunOptions(full_refresh=full_refresh, outdated=outdated, dry_run=dry_run, allow_empty=allow_empty)
    run_pipelines(config, keys, options, as_json, run_id)


def run_pipelines(
    config: Path | None, keys: list[str] | str | None, options: RunOptions, as_json: bool, first_id: str | None = None
) -> None:
    from pipelines_project.cli.progress import showing_progress
    from pipelines_project.store import dead_letters, runs

    summaries, exit_codes = [], {0}
    with project(config) as (settings, store):
        if not (keys := chosen_keys(settings, keys)):
            raise ConfigError(f"{settings.path.name} defines no pipelines")
        from pipelines_project.orchestration.launch import launch, project_instance

        with project_instance(settings) as instance:
            for key in keys:
                run_id, first_id, failure = first_id or str(uuid4()), None, None
                try:
                    with showing_progress(store, key, run_id):
                        launch(settings, instance, key, options, run_id)
                except PipelinesError as error:
                    failure = describe(error)
                    exit_codes.add(2 if isinstance(error, ConfigError) else 1)
                with store.read() as tx:
                    summary = next(iter(runs.summaries(tx, run_id=run_id)), None) or _unstarted(key, run_id)
                    if summary["records_failed"] and dead_letters.total(tx, key):
                        exit_codes.add(3)
                if failure and summary["status"] != "cancelled":
                    summary |= {"status": "failed", "error": failure}
                    warn(f"Error in {key}: {failure}")
                summaries.append(summary)
                if summary["status"] == "cancelled":
                    break
    if as_json:
        print_json({"runs": summaries})
    else:
        _print_summaries(summaries, options)
    raise typer.Exit(min(exit_codes - {0}, default=0))


def _unstarted(key: str, run_id: str) -> Json:
    return {"pipeline_key": key, "run_id": run_id, "status": "failed", **dict.fromkeys(COUNTS, 0), "unlisted": []}


def _print_summaries(summaries: list[Json], options: RunOptions) -> None:
    if options.dry_run:
        say("Dry run: this is what would happen. Nothing was changed.")
    print_table(_COLUMNS, summaries, "")
    for run in summaries:
        notes = [note.format(run[name]) for name, note in _NOTES.items() if run.get(name)]
        notes += [f"couldn't list {gap['part'] or 'everything'}: {gap['reason']}" for gap in run["unlisted"][:10]]
        if run["records_failed"] and run["status"] == "completed":
            notes.append(f"see why records failed with `pipelines dead-letters list {run['pipeline_key']}`")
        for note in notes:
            say(f"{run['pipeline_key']}: {note}")
