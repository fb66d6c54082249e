"""The `auth` and `audit` sections, and the address that clients know the server by."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from pipelines_project.config.base import Section
from pipelines_project.config.scope import ScopeSettings

Provider = Literal["entra", "google", "okta", "other"]

LOOPBACK = ("127.0.0.1", "localhost", "::1")
_HOSTS: dict[Provider, str] = {
    "entra": r"login\.microsoftonline\.(com|us)|login\.partner\.microsoftonline\.cn"
    r"|sts\.windows\.net|sts\.chinacloudapi\.cn|.+\.ciamlogin\.com",
    "google": r"accounts\.google\.com",
    "okta": r".+\.(okta|oktapreview|okta-emea)\.com",
}


def is_protected(url: str) -> bool:
    """Whether nobody on the way can read or change what is sent there."""
    parts = urlsplit(url)
    return bool(parts.hostname) and (parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK))


def _plain_url(url: str) -> str:
    is_plain = is_protected(url) and re.fullmatch(r"[\w.~:/%\[\]-]+", url, re.ASCII)
    if not is_plain and "${" not in url:  # an unset variable is reported by the command that needs it
        raise ValueError("should be an https:// URL without a user, a query or a fragment. Only loopback takes http://")
    return url


PlainUrl = Annotated[str, AfterValidator(_plain_url)]
_Word = Annotated[str, Field(pattern=r"^[!#-\[\]-~]+$")]  # as OAuth defines a scope
_OneOrMore = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)


class OidcSettings(Section):
    issuer: PlainUrl
    audience: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], _OneOrMore, Field(min_length=1)]
    provider: Provider | None = None
    """By default the issuer's host tells."""
    required_scopes: Annotated[tuple[_Word, ...], _OneOrMore] = ()
    id_tokens: bool = False
    groups_claim: str | None = Field(None, min_length=1)
    scope: ScopeSettings = Field(default_factory=ScopeSettings)

    @property
    def kind(self) -> Provider:
        host = urlsplit(self.issuer).hostname or ""
        return self.provider or next((name for name, hosts in _HOSTS.items() if re.fullmatch(hosts, host)), "other")

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if self.kind == "google" and not self.id_tokens:
            raise ValueError("Google's access tokens can't be checked. To accept its ID tokens, set `idTokens: true`")
        if self.kind == "entra" and re.search("/(common|organizations|consumers)(/|$)", self.issuer):
            raise ValueError("`issuer` should name your own tenant, by its id")
        return self


class AuthSettings(Section):
    oidc: OidcSettings | None = None


class AuditSettings(Section):
    enabled: bool = True
    queries: bool = False
    """Keep the text of each query too."""
