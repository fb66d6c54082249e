"""`identities`, `explain`, and the unmatched principals in `status`."""

from itertools import pairwise, permutations, product

import pytest

from pipelines_project.access.identity_file import read_links
from pipelines_project.model.errors import ConfigError
from pipelines_project.store import identities

PEOPLE = """relation,from,to
alias,Ann@Example.com,wiki:ann
member,wiki:ann,backend
subgroup,backend,engineering
subgroup,engineering,backend
group_alias,engineering,wiki:Engineers
"""


def load(site, content, *options):
    (site.root / "people.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return site.cli("identities", "import", "people.csv", *options)


def test_an_import_widens_callers_and_the_next_one_replaces_it(site):
    site.write("design.txt", "design")
    site.pipeline(source={"acl": {"group_readers": ["wiki:Engineers"], "readers": ["wiki:zoe", "kim@example.com"]}})
    site.configure(access={"domains": ["example.com"]})
    site.sync()
    assert site.found("design", "--as", "ann@example.com") == []
    assert site.json("status")["unmatched_principals"] == 2
    refusal = site.json("explain", "ann@example.com", "design.txt")
    assert not refusal["can_read"] and "group:wiki:Engineers" in refusal["reasons"][0]

    assert load(site, PEOPLE, "--json").json == {"links": 7, "added": 7, "removed": 0}
    assert site.found("design", "--as", "ann@example.com") == ["design.txt"]
    assert site.json("identities", "unmatched") == {"unmatched_principals": ["user:wiki:zoe"]}
    told = site.cli("explain", "ann@example.com", refusal["document_id"]).out
    assert "can read" in told and "user:wiki:ann > group:backend > group:engineering > group:wiki:Engineers" in told
    assert "another scope" in site.cli("explain", "ann@example.com", "design.txt", "--agent", "other").out
    site.json("tokens", "create", "zoe", "--as", "wiki:zoe")
    assert site.json("status")["unmatched_principals"] == 0

    assert load(site, PEOPLE.replace("member,wiki:ann,backend\n", ""), "--json").json["removed"] == 1
    assert site.found("design", "--as", "ann@example.com") == []
    assert site.cli("explain", "ann@example.com", "absent.txt").code == 2


def test_explain_names_each_obstacle(sqlite_site):
    site = sqlite_site
    site.write("a.txt", "text")
    site.pipeline(source={"acl": {"org_wide_access": "reader"}})
    site.sync()

    def reason():
        found = site.json("explain", "ann@example.com", "a.txt")
        assert not found["can_read"]
        return " ".join(found["reasons"])

    assert "access.domains" in reason()
    site.configure(access={"domains": ["example.com"], "maxAclAge": "PT0.001S"})
    assert "maxAclAge" in reason()
    site.sql("UPDATE documents SET visibility = 'unreadable'")
    assert "hidden" in reason()
    site.json("documents", "delete", site.documents()["a.txt"]["id"], "--reason", "obsolete")
    assert "deleted: obsolete" in reason()


@pytest.mark.parametrize(
    "saved",
    [
        "Relation;From;To;Note\r\nMember; zoë ;ops;new\r\n;;;\r\n".encode("utf-8-sig"),
        "relation\tfrom\tto\nmember\tzoë\tops".encode("utf-16"),
        '\n"to","from","relation"\n"ops","zoë","member"\n'.encode(),
        "sep=;\r\nrelation;from;to\r\nmember;zoë;ops\r\n".encode(),
        "People, groups, and teams\n# Exported: 4 May\n\nrelation;from;to\nmember;zoë;ops\n".encode(),
        "Staff,,\rrelation,from,to\rrelation,from,to\rmember,zoe\u0308,ops\r".encode(),
    ],
)
def test_a_file_is_read_as_spreadsheets_save_it(sqlite_site, saved):
    assert load(sqlite_site, saved).code == 0
    assert sqlite_site.json("identities", "list")["identities"] == [
        {"principal": "user:zoë", "also": "group:ops", "origin": "csv"}
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "header"),
        ("user,group\nann,ops\n", "a header that names the columns"),
        ("member,ann,ops\nrelation,from,to\nsubgroup,ops,all\n", "line 1: a header"),
        ("relation,from,to,to\nmember,ann,ops,board\n", "line 1: the header"),
        ("relation,from,to\nmember,ann,\x1b[1mops\n", "line 2: a name holds"),
        ("relation,from,to\n,,\n", "--allow-empty"),
        ("Staff\n\nrelation,from,to\nfriend,ann,ben\n", "line 4: `relation`"),
        ("relation,from,to\nmember,ann,ops\nfriend,ann,ben\n", "line 3: `relation`"),
        ("relation,from,to\nmember,ann\n", "line 2: `from` and `to`"),
        ("relation,from,to\nmember,ann,Sales, EMEA\n", "more cells"),
        ("relation,from,to\nalias,ann,wiki:svc\nalias,ben,wiki:svc\n", "already an alias of `ann`"),
    ],
)
def test_a_bad_file_names_its_line_and_changes_nothing(sqlite_site, content, cause):
    load(sqlite_site, PEOPLE)
    result = load(sqlite_site, content)
    assert result.code == 2 and cause in result.err
    assert len(sqlite_site.json("identities", "list")["identities"]) == 7


