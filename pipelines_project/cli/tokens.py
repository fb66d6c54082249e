"""`tokens`."""

from typing import Annotated

import typer

from pipelines_project.cli import common
from pipelines_project.cli.output import print_json, print_table, say, warn
from pipelines_project.model.access import Scope
from pipelines_project.model.errors import ConfigError, NotFoundError, PipelinesError
from pipelines_project.model.text import Json, clean

app = typer.Typer(help="Create, list and revoke API tokens.", no_args_is_help=True, rich_markup_mode=None)

_COLUMNS = {name.capitalize(): name for name in ("name", "kind", "user", "groups")}
_COLUMNS |= {"Agent": "agent_id", "Project": "project", "Created": "created_at", "Revoked": "revoked_at"}


@app.command()
def create(
    name: str,
    user: Annotated[str | None, typer.Option("--as", metavar="USER", help="The user that it speaks for.")] = None,
    groups: common.GroupsOption = None,
    agent: common.AgentOption = None,
    project: common.ProjectOption = None,
    admin: Annotated[bool, typer.Option("--admin", help="Bypass ACLs, and run pipelines.")] = False,
    delegate: Annotated[bool, typer.Option("--delegate", help="Read as whichever user a request names.")] = False,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
) -> None:
    """Create a token, and print it this once."""
    from pipelines_project.model.access import MAX_NAME_LENGTH
    from pipelines_project.store import tokens

    if delegate and (admin or user is not None or groups):
        raise ConfigError("A delegate token names its user in each request, so it takes no --admin, --as or --group")
    # An empty --as, as from an unset variable, would otherwise make the user's submissions public.
    for text in (name, user, agent, project, *(groups or ())):
        if text is not None and not (text.strip() and len(text) <= MAX_NAME_LENGTH and text == clean(text)):
            raise ConfigError(f"Names should be UTF-8 text of 1 to {MAX_NAME_LENGTH} characters")
    scope = None if admin and agent is None and project is None else Scope(agent or "default", project)
    kind = "admin" if admin else "delegate" if delegate else "standard"
    with common.project(config) as (_, store), store.write() as tx:
        secret = tokens.create(tx, name, kind=kind, scope=scope, user=user, groups=tuple(groups or ()))
    if as_json:
        print_json({"token": secret})
    else:
        say(secret)
        warn("Keep it now: only its hash is stored.")


@app.command("list")
def list_(as_json: common.JsonOption = False, config: common.ConfigOption = None) -> None:
    """List tokens and their rights."""
    from pipelines_project.store import tokens

    with common.project(config) as (_, store), store.read() as tx:
        found = tokens.describe(tx)
    if as_json:
        print_json({"tokens": found})
    else:
        print_tokens(found)


def print_tokens(found: list[Json]) -> None:
    rows = [row | {"agent_id": row["agent_id"] or "(all)", "groups": ", ".join(row["groups"])} for row in found]
    print_table(_COLUMNS, rows, "No tokens.")


@app.command()
def revoke(name: str, as_json: common.JsonOption = False, config: common.ConfigOption = None) -> None:
    """Revoke a token. Running servers refuse it from the next request."""
    from pipelines_project.store import tokens

    try:
        with common.project(config) as (_, store), store.write() as tx:
            tokens.revoke(tx, clean(name))
    except NotFoundError:
        raise
    except PipelinesError:
        warn(f"Not revoked: the token `{name}` is still valid. Run this again once the error below is mended.")
        raise
    if as_json:
        print_json({"revoked": name})
    else:
        say(f"Revoked {name}.")
