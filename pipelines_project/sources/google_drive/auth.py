"""Signing in through google-auth: with a key or as the workload, and as any user that the account may act as."""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import google.auth
from google.auth import credentials, exceptions, impersonated_credentials
from google.oauth2.service_account import Credentials

from pipelines_project.config.sign_in import GoogleSignIn
from pipelines_project.model.errors import ConfigError, UnavailableError
from pipelines_project.sources.drives.api import RefusedError, send_for_sdk

_KEYLESS = (
    "Attach a service account to this workload, or set GOOGLE_APPLICATION_CREDENTIALS. "
    "To act as `serviceAccount`, it needs the role Service Account Token Creator on that account."
)


class Account:
    def __init__(self, settings: GoogleSignIn, scopes: list[str]) -> None:
        self._scopes = scopes
        self._acts_as, self._key = settings.service_account, dict[str, str]()
        try:
            if not settings.workload_identity:
                text = settings.key.get_secret_value() if settings.key else Path(settings.key_file or "").read_bytes()
                self._key = json.loads(text)
                self._keyed = Credentials.from_service_account_info(self._key, scopes=scopes)
        except (OSError, ValueError, TypeError, AttributeError) as error:  # their messages may quote the key
            cause = getattr(error, "strerror", "it isn't a service account's JSON key, as Google's console gives it")
            raise ConfigError(f"Can't read `{'key' if settings.key else 'keyFile'}`: {cause}") from None
        self.email = self._key.get("client_email") or self._acts_as or "the workload's identity"

    def new_token(self, user: str | None) -> str:
        try:
            account = self._keyed.with_subject(user) if self._key else google.auth.default(request=_send)[0]
            if self._acts_as:
                account = impersonated_credentials.Credentials(account, self._acts_as, self._scopes, subject=user)
            (account := credentials.with_scopes_if_required(account, self._scopes)).refresh(_send)
            return str(account.token)
        except UnavailableError as error:  # off Google Cloud, this is how a workload's identity fails
            raise UnavailableError(f"{error}. {'' if self._key else _KEYLESS}".strip()) from None
        except exceptions.GoogleAuthError as error:
            cause = " ".join(str(each) for each in error.args if not isinstance(each, dict))
        reason = f"Can't sign in as {user or self.email} ({cause})"
        if user and cause.startswith(("unauthorized_client", "access_denied", "admin_policy_enforced")):
            client = self._key.get("client_id", f"of {self.email}")
            scopes = " and ".join(f"the scope {scope}" for scope in self._scopes)
            raise RefusedError(f"{reason}. Give client {client} domain-wide delegation for {scopes}", 403)
        if user and cause.startswith("invalid_grant") and "JWT" not in cause:  # the user is gone, and the key is fine
            raise RefusedError(reason, 403)
        raise ConfigError(f"{reason}. " + ("Check the key and this machine's clock." if self._key else _KEYLESS))


def _send(url: str, method: str = "GET", body: bytes | None = None, headers: Any = None, **_: Any) -> Any:
    response = send_for_sdk(method, url, headers, data=body)
    return SimpleNamespace(status=response.status, headers=response.headers, data=response.body)
