"""Whom a call is for, and how a wrong argument is reported."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Annotated, TypedDict

from pydantic import ConfigDict, GetPydanticSchema, StrictBool, ValidationError, with_config

from pipelines_project.documents.drafts import Name, Names
from pipelines_project.model.access import Caller
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.tokens import Token

_PROGRAM = Token(id="python", kind="admin", scope=None)
"""A program that can open the store has an admin token's rights, and names users as one does."""


@with_config(ConfigDict(extra="forbid"))
class Who(TypedDict, total=False):
    user: Name | None
    groups: Annotated[Collection[str], GetPydanticSchema(lambda _, schema_of: schema_of(Names))]
    agent: Name | None
    project: Name | None
    admin: StrictBool


def caller_of(who: Who) -> Caller:
    user, groups = who.get("user"), tuple(who.get("groups", ()))
    if who.get("admin"):
        if user is not None or groups:
            raise ConfigError("admin=True reads everything, so it takes no `user` or `groups`")
    elif not (user and user.strip()):
        raise ConfigError('Say whom this is for: user="NAME", or admin=True for every document')
    return _PROGRAM.caller(user, groups, who.get("agent"), who.get("project"))


@contextmanager
def as_config_errors() -> Iterator[None]:
    """Pydantic's own message would quote the value, which may be a whole document."""
    try:
        yield
    except ValidationError as error:
        places = (
            (".".join(map(str, each["loc"])), each["msg"].removeprefix("Value error, ")) for each in error.errors()
        )
        raise ConfigError("; ".join(": ".join(filter(None, each)) for each in places)) from None
