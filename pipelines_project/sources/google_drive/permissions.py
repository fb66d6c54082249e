"""Drive's permissions as an ACL and as grants."""

from collections.abc import Iterable
from dataclasses import dataclass

from pipelines_project.model.access import Acl
from pipelines_project.model.errors import PermissionsError
from pipelines_project.model.text import Json
from pipelines_project.sources.drives.sharing import Role, Sharing, Tally

FIELDS = "permissions(type,role,emailAddress,domain,allowFileDiscovery,deleted,expirationTime,view)"

_ROLES: dict[str, Role] = {
    "owner": "owner",
    "organizer": "editor",
    "fileOrganizer": "editor",
    "writer": "editor",
    "commenter": "commenter",
    "reader": "reader",
}


@dataclass(frozen=True)
class Rules:
    our_endings: tuple[str, ...]
    trust_links: bool

    def resolve(self, permissions: Iterable[Json]) -> Sharing:
        tally = Tally()
        for permission in permissions:
            role = _ROLES.get(permission.get("role", ""))
            # A `view` shows only a folder's name, or a published copy.
            if not role or permission.get("deleted") or permission.get("view"):
                continue
            if not tally.holds(permission.get("expirationTime")):
                continue
            opens = self.trust_links or permission.get("allowFileDiscovery")
            match permission:
                case {"type": "user" | "group" as kind, "emailAddress": str(email)}:
                    tally.reported.add(role, kind, email)
                    tally.enforced.add(role, kind, email)
                case {"type": "anyone"}:
                    tally.reported.add(role, "public")
                    if opens:
                        tally.enforced.add(role, "public")
                case {"type": "domain", "domain": str(domain)}:
                    tally.reported.add(role, "organisation")
                    if opens and f"@{domain.lower()}" in self.our_endings:
                        tally.enforced.add(role, "organisation")
                    elif opens:
                        tally.enforced.add(role, "group", f"domain:{domain.lower()}")
        return tally.sharing(has_commenters=True)

    def only_for_organisation(self, sharing: Sharing) -> Sharing:
        if not self.our_endings:
            raise PermissionsError("the drive is only for people in its organisation, so set `access.domains`")
        grants = sharing.permissions.grants
        # The organisation covers these too. Naming them keeps them in `acl_metadata`.
        named = (grants.editors or ()) + (grants.commenters or ()) + (grants.readers or ())
        ours = tuple(user for user in named if user.lower().endswith(self.our_endings))
        return sharing.only_for(Acl(readers=ours, org_wide_access="reader"))
