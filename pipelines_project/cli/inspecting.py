"""`status`, `sessions` and `check`."""

from datetime import timedelta
from typing import Annotated

import typer

from pipelines_project.cli.common import ConfigOption, JsonOption, KeyArgument, chosen_keys, project
from pipelines_project.cli.origins import print_origins
from pipelines_project.cli.output import excerpt, print_fields, print_json, print_table, say
from pipelines_project.cli.targets import print_standing
from pipelines_project.model.text import Json, clean

_TABLE_ROWS = 50


def status(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Show what is indexed, what is outdated and how the last runs went."""
    from pipelines_project.monitoring import status as report

    with project(config) as (settings, store):
        state = report.status(store, settings)
    if as_json:
        print_json(state)
        return
    rows = [
        row
        | {
            "age": None if (age := row["oldest_permission_seconds"]) is None else timedelta(seconds=age),
            "last": (run := row["last_run"]) and f"{run['status']} {run['started_at'][:16]}Z",
        }
        for row in state["pipelines"]
    ]
    counts = {
        name.replace("_", " ").capitalize(): name
        for name in ("documents", "chunks", "outdated", "hidden", "dead_letters")
    }
    columns = {"Pipeline": "pipeline_key", **counts, "Oldest ACL": "age", "Last run": "last"}
    print_table(columns, rows, "No pipelines are defined.")
    say()
    if state["targets"]:
        print_standing(state["targets"])
        say()
    if state["origins"]:
        print_origins(state["origins"])
        say()
    listed = ("origins", "targets", "pipelines", "other_pipelines", "unconfigured_pipelines")
    print_fields(
        (name.replace("_", " ").capitalize(), value) for name, value in state.items() if value and name not in listed
    )
    for row in (*rows, *state["other_pipelines"]):
        failure = (row.get("last_run") or {}).get("error")
        for advice in (*([f"the last run failed: {failure}"] if failure else []), *row["advice"]):
            say(f"\n{row['pipeline_key']}: {advice}")
    for row in state["origins"]:
        for advice in row["advice"]:
            say(f"\n{row['origin']}: {advice}")


def sessions(
    key: KeyArgument = None,
    record: Annotated[str | None, typer.Option(metavar="ID", help="Tell this record's whole story.")] = None,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Only this run's sessions.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="By default 50 in a table, and all in JSON.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List transform and judge sessions, newest first."""
    from pipelines_project.store import sessions as stored

    limit = limit or (None if as_json or record else _TABLE_ROWS)
    with project(config) as (settings, store), store.read() as tx:
        chosen_keys(settings, key)
        found = stored.describe(tx, key, record and clean(record), run and clean(run), limit)
    if as_json:
        print_json({"sessions": found})
    elif record and found:
        for session in found:
            _tell(session)
    else:
        columns = {"Session": "key", "Created": "created", "Pipeline": "pipeline_key", "Record": "source_record_id"}
        columns |= {"Type": "kind", "Status": "status", "Error": "error_message"}
        rows = [
            each | each["metadata"] | {"created": each["created_at"][:19], "kind": each["metadata"]["type"][9:]}
            for each in found
        ]
        print_table(columns, rows, "No sessions.")


def _tell(session: Json) -> None:
    metadata, output = session["metadata"], dict(session["output"] or {})
    say(f"{session['key']}  {metadata['type']}  {metadata['status']}  {session['created_at']}")
    text = output.pop("text", None)
    fields = {
        name: metadata[name] for name in ("pipeline_key", "run_id", "watermark", "worker_session_key", "error_message")
    }
    if metadata["worker_session_key"] is None:
        fields |= metadata["source_record_metadata"]
    fields |= {"reused_from": session["reused_from"], **output, "text": text and excerpt(text)}
    fields |= {name: value for name, value in session["usage"].items() if value}
    fields |= {f"message {number}": message for number, message in enumerate(session["messages"], 1)}
    print_fields(fields.items(), "  ")
    say()


def check(
    key: Annotated[str | None, typer.Argument(help="A pipeline or a directory; by default all.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Try each source, directory, LLM agent and target, and the embedding provider, and say what is missing."""
    from pipelines_project.monitoring.directory_trial import check_directory
    from pipelines_project.monitoring.model_trials import check_agents, check_embedding
    from pipelines_project.monitoring.source_trial import check_source
    from pipelines_project.monitoring.target_trial import check_target
    from pipelines_project.sync.pipeline import Pipeline

    with project(config) as (settings, store):
        targets = [] if key else [check_target(settings, name) for name in settings.targets]
        sources, agents, embedding = list[Json](), list[Json](), None
        if key in settings.pipelines or key not in settings.directories:
            sources = [check_source(Pipeline(each, settings, store)) for each in chosen_keys(settings, key)]
            agents, embedding = check_agents(settings, key), check_embedding(settings, store)
        directories = [check_directory(settings, name) for name in settings.directories if key in (name, None)]
    named = [(each["pipeline_key"], each) for each in sources] + [(f"agents.{each['agent']}", each) for each in agents]
    named += [(f"directories.{each['directory']}", each) for each in directories]
    named += [("embedding", embedding)] if embedding else []
    named += [(f"targets.{each['name']}", each) for each in targets]
    if as_json:
        print_json(
            {
                "checks": sources,
                "directories": directories,
                "targets": targets,
                "agents": agents,
                "embedding": embedding,
            }
        )
    else:
        for name, each in named:
            say(f"{name}: {'ok' if each['ok'] else 'failed'}. {each['found']}")
            for problem in each["problems"]:
                say(f"  {problem}")
    raise typer.Exit(0 if all(each["ok"] for _, each in named) else 1)
