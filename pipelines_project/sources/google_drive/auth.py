"""Signing in as a service account, or as a user that it may impersonate."""

import json
import time
from typing import Any

from pipelines_project.model.errors import ConfigError, MissingExtraError, keep_secret
from pipelines_project.model.text import Json
from pipelines_project.sources.drives.api import RefusedError, Token
from pipelines_project.sources.google_drive.settings import GoogleDriveSettings

try:
    import jwt
    from cryptography.hazmat.primitives.serialization import load_pem_private_key
except ImportError:
    raise MissingExtraError("A `google_drive` source", "google-drive") from None

SCOPE = "https://www.googleapis.com/auth/drive.readonly"


class ServiceAccount:
    def __init__(self, settings: GoogleDriveSettings) -> None:
        try:
            key = json.loads(_read_key(settings))
            self.email: str = key["client_email"]
            self._client_id = key.get("client_id", self.email)
            self._token_url = key["token_uri"]
            self._headers = {"kid": key["private_key_id"]}
            keep_secret(key["private_key"])
            self._private_key: Any = load_pem_private_key(key["private_key"].encode(), None)
        except (ValueError, KeyError, TypeError, AttributeError):  # their messages may quote the key
            name = "`key`" if settings.key else "`keyFile`"
            raise ConfigError(
                f"{name} isn't a service account's JSON key, as the Google Cloud console gives it"
            ) from None

    def token(self, user: str | None) -> Token:
        return Token(self._token_url, lambda: self._form(user), lambda reason: self._explain(user, reason))

    def _form(self, user: str | None) -> Json:
        now = int(time.time())
        claims = {"iss": self.email, "scope": SCOPE, "aud": self._token_url, "iat": now, "exp": now + 3600}
        assertion = jwt.encode(claims | ({"sub": user} if user else {}), self._private_key, "RS256", self._headers)
        return {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}

    def _explain(self, user: str | None, reason: str) -> Exception:
        if user and "Invalid email or User ID" in reason:  # someone who left shouldn't stop the other drives
            return RefusedError(f"Google knows no user {user}", 404)
        if user and reason.startswith(("unauthorized_client", "access_denied")):
            return ConfigError(
                f"{self.email} may not act as {user} ({reason}). In the Admin console, give client "
                f"{self._client_id} domain-wide delegation for the scope {SCOPE}"
            )
        return ConfigError(
            f"Google refuses the key of {self.email} ({reason}). Check the key and this machine's clock."
        )


def _read_key(settings: GoogleDriveSettings) -> bytes:
    if settings.key:
        return settings.key.get_secret_value().encode()
    assert settings.key_file
    try:
        return settings.key_file.read_bytes()
    except OSError as error:  # without the path, in case the key itself was put there
        raise ConfigError(f"Can't read `keyFile`: {error.strerror}") from None
