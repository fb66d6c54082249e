"""A space's grants and a page's restrictions as ACLs, all of which a reader must pass."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pipelines_project.model.access import Acl, Permissions
from pipelines_project.sources.confluence.site import ANONYMOUS, LICENSED, Grants, Subject
from pipelines_project.sources.drives.sharing import Role, Roles


class Names(NamedTuple):
    """How search knows a site's users and groups."""

    pipeline_key: str
    are_global: bool

    def user(self, user_id: str) -> str:
        return user_id if self.are_global else f"{self.pipeline_key}:{user_id}"

    def group(self, group_id: str) -> str:
        """Always local, so that a pipeline's stale members open nothing of another's."""
        return f"{self.pipeline_key}:{group_id}"

    @property
    def licensed(self) -> str:
        """The group of all who may use the site. Real groups' ids are in lower case."""
        return self.group("LICENSED")

    def acl(self, roles: Mapping[Subject, Role]) -> Acl:
        named = Roles()
        for subject, role in roles.items():
            if subject.kind == "user":
                named.add(role, "user", self.user(subject.id))
            elif subject.kind == "group":
                named.add(role, "group", self.group(subject.id))
                if self.are_global:  # as tokens and the identity file may give it
                    named.add(role, "group", subject.id)
            elif subject == LICENSED:  # not the whole organisation, of which some have no account
                named.add(role, "group", self.licensed)
            else:
                named.add(role, "public")
        return named.acl(has_commenters=True)


def resolve(
    names: Names,
    grants: Grants,
    kind: str,
    views: Sequence[frozenset[Subject]],
    edit: frozenset[Subject] | None,
    admits_anonymous: bool,
) -> Permissions:
    """`views` are the view restrictions from the top of the tree down. `edit` is the node's own: none is inherited."""

    def role_of(subject: Subject) -> Role:
        held = grants.get(subject, set()) if subject.id else set()
        if f"create/{kind}" in held and (edit is None or subject in edit):
            return "editor"
        return "commenter" if "create/comment" in held else "reader"

    readers = {subject for subject, held in grants.items() if "read/space" in held} - {ANONYMOUS}
    if admits_anonymous:  # to pass a restriction one must be signed in
        readers.add(LICENSED if views else ANONYMOUS)
    *outer, nearest = [frozenset(readers), *views]
    roles = {subject: role_of(subject) for subject in nearest}
    reported = Roles()
    for subject, role in roles.items():
        reported.add(role, *subject)
    return Permissions(
        replace(reported.acl(has_commenters=True), owners=None),  # owning a page grants nothing
        names.acl(roles),
        tuple(names.acl(dict.fromkeys(layer, "reader")) for layer in dict.fromkeys(outer) if layer != nearest),
    )
