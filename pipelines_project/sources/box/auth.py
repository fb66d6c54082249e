"""Signing in as the app's service account or as a user: with client credentials, or with a signed assertion."""

import json
import secrets
import time
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from pipelines_project.model.errors import ConfigError, UnavailableError, keep_secret
from pipelines_project.model.text import Json
from pipelines_project.sources.box.settings import BoxSettings
from pipelines_project.sources.drives.api import object_in, send_for_sdk

_ASSERTION_SECONDS = 30
"""Box takes 60 at most, by its own clock. Half of that lets ours be wrong either way."""


def new_token(settings: BoxSettings) -> str:
    response = send_for_sdk("POST", settings.token_url, None, data=_grant(settings))
    match object_in(response):
        case {"access_token": str(token)}:
            return token
        case {"error": str(code), **rest}:
            reason = f"{code}: {rest.get('error_description', '')}".removesuffix(": ")
        case _:
            raise UnavailableError(f"Can't sign in to Box: `tokenUrl` answered {response.status}, without a token")
    own = "`clientId`, `clientSecret`, `enterpriseId`" if settings.client_secret else "the key, this machine's clock"
    as_user = " `userId` needs App + Enterprise Access and Generate User Access Tokens." if settings.user_id else ""
    raise ConfigError(f"Can't sign in to Box ({reason}). Check {own}, and that an admin authorised the app.{as_user}")


def _grant(settings: BoxSettings) -> Json:
    kind = "user" if settings.user_id else "enterprise"
    if settings.client_secret is not None:
        return {
            "grant_type": "client_credentials",
            "client_id": settings.client_id,
            "client_secret": settings.client_secret.get_secret_value(),
            "box_subject_type": kind,
            "box_subject_id": settings.user_id or settings.enterprise_id,
        }
    try:
        return _signed_grant(settings, kind)
    except (OSError, ValueError, TypeError, KeyError, AttributeError, jwt.PyJWTError) as error:
        expected = "it isn't an app's JSON settings with an RSA key and its passphrase, as Box's console gives them"
        cause = getattr(error, "strerror", expected)  # the error's own message may quote the key
        raise ConfigError(f"Can't read `{'keyFile' if settings.key_file else 'key'}`: {cause}") from None


def _signed_grant(settings: BoxSettings, kind: str) -> Json:
    written = json.loads(
        Path(settings.key_file or "").read_bytes() if settings.key is None else settings.key.get_secret_value()
    )
    app = written["boxAppSettings"]
    pair = app["appAuth"]
    key = load_pem_private_key(pair["privateKey"].encode(), (pair.get("passphrase") or "").encode() or None)
    if not isinstance(key, RSAPrivateKey):
        raise TypeError("Box takes only RSA keys")
    claims = {
        "iss": app["clientID"],
        "sub": settings.user_id or str(written["enterpriseID"]),
        "box_sub_type": kind,
        "aud": settings.token_url,
        "jti": secrets.token_hex(32),
        "exp": int(time.time()) + _ASSERTION_SECONDS,
    }
    assertion = jwt.encode(claims, jwt.Key.load(key, "RS256"), headers={"kid": pair["publicKeyID"]})
    keep_secret(app["clientSecret"])
    keep_secret(assertion)
    return {
        "grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer",
        "assertion": assertion,
        "client_id": app["clientID"],
        "client_secret": app["clientSecret"],
    }
