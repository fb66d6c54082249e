"""Readers of a company's directory: one module per type."""

import pkgutil
from collections.abc import Generator
from importlib import import_module

from pipelines_project.config import Settings
from pipelines_project.model.errors import MissingExtraError
from pipelines_project.model.people import Group, Person


def entries(settings: Settings, name: str) -> Generator[Person | Group]:
    """Every person, and then every group. Raises if they can't all be read."""
    directory = settings.directory(name)
    settings.require(f"directories.{name}")
    extra, module = directory.extra
    try:
        import_module(module)
    except ImportError:
        raise MissingExtraError(f"The {directory.type} directory", extra) from None
    yield from pkgutil.resolve_name(directory.reader)(directory)
