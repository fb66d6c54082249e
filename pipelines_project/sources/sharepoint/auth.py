"""Signing in through MSAL: as a managed identity, or as an app with a secret, a certificate or a federated token."""

import os
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msal

from pipelines_project.config.sign_in import MicrosoftSignIn
from pipelines_project.model.errors import ConfigError, UnavailableError
from pipelines_project.sources.drives.api import send_for_sdk

_TO_CHECK = {
    "client_secret": "`tenantId`, `clientId` and `clientSecret`",
    "certificate_file": "`tenantId`, `clientId` and `certificateFile`, a PEM certificate and its unencrypted RSA key",
    "workload_identity": "`tenantId`, `clientId`, AZURE_FEDERATED_TOKEN_FILE and the app's federated credentials",
    "managed_identity": "that this Azure resource has a managed identity, and `clientId` if that is user-assigned",
}


def new_token(settings: MicrosoftSignIn, resource: str) -> str:
    """`resource` is the origin that the token is for: Graph's, or a SharePoint host's."""
    remedy = next(text for name, text in _TO_CHECK.items() if getattr(settings, name) not in (None, False))
    try:
        if "access_token" in (answer := _acquire(settings, resource)):
            return str(answer["access_token"])
        reason = str(answer.get("error_description") or answer.get("error")).splitlines()[0]
    except (OSError, ValueError, TypeError, KeyError) as error:
        reason = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
    except UnavailableError as error:  # off Azure, this is how a managed identity fails
        raise UnavailableError(f"{error}. Check the network, and {remedy}.") from None
    raise ConfigError(f"Can't sign in to Microsoft ({reason}). Check {remedy}.")


def _acquire(settings: MicrosoftSignIn, resource: str) -> Any:
    login = f"{settings.login_url.rstrip('/')}/{settings.tenant_id}"
    authority = login.replace("http://", "https://")  # MSAL takes no other scheme

    def send(method: str, url: str, params: Any = None, data: Any = None, headers: Any = None, **_: Any) -> Any:
        form = data and {name: value.decode() if isinstance(value, bytes) else value for name, value in data.items()}
        answer = send_for_sdk(method, url.replace(authority, login), headers, params=params, data=form)
        return SimpleNamespace(status_code=answer.status, headers=answer.headers, text=answer.body.decode())

    http = SimpleNamespace(get=partial(send, "GET"), post=partial(send, "POST"))
    if settings.managed_identity:
        identity = settings.client_id and msal.UserAssignedManagedIdentity(client_id=settings.client_id)
        client = msal.ManagedIdentityClient(identity or msal.SystemAssignedManagedIdentity(), http_client=http)
        return client.acquire_token_for_client(resource=resource)
    key: object = settings.client_secret and settings.client_secret.get_secret_value()
    if settings.certificate_file:
        key = dict.fromkeys(("private_key", "public_certificate"), settings.certificate_file.read_text("latin-1"))
    elif settings.workload_identity:
        key = {"client_assertion": lambda: Path(os.environ["AZURE_FEDERATED_TOKEN_FILE"]).read_text().strip()}
    options = {"authority": authority, "instance_discovery": False, "http_client": http}
    app = msal.ConfidentialClientApplication(settings.client_id, key, **options)
    return app.acquire_token_for_client([f"{resource}/.default"])
