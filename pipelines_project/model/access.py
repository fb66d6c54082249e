"""Permissions, and the callers that they are checked against."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from pipelines_project.model.text import digest, escape_id, number_for, to_json

Level = Literal["none", "reader", "commenter", "editor"]
Bucket = tuple[str, ...] | None

PUBLIC = "public"
ORGANISATION = "organisation"
MAX_NAME_LENGTH = 320
_LONGEST_PRINCIPAL = 330  # two of them must fit one row of a Postgres index


class Acl(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The nine-field shape. `None`: the source has no such concept. `()` or "none": checked, nothing granted."""

    owners: Bucket = None
    editors: Bucket = None
    commenters: Bucket = None
    readers: Bucket = None
    group_editors: Bucket = None
    group_commenters: Bucket = None
    group_readers: Bucket = None
    public_access: Level | None = None
    org_wide_access: Level | None = None

    def principals(self) -> dict[str, bool]:
        """Everyone who may read, and whether each may also edit."""
        granted: dict[str, bool] = {}
        for kind, can_edit, buckets in (
            ("user", False, (self.readers, self.commenters)),
            ("group", False, (self.group_readers, self.group_commenters)),
            ("user", True, (self.editors, self.owners)),
            ("group", True, (self.group_editors,)),
        ):
            granted |= {principal(kind, name): can_edit for bucket in buckets for name in bucket or () if name}
        for everyone, level in ((PUBLIC, self.public_access), (ORGANISATION, self.org_wide_access)):
            if level in ("reader", "commenter", "editor"):
                granted[everyone] = level == "editor"
        return granted


class Permissions(Struct, frozen=True, dict=True, omit_defaults=True):
    """What the source reports, and what search enforces. Share one instance among records where you can."""

    acl: Acl
    grants: Acl
    """The same, less link-only sharing, and with source-local names written `PIPELINE:NAME`."""
    restrictions: tuple[Acl, ...] = ()
    """More ACLs, named as in `grants`. A reader must pass every one of these too."""

    @classmethod
    def of(cls, acl: Acl, *restrictions: Acl) -> Permissions:
        return cls(acl, acl, restrictions)

    @cached_property
    def id(self) -> int:
        return number_for(to_json(self))

    @property
    def required(self) -> tuple[Acl, ...]:
        """The access rule: a reader needs a grant in each of these. The first also says who may edit."""
        return self.grants, *self.restrictions

    def and_also(self, other: Permissions) -> Permissions:
        more = [each for each in other.required if each not in self.required]
        return Permissions(self.acl, self.grants, (*self.restrictions, *more))

    def reported(self) -> Acl:
        """`acl`, less whoever a restriction might keep out."""
        if not self.restrictions:
            return self.acl
        parts = [each.principals() for each in self.required]
        admitted = {name for name in set().union(*parts) if all(name in part or PUBLIC in part for part in parts)}
        # The source reports a local name without its pipeline's prefix.
        local = (name.split(":", 2) for name in admitted if _is_local(name.partition(":")[2]))
        sure = admitted | {principal(kind, name) for kind, _, name in local}
        fields = asdict(self.acl)
        for field, names in fields.items():
            if names and not field.endswith("_access"):
                kind = "group" if field.startswith("group_") else "user"
                fields[field] = tuple(name for name in names if PUBLIC in sure or principal(kind, name) in sure)
        for field, everyone in (("public_access", PUBLIC), ("org_wide_access", ORGANISATION)):
            if fields[field] and not {PUBLIC, everyone} & sure:
                fields[field] = "none"
        unnamed = admitted - self.grants.principals().keys()
        for field, prefix in (("readers", "user:"), ("group_readers", "group:")):
            if more := sorted(name.removeprefix(prefix) for name in unnamed if name.startswith(prefix)):
                fields[field] = (*(fields[field] or ()), *more)
        if ORGANISATION in unnamed:
            fields["org_wide_access"] = "reader"
        if fields["group_readers"] is not None:  # the three are null together, or none is
            fields |= {field: fields[field] or () for field in ("group_editors", "group_commenters")}
        return Acl(**fields)


def principal(kind: str, name: str) -> str:
    """A user or group as it is matched. Emails and global ids ignore case; `PIPELINE:NAME` doesn't."""
    matched = f"{kind}:{escape_id(name if _is_local(name) else name.lower())}"
    return matched if len(matched) <= _LONGEST_PRINCIPAL else f"{matched[:_LONGEST_PRINCIPAL]}{digest(matched)}"


def address_endings(domains: Iterable[str]) -> tuple[str, ...]:
    """What the addresses in our organisation end with."""
    return tuple(f"@{domain.lower().removeprefix('@')}" for domain in domains)


def _is_local(name: str) -> bool:
    return ":" in name and "://" not in name


class Scope(Struct, frozen=True, dict=True):
    """A compartment of the index. Nothing is shared between two scopes."""

    agent: str = "default"
    project: str | None = None

    @cached_property
    def id(self) -> int:
        return number_for(to_json(self))


class Caller(Struct, frozen=True, kw_only=True):
    scope: Scope | None = Scope()
    """`None` means every scope."""
    user: str | None = None
    aliases: tuple[str, ...] = ()
    """More names of the user, for which their sign-in vouches."""
    groups: tuple[str, ...] = ()
    admin: bool = False
    """Bypasses ACLs."""


ADMIN = Caller(scope=None, admin=True)
