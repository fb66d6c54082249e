"""The look-ups that deduplicate submissions."""

from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import select

from pipelines_project.store.access import Reader
from pipelines_project.store.catalog import DOCUMENTS, Document
from pipelines_project.store.database import Transaction, columns_of
from pipelines_project.store.tables import documents

_STANDING = (documents.c.url_key.is_not(None), documents.c.status.not_in(["failed", "deleted"]))


def taken(tx: Transaction, url_keys: Collection[int]) -> set[int]:
    """Those that some document holds, whoever may read it."""
    if not url_keys:
        return set()
    return set(tx.scalars(select(documents.c.url_key).where(*_STANDING, tx.among(documents.c.url_key, url_keys))))


def existing(tx: Transaction, reader: Reader, url_key: int | None, url: str | None) -> Document | None:
    same = (documents.c.url_key == url_key, documents.c.source_url == url, reader.may_read())
    return tx.row(Document, DOCUMENTS.where(*_STANDING, *same).order_by(documents.c.id).limit(1))


class Named(Struct, array_like=True):
    id: int
    key: str
    acl_id: int
    published_acl_id: int
    may_edit: bool


def named(tx: Transaction, reader: Reader, scope_id: int, external_id: str) -> Named | None:
    """The document that has this external id, whoever may read it."""
    query = select(*columns_of(Named, documents, may_edit=reader.may_edit().label("may_edit")))
    same = (documents.c.scope_id == scope_id, documents.c.external_id == external_id)
    return tx.row(Named, query.where(*same, documents.c.status != "deleted"))
