"""`audit`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from pipelines_project.cli import common
from pipelines_project.cli.output import print_json, print_table, say, warn
from pipelines_project.model.errors import ConfigError

_COLUMNS = {"At": "at", "Token": "token", "User": "user", "Action": "action", "Documents": "document_ids"}


def audit(
    user: Annotated[str | None, typer.Option(help="Only this user's, by any name that they had then.")] = None,
    document: Annotated[str | None, typer.Option(metavar="ID", help="Only those that showed this document.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="In ISO 8601; UTC unless it has an offset.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="At most so many events.")] = 1000,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
) -> None:
    """List who was shown which documents over HTTP and MCP, newest first."""
    from pipelines_project.access.audit import report

    start = None if since is None else _seconds(since)
    with common.project(config) as (_, store):
        found = report(store, user, document, start, limit)
    if as_json:
        print_json(found)
        return
    rows = [each | {"document_ids": " ".join(each["document_ids"])} for each in found["events"]]
    print_table(_COLUMNS | ({"Query": "query"} if any("query" in row for row in rows) else {}), rows, "No events.")
    if found["has_more"]:
        say("There are older events. Raise --limit to see them.")
    if found["lost"]:
        warn(f"Warning: {found['lost']:,} events were lost, since the store took none for too long.")


def _seconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ConfigError("--since should be a date or time in ISO 8601, such as 2026-03-01T09:00Z") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
