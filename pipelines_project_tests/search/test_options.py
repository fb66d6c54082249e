"""Filters, pages and context."""

import os
import pty
import re
from datetime import UTC, datetime

import pytest

from pipelines_project.model.access import ADMIN
from pipelines_project.search import Searcher, ranking


def test_under_takes_a_folder_at_any_depth(site):
    for number, name in enumerate(["hr/a.txt", "hr/old/b.txt", "hr2/c.txt", "h_/d.txt", "x/hr/e.txt"]):
        site.write(name, f"alpha {number}")
    site.sync()
    assert (
        site.found("alpha", "--under", "hr") == site.found("alpha", "--under", "/hr/") == ["hr/a.txt", "hr/old/b.txt"]
    )
    assert (site.found("alpha", "--under", "h_"), site.found("alpha", "--under", "%")) == (["h_/d.txt"], [])


def test_dates_compare_as_dates(site):
    for day in (1, 2, 3):
        moment = datetime(2026, 3, day, 12, tzinfo=UTC).timestamp()
        os.utime(site.write(str(day), f"alpha {day}"), (moment, moment))
    site.sync()
    expected = {">=2026-03-02": "23", ">2026-03-02": "3", "<2026-03-02": "1", "<=2026-03-02": "12", "=2026-03-02": "2"}
    expected |= {"!=2026-03-02": "13", ">2026-03-02T13:00:00+02:00": "23"}
    assert {test: "".join(site.found("alpha", "--where", f"modified_at{test}")) for test in expected} == expected


def test_numbers_compare_as_numbers_and_equality_is_exact(site, shelf):
    shelf.put("a", "alpha one", metadata={"n": 9, "v": "1.0", "x": 123456789.12345679, "kind": "memo"})
    shelf.put("b", "alpha two", metadata={"n": 10, "v": "1", "pipeline_key": "hr", "kind": "letter"})
    shelf.put("c", "alpha three", metadata={"source_record_id": "a", "kind": "bill"})
    site.sync()
    expected = {"n>9": "b", "n<=9": "a", "n!=9": "bc", "v=1": "b", "x=123456789.12345679": "a", "pipeline_key=hr": ""}
    expected |= {"source_record_id=a": "a", f"document_id={site.documents()['c']['id']}": "c"}
    assert {test: "".join(site.found("alpha", "--where", test)) for test in expected} == expected
    assert site.found("alpha", "--any-of", "kind=memo,letter") == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--where", "kind"], "FIELD=VALUE"),
        (["--where", "modified_at>=2026-13-01"], "should be a date"),
        (["--where", "kind>memo"], "only a number"),
        (["--any-of", "kind>1,2"], "FIELD=A,B"),
        (["--offset", "-1"], "offset should be"),
        (["--context", "99"], "context should be"),
        (["--per-document", "0"], "per_document should be"),
    ],
)
def test_a_malformed_option_names_its_cause(sqlite_site, options, cause):
    result = sqlite_site.cli("search", "alpha", *options)
    assert result.code and cause in result.err


def test_pages_have_no_gap_or_repeat(site, monkeypatch):
    monkeypatch.setattr(ranking, "CANDIDATES", 4)
    site.use_model()
    for number in range(45):
        site.write(f"{number}.txt", f"{'river ' * (number % 4 + 1)}{['bank', 'boat', 'tax'][number % 3]} {number}")
    site.sync()
    searcher = Searcher(site.store, site.settings)
    for mode in ("hybrid", "keyword", "vector"):
        pages = [hit for n in range(0, 49, 7) for hit in searcher.search("river boat", ADMIN, 7, mode, offset=n)]
        assert pages == searcher.search("river boat", ADMIN, 100, mode)
        assert len({hit["id"] for hit in pages}) == 45


def test_context_is_an_unbroken_piece_of_the_document_and_results_can_be_spread(site):
    site.chunking(chunkSize=200, chunkOverlap=40)
    site.write("long.txt", text := " ".join(f"Otter number {number} swims." for number in range(100, 200)))
    site.write("short.txt", "Somewhere far from here there might once have been a single otter.")
    site.sync()
    (hit,) = site.search("150", "--context", 1, "--limit", 1)
    assert hit["content"] in hit["context"][50:-50] and hit["context"] in text
    assert [hit["path"] for hit in site.search("otter", "--per-document", 2)] == ["long.txt", "long.txt", "short.txt"]


def test_a_terminal_shows_the_passage_that_matched(sqlite_site):
    sqlite_site.write("a.txt", "Nothing to see here. " * 70 + "The walrus sleeps at noon. " + "Nor here. " * 20)
    sqlite_site.sync()
    shown = " ".join(sqlite_site.cli("search", "walrus").out.split())
    assert "The walrus sleeps at noon." in shown and len(shown) < 400


def test_a_terminal_gets_the_matching_words_marked_and_no_code_of_the_documents(sqlite_site):
    sqlite_site.write("a.txt", "Otters \x1b[2J hold hands while they sleep.")
    sqlite_site.sync()
    screen, terminal = pty.openpty()
    with sqlite_site.spawn("search", "sleeping otter", stdout=terminal) as command:
        assert command.wait(60) == 0
    shown = os.read(screen, 10_000).decode()
    for each in (screen, terminal):
        os.close(each)
    assert re.findall(r"\x1b\[1;4m(\w+)\x1b\[0m", shown) == ["Otters", "sleep"] and shown.count("\x1b") == 4
