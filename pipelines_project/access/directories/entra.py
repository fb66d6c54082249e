"""Microsoft Entra ID, through Graph."""

from collections.abc import Iterator
from functools import partial

from pipelines_project.config.directories import EntraSettings
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.people import Group, Person
from pipelines_project.model.text import Json
from pipelines_project.sources.drives.api import Api
from pipelines_project.sources.memberships import reading, with_members
from pipelines_project.sources.sharepoint.graph import graph_api, graph_pages, graph_values

_RIGHTS = (
    "Grant the app the Microsoft Graph application permissions User.Read.All, GroupMember.Read.All and,"
    " for groups that hide their members, Member.Read.Hidden, with admin consent."
)
_USERS = "/users?$top=999&$select=id,userPrincipalName,mail,proxyAddresses,accountEnabled,userType"
_GROUPS = "/groups?$top=999&$select=id,mail,proxyAddresses,groupTypes,visibility"
_USER, _GROUP = "#microsoft.graph.user", "#microsoft.graph.group"


def read(settings: EntraSettings) -> Iterator[Person | Group]:
    with reading(api := graph_api("Entra", settings), _RIGHTS):
        for page in graph_pages(api, _USERS):
            if page["value"] and not any("accountEnabled" in user for user in page["value"]):
                raise ConfigError(f"Entra doesn't tell the app which accounts are enabled. {_RIGHTS}")
            yield from map(_person, page["value"])
        # Hidden ones first, so that `pipelines check`, which stops at the first group, meets a missing right.
        groups = sorted(graph_values(api, _GROUPS), key=lambda group: group.get("visibility") != "HiddenMembership")
        yield from with_members(groups, partial(_groups, api))


def _person(user: Json) -> Person:
    sign_in_name = user["userPrincipalName"]
    kind = user.get("userType") or ("Guest" if "#EXT#" in sign_in_name.upper() else "Member")  # old accounts have none
    aliases = [sign_in_name, *_addresses(user)]
    return Person(user["id"], aliases, is_disabled=not user.get("accountEnabled"), is_guest=kind != "Member")


def _groups(api: Api, group: Json) -> list[Group]:
    """SharePoint grants to a Microsoft 365 group's owners as `ID_o`. They needn't be members."""
    groups = [_related(api, group["id"], "members", group["id"], _addresses(group))]
    if "Unified" in group.get("groupTypes", ()):
        groups.append(_related(api, group["id"], "owners", f"{group['id']}_o", []))
    return groups


def _related(api: Api, group_id: str, relation: str, name: str, aliases: list[str]) -> Group:
    ids: dict[str, list[str]] = {_USER: [], _GROUP: []}
    for page in graph_pages(api, f"/groups/{group_id}/{relation}?$top=999&$select=id"):
        for each in page["value"]:
            if each["@odata.type"] in ids:  # not a device, a contact or an app
                ids[each["@odata.type"]].append(each["id"])
    return Group(name, aliases, ids[_USER], ids[_GROUP])


def _addresses(entry: Json) -> list[str]:
    """Not `otherMails`, which nobody verifies."""
    proxies = (each.partition(":") for each in entry.get("proxyAddresses", ()))
    return [entry.get("mail", ""), *(address.strip() for kind, _, address in proxies if kind.lower() == "smtp")]
