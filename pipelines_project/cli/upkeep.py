"""`export`, `prune`, `purge`, `rename`, `reembed`, `backup`, `restore` and `celery-worker`."""

import sys
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from pipelines_project.cli.common import ConfigOption, JsonOption, project
from pipelines_project.cli.output import print_json, safe, say
from pipelines_project.cli.tokens import print_tokens
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.text import clean
from pipelines_project.runtime.signals import unwinding_when_terminated

_HOLDERS_SHOWN = 50


def export(
    folder: Annotated[Path, typer.Argument(help="Where the files go.")],
    key: Annotated[str | None, typer.Option("--pipeline", metavar="KEY", help="Only this pipeline.")] = None,
    since: Annotated[str | None, typer.Option(metavar="CURSOR", help="Only the chunks that changed since.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Write documents, chunks, sessions and dead letters to Parquet."""
    from pipelines_project.upkeep.files import export_parquet

    with project(config) as (settings, store), unwinding_when_terminated():
        counts, cursor = export_parquet(store, settings, folder, key, since)
    if as_json:
        print_json({"exported": counts, "cursor": cursor})
    else:
        _report(as_json, "exported", counts, f" to {folder}")
        say(f"For later changes: --since {cursor}")


def prune(
    days: Annotated[
        float | None, typer.Option("--older-than", metavar="DAYS", min=0, help="By default, retention.days.")
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Remove old sessions and runs, deleted content and unused vectors."""
    from pipelines_project.config import config_path
    from pipelines_project.orchestration.instance import project_instance
    from pipelines_project.orchestration.resources import ProjectResource
    from pipelines_project.orchestration.upkeep import prune_everything

    resource = ProjectResource(config_path=str(config_path(config)))
    with closing(resource.store), project_instance(resource.settings) as instance:
        _report(as_json, "removed", prune_everything(resource, instance, days))


def purge(
    key: Annotated[str | None, typer.Argument(help="A pipeline, even one no longer configured.")] = None,
    record: Annotated[str | None, typer.Option(metavar="ID", help="Only this record of the pipeline.")] = None,
    document: Annotated[str | None, typer.Option(metavar="ID", help="A document, synced or submitted.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase a whole pipeline without asking.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Erase a record, a document or a whole pipeline, leaving no trace in the store."""
    from pipelines_project.targets import lag
    from pipelines_project.upkeep.purging import purge_document, purge_records
    from pipelines_project.upkeep.staging import remove_leftovers

    if (key is None) == (document is None) or (document is not None and record is not None):
        raise ConfigError("Say what to erase: KEY --record ID, or --document ID, or KEY for a whole pipeline")
    if key is not None and record is None and not yes:
        if not sys.stdin.isatty():
            raise ConfigError(f"This would erase all of pipeline `{key}`. Add --yes, or --record ID for one record.")
        typer.confirm(safe(f"Erase everything that pipeline `{key}` has stored?"), abort=True, err=True)
    with project(config) as (settings, store):
        remove_leftovers(settings)
        if key is None:
            counts, holders = purge_document(store, clean(str(document)))
        else:
            counts, holders = purge_records(store, clean(key), record and clean(record))
        with store.read() as tx:
            behind = [each["name"] for each in lag.report(tx, settings) if each["state"] != "current"]
    if as_json:
        print_json({"erased": counts, "still_held_by": holders, "targets_behind": behind})
        return
    _report(as_json, "erased", counts)
    if behind:
        say(f"These targets are behind, and may still hold it: {', '.join(behind)}. Next: pipelines targets sync")
    if counts["records"]:
        say("The next sync brings back whatever is still in the source and not excluded.")
    if holders:
        say(f"All or part of the text is still held by {len(holders):,} live records or documents:")
    for each in holders[:_HOLDERS_SHOWN]:
        say(
            f"  {each['pipeline_key']}: {each['source_record_id']}"
            if each["pipeline_key"]
            else f"  submitted: {each['document_id']}"
        )
    if len(holders) > _HOLDERS_SHOWN:
        say(f"  and {len(holders) - _HOLDERS_SHOWN:,} more")


def rename(
    old: Annotated[str, typer.Argument(help="The key that the store has.")],
    new: Annotated[str, typer.Argument(help="The key that agent.yaml has, or is about to have.")],
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Give a pipeline another key. It keeps its documents, their ids, its history and its local names."""
    from pipelines_project.config.settings import KEY
    from pipelines_project.upkeep import renaming

    if not KEY.fullmatch(new):
        raise ConfigError("A key takes letters, digits, `_` and `-`")
    with project(config) as (settings, store):
        records = renaming.rename(store, clean(old), new)
    if as_json:
        print_json({"old": old, "new": new, "records": records})
    else:
        then = "" if new in settings.pipelines else f"change the key in {settings.path.name}, then "
        say(f"Renamed `{old}` to `{new}`, with its {records:,} records. Next: {then}pipelines sync")


def reembed(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Switch the index to the embedding model in agent.yaml. Search goes on meanwhile."""
    from rich.console import Console
    from rich.progress import Progress

    from pipelines_project.upkeep import reembedding

    bar = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    with project(config) as (settings, store), bar:
        task = bar.add_task("Embedding", total=None)
        result = reembedding.reembed(store, settings, lambda done, due: bar.update(task, completed=done, total=due))
    if as_json:
        print_json(result)
    else:
        say(f"Embedded {result['chunks_embedded']:,} chunks. The index uses `{result['embedding_model']}`.")


def backup(
    file: Annotated[
        Path | None, typer.Argument(help="A new file; by default one in .pipelines/backups.", show_default=False)
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Copy the store, SQLite or Postgres, into one file. Syncs and searches go on meanwhile."""
    from pipelines_project.upkeep.files import back_up
    from pipelines_project.upkeep.staging import backups_folder

    with project(config) as (settings, store), unwinding_when_terminated():
        file = file or backups_folder(settings) / time.strftime("%Y%m%dT%H%M%SZ.db", time.gmtime())
        _report_copy(as_json, back_up(store, settings, file), file, f"to {file}")


def restore(
    file: Annotated[Path, typer.Argument(help="A back-up, or a SQLite store's own file.")],
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Fill the empty store at store.url from a file. This is also how to move from SQLite to Postgres."""
    from pipelines_project.store import tokens
    from pipelines_project.upkeep import files

    with project(config) as (settings, store):
        rows = files.restore(store, settings, file)
        with store.read() as tx:
            valid = [token for token in tokens.describe(tx) if token["revoked_at"] is None]
    _report_copy(as_json, rows, file, f"from {file}. Next: pipelines sync", tokens=valid)
    if valid and not as_json:
        say("These tokens are now valid, even if they were revoked after the back-up was taken:")
        print_tokens(valid)
        say("Revoke each that shouldn't be: pipelines tokens revoke NAME")


def celery_worker(
    concurrency: Annotated[int, typer.Option(min=1, help="Steps at once. Each step uses every core.")] = 1,
    config: ConfigOption = None,
) -> None:
    """Run the steps of syncs, when execution.executor is `celery`."""
    from pipelines_project.config import load_settings

    settings = load_settings(config)
    from pipelines_project.orchestration.celery_workers import run_worker

    run_worker(settings, concurrency)


def _report(as_json: bool, verb: str, counts: Mapping[str, int], ending: str = "") -> None:
    if as_json:
        print_json({verb: counts})
    else:
        found = ", ".join(f"{kind.replace('_', ' ')} {count:,}" for kind, count in counts.items() if count)
        say(f"{verb.capitalize()}{ending}: {found or 'nothing'}")


def _report_copy(as_json: bool, rows: Mapping[str, int], file: Path, ending: str, **more: object) -> None:
    if as_json:
        print_json({"file": str(file), "rows": rows, **more})
    else:
        say(f"Copied {sum(rows.values()):,} rows {ending}")
