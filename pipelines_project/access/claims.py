"""What a verified token says of a person, by each provider's rules."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from pipelines_project.config.auth import OidcSettings, Provider
from pipelines_project.model.access import MAX_NAME_LENGTH, address_endings
from pipelines_project.model.errors import MissingScopeError, SignInError
from pipelines_project.model.text import Json

OIDC_USER = "#oidc:"
"""With the issuer and an id, it names a person whom no directory of ours could know. No pipeline's key starts so."""
DIRECTORY_IDS: dict[Provider, re.Pattern[str]] = {
    "entra": re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I),
    "google": re.compile("[0-9]{1,255}"),
}
"""These providers' tokens name a person as their directories do."""

_ID_CLAIMS: dict[Provider, str] = {"entra": "oid", "okta": "uid"}  # their `sub` differs by app, or can change
_OF_ID_TOKENS = {"nonce", "at_hash", "c_hash", "auth_time", "sid", "amr"}
# ASCII, since lowering some other letters gives an ASCII one. Without a colon, which marks a source's own names.
_ADDRESS = re.compile(r"[\w.!$%&'*+/=?^`{|}~-]{1,64}@[\w.-]{1,255}", re.ASCII)


class Claimed(NamedTuple):
    id: str
    email: str | None
    groups: tuple[str, ...]
    is_outsider: bool
    """The issuer serves anyone, and this account isn't in one of our domains."""


def check_purpose(header: Json, claims: Json, settings: OidcSettings, takes_id_tokens: bool) -> None:
    if "events" in claims:
        raise SignInError("The token reports an event, such as a logout")
    if _is_id_token(header, claims, settings.kind):
        if not takes_id_tokens:
            raise SignInError("Send a person's access token, not an ID token or an application's own token")
        if settings.kind == "entra" and not ("nonce" in claims or "preferred_username" in claims):
            raise SignInError("The token is an application's, not a person's")
        return
    granted = claims.get("scp") or claims.get("scope")
    granted = granted.split() if isinstance(granted, str) else _texts(granted)
    for scope in settings.required_scopes:
        # Entra is asked for `api://pipelines/search`, and writes `search`.
        if (scope.rpartition("/")[2] if settings.kind == "entra" else scope) not in granted:
            raise MissingScopeError(f"The token lacks the scope `{scope}`")


def _is_id_token(header: Json, claims: Json, provider: Provider) -> bool:
    """No standard marks one, so go by what each kind carries."""
    if provider == "entra":
        return not claims.get("scp")
    if provider == "google" or claims.get("typ") == "ID" or claims.get("token_use") == "id":
        return True
    is_access = "scope" in claims or "scp" in claims or str(header.get("typ")).lower().endswith("at+jwt")
    return not is_access and not _OF_ID_TOKENS.isdisjoint(claims)


def claimed(claims: Json, settings: OidcSettings, domains: Iterable[str]) -> Claimed:
    provider, email = settings.kind, claims.get("email")
    is_outsider = provider == "google" and f"@{claims.get('hd')}".lower() not in address_endings(domains)
    is_vouched_for = claims.get("email_verified") is True and provider != "entra" and not is_outsider
    groups = _texts(claims.get(settings.groups_claim)) if settings.groups_claim else []
    return Claimed(
        id=_stable_id(claims, settings),
        email=email if is_vouched_for and isinstance(email, str) and _ADDRESS.fullmatch(email) else None,
        groups=tuple(name for name in groups if 0 < len(name) <= MAX_NAME_LENGTH and ":" not in name),
        is_outsider=is_outsider,
    )


def _stable_id(claims: Json, settings: OidcSettings) -> str:
    name, shape = _ID_CLAIMS.get(settings.kind, "sub"), DIRECTORY_IDS.get(settings.kind)
    # Okta's ID tokens, unlike its access tokens, have the user's id as their subject.
    value = claims.get("sub" if settings.kind == "okta" and {"scp", "cid"}.isdisjoint(claims) else name)
    if not (value and isinstance(value, str)) or (shape and not shape.fullmatch(value)):
        raise SignInError(f"The token names no person in `{name}`")
    if shape:
        return value.lower()
    # Escaped, or an id that ends in one of our domains would count as a member of the organisation.
    return f"{OIDC_USER}{settings.issuer.partition('://')[2].rstrip('/')}:{quote(value, '|', errors='surrogatepass')}"


def _texts(value: object) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
