"""Who may read a file, from its mode and ACL and those of the folders above it."""

import struct
from collections.abc import Callable, Iterable

from msgspec import Struct

from pipelines_project.model.access import Acl, Level, Permissions
from pipelines_project.sources.files.accounts import Accounts

READ, WRITE, SEARCH = 4, 2, 1
_NAMED_USER, _OWNING_GROUP, _NAMED_GROUP = 0x02, 0x04, 0x08

NOBODY = Permissions.of(
    Acl(
        owners=(),
        editors=(),
        readers=(),
        group_editors=(),
        group_commenters=(),
        group_readers=(),
        org_wide_access="none",
    )
)


class Gate(Struct):
    """One check on the way to a file: `x` on a folder, or `r` on the file itself."""

    needs: int
    owner: int
    users: dict[int, int]
    groups: dict[int, int]
    other: int

    @classmethod
    def of(cls, needs: int, mode: int, uid: int, gid: int, acl: bytes | None) -> Gate:
        """`acl` is the `system.posix_acl_access` attribute. With one, the mode's group bits are its mask."""
        mask = mode >> 3 & 7
        users: dict[int, int] = {}
        groups = {gid: mask}
        if acl and mask:  # Linux doesn't consult an ACL whose mask is empty
            groups = {}
            for tag, rights, named in struct.iter_unpack("<HHI", acl[4:]):
                if tag == _NAMED_USER:
                    users[named] = rights & mask
                elif tag in (_OWNING_GROUP, _NAMED_GROUP):
                    group = named if tag == _NAMED_GROUP else gid
                    groups[group] = groups.get(group, 0) | rights & mask
        return cls(needs, uid, users | {uid: mode >> 6 & 7}, groups, mode & 7)

    def admits_everyone(self) -> bool:
        return self._allows([self.other, *self.users.values(), *self.groups.values()])

    def admits_group(self, gid: int) -> bool:
        """Whether every member passes, whoever joins later. A user who is denied might be one."""
        return self.admits_everyone() or self._allows([self.groups.get(gid, 0), *self.users.values()])

    def rights_of(self, uid: int, groups: frozenset[int] | None) -> int:
        if uid in self.users:
            return self.users[uid]
        if groups is None:  # they might be in any group, or in none
            return self.other if self._allows(self.groups.values()) else 0
        matching = [rights for gid, rights in self.groups.items() if gid in groups]
        return max(matching, key=lambda rights: (rights & self.needs, rights), default=self.other)

    def _allows(self, entries: Iterable[int]) -> bool:
        return all(rights & self.needs for rights in entries)


def resolve(file: Gate, folders: Iterable[Gate], accounts: Accounts, pipeline_key: str) -> Permissions:
    """Those who pass every gate. A group that passes only in part is replaced by the members who do."""
    gates = [file, *folders]
    named_groups = {gid for gate in gates for gid, rights in gate.groups.items() if rights & gate.needs}
    groups = {gid: file.groups.get(gid, file.other) for gid in named_groups if all(g.admits_group(gid) for g in gates)}
    candidates = {uid for gate in gates for uid in gate.users}.union(
        *map(accounts.members_of, named_groups - {*groups})
    )
    users = {
        uid: file.rights_of(uid, accounts.groups_of(uid))
        for uid in candidates
        if all(gate.rights_of(uid, accounts.groups_of(uid)) & gate.needs for gate in gates)
    }
    owners = {file.owner: 0} if users.pop(file.owner, 0) else {}
    everyone: Level = "none"
    if all(gate.admits_everyone() for gate in gates):
        everyone = "editor" if file.other & WRITE else "reader"

    def shape(prefix: str) -> Acl:
        def bucket(granted: dict[int, int], write: int, name: Callable[[int], str]) -> tuple[str, ...]:
            return tuple(sorted(prefix + name(number) for number, rights in granted.items() if rights & WRITE == write))

        return Acl(
            owners=bucket(owners, 0, accounts.user_name),
            editors=bucket(users, WRITE, accounts.user_name),
            readers=bucket(users, 0, accounts.user_name),
            group_editors=bucket(groups, WRITE, accounts.group_name),
            group_commenters=(),
            group_readers=bucket(groups, 0, accounts.group_name),
            org_wide_access=everyone,
        )

    return Permissions(shape(""), shape(f"{pipeline_key}:"))
