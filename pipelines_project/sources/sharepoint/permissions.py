"""Graph's permissions as an ACL and as grants."""

from collections.abc import Iterable

import jwt

from pipelines_project.model.access import Acl
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.text import Json
from pipelines_project.sources.drives.sharing import Kind, Role, Sharing, Tally

# Highest first. Limited Access, which opens no content, has none of these.
_ROLES: dict[Role, tuple[str, ...]] = {
    "owner": ("owner", "sp.full control"),
    "editor": ("write", "sp.design", "sp.edit", "sp.contribute", "sp.approve", "sp.manage hierarchy"),
    "reader": ("read", "sp.read", "sp.view only", "sp.restricted view", "sp.restricted read"),
}
_LINK_AUDIENCES: dict[str, Kind] = {"anonymous": "public", "organization": "organisation"}
_EVERYONE = ("c:0-.f|rolemanager|spo-grid-all-users", "c:0(.s|true")
_ENTRA_GROUP = ("c:0o.c|federateddirectoryclaimprovider|", "c:0t.c|tenant|")
_MEMBER = "i:0#.f|membership|"


def check_sees_all(token: str) -> None:
    """With a lesser right, Graph gives part of a file's permissions as if it were all of them."""
    try:
        roles = jwt.decode(token, options={"verify_signature": False}).get("roles", ())
    except jwt.InvalidTokenError:  # Microsoft doesn't promise that its tokens can be read
        return
    if not {"Sites.FullControl.All", "Sites.Selected"}.intersection(roles):
        raise ConfigError(
            f"The app has {', '.join(roles) or 'no rights'}, so it can't see who may read each file. Grant it the "
            "Microsoft Graph application permission Sites.FullControl.All, with admin consent, or supply `acl`."
        )


def resolve(
    permissions: Iterable[Json], pipeline_key: str, trust_links: bool, required_groups: tuple[str, ...]
) -> Sharing:
    tally = Tally()
    for permission in permissions:
        held = {name.lower() for name in permission.get("roles", ())}
        role = next((role for role, names in _ROLES.items() if held.intersection(names)), None)
        if not role or not tally.holds(permission.get("expirationDateTime")):
            continue
        link = permission.get("link")
        if link and (audience := _LINK_AUDIENCES.get(link.get("scope"))):
            tally.reported.add(role, audience)
            if trust_links and not permission.get("hasPassword"):
                tally.enforced.add(role, audience)
        elif not link or link.get("scope", "users") == "users":  # a link for specific people may have no scope
            for identity in (permission.get("grantedToV2"), *(permission.get("grantedToIdentitiesV2") or ())):
                if found := grantee(identity or {}, pipeline_key):
                    kind, reported, matched = found
                    tally.reported.add(role, kind, reported)
                    for name in matched:
                        tally.enforced.add(role, kind, name or "")
    sharing = tally.sharing(has_commenters=False)
    return sharing.only_for(Acl(group_readers=required_groups)) if required_groups else sharing


def grantee(identity: Json, pipeline_key: str) -> tuple[Kind, str, list[str | None]] | None:
    """Its kind, its id, and every name by which a caller may match it."""
    site_user, user, group = (identity.get(facet) or {} for facet in ("siteUser", "user", "group"))
    login = site_user.get("loginName") or ""
    claimed = login.rpartition("|")[2]
    if login.startswith(_EVERYONE):
        return "organisation", "", [""]
    if login.startswith(_ENTRA_GROUP) and login.endswith("_o"):
        # Only the group's owners, though Graph gives the id and the address of the whole group.
        return "group", claimed, [claimed]
    if group_id := group.get("id") or (login.startswith(_ENTRA_GROUP) and claimed):
        return "group", group_id, [group_id, group.get("email")]
    site_group, newer = identity.get("siteGroup", {}), identity.get("sharePointGroup", {})
    if number := site_group.get("id") or newer.get("principalId") or newer.get("id"):
        name = site_group.get("displayName") or newer.get("title") or newer.get("displayName") or ""
        return "group", number, [*site_group_names(pipeline_key, number, name)]
    if user or login.startswith(_MEMBER):
        email = user.get("email") or site_user.get("email")
        sign_in_name = claimed if login.startswith(_MEMBER) else None
        entra_id = None if (user.get("id") or "").isdigit() else user.get("id")  # a number is local to the site
        if user_id := entra_id or email or sign_in_name:
            return "user", user_id, [user_id, email, sign_in_name]
    return None


def site_group_names(pipeline_key: str, number: str, title: str) -> list[str]:
    names = [number] if not title or title.isdigit() else [number, title]  # a title mustn't pose as another's number
    return [f"{pipeline_key}:{name}" for name in names]
