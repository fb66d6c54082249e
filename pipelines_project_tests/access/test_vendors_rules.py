"""For random companies, each person reads what the vendor's own rules give them."""

import random

from pipelines_project.access.directories import entries
from pipelines_project.documents.library import Library
from pipelines_project.model.access import Caller
from pipelines_project.sync.directory import sync_directory
from pipelines_project_tests.access.company import EVERYONE, Owners, SiteGroup, Team, User
from pipelines_project_tests.access.fake_entra import DEVICE, FakeEntra
from pipelines_project_tests.access.fake_workspace import ANOTHER_CUSTOMER


def includes(who, user, seen=()):
    """The model. It knows nothing of names, links or origins."""
    if isinstance(who, Owners):
        return user in who.team.owners
    if isinstance(who, Team | SiteGroup):
        return who not in seen and any(includes(member, user, (*seen, who)) for member in who.members)
    return who is user or (who is EVERYONE and not user.is_guest)


def reorganise(vendor, draw):
    """Returns everyone who might ask, and everything that a file can be shared with."""

    def some(choices, most):
        return draw.sample(choices, draw.randint(0, most))

    users = vendor.users = [User(f"user{number}", draw.random() < 0.15, number > 5) for number in range(8)]
    teams = vendor.teams = [Team(f"team{number}") for number in range(6)]
    if not isinstance(vendor, FakeEntra):
        outsider = User("outsider", is_guest=True)
        for team in teams:
            team.members = some([*users, *teams, outsider, outsider, EVERYONE, ANOTHER_CUSTOMER], 4)
        return [*users, outsider], [*users, *teams, *teams, EVERYONE]
    for team in teams[:4]:
        team.members = some([*users, *teams[:4], *teams[:4], DEVICE], 4)
    for team in teams[4:]:
        team.members, team.owners, team.is_hidden = some(users, 4), some(users, 2), draw.random() < 0.5
    claims = [*users, *teams, *map(Owners, teams[4:]), EVERYONE]
    vendor.site_groups = [SiteGroup(number, f"Site {number}", some(claims, 4)) for number in range(3, 7)]
    return users, claims + 3 * vendor.site_groups


def test_our_answer_is_the_vendors(vendor, sqlite_site):
    site, draw, outcomes = sqlite_site, random.Random(4), set()
    files = {vendor.put(f"{number}.txt", b"report %d" % number): f"{number}.txt" for number in range(10)}
    for _ in range(5):  # on one store, so that what an earlier company left behind would show
        people, grantees = reorganise(vendor, draw)
        grants = {record: draw.sample(grantees, draw.randint(1, 2)) for record in files}
        for record, shared_with in grants.items():
            vendor.grant(files[record], *map(vendor.read_by, shared_with))
        sync_directory(site.store, settings := site.settings, "company", entries(settings, "company"))
        assert site.sync()["status"] == "completed"
        for user in people:
            expected = {record for record in files if any(includes(who, user) for who in grants[record])}
            expected = set() if user.is_disabled else expected
            for name in (user.email, user.id, user.alias) if user in vendor.users else [user.email]:
                page = Library(site.store, settings, Caller(user=name)).page("done", 100, 0)
                assert {each["source_record_id"] for each in page["documents"]} == expected, name
            outcomes.add(len(expected))
    assert len(outcomes) > 5
