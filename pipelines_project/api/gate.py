"""What every request passes first: the token is checked, and only then is the body read, within its limits."""

import time

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipelines_project.api import resource
from pipelines_project.api.bodies import Bodies
from pipelines_project.api.errors import response_for
from pipelines_project.api.services import Services
from pipelines_project.model.errors import MissingScopeError, SignInError
from pipelines_project.model.tokens import Token

_NO_TOKEN = "Send a valid token as `Authorization: Bearer`"


class Gate:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services
        self._bodies = Bodies(services.settings.documents.max_content_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 0

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            if (is_mcp := scope["path"] in resource.MCP_PATHS) or scope["path"].startswith(("/api/", "/metrics")):
                request = Request(scope, receive)
                if is_mcp:
                    resource.check_origin(request, self._services.settings)
                request.state.token = await self._authenticate(request, is_mcp)
                async with self._bodies.of(request) as replay:
                    await self._app(scope, replay, note_status)
            else:
                await self._app(scope, receive, note_status)
        except ClientDisconnect:
            return None
        except Exception as error:
            if status:
                raise
            await response_for(error)(scope, receive, note_status)
        route = getattr(scope.get("route"), "name", "none")
        return self._services.metrics.observe(route, status, time.perf_counter() - started)

    async def _authenticate(self, request: Request, is_mcp: bool) -> Token:
        def refusal(status: int, cause: object, error: str | None) -> HTTPException:
            return HTTPException(status, str(cause), resource.challenge(request, self._services.settings, error))

        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise refusal(401, _NO_TOKEN, None)
        if self._services.sign_in and "." in secret:  # ours have none
            try:
                return await self._services.sign_in.token_for(secret.strip(), is_mcp)
            except SignInError as error:
                raise refusal(401, error, "invalid_token") from None
            except MissingScopeError as error:
                raise refusal(403, error, "insufficient_scope") from None
        if (token := await self._services.token_for(secret.strip())) is None:
            raise refusal(401, _NO_TOKEN, "invalid_token")
        return token
