"""`serve`, `worker` and `mcp`."""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Annotated

import typer

from pipelines_project.cli import common
from pipelines_project.cli.output import print_json, say, warn
from pipelines_project.model.errors import ConfigError, ForbiddenError, MissingExtraError
from pipelines_project.runtime.signals import wait_for_signals


@contextmanager
def _until_stopped() -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does, so that the worker hands its jobs back."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def serve(
    host: Annotated[str, typer.Option(help="There is no TLS, so put a proxy before any other address.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 3850,
    works: Annotated[bool, typer.Option("--worker/--no-worker", help="Process submitted documents too.")] = True,
    config: common.ConfigOption = None,
) -> None:
    """Serve the HTTP API, and process the documents submitted to it."""
    with common.project(config) as (settings, store), _until_stopped():
        from pipelines_project.api import server

        server.serve(store, settings, host, port, works, lambda line: print(line, flush=True))


def worker(
    once: Annotated[bool, typer.Option("--once", help="Stop when no job is due.")] = False,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
) -> None:
    """Process submitted documents. Several workers may run at once."""
    from pipelines_project.documents.worker import DocumentWorker

    with common.project(config) as (settings, store):
        running = DocumentWorker(store, settings)
        if once:
            running.drain()
        else:
            with _until_stopped(), running.running():
                warn(f"Looking for submitted documents every {settings.documents.worker_interval_ms:,} ms")
                wait_for_signals()
    if as_json:
        print_json(running.outcomes)
    else:
        say("{done:,} documents done, {failed:,} failed.".format_map(running.outcomes))


def mcp(
    user: common.UserOption = None,
    groups: common.GroupsOption = None,
    agent: common.AgentOption = None,
    project: common.ProjectOption = None,
    admin: Annotated[bool, typer.Option("--admin", help="Let the tools read every document.")] = False,
    config: common.ConfigOption = None,
) -> None:
    """Serve search and read tools to an MCP client, on standard input and output.

    Say whose documents they see: with --as, with a token in PIPELINES_TOKEN, or with --admin.
    """
    secret = os.environ.get("PIPELINES_TOKEN")  # an empty one, as from an unset variable, is a wrong one
    if admin and (secret is not None or user is not None or groups):
        raise ConfigError("--admin reads everything, so it takes no --as, --group or PIPELINES_TOKEN")
    if not admin and secret is None and not (user and user.strip()):
        raise ConfigError(
            "Say whose documents the tools may read: give --as USER, set PIPELINES_TOKEN, or give --admin for all"
        )
    if find_spec("mcp") is None:
        raise MissingExtraError("`pipelines mcp`", "mcp")
    from pipelines_project.access.audit import AuditLog, Visitor
    from pipelines_project.api.mcp import create_server
    from pipelines_project.api.reading import Reading
    from pipelines_project.search import Searcher
    from pipelines_project.store import tokens

    with common.project(config) as (settings, store), AuditLog(store, settings.audit) as audit:

        def visitor(_: object = None) -> Visitor:
            if secret is None:
                return Visitor(None, common.caller(user, groups, agent, project))
            with store.read() as tx:
                (token,) = tokens.look_up(tx, [secret.strip()])
            if token is None:
                raise ForbiddenError("PIPELINES_TOKEN isn't a valid token")
            return Visitor(token.id, token.caller(user, groups or (), agent, project))

        def stop(*_: object) -> None:
            """Unwinding would wait for a line on standard input."""
            audit.close()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)

        visitor()  # a bad token starts nothing
        signal.signal(signal.SIGTERM, stop)
        create_server(Reading(store, settings, Searcher(store, settings), audit), visitor).run()
