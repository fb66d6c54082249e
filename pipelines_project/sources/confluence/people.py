"""A site's accounts and groups, named as its grants are."""

from collections.abc import Iterator, Sequence

from pipelines_project.sources.confluence.permissions import Names
from pipelines_project.sources.confluence.site import Account, Members
from pipelines_project.sources.contract import Group, Person


def people_of(names: Names, accounts: Sequence[Account], groups: Sequence[Members]) -> Iterator[Person | Group]:
    """One who may not use the site is disabled, which overrides every grant that still names them."""
    for account in accounts:
        emails = [each for each in account.emails if each and "@" in each and ":" not in each]
        yield Person(names.user(account.id), emails, is_disabled=not account.may_enter)
    # A guest has one space, which is given to them by name.
    licensed = {account.id for account in accounts if account.may_enter and not account.is_guest}
    yield Group(names.licensed, users=[names.user(each) for each in licensed])
    for members in groups:
        users = [names.user(each) for each in members.users if each in licensed]
        yield Group(names.group(members.group), users=users, groups=[names.group(each) for each in members.groups])
