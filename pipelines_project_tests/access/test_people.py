"""What a read of a directory or of a source's groups does to access."""

import pytest

from pipelines_project.access import origins
from pipelines_project.model.errors import UnavailableError
from pipelines_project.sources import Group, Person
from pipelines_project_tests.shelf import ShelfConnector

ANN = Person("id-ann", ["ann@example.com", "a.lee@example.com"])
BOB = Person("id-bob", ["bob@example.com"])
TEAMS = [Group("id-backend", users=["id-ann"]), Group("id-eng", ["eng@example.com"], groups=["id-backend"])]
EVERYTHING = ["all", "ann", "eng", "open"]


@pytest.fixture
def company(site, shelf):
    site.configure(access={"domains": ["example.com"]})
    shelf.put("ann", "report", readers=("a.lee@example.com",))
    shelf.put("eng", "report two", acl={"group_readers": ("eng@example.com",)})
    shelf.put("all", "report three", acl={"org_wide_access": "reader"})
    shelf.put("open", "report four", acl={"public_access": "reader"})
    site.sync()
    return site


def read(site, *entries, name="directory:company", **options):
    return origins.read_into(site.store, name, entries, **options)


def sees(site, user, *options):
    found = site.found("report", "--as", user, *options)
    assert found == sorted(site.documents("--as", user, *options))
    return found


def test_aliases_and_nested_groups_last_until_the_next_read(company):
    read(company, ANN, BOB, *TEAMS, Group("id-backend", groups=["id-eng"]))
    assert sees(company, "ANN@example.com") == sees(company, "id-ann") == EVERYTHING
    assert sees(company, "bob@example.com") == ["all", "open"]
    (chain,) = company.json("explain", "ann@example.com", "eng")["chains"]
    assert [link["to"] for link in chain["links"]] == [
        "user:id-ann",
        "group:id-backend",
        "group:id-eng",
        "group:eng@example.com",
    ]
    assert all(link["origin"] == "directory:company" and link["age_seconds"] < 60 for link in chain["links"])
    assert "from directory:company, read " in company.cli("explain", "ann@example.com", "eng").out
    read(company, ANN, BOB, TEAMS[1])
    assert sees(company, "ann@example.com") == ["all", "ann", "open"]


@pytest.mark.parametrize("ann", [[Person(ANN.id, ANN.aliases, is_disabled=True)], []], ids=["disabled", "deleted"])
def test_a_leaver_reads_only_what_is_public_until_they_return(company, ann):
    read(company, ANN, BOB, *TEAMS)
    for _ in range(2):
        read(company, *ann, BOB, *TEAMS)
        assert sees(company, "a.lee@example.com", "--group", "eng@example.com") == ["open"]
    assert "disabled" in company.cli("explain", "ann@example.com", "all").out
    read(company, ANN, BOB, *TEAMS)
    assert sees(company, "ann@example.com") == EVERYTHING


def test_memberships_expire_and_marks_do_not(company):
    guest, leaver = Person("id-guest", ["guest@example.com"], is_guest=True), Person(BOB.id, BOB.aliases, True)
    read(company, ANN, leaver, guest, *TEAMS, Group("id-eng", users=[guest.id]), max_age=3600.0)
    assert sees(company, "guest@example.com") == ["eng", "open"]
    read(company, ANN, leaver, guest, *TEAMS, Group("id-eng", users=[guest.id]), max_age=1e-6)
    assert sees(company, "ann@example.com") == ["all", "open"]
    assert sees(company, "guest@example.com") == sees(company, "bob@example.com") == ["open"]
    assert "too old" in company.cli("explain", "ann@example.com", "eng").out


def test_a_name_that_two_people_have_stands_for_neither(company):
    origin = read(company, ANN, Person(BOB.id, ["bob@example.com", "a.lee@example.com"]), *TEAMS)
    assert origin.some_ambiguous == ("user:a.lee@example.com",)
    assert sees(company, "bob@example.com") == ["all", "open"]
    assert sees(company, "a.lee@example.com") == ["all", "ann", "open"]


