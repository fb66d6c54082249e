"""Signing in as an Entra app, with a secret or a certificate."""

import time
from base64 import urlsafe_b64encode
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

from pipelines_project.model.errors import ConfigError, MissingExtraError
from pipelines_project.model.text import Json
from pipelines_project.sources.drives.api import Token
from pipelines_project.sources.sharepoint.settings import SharePointSettings

try:
    import jwt
    from cryptography import x509
    from cryptography.hazmat.primitives.hashes import SHA256
except ImportError:
    raise MissingExtraError("A `sharepoint` source", "sharepoint") from None


def token_for(settings: SharePointSettings) -> Token:
    url = f"{settings.login_url.rstrip('/')}/{quote(settings.tenant_id, safe='')}/oauth2/v2.0/token"

    def form() -> Json:
        scope = f"{settings.graph_url.rstrip('/')}/.default"
        grant = {"grant_type": "client_credentials", "client_id": settings.client_id, "scope": scope}
        if settings.client_secret:
            return grant | {"client_secret": settings.client_secret.get_secret_value()}
        assert settings.certificate_file
        return grant | {
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": _assertion(settings.certificate_file, settings.client_id, url),
        }

    def explain(reason: str) -> Exception:
        credential = "clientSecret" if settings.client_secret else "certificateFile"
        return ConfigError(
            f"Microsoft refuses the sign-in ({reason}). Check `tenantId`, `clientId` and `{credential}`."
        )

    return Token(url, form, explain)


def check_sees_all_permissions(token: str) -> None:
    """With a lesser right, Graph gives part of a file's permissions as if it were all of them."""
    try:
        roles = jwt.decode(token, options={"verify_signature": False}).get("roles", ())
    except jwt.InvalidTokenError:  # Microsoft doesn't promise that its tokens can be read
        return
    if not {"Sites.FullControl.All", "Sites.Selected"}.intersection(roles):
        raise ConfigError(
            f"The app has {', '.join(roles) or 'no rights'}, so it can't see who may read each file. Grant it the "
            "Microsoft Graph application permission Sites.FullControl.All, with admin consent, or supply `acl`."
        )


def _assertion(pem_file: Path, client_id: str, url: str) -> str:
    now = int(time.time())
    claims = {"aud": url, "iss": client_id, "sub": client_id, "jti": str(uuid4()), "nbf": now, "exp": now + 600}
    try:
        pem = pem_file.read_bytes()
        thumbprint = urlsafe_b64encode(x509.load_pem_x509_certificate(pem).fingerprint(SHA256())).decode().rstrip("=")
        return jwt.encode(claims, pem, "PS256", {"x5t#S256": thumbprint})
    except OSError as error:
        raise ConfigError(f"Can't read `certificateFile`: {error.strerror}") from None
    except (ValueError, TypeError, jwt.PyJWTError):
        raise ConfigError(f"{pem_file} must hold a certificate and its unencrypted RSA key, both as PEM") from None
