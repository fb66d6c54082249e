"""Text, JSON and hashes in a form that both databases accept."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import msgspec

Json = dict[str, Any]
MAX_TITLE_LENGTH = 500

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NEEDS_ESCAPE = re.compile("[\0\ud800-\udfff\ufffd]")
_ESCAPED = re.compile("\ufffd([0-9a-f]{4})")
_encode = msgspec.json.Encoder(enc_hook=str).encode


def clean(text: str) -> str:
    """Replace NUL, which Postgres refuses, and lone surrogates, which UTF-8 can't hold."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


def as_title(text: str) -> str:
    return clean(" ".join(text.split()))[:MAX_TITLE_LENGTH]


def escape_id(source_id: str) -> str:
    """Like `clean`, but reversible, so that distinct ids stay distinct and can be fetched again."""
    if source_id.isascii() and "\0" not in source_id:
        return source_id
    return _NEEDS_ESCAPE.sub(lambda match: f"\ufffd{ord(match[0]):04x}", source_id)


def unescape_id(stored_id: str) -> str:
    return stored_id if stored_id.isascii() else _ESCAPED.sub(lambda match: chr(int(match[1], 16)), stored_id)


def to_json(value: object) -> str:
    try:
        encoded = _encode(value)
        if b"\\u0000" not in encoded:
            return encoded.decode()
    except UnicodeEncodeError:
        pass
    return _encode(_clean_all(value)).decode()


def optional_json(value: object) -> str | None:
    return to_json(value) if value else None


def from_json(text: str | bytes | None) -> Any:
    return None if text is None else msgspec.json.decode(text)


def _clean_all(value: object) -> object:
    match value:
        case str():
            return clean(value)
        case msgspec.Struct():
            return _clean_all(msgspec.structs.asdict(value))
        case Mapping():
            return {_clean_all(key): _clean_all(item) for key, item in value.items()}
        case list() | tuple() | set() | frozenset():
            return [_clean_all(item) for item in value]
    return value


def digest(content: str | bytes) -> str:
    """A 128-bit content hash."""
    return sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:32]


def number_for(text: str) -> int:
    """A hash that fits a database integer."""
    return int.from_bytes(sha256(text.encode()).digest()[:8], signed=True)


def timestamp(seconds: float | None) -> str | None:
    """Seconds since the epoch, as the store keeps them, in ISO 8601."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def iso_date(given: object) -> str | None:
    """From a date in ISO 8601, as in an HTTP header, or in seconds since the epoch."""
    if isinstance(given, str) and given[4:5] == "-":
        return given
    try:
        if isinstance(given, str):
            from email.utils import parsedate_to_datetime

            return timestamp(parsedate_to_datetime(given).timestamp())
        return timestamp(given) if isinstance(given, int | float) else None
    except ValueError, OverflowError, OSError:
        return None