def test_two_directories_cannot_make_two_people_one(company):
    read(company, ANN, BOB, *TEAMS)
    read(company, Person("other", ["bob@example.com", "ann@example.com"]), name="directory:other")
    assert sees(company, "bob@example.com") == ["all", "open"]
    assert "disagree" in company.cli("explain", "bob@example.com", "eng").out


def test_a_groups_address_in_two_directories_is_only_for_members_of_both(company):
    read(company, ANN, BOB, *TEAMS)
    others = [Person("2-ann", ["ann@example.com"]), Person("2-bob", ["bob@example.com"])]
    read(company, *others, Group("2-eng", ["eng@example.com"], ["2-ann", "2-bob"]), name="directory:other")
    assert sees(company, "ann@example.com") == EVERYTHING
    assert sees(company, "bob@example.com") == ["all", "open"]
    assert "group:id-eng" not in company.json("explain", "bob@example.com", "eng")["principals"]
    read(company, ANN, BOB, *TEAMS, max_age=1e-6)
    assert sees(company, "bob@example.com") == ["all", "open"]


def test_an_incomplete_read_changes_nothing_and_origins_are_apart(company):
    read(company, ANN, BOB, *TEAMS)

    def broken():
        yield BOB
        raise UnavailableError("down")

    with pytest.raises(UnavailableError):
        origins.read_into(company.store, "directory:company", broken())
    (company.root / "people.csv").write_text("relation,from,to\nmember,bob@example.com,id-backend\n")
    company.json("identities", "import", "people.csv")
    read(company, ANN, BOB, *TEAMS)
    assert sees(company, "ann@example.com") == EVERYTHING
    assert "eng" in sees(company, "bob@example.com")


def test_losing_most_people_is_held_and_they_are_refused_meanwhile(company):
    crowd = [Person(f"id-{number}") for number in range(20)]
    read(company, ANN, BOB, *crowd, *TEAMS)
    assert [read(company, BOB, *TEAMS).held for _ in range(2)] == [21, 21]
    assert sees(company, "ann@example.com") == ["open"]
    assert read(company, ANN, BOB, *crowd[:15], *TEAMS).held == 0
    assert sees(company, "ann@example.com") == EVERYTHING
    assert read(company).held == 17
    assert [read(company, allow_empty=True).held, read(company).held] == [0, 0]


def test_a_directory_that_left_the_configuration_gives_nothing(company):
    read(company, ANN, *TEAMS)
    company.sync()
    assert sees(company, "ann@example.com") == ["all", "open"]


def test_a_source_reports_its_own_groups(company, shelf, monkeypatch):
    def report(*entries):
        def people(_):
            for entry in entries:
                if isinstance(entry, Exception):
                    raise entry
                yield entry

        monkeypatch.setattr(ShelfConnector, "people", people)
        return company.sync()

    shelf.put("club", "report five", acl={"group_readers": ("docs:club",)})
    run = report(UnavailableError("no right"))
    assert run["status"] == "completed" and "no right" in run["groups_unread"]
    account = Person("docs:7", ["bob@example.com"])
    report(account, Group("docs:club", users=["docs:7"]))
    assert sees(company, "bob@example.com") == ["all", "club", "open"]
    shelf.put("new", "report six", acl={"public_access": "reader"})
    assert report(account, UnavailableError("down"))["status"] == "failed"
    assert sees(company, "bob@example.com") == ["all", "club", "new", "open"]
    shelf.remove("new")
    report(Person(account.id, account.aliases, is_disabled=True), Group("docs:club", has_organisation=True))
    assert sees(company, "bob@example.com") == ["open"]
    assert "club" in sees(company, "carol@example.com")
    assert sees(company, "dan@elsewhere.example") == ["open"]
