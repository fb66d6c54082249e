"""An OIDC issuer's keys, and the check of a token's signature, issuer, audience and times."""

import asyncio
import logging
import math
import time
from contextlib import closing

import jwt

from pipelines_project.config.auth import OidcSettings, is_protected
from pipelines_project.model.errors import ConfigError, IssuerUnavailableError, SignInError, UnavailableError, describe
from pipelines_project.model.text import Json
from pipelines_project.net.client import HttpClient

log = logging.getLogger(__name__)

ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
LEEWAY_SECONDS = 5
PAUSE_SECONDS = 10.0
"""Between two fetches, however many tokens name an unknown key."""
FRESH_SECONDS = 300.0
TRUSTED_SECONDS = 3600.0
"""While the issuer is down, nothing tells us that it withdrew a key."""

_CAUSES = (
    (jwt.ExpiredSignatureError, "The token has expired"),
    (jwt.ImmatureSignatureError, "The token isn't valid yet"),
    (jwt.InvalidAudienceError, "The token is for another audience"),
    (jwt.InvalidIssuerError, "The token is from another issuer"),
    (jwt.MissingRequiredClaimError, "The token lacks `iss`, `aud` or `exp`"),
)


class Issuer:
    """For one event loop."""

    def __init__(self, settings: OidcSettings) -> None:
        self._settings = settings
        self._names = [settings.issuer]
        if settings.kind == "google":
            self._names.append(settings.issuer.partition("://")[2])
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = self._tried_at = -math.inf
        self._fetching: asyncio.Task[None] | None = None

    async def verify(self, token: str) -> tuple[Json, Json]:
        """Its header and claims. No message quotes the token."""
        try:
            header = jwt.get_unverified_header(token)
        except jwt.PyJWTError:
            raise SignInError("The token is malformed") from None
        if header.get("alg") not in ALGORITHMS:
            raise SignInError("The token should be signed with an asymmetric algorithm")
        for key in await self._keys_for(header.get("kid")):
            try:
                return header, jwt.decode(
                    token,
                    key,
                    ALGORITHMS,
                    {"require": ["iss", "aud", "exp"], "enforce_minimum_key_length": True},
                    audience=self._settings.audience,
                    issuer=self._names,
                    leeway=LEEWAY_SECONDS,
                )
            except jwt.PyJWTError as error:
                if cause := next((text for kind, text in _CAUSES if isinstance(error, kind)), None):
                    raise SignInError(cause) from None
        raise SignInError("The token is malformed, or isn't signed by the issuer")

    async def _keys_for(self, key_id: str | None) -> list[jwt.PyJWK]:
        """Only a request that has no key waits for the issuer."""
        is_due = not self._trusted(key_id) or time.monotonic() > self._fetched_at + FRESH_SECONDS
        if is_due and not self._fetching and time.monotonic() > self._tried_at + PAUSE_SECONDS:
            self._fetching = asyncio.create_task(self._refresh())
        if self._fetching and not self._trusted(key_id):
            await asyncio.shield(self._fetching)
        if not self._trusted(None):
            raise IssuerUnavailableError("The issuer's keys can't be fetched; the server's log has the cause")
        return self._trusted(key_id)

    def _trusted(self, key_id: str | None) -> list[jwt.PyJWK]:
        is_trusted = time.monotonic() < self._fetched_at + TRUSTED_SECONDS
        return [key for key in self._keys if is_trusted and key_id in (None, key.key_id)]

    async def _refresh(self) -> None:
        try:
            self._keys = await asyncio.to_thread(_fetch_keys, self._settings.issuer)
            self._fetched_at = time.monotonic()
        except Exception as error:
            log.error("Can't fetch the keys of %s: %s", self._settings.issuer, describe(error))
        finally:
            self._fetching, self._tried_at = None, time.monotonic()


def _fetch_keys(issuer: str) -> list[jwt.PyJWK]:
    with closing(HttpClient(timeout=5, deadline=5, attempts=1)) as http:
        discovery = _get(http, f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        if discovery.get("issuer") != issuer:
            raise ConfigError(f"it calls itself {discovery.get('issuer')!r}, which auth.oidc.issuer should equal")
        if not is_protected(url := str(discovery.get("jwks_uri"))):
            raise ConfigError("its `jwks_uri` isn't an https:// URL")
        return [key for key in jwt.PyJWKSet.from_dict(_get(http, url)) if key.public_key_use in (None, "sig")]


def _get(http: HttpClient, url: str) -> Json:
    response = http.get(url, max_bytes=1 << 20, follow_redirects=False)  # a redirect might leave TLS
    if response.status != 200:
        raise UnavailableError(f"{url} answered {response.status}")
    return dict(response.json())
