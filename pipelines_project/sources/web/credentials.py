"""The headers that sign us in to a site."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from threading import Lock

from pipelines_project.model.errors import RecordError, UnavailableError, keep_secret
from pipelines_project.net.client import HttpClient
from pipelines_project.net.urls import redact
from pipelines_project.sources.web.settings import BearerAuth, HeaderAuth, OAuth


def credentials(auth: BearerAuth | HeaderAuth | OAuth) -> Callable[[bool], Mapping[str, str]]:
    match auth:
        case BearerAuth(token=token):
            return lambda _: {"Authorization": f"Bearer {token.get_secret_value().strip()}"}
        case HeaderAuth(name=name, value=value):
            return lambda _: {name: value.get_secret_value().strip()}
        case OAuth():
            return _AccessToken(auth)


class _AccessToken:
    def __init__(self, settings: OAuth) -> None:
        self._settings = settings
        self._lock = Lock()
        self._token = ""
        self._renew_at = 0.0

    def __call__(self, expired: bool) -> Mapping[str, str]:
        with self._lock:
            if expired or time.monotonic() >= self._renew_at:
                self._renew()
            return {"Authorization": f"Bearer {self._token}"}

    def _renew(self) -> None:
        settings = self._settings
        form = {
            "grant_type": "client_credentials",
            "client_id": settings.client_id,
            "client_secret": settings.client_secret.get_secret_value(),
        } | ({"scope": settings.scope} if settings.scope else {})
        try:
            with closing(HttpClient()) as client:
                response = client.request("POST", settings.token_url, data=form)
        except RecordError as error:
            raise UnavailableError(f"Can't get an access token: {error}") from None
        try:
            answer = response.json()
            self._token = str(answer["access_token"])
            self._renew_at = time.monotonic() + 0.9 * float(answer.get("expires_in") or 3600)
        except ValueError, LookupError, TypeError:
            raise UnavailableError(
                f"{redact(settings.token_url)} answered {response.status} with no access token. "
                "Check `tokenUrl`, `clientId`, `clientSecret` and `scope` under `auth`."
            ) from None
        keep_secret(self._token)
