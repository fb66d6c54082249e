"""The server as an OAuth protected resource: where it is, how to sign in, and which web pages may call it."""

from urllib.parse import quote, urlsplit

from starlette.requests import Request

from pipelines_project.config import Settings
from pipelines_project.config.auth import LOOPBACK
from pipelines_project.model.errors import ForbiddenError, NotFoundError
from pipelines_project.model.text import Json

MCP_PATHS = ("/mcp", "/mcp/")
METADATA_PATH = "/.well-known/oauth-protected-resource"


def metadata(request: Request, settings: Settings, path: str) -> Json:
    """As RFC 9728 has it."""
    if (oidc := settings.auth.oidc) is None:
        raise NotFoundError("This server has no sign-in. Ask its operator for a token.")
    return {
        "resource": _address(request, settings) + path,
        "authorization_servers": [oidc.issuer],
        "bearer_methods_supported": ["header"],
    } | ({"scopes_supported": oidc.required_scopes} if oidc.required_scopes else {})


def challenge(request: Request, settings: Settings, error: str | None) -> dict[str, str]:
    """The header that tells a refused client how to sign in."""
    fields = {}
    if oidc := settings.auth.oidc:
        url = _address(request, settings) + METADATA_PATH + "/mcp" * (request.scope["path"] in MCP_PATHS)
        fields = {"error": error, "resource_metadata": url, "scope": " ".join(oidc.required_scopes)}
    given = ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)
    return {"WWW-Authenticate": f"Bearer {given}".strip()}


def check_origin(request: Request, settings: Settings) -> None:
    """`Host` proves nothing here: a page that points its own name at this server sends that name in both."""
    own = [f"http://{f'[{host}]' if ':' in host else host}:{request.scope['server'][1]}" for host in LOOPBACK]
    if settings.api.public_url:
        public = urlsplit(settings.api.public_url.lower())
        own.append(f"{public.scheme}://{public.netloc}".removesuffix(":443"))
    if any(origin.lower() not in own for origin in request.headers.getlist("origin")):
        raise ForbiddenError("Pages of another origin may not call this. The server's own is `api.publicUrl`.")


def _address(request: Request, settings: Settings) -> str:
    return (settings.api.public_url or quote(str(request.base_url), ":/[]")).rstrip("/")
