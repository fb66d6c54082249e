"""The dependencies that tell a route who is asking. They are `async` to spare each a trip to a thread."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Query, Request
from fastapi.security import HTTPBearer

from pipelines_project.access.audit import Visitor
from pipelines_project.api.services import Services
from pipelines_project.documents.drafts import Name
from pipelines_project.model.access import Caller
from pipelines_project.model.errors import ForbiddenError
from pipelines_project.model.tokens import Token

BEARER = Depends(HTTPBearer(auto_error=False))
"""Only documents the header; the gate checks it."""
ASKER_PARAMETERS = {"as": False, "groups": True, "agent_id": False, "project": False}
"""Whether each may be repeated."""


class Asker(NamedTuple):
    """A token, and the user and scope that the query string names."""

    token: Token
    user: str | None
    groups: list[str]
    agent: str | None
    project: str | None

    def visitor(
        self,
        user: str | None = None,
        groups: list[str] | None = None,
        agent: str | None = None,
        project: str | None = None,
    ) -> Visitor:
        """The arguments are what the body names."""
        named = (user or self.user, groups or self.groups, agent or self.agent, project or self.project)
        return Visitor(self.token.id, self.token.caller(*named))

    def writer(self) -> Caller:
        _refuse_delegates(self.token)
        return self.visitor().caller


def submitter(request: Request, agent: str | None, project: str | None) -> Caller:
    """Not a dependency: solving one with query parameters would take half of a submission's time."""
    token: Token = request.state.token
    _refuse_delegates(token)
    return token.caller(agent=agent, project=project)


def _refuse_delegates(token: Token) -> None:
    if token.kind == "delegate":
        raise ForbiddenError("A delegate token is read-only")


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _asker(
    request: Request,
    user: Annotated[Name | None, Query(alias="as", description="Delegate and admin tokens: the user.")] = None,
    groups: Annotated[list[Name] | None, Query(description="That user's groups; repeat for each.")] = None,
    agent_id: Annotated[Name | None, Query(description="Admin tokens: the scope's agent.")] = None,
    project: Annotated[Name | None, Query(description="Admin tokens: the scope's project.")] = None,
) -> Asker:
    return Asker(request.state.token, user, groups or [], agent_id, project)


async def _admin(request: Request) -> Token:
    token: Token = request.state.token
    if token.kind != "admin":
        raise ForbiddenError("This needs an admin token")
    return token


Served = Annotated[Services, Depends(_services)]
Asking = Annotated[Asker, Depends(_asker)]
Admin = Annotated[Token, Depends(_admin)]
