"""`changes`."""

from typing import Annotated

import typer

from pipelines_project.cli import common
from pipelines_project.cli.output import print_json, print_table, say


def changes(
    since: Annotated[str | None, typer.Option(metavar="CURSOR", help="The cursor of the last answer.")] = None,
    limit: Annotated[int, typer.Option(help="At most so many changes.")] = 500,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
) -> None:
    """List what changed in the index since a cursor, or without one, all that it holds."""
    from pipelines_project import feed

    with common.project(config) as (settings, store):
        page = feed.as_json(feed.read(store, settings, since or None, limit))
    if as_json:
        print_json(page)
        return
    rows = [{"title": None} | each | {"chunks": len(each.get("chunks", ())) or None} for each in page["changes"]]
    print_table({"Change": "op", "Document": "document_id", "Title": "title", "Chunks": "chunks"}, rows, "No changes.")
    say(f"{'For the next page' if page['has_more'] else 'For later changes'}: --since {page['cursor']}")
