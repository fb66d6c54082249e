"""From a file's grants, one at a time, to the nine ACL fields."""

import time
from datetime import datetime
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from pipelines_project.model.access import Acl, Level, Permissions

Role = Literal["reader", "commenter", "editor", "owner"]
Kind = Literal["user", "group", "public", "organisation"]

_RANK = {"reader": 1, "commenter": 2, "editor": 3, "owner": 4}


class Sharing(Struct, frozen=True):
    permissions: Permissions
    expires: float | None = None
    """When the first of the grants lapses."""

    def only_for(self, *restrictions: Acl) -> Sharing:
        """A reader must also pass each of these."""
        mine = self.permissions
        return Sharing(_shared(mine.acl, mine.grants, (*mine.restrictions, *restrictions)), self.expires)


class Roles:
    """Each principal's highest role."""

    def __init__(self) -> None:
        self._roles: dict[tuple[Kind, str], Role] = {}

    def add(self, role: Role, kind: Kind, name: str = "") -> None:
        if role == "owner" and kind != "user":
            role = "editor"
        self._roles[kind, name] = max(role, self._roles.get((kind, name), role), key=_RANK.__getitem__)

    def acl(self, has_commenters: bool) -> Acl:
        return Acl(
            owners=self._bucket("user", "owner"),
            editors=self._bucket("user", "editor"),
            commenters=self._bucket("user", "commenter") if has_commenters else None,
            readers=self._bucket("user", "reader"),
            group_editors=self._bucket("group", "editor"),
            group_commenters=self._bucket("group", "commenter"),
            group_readers=self._bucket("group", "reader"),
            public_access=self._level("public"),
            org_wide_access=self._level("organisation"),
        )

    def _bucket(self, kind: Kind, role: Role) -> tuple[str, ...]:
        return tuple(sorted(name for (of, name), held in self._roles.items() if name and (of, held) == (kind, role)))

    def _level(self, kind: Kind) -> Level:
        role = self._roles.get((kind, ""))
        return "editor" if role == "owner" else role or "none"


class Tally:
    """Collects what the source reports beside what search enforces."""

    def __init__(self) -> None:
        self.reported = Roles()
        self.enforced = Roles()
        self._expiries: list[float] = []

    def holds(self, expiry: str | None) -> bool:
        """Whether a grant is still in force. Notes when it will lapse."""
        if not expiry or expiry.startswith("0001-"):  # SharePoint's "never"
            return True
        lapses = datetime.fromisoformat(expiry).timestamp()
        if lapses <= time.time():
            return False
        self._expiries.append(lapses)
        return True

    def sharing(self, *, has_commenters: bool) -> Sharing:
        permissions = _shared(self.reported.acl(has_commenters), self.enforced.acl(has_commenters))
        return Sharing(permissions, min(self._expiries, default=None))


# Most files repeat a few ACLs, and one instance is hashed only once.
_shared = lru_cache(256)(Permissions)
