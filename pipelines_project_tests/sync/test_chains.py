"""Runs are bounded, carry on by themselves, and remember what they leave."""

import threading
import time
from collections import Counter

import pytest

from pipelines_project.sync import allowance
from pipelines_project_tests.agents.model_server import ModelServer
from pipelines_project_tests.agents.support import llm
from pipelines_project_tests.shelf import Shelf

KEYS = [f"note{number}" for number in range(6)]
GUEST = "guest@example.com"


def slow_shelf(site, **details):
    shelf = Shelf(site, **details.pop("source", {}))
    site.pipeline(maxRunTime="PT0.001S")
    shelf.on_call = lambda task: time.sleep(0.1)
    for key in KEYS:
        shelf.put(key, f"alpha {key}", **details)
    return shelf


@pytest.mark.parametrize(
    ("details", "mode"),
    [
        ({}, "incremental"),
        ({"version": None}, "incremental"),
        ({}, "full_refresh"),
        ({"source": {"permissionSweep": "P1D"}}, "incremental"),
    ],
    ids=["watermarks", "no watermarks", "full refresh", "a feed"],
)
def test_a_chain_tries_each_record_once_and_ends(site, details, mode):
    shelf = slow_shelf(site, **details)
    shelf.broken = {"note1"}
    site.pipeline(syncMode=mode)
    runs = site.chain()
    assert (len(runs) > 1, sorted(shelf.calls), len(site.documents())) == (True, KEYS, 5)
    assert [run["options"].get("follows") for run in runs[1:]] == [run["run_id"] for run in runs[:-1]]
    assert all(
        run["records_fetched"] == sum(run[f"records_{name}"] for name in ("processed", "skipped", "failed"))
        for run in runs
    )
    assert (site.dead_letters()["note1"]["attempt_count"], site.status()["deferred"]) == (1, 0)


def test_a_run_works_at_least_as_long_as_it_listed(sqlite_site):
    shelf = slow_shelf(sqlite_site)
    shelf.on_list = lambda: time.sleep(2)
    runs = sqlite_site.chain()
    assert (runs[0]["records_processed"] > 2, sorted(shelf.calls)) == (True, KEYS)


@pytest.mark.parametrize("source", [{}, {"permissionSweep": "P1D"}])
def test_what_changes_during_a_chain_is_revoked_and_never_published_as_it_was(site, source):
    shelf = slow_shelf(site, readers=(GUEST,), source=source)

    def change_once(task):
        time.sleep(0.1)
        if not shelf.calls:
            shelf.change("note0", readers=())
            shelf.items["note4"].readers = ()  # which the feed doesn't tell
            shelf.remove("note5")

    shelf.on_call = change_once
    site.chain()
    assert site.found("alpha", "--as", GUEST) == ["note1", "note2", "note3"]


def test_a_slow_judge_gets_its_share_of_each_run(sqlite_site):
    site, shelf = sqlite_site, slow_shelf(sqlite_site)
    shelf.on_call, shelf.on_verdict = lambda task: None, lambda task: time.sleep(0.1)
    runs = site.chain()
    assert len(runs) > 1 and all(run["records_processed"] for run in runs)
    assert sorted(shelf.calls) == sorted(shelf.verdicts) == sorted(site.documents()) == KEYS


def test_an_agent_that_hangs_holds_the_pipeline_for_a_while_only(sqlite_site, monkeypatch):
    site, shelf, released = sqlite_site, slow_shelf(sqlite_site), threading.Event()
    monkeypatch.setattr(allowance, "SHORTEST_GRACE_SECONDS", 0.5)
    shelf.on_call = lambda task: task.name == "note0" and released.wait()
    try:
        (run,) = site.chain()
        assert (run["status"], "maxRunTime" in run["error"], list(site.dead_letters())) == ("failed", True, ["note0"])
        site.chain()
        assert sorted(site.documents()) == KEYS[1:]
    finally:
        released.set()


def test_embedding_counts_as_work_and_the_command_returns_when_it_is_done(sqlite_site, embeddings, monkeypatch):
    site = sqlite_site
    monkeypatch.setattr("pipelines_project.documents.vectorizer.CHUNKS_PER_SAVE", 2)
    site.configure(embedding=embeddings.settings("one"))
    site.pipeline(maxRunTime="PT0.001S")
    embeddings.on_request = lambda model, texts: time.sleep(0.2)
    for key in KEYS:
        site.write(f"{key}.txt", key)
    assert len(site.chain()) > 2
    assert (sorted(embeddings.texts("one")), site.status()["chunks_unembedded"]) == (KEYS, 0)


@pytest.fixture
def paid(sqlite_site):
    """Thirty notes, and a model that takes 110 tokens for each."""
    server = ModelServer()
    sqlite_site.configure(agents={"classify": llm(server.url), "review": llm(server.url, outputSchema=None)})
    sqlite_site.pipeline(transform={"agent": "classify"}, tokenBudget=1200)
    for number in range(30):
        sqlite_site.write(f"{number}.txt", f"Note {number}")
    yield server
    server.close()


def test_a_full_refresh_that_the_budget_stops_carries_on_where_it_stopped(sqlite_site, paid):
    site = sqlite_site
    site.pipeline(syncMode="full_refresh")
    for chains in (1, 2, 3):
        site.chain()
        assert len(paid.calls) == len(site.documents()) == 10 * chains
    assert "left over" in site.cli("status").out
    site.chain()
    assert Counter(Counter(call.text for call in paid.calls).values()) == {1: 20, 2: 10}


def test_a_full_refresh_by_hand_is_finished_by_plain_syncs(sqlite_site, paid):
    sqlite_site.pipeline(tokenBudget=10_000)
    sqlite_site.chain()
    sqlite_site.pipeline(tokenBudget=1200)
    for options in (["--full-refresh"], [], [], []):
        sqlite_site.chain(*options)
    assert set(Counter(call.text for call in paid.calls).values()) == {2}


@pytest.mark.parametrize("verification", [None, {"type": "agent", "agent": "review"}])
def test_the_runs_of_a_chain_share_one_budget(sqlite_site, paid, verification):
    site, script = sqlite_site, paid.script
    paid.script = lambda call: time.sleep(0.05) or script(call)
    site.configure(agents={"classify": {"concurrency": 1}})
    site.pipeline(maxRunTime="PT0.001S", verification=verification)
    runs = site.chain()
    spent = sum(run.get("input_tokens", 0) + run.get("output_tokens", 0) for run in runs)
    assert len(runs) > 1 and 600 < spent == 110 * len(paid.calls) <= 1200
