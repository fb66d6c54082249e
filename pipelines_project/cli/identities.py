"""`identities` and `explain`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines_project.cli import common, origins
from pipelines_project.cli.output import print_json, print_table, say, warn
from pipelines_project.model.access import Scope
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.text import clean

app = typer.Typer(help="Load and inspect aliases and group memberships.", no_args_is_help=True, rich_markup_mode=None)
app.command()(origins.sync)
app.command()(origins.forget)


@app.command("import")
def import_(
    file: Path,
    allow_empty: Annotated[
        bool, typer.Option("--allow-empty", help="Let a file with no rows empty the table.")
    ] = False,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
) -> None:
    """Replace the imported aliases and memberships with a CSV file's.

    The columns are relation, from and to. The relations are alias (user, user), member (user, group),
    subgroup (group, parent group) and group_alias (group, group).
    """
    from pipelines_project.access.identity_file import read_links
    from pipelines_project.store import identities

    links = read_links(file)
    with common.project(config) as (_, store), store.write() as tx:
        added, removed = identities.replace_imported(tx, links)
        if removed and not links and not allow_empty:
            raise ConfigError(
                f"{file.name} has no rows, so it would remove all {removed:,} links. "
                "Export it again, or confirm with --allow-empty."
            )
    counts = {"links": len(links), "added": added, "removed": removed}
    if as_json:
        print_json(counts)
    else:
        say("The identity table has {links:,} links: {added:,} added, {removed:,} removed.".format_map(counts))


@app.command("list")
def list_(as_json: common.JsonOption = False, config: common.ConfigOption = None) -> None:
    """List what each user and group also counts as."""
    from pipelines_project.access.identities import joined_addresses
    from pipelines_project.store import identities

    with common.project(config) as (_, store), store.read() as tx:
        rows = [link._asdict() for link in sorted(identities.every(tx))]
        joined = joined_addresses(tx)
    if as_json:
        print_json({"identities": rows, "joined_addresses": joined})
    else:
        print_table(
            {"Principal": "principal", "Also counts as": "also", "Origin": "origin"},
            rows,
            "The identity table is empty.",
        )
        for one, other in joined:
            warn(f"Warning: {one} and {other} share an id, so each reads the other's documents. Import the file again.")


@app.command()
def unmatched(as_json: common.JsonOption = False, config: common.ConfigOption = None) -> None:
    """List the users and groups that documents are shared with, but that match nobody."""
    from pipelines_project.access import identities

    with common.project(config) as (settings, store), store.read() as tx:
        names = identities.unmatched(tx, settings.access.domains)
    if as_json:
        print_json({"unmatched_principals": names})
    else:
        say("\n".join(names) or "Every grant matches someone.")


def explain(
    user: str,
    document: Annotated[str, typer.Argument(help="Its id, record id or URL.")],
    groups: common.GroupsOption = None,
    agent: common.AgentOption = None,
    project: common.ProjectOption = None,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
) -> None:
    """Say why a user can or can't read a document."""
    from pipelines_project.access import explanations

    scope = Scope(agent or "default", project) if agent or project else None
    with common.project(config) as (settings, store), store.read() as tx:
        found = explanations.explain(tx, settings, user, groups or (), scope, clean(document))
    if as_json:
        print_json(found)
        return
    verdict = "can" if found["can_read"] else "can't"
    say(f"{user} {verdict} read {found['title'] or 'the document'} ({found['document_id']}).")
    for reason in found["reasons"]:
        say(f"  {reason}")
    for link in dict.fromkeys(explanations.in_words(each) for chain in found["chains"] for each in chain["links"]):
        say(f"    {link}")
