"""Connectors: one module or package per source type."""

import pkgutil
from importlib.util import find_spec
from typing import Any

from pipelines_project.config.sources.base import SourceSettings
from pipelines_project.model.errors import MissingExtraError
from pipelines_project.sources.contract import Connector, Context, End, Fetched, Gap, Group, Page, Person, Record

__all__ = ["Connector", "Context", "End", "Fetched", "Gap", "Group", "Page", "Person", "Record", "connect"]


def connect(settings: SourceSettings, context: Context) -> Connector[Any]:
    if settings.extra and find_spec(settings.extra[1]) is None:
        raise MissingExtraError(f"The {settings.type} source", settings.extra[0])
    connector: Connector[Any] = pkgutil.resolve_name(settings.connector)(settings, context)
    return connector
