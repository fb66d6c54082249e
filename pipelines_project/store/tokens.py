"""Tokens. Only their hashes are kept; they are random, so a fast hash is enough."""

import secrets
import time
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from typing import Any

import msgspec
from sqlalchemy import Executable, select, update

from pipelines_project.model.errors import ConfigError, NotFoundError
from pipelines_project.model.text import Json, timestamp, to_json
from pipelines_project.model.tokens import Token
from pipelines_project.store.database import Transaction
from pipelines_project.store.dialect import Dialect
from pipelines_project.store.tables import tokens

_decode = msgspec.json.Decoder(Token).decode
_is_live = tokens.c.revoked_at.is_(None)


def _hash(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def create(tx: Transaction, name: str, **rights: Any) -> str:
    """Returns the secret, which can't be had again."""
    if tx.scalar(select(tokens.c.hash).where(tokens.c.name == name, _is_live)):
        raise ConfigError(f"There is already a token `{name}`. Revoke it, or choose another name.")
    secret, token = f"pipelines_{secrets.token_urlsafe(32)}", Token(id=secrets.token_hex(8), **rights)
    tx.insert(tokens, hash=_hash(secret), name=name, rights=to_json(token), created_at=time.time())
    return secret


def look_up(tx: Transaction, presented: Sequence[str]) -> list[Token | None]:
    hashes = [_hash(secret) for secret in presented]
    rows = tx.tuples(_live_among(type(tx.dialect)), hashes=tx.dialect.listed(set(hashes)))
    found = {key: _decode(rights) for key, rights in rows}
    return [found.get(key) for key in hashes]


@cache
def _live_among(kind: type[Dialect]) -> Executable:
    return select(tokens.c.hash, tokens.c.rights).where(kind().among_given(tokens.c.hash, "hashes"), _is_live)


def live(tx: Transaction) -> list[Token]:
    return [_decode(rights) for rights in tx.scalars(select(tokens.c.rights).where(_is_live))]


def ever_had(tx: Transaction, name: str) -> bool:
    return tx.scalar(select(tokens.c.hash).where(tokens.c.name == name).limit(1)) is not None


def revoke(tx: Transaction, name: str) -> None:
    if not tx.execute(update(tokens).where(tokens.c.name == name, _is_live).values(revoked_at=time.time())).rowcount:
        raise NotFoundError(f"There is no token `{name}` to revoke")


def describe(tx: Transaction) -> list[Json]:
    return [
        {
            "id": (token := _decode(rights)).id,
            "name": name,
            "kind": token.kind,
            "user": token.user,
            "groups": list(token.groups),
            "agent_id": token.scope and token.scope.agent,
            "project": token.scope and token.scope.project,
            "created_at": timestamp(created_at),
            "revoked_at": timestamp(revoked_at),
        }
        for _, name, rights, created_at, revoked_at in tx.tuples(select(tokens).order_by(tokens.c.created_at))
    ]
