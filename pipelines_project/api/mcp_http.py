"""Hand one HTTP request to the MCP server."""

from typing import cast

from mcp.server.mcpserver import Context
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from pipelines_project.access.audit import Visitor
from pipelines_project.api.mcp import create_server
from pipelines_project.api.reading import Reading

_LEFT_TO_THE_GATE = TransportSecuritySettings(enable_dns_rebinding_protection=False)


def _visitor_of(context: Context[None]) -> Visitor:
    visitor: Visitor = cast(Request, context.request_context.request).state.visitor
    return visitor


class McpOverHttp(Response):
    """The response to any request. Each gets a transport of its own, so callers have no session or task in common."""

    def __init__(self, reading: Reading) -> None:
        super().__init__()
        self._server = create_server(reading, _visitor_of)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def privately(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Cache-Control"] = "private, no-store"
            await send(message)

        self._server.streamable_http_app(stateless_http=True, json_response=True, transport_security=_LEFT_TO_THE_GATE)
        transport = self._server.session_manager  # the one that was just made
        async with transport.run():
            await transport.handle_request(scope, receive, privately)
