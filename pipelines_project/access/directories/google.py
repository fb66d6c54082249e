"""Google Workspace, through the Admin SDK's Directory API."""

from collections.abc import Iterator, Set
from functools import partial

from pipelines_project.config.directories import GoogleSettings
from pipelines_project.model.people import Group, Person
from pipelines_project.model.text import Json
from pipelines_project.sources.drives.api import Api
from pipelines_project.sources.google_drive.auth import Account
from pipelines_project.sources.memberships import reading, with_members

_SCOPES = [f"https://www.googleapis.com/auth/admin.directory.{kind}.readonly" for kind in ("user", "group")]
_RIGHTS = "`impersonate` must name an administrator who may read users and groups."
_USER_FIELDS = "id,customerId,primaryEmail,aliases,nonEditableAliases,suspended,archived,isGuestUser"
_GROUP_FIELDS = "id,email,aliases,nonEditableAliases"


def read(settings: GoogleSettings) -> Iterator[Person | Group]:
    new_token = partial(Account(settings, _SCOPES).new_token, settings.impersonate)
    with reading(api := Api("Google's directory", new_token, settings.api_url), _RIGHTS):
        ours, staff, customer = set[str](), list[str](), ""
        for user in _rows(api, "/users", _USER_FIELDS, customer="my_customer", maxResults=500):
            yield (person := _person(user))
            ours.add(person.id)
            staff += [] if person.is_disabled or person.is_guest else [person.id]
            customer = user["customerId"]
        groups = list(_rows(api, "/groups", _GROUP_FIELDS, customer="my_customer", maxResults=200))
        ours.update(group["id"] for group in groups)
        has_everyone = False
        for group in with_members(groups, partial(_group, api, ours, customer)):
            has_everyone |= customer in group.groups
            yield group
        if has_everyone:  # which isn't `access.domains`: that may span several customers
            yield Group(customer, users=staff)


def _person(user: Json) -> Person:
    is_disabled = bool(user.get("suspended") or user.get("archived"))
    return Person(user["id"], [user["primaryEmail"], *_aliases(user)], is_disabled, bool(user.get("isGuestUser")))


def _group(api: Api, ours: Set[str], customer: str, group: Json) -> list[Group]:
    users, groups = list[str](), list[str]()
    for member in _rows(api, f"/groups/{group['id']}/members", "id,email,type,status", maxResults=200):
        into = groups if member["type"] in ("GROUP", "CUSTOMER") else users
        if member.get("id") in ours or (member["type"], member.get("id")) == ("CUSTOMER", customer):
            into.append(member["id"])
        elif "email" in member and member.get("status") not in ("SUSPENDED", "ARCHIVED"):
            into.append(member["email"])  # an outsider, whom grants and callers name by their address
    return [Group(group["id"], [group["email"], *_aliases(group)], users, groups)]


def _aliases(entry: Json) -> list[str]:
    """Not `emails`, which may hold anyone's address."""
    return [*entry.get("aliases", ()), *entry.get("nonEditableAliases", ())]


def _rows(api: Api, path: str, fields: str, **query: str | int) -> Iterator[Json]:
    kind = path.rpartition("/")[2]
    query["fields"] = f"nextPageToken,{kind}({fields})"

    def request(token: str | None) -> Json:
        return api.json(path, params=query | ({"pageToken": token} if token else {}))

    for page in api.pages(request, "nextPageToken"):
        yield from page.get(kind, ())
