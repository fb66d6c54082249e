"""The enterprise's users, and who is in its groups."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor

from pipelines_project.model.errors import ConfigError, UnavailableError
from pipelines_project.model.text import Json
from pipelines_project.sources.box.api import THREADS, BoxApi
from pipelines_project.sources.contract import Group, Person
from pipelines_project.sources.drives.api import RefusedError

_MAY_READ = ("active", "cannot_delete_edit", "cannot_delete_edit_upload")
log = logging.getLogger(__name__)


class Enterprise:
    def __init__(self, api: BoxApi, pipeline_key: str, with_aliases: bool) -> None:
        self._api = api
        self._prefix = f"{pipeline_key}:"
        self._with_aliases = with_aliases

    def people(self) -> Iterator[Person | Group]:
        try:
            users = {user["id"]: user for user in self._api.by_marker("/users", usemarker=True, fields="login,status")}
            with ThreadPoolExecutor(THREADS) as pool:
                groups = self._groups(users, pool)
                yield from pool.map(self._person, users.values())
            yield from groups
        except RefusedError as error:
            if not error.is_denial:
                raise
            raise ConfigError(
                f"{error}. Give the app App + Enterprise Access and the scopes Manage users (`manage_managed_users`) "
                "and Manage groups (`manage_groups`), and have an admin authorise it again. A `userId` must be an admin"
            ) from None

    def _person(self, user: Json) -> Person:
        addresses = [user["login"], *(self._aliases(user["id"]) if self._with_aliases else ())]
        return Person(self._prefix + user["id"], addresses, is_disabled=user["status"] not in _MAY_READ)

    def _aliases(self, user_id: str) -> list[str]:
        try:
            entries = self._api.json(f"/users/{user_id}/email_aliases")["entries"]
        except RefusedError as error:
            if not error.is_denial:
                raise
            # One account that is closed to us mustn't keep every leaver in their groups.
            log.warning("Can't read the aliases of the Box user %s, so only their login matches: %s", user_id, error)
            return []
        return [alias["email"] for alias in entries if alias.get("is_confirmed")]

    def _groups(self, managed: Collection[str], pool: Executor) -> list[Group]:
        groups, is_whole = self._api.by_offset("/groups")
        members = defaultdict[str, set[str]](set, {group["id"]: set() for group in groups})

        def read(kind: str, ids: Collection[str]) -> bool:
            has_all = True
            for entries, is_all in pool.map(self._memberships, [f"/{kind}/{each}/memberships" for each in ids]):
                has_all &= is_all
                for entry in entries:
                    user = entry["user"]  # an outside member is no `Person`, so only their login can match
                    name = self._prefix + user["id"] if user["id"] in managed else user.get("login")
                    members[entry["group"]["id"]].update([name] if name else [])
            return has_all

        is_whole &= read("groups", list(members))
        if not is_whole and not read("users", managed):  # from their side, each list is short
            raise UnavailableError("A Box user is in more groups than Box will list")
        return [Group(self._prefix + group_id, users=sorted(names)) for group_id, names in members.items()]

    def _memberships(self, path: str) -> tuple[list[Json], bool]:
        try:
            return self._api.by_offset(path)
        except RefusedError as error:
            if error.status != 404:
                raise
            return [], True  # deleted since it was listed
