"""What a token allows."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from pipelines_project.model.access import Caller, Scope
from pipelines_project.model.errors import ConfigError, ForbiddenError

TOKEN_USER = "#token:"
"""A token without a user owns its submissions under this name and its id. No pipeline's key starts like it."""


class Token(Struct, frozen=True, kw_only=True):
    id: str
    kind: Literal["standard", "admin", "delegate"]
    scope: Scope | None
    """`None`, for an admin only, means every scope."""
    user: str | None = None
    aliases: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    def caller(
        self, user: str | None = None, groups: Sequence[str] = (), agent: str | None = None, project: str | None = None
    ) -> Caller:
        """Whom a request speaks for, given the user and scope that it names."""
        names_someone = user is not None or bool(groups)
        scope = self.scope
        if scope is None:
            scope = Scope(agent or "default", project) if agent or project or names_someone else None
        elif agent not in (None, scope.agent) or project not in (None, scope.project):
            raise ForbiddenError("This token belongs to another agent or project")
        if self.kind == "standard" and names_someone:
            raise ForbiddenError("Only a delegate or admin token may name a user with `as` or `groups`")
        if self.kind == "delegate" or names_someone:
            if not (user and user.strip()):
                raise ConfigError("`as` is required: name the user that this request is for")
            return Caller(scope=scope, user=user, groups=tuple(groups))
        own_name = self.user or f"{TOKEN_USER}{self.id}"
        return Caller(scope=scope, user=own_name, aliases=self.aliases, groups=self.groups, admin=self.kind == "admin")
