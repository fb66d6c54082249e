"""Run the HTTP API, with its worker."""

import logging
import os
import socket
import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import uvicorn

from pipelines_project.api.app import create_app
from pipelines_project.api.connections import Connection
from pipelines_project.api.services import Services
from pipelines_project.config import Settings
from pipelines_project.config.settings import STATE_FOLDER
from pipelines_project.documents.worker import DocumentWorker
from pipelines_project.model.access import ADMIN
from pipelines_project.model.errors import ConfigError, PipelinesError, describe
from pipelines_project.store import Store, tokens

log = logging.getLogger(__name__)

FIRST_TOKEN = "first-admin"


def serve(store: Store, settings: Settings, host: str, port: int, works: bool, say: Callable[[str], None]) -> None:
    settings.require("auth")
    settings.require("api.publicUrl")
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        raise ConfigError(f"Can't listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    if (token_file := _first_token(store, settings)).exists():
        say(f"The admin token is in {token_file}")
    services = Services(store, settings, DocumentWorker(store, settings) if works else None)
    try:
        services.searcher.search("warm", ADMIN)  # loads the model and the index, so that no request waits for them
    except PipelinesError as error:
        log.warning("Search isn't ready: %s", describe(error))
    threading.Thread(target=services.searcher.preload, daemon=True).start()
    with listener, services.audit, services.worker.running() if services.worker else nullcontext():
        url = f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}"
        say(f"Listening on {url} (the routes are described at /docs)")
        http_server(services).run([listener])


def http_server(services: Services) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(services),
        http=Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # URLs hold queries and users' names
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)


def _first_token(store: Store, settings: Settings) -> Path:
    """Made once per store. The file is written before the commit, so there is never a token that nobody has."""
    path = settings.root / STATE_FOLDER / "admin.token"
    with store.write() as tx:
        if not tokens.ever_had(tx, FIRST_TOKEN):
            secret = tokens.create(tx, FIRST_TOKEN, kind="admin", scope=None)
            try:
                path.parent.mkdir(mode=0o700, exist_ok=True)
                path.unlink(missing_ok=True)
                with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.write(f"{secret}\n")
            except OSError as error:
                raise ConfigError(f"Can't write the admin token to {path}: {error.strerror}") from None
    return path
