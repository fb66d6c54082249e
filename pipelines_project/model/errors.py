"""Errors, typed by what should happen next."""

import re

from pipelines_project.model.text import clean

MAX_MESSAGE_LENGTH = 2000
_secrets: set[str] = set()


class PipelinesError(Exception):
    """A failure with a message meant for the user. Unless it is a `RecordError`, it fails the run."""


class ConfigError(PipelinesError):
    """The configuration or the request is wrong; trying again won't help."""


class NotFoundError(ConfigError):
    """There is no such thing, or none that the caller may see."""


class ForbiddenError(ConfigError):
    """The caller lacks the right."""


class SignInError(ConfigError):
    """The bearer token proves nobody's identity."""


class MissingScopeError(ForbiddenError):
    """The bearer token is valid, but wasn't issued for this use."""


class ConflictError(ConfigError):
    """The name is someone else's."""


class StaleCursorError(ConfigError):
    """The change feed can't go on from here. Start again without a cursor."""


class AlreadyRunningError(PipelinesError):
    """Another run holds the pipeline."""


class CancelledError(PipelinesError):
    """Someone stopped the run."""


class UnavailableError(PipelinesError):
    """A source, provider or database is down or refuses our credentials. No record is to blame."""


class IssuerUnavailableError(UnavailableError):
    """No bearer token can be checked. The message is fit for any caller."""


class RecordError(PipelinesError):
    """One record can't be processed. It becomes a dead letter and the others carry on."""


class TransientError(RecordError):
    """A fault that may pass: the network failed on every attempt, a deadline passed, or a server was unwell."""


class EncryptedError(RecordError):
    """The file has a password, so its old text must be hidden."""


class PermissionsError(RecordError):
    """A record's permissions can't be read, so it must be hidden."""


class MalformedError(PermissionsError):
    """What the source says of a record can't be stored. It is hidden even under the operator's ACL."""


class MissingExtraError(ConfigError):
    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the `{extra}` extra. In the project\'s checkout: pip install ".[{extra}]"')


def keep_secret(value: str) -> None:
    """Make `describe` mask this value from now on."""
    if len(value) >= 6:  # masking anything shorter would mangle ordinary words
        _secrets.add(value)


def describe(error: BaseException | str) -> str:
    """An error as a message that is safe to store and show."""
    message = str(error)
    if not isinstance(error, PipelinesError | str):
        message = f"{type(error).__name__}: {message}".removesuffix(": ")
    for secret in sorted(_secrets, key=len, reverse=True):
        message = message.replace(secret, "***")
    return clean(message[:MAX_MESSAGE_LENGTH])


def public_url(url: str) -> str:
    """Without the parts that may hold a password or a token."""
    return re.sub(r"(?<=//).*@|[?#].*", "", url)
