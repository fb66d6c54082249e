"""Box's owners, collaborations and shared links as an ACL and as grants."""

from collections.abc import Iterable
from dataclasses import dataclass

from pipelines_project.model.text import Json
from pipelines_project.sources.drives.sharing import Kind, Role, Sharing, Tally

COLLABORATION_FIELDS = "type,accessible_by,role,status,expires_at"

# An `uploader` sees names, but no content.
_ROLES: dict[str, Role] = {
    "owner": "owner",
    "co-owner": "editor",
    "editor": "editor",
    "viewer uploader": "editor",
    "viewer": "commenter",
    "previewer": "commenter",
    "previewer uploader": "commenter",
}
_LINK_ROLES: dict[str, Role] = {"can_edit": "editor", "can_download": "reader", "can_preview": "reader"}
_AUDIENCES: dict[str, Kind] = {"open": "public", "company": "organisation"}
_PREVIEW_ONLY = ("previewer", "previewer uploader", "can_preview")


def link_on(entry: Json) -> list[Json]:
    """A file's or folder's shared link, if it has one. A link for "the company" is for that of the item's owner."""
    if "shared_link" not in entry:
        return []
    return [entry["shared_link"] | {"type": "shared_link", "is_ours": entry.get("is_externally_owned") is False}]


@dataclass(frozen=True)
class Rules:
    pipeline_key: str
    trust_links: bool
    allow_previewers: bool

    def resolve(self, owner: Json | None, grants: Iterable[Json]) -> Sharing:
        """`grants` are collaborations and links."""
        tally = Tally()
        if owner:
            self._admit(tally, "owner", owner)
        for grant in grants:
            (self._add_link if grant.get("type") == "shared_link" else self._add_collaboration)(tally, grant)
        return tally.sharing(has_commenters=True)

    def _role(self, roles: dict[str, Role], name: str) -> Role | None:
        return roles.get(name) if self.allow_previewers or name not in _PREVIEW_ONLY else None

    def _add_collaboration(self, tally: Tally, grant: Json) -> None:
        role = self._role(_ROLES, grant.get("role", ""))
        if role and grant.get("status") == "accepted" and tally.holds(grant.get("expires_at")):
            self._admit(tally, role, grant.get("accessible_by", {}))

    def _admit(self, tally: Tally, role: Role, grantee: Json) -> None:
        match grantee:
            case {"type": "user" | "group" as kind, "id": str(box_id)} if grantee.get("is_active", True):
                login = grantee.get("login", "")  # all that we know of someone outside the enterprise
                tally.reported.add(role, kind, login or box_id)
                tally.enforced.add(role, kind, login)
                tally.enforced.add(role, kind, f"{self.pipeline_key}:{box_id}")

    def _add_link(self, tally: Tally, link: Json) -> None:
        # `access` is what was asked for, which the enterprise's settings may have narrowed.
        audience = _AUDIENCES.get(link.get("effective_access", ""))
        role = self._role(_LINK_ROLES, link.get("effective_permission", ""))
        if audience and role and tally.holds(link.get("unshared_at")):
            tally.reported.add(role, audience)
            is_open = link.get("is_password_enabled") is False and (audience == "public" or link["is_ours"])
            if self.trust_links and is_open:
                tally.enforced.add(role, audience)
