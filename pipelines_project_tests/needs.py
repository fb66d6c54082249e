"""Tests that need a service skip without it, except in CI."""

import os
import shutil

import pytest
from sqlalchemy import NullPool, create_engine, make_url


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or missing(f"needs `{name}` on PATH")


def variable(name):
    return os.environ.get(name) or missing(f"needs {name} in the environment")


def pgvector(url):
    """The URL of a Postgres server, once it is known to be able to hold a store."""
    with create_engine(make_url(url).set(drivername="postgresql+psycopg2"), poolclass=NullPool).connect() as server:
        query = "SELECT default_version FROM pg_available_extensions WHERE name = 'vector'"
        version = server.exec_driver_sql(query).scalar() or "0"
    is_recent = [int(part) for part in version.split(".")[:2]] >= [0, 8]
    return url if is_recent else missing("needs a Postgres with pgvector 0.8 or later")
