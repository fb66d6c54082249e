"""The `pipelines` command. Commands import what they need when they run, so that `--help` is instant."""

import atexit
import gc
import logging
import sys

import typer

from pipelines_project.cli import (
    audit,
    changes,
    dead_letters,
    documents,
    identities,
    inspecting,
    searching,
    serving,
    setup,
    syncing,
    targets,
    tokens,
    upkeep,
)
from pipelines_project.cli.common import choose_config
from pipelines_project.cli.output import warn
from pipelines_project.model.errors import ConfigError, PipelinesError, describe
from pipelines_project.runtime import garbage
from pipelines_project.runtime.signals import terminal_stops

app = typer.Typer(
    help="Keep a search index true to your documents and their permissions.",
    callback=choose_config,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(setup.init)
app.command()(syncing.sync)
app.command()(searching.search)
app.command("eval")(searching.evaluate)
app.command()(inspecting.status)
app.command()(inspecting.sessions)
app.command()(inspecting.check)
app.command()(setup.ui)
app.command()(serving.serve)
app.command()(serving.worker)
app.command()(serving.mcp)
app.command()(identities.explain)
app.command()(audit.audit)
app.command()(changes.changes)
for command in (
    upkeep.export,
    upkeep.prune,
    upkeep.purge,
    upkeep.rename,
    upkeep.reembed,
    upkeep.backup,
    upkeep.restore,
):
    app.command()(command)
app.command()(upkeep.celery_worker)
app.add_typer(dead_letters.app, name="dead-letters")
app.add_typer(documents.app, name="documents")
app.add_typer(targets.app, name="targets")
app.add_typer(tokens.app, name="tokens")
app.add_typer(identities.app, name="identities")


class _WarnOnce(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._shown:
            self._shown.add(message)
            warn(f"Warning: {message}")


def main() -> None:
    gc.set_threshold(garbage.THRESHOLD)
    atexit.register(gc.freeze)  # or the exit would scan all that was imported
    logging.getLogger("pipelines_project.config").handlers = [_WarnOnce()]
    logging.getLogger("pipelines_project.config").propagate = False
    terminal_stops.install()
    try:
        app(prog_name="pipelines")
    except PipelinesError as error:
        warn(f"Error: {describe(error)}")
        sys.exit(2 if isinstance(error, ConfigError) else 1)