@pytest.mark.parametrize("name", ["night\xa0shift", "night\u202fshift\xa0", "\u200enight shift\u200b"])
def test_a_pasted_name_is_the_name_that_it_looks_like(sqlite_site, name):
    assert load(sqlite_site, f"relation,from,to\nmember,ann,{name}\n").code == 0
    assert sqlite_site.json("identities", "list")["identities"][0]["also"] == "group:night shift"


def test_a_flag_lets_a_file_without_rows_empty_the_table(sqlite_site):
    load(sqlite_site, PEOPLE)
    emptied = load(sqlite_site, "relation,from,to\n", "--allow-empty", "--json")
    assert emptied.json == {"links": 0, "added": 0, "removed": 7}
    assert load(sqlite_site, "relation,from,to\n").code == 0


def rows(relation, *pairs):
    return "relation,from,to\n" + "".join(f"{relation},{first},{second}\n" for first, second in pairs)


@pytest.mark.parametrize("relation", ["alias", "group_alias"])
@pytest.mark.parametrize(
    "chain",
    [
        ["ann@example.com", "docs:admin", "bob@example.com"],
        ["Ann@Example.com", "docs:admin@corp", "wiki:admin", "BOB@example.com"],
        ["ann@example.com", "7f3a-11", "bob@example.com"],
    ],
)
def test_addresses_joined_through_another_id_are_refused_in_any_order(tmp_path, relation, chain):
    file, steps = tmp_path / "people.csv", list(pairwise(chain))
    for ordered in permutations(steps):
        for pairs in product(*([step, step[::-1]] for step in ordered)):
            file.write_text(rows(relation, *pairs))
            with pytest.raises(ConfigError, match=r"people.csv, line [34]: "):
                read_links(file)


def test_a_refused_join_names_both_addresses_and_gives_nobody_access(site):
    site.write("pay.txt", "salary")
    site.pipeline(source={"acl": {"readers": ["bob@example.com"]}})
    site.sync()

    result = load(site, rows("alias", ("SVC", "ann@example.com"), ("cy", "wiki:cy"), ("svc", "Bob@example.com")))

    assert result.code == 2 and all(part in result.err for part in ("line 4", "ann@example.com", "bob@example.com"))
    assert site.found("salary", "--as", "ann@example.com") == []


@pytest.mark.parametrize("relation", ["alias", "group_alias"])
@pytest.mark.parametrize(
    "pairs",
    [
        [("a@x.com", "b@x.com"), ("b@x.com", "c@x.com"), ("a@x.com", "d@x.com")],
        [("a@x.com", "docs:a"), ("A@X.com", "wiki:a"), ("wiki:a", "7f3a-11")],
        [("docs:a", "a@x.com"), ("wiki:a", "a@x.com"), ("7f3a-11", "a@x.com")],
        [("docs:a", "a@x.com"), ("docs:a", "b@x.com"), ("a@x.com", "b@x.com")],
        [("a@x.com", "docs:a"), ("b@x.com", "docs:a"), ("b@x.com", "a@x.com")],
        [("a@x.com", "docs:a"), ("b@x.com", "docs:A")],
    ],
)
def test_one_person_may_have_many_addresses_and_ids(sqlite_site, relation, pairs):
    assert load(sqlite_site, rows(relation, *pairs), "--json").json["links"] == 2 * len(pairs)
    assert sqlite_site.json("identities", "list")["joined_addresses"] == []


def test_a_mailbox_is_not_the_alias_of_two_people(sqlite_site):
    result = load(sqlite_site, rows("alias", ("ann@x.com", "desk@x.com"), ("bob@x.com", "desk@x.com")))
    assert result.code == 2 and "line 3" in result.err


def test_a_join_that_is_already_stored_is_reported(site):
    links = {("user:docs:admin", "user:ann@x.com"), ("user:docs:admin", "user:bob@x.com")}
    members = {("user:ann@x.com", "group:all@x.com"), ("user:cy@x.com", "group:all@x.com")}
    with site.store.write() as tx:
        identities.replace_imported(tx, links | {link[::-1] for link in links} | members)

    assert site.json("identities", "list")["joined_addresses"] == [["user:ann@x.com", "user:bob@x.com"]]
    assert "user:ann@x.com and user:bob@x.com" in site.cli("identities", "list").err
