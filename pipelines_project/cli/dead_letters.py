"""`dead-letters`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pipelines_project.cli.common import ConfigOption, JsonOption, KeyArgument, chosen_keys, project
from pipelines_project.cli.output import print_json, print_table, say
from pipelines_project.cli.syncing import run_pipelines
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.runs import RunOptions
from pipelines_project.model.text import clean

if TYPE_CHECKING:
    from pipelines_project.config import Settings

app = typer.Typer(help="List, add, retry and dismiss dead letters.", no_args_is_help=True, rich_markup_mode=None)

Records = Annotated[list[str] | None, typer.Option("--record", metavar="ID", help="A record's id. May be repeated.")]
RunFilter = Annotated[str | None, typer.Option("--run", metavar="ID", help="Only those that last failed in this run.")]
Origin = Annotated[Literal["pipeline", "manual"] | None, typer.Option(help="Only those of this origin.")]

_COLUMNS = {
    "Pipeline": "pipeline_key",
    "Record": "source_record_id",
    "Status": "status",
    "Attempts": "attempt_count",
    "Cause": "error_message",
}


@app.command("list")
def list_(
    key: KeyArgument = None,
    run: RunFilter = None,
    origin: Origin = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show the dead letters and their causes."""
    from pipelines_project.store import dead_letters

    with project(config) as (settings, store), store.read() as tx:
        chosen_keys(settings, key)
        letters = dead_letters.describe(tx, key, last_run_id=run and clean(run), origin=origin)
    if as_json:
        print_json({"dead_letters": letters})
    else:
        print_table(_COLUMNS, letters, "No dead letters.")


@app.command()
def add(
    key: Annotated[str | None, typer.Argument(help="The pipeline, if there are several.", show_default=False)] = None,
    records: Records = None,
    message: Annotated[str, typer.Option(help="Why. A record that has failed keeps its own cause.")] = "Added by hand",
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Queue records by hand, so that the next retry processes them again."""
    from pipelines_project.store import dead_letters

    if not records:
        raise ConfigError("Name at least one --record")
    ids = {clean(record_id) for record_id in records}
    with project(config) as (settings, store), store.write() as tx:
        key = _one_key(settings, key)
        dead_letters.add(tx, key, dict.fromkeys(ids, clean(message)), None)
        letters = [letter for letter in dead_letters.describe(tx, key) if letter["source_record_id"] in ids]
    if as_json:
        print_json({"dead_letters": letters})
    else:
        print_table(_COLUMNS, letters, "")


@app.command()
def retry(
    key: KeyArgument = None,
    records: Records = None,
    run: RunFilter = None,
    origin: Origin = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Fetch the dead letters' records again and process them afresh."""
    ids = tuple(clean(record_id) for record_id in records or ())
    options = RunOptions(retry=True, records=ids, retry_run_id=run, retry_origin=origin)
    run_pipelines(config, key, options, as_json)


@app.command()
def dismiss(
    key: KeyArgument = None,
    records: Records = None,
    everything: Annotated[bool, typer.Option("--all", help="Dismiss them all.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Remove dead letters without processing their records."""
    from pipelines_project.store import dead_letters

    if bool(records) == everything:
        raise ConfigError("Give either --record or --all")
    ids = [clean(record_id) for record_id in records] if records else None
    with project(config) as (settings, store), store.write() as tx:
        dismissed = sum(dead_letters.remove(tx, each, ids) for each in chosen_keys(settings, key))
    if as_json:
        print_json({"dismissed": dismissed})
    else:
        say(f"Dismissed {dismissed:,}.")


def _one_key(settings: Settings, key: str | None) -> str:
    if len(keys := chosen_keys(settings, key)) != 1:
        raise ConfigError(f"Name the pipeline: one of {', '.join(keys)}")
    return keys[0]
