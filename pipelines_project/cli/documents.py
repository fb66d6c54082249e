"""`documents`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines_project.cli import common
from pipelines_project.cli.output import excerpt, print_fields, print_json, print_table, say
from pipelines_project.model.access import ADMIN, Caller

if TYPE_CHECKING:
    from pipelines_project.documents.library import Library

app = typer.Typer(help="List, read and delete documents.", no_args_is_help=True, rich_markup_mode=None)

DocumentId = Annotated[str, typer.Argument(metavar="ID")]


@contextmanager
def _library(config: Path | None, caller: Caller = ADMIN) -> Iterator[Library]:
    from pipelines_project.documents.library import Library

    with common.project(config) as (settings, store):
        yield Library(store, settings, caller)


@app.command("list")
def list_(
    status: Annotated[str | None, typer.Option(help="Only documents in this state.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="At most 500.")] = 50,
    offset: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    user: common.UserOption = None,
    groups: common.GroupsOption = None,
    agent: common.AgentOption = None,
    project: common.ProjectOption = None,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
) -> None:
    """List documents, newest first."""
    with _library(config, common.caller(user, groups, agent, project)) as library:
        page = library.page(status, limit, offset)
    if as_json:
        print_json(page)
        return
    rows = [row | {"source": row["source_record_id"] or row["source_url"]} for row in page["documents"]]
    columns = {"Id": "id", "Status": "status", "Chunks": "chunk_count", "Title": "title", "Source": "source"}
    print_table(columns, rows, "No documents.")
    if page["total"] > len(rows) > 0:
        say(f"{offset + 1:,} to {offset + len(rows):,} of {page['total']:,}")


@app.command()
def show(document_id: DocumentId, as_json: common.JsonOption = False, config: common.ConfigOption = None) -> None:
    """Show a document and its text."""
    with _library(config) as library:
        document = library.get(document_id)
    if as_json:
        print_json(document)
        return
    text = document.pop("raw_content")
    print_fields(document.items())
    say(f"\n{text or ''}")


@app.command()
def chunks(document_id: DocumentId, as_json: common.JsonOption = False, config: common.ConfigOption = None) -> None:
    """List a document's chunks, in order."""
    with _library(config) as library:
        found = library.chunks(document_id)
    if as_json:
        print_json(found)
        return
    rows = [row | {"length": len(row["content"]), "start": excerpt(row["content"], 100)} for row in found["chunks"]]
    print_table({"Index": "chunk_index", "Length": "length", "Content": "start"}, rows, "No chunks.")


@app.command()
def delete(
    document_id: DocumentId,
    reason: Annotated[str, typer.Option(help="Kept with the document.")],
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
) -> None:
    """Delete a document. A synced one stays deleted until its record changes or is retried."""
    with _library(config) as library:
        result = library.delete(document_id, reason)
    if as_json:
        print_json(result)
    else:
        say(f"Deleted, with {result['memoriesRemoved']:,} chunks that no other document shares.")
