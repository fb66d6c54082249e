"""On Postgres, syncs write side by side."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from pipelines_project.model.access import ADMIN
from pipelines_project.model.runs import RunHandle
from pipelines_project.search import Searcher
from pipelines_project.store import integrity, memories
from pipelines_project.sync import batching
from pipelines_project.sync.pipeline import Pipeline
from pipelines_project.sync.route_dead_letters import finish
from pipelines_project.sync.run import Run
from pipelines_project.sync.stages import Stage, perform, perform_all
from pipelines_project_tests.feed.follower import Follower

KEYS = ("docs", "other")
WORDS = ("aardvark", "buffalo", "camel", "dingo", "eland", "ferret")


@pytest.fixture
def site(postgres_site):
    postgres_site.pipeline("other", source={"type": "files", "path": "other"})
    (postgres_site.root / "other").mkdir()
    return postgres_site


def begun(site, key, before=Stage.END):
    (run := Run(Pipeline(key, site.settings, site.store), RunHandle(key, str(uuid4())), None)).begin()
    perform_all(run, Stage.LISTING, before, Pipeline.connect)
    return run


@pytest.mark.parametrize("rivals", ["pipelines", "shards"])
def test_two_transactions_publish_at_once_and_the_server_sees_no_wait(site, rivals, monkeypatch):
    site.configure(execution={"shards": 2 if rivals == "shards" else 1})
    for name in ("docs/a.txt", "docs/b.txt", "other/c.txt"):
        (site.root / name).write_text(f"text of {name}")
    runs = [begun(site, key, Stage.PUBLISH) for key in KEYS]
    seen, link = [], memories.link

    def look():
        with site.store.read() as tx:
            here = "SELECT granted, locktype FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE datname = %s"
            seen.extend(tx.connection.exec_driver_sql(here, (site.store.url.database,)))

    both = threading.Barrier(2, look)
    monkeypatch.setattr(memories, "link", lambda *given: (link(*given), both.wait(20)))
    with ThreadPoolExecutor(2) as threads:
        writers = runs if rivals == "pipelines" else [runs[0], runs[0].at_shard(1)]
        list(threads.map(lambda run: perform(run, Stage.PUBLISH), writers))
    assert all(granted for granted, _ in seen) and [kind for _, kind in seen].count("advisory") == 2
    assert sum(run.summary()["records_processed"] for run in runs) == (3 if rivals == "pipelines" else 2)


@pytest.mark.parametrize("seed", range(2))
def test_followers_and_searchers_keep_up_with_writers_that_share_chunks(site, seed, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_RECORDS", 2)
    draw, settings, written = random.Random(seed), site.settings, {}
    searcher, followers = Searcher(site.store, settings), [Follower(site)]

    def write(key, draw):
        for _ in range(5):
            for name in draw.sample(range(8), 5):
                path = site.root / key / f"{name}.txt"
                if name > 0 and path.exists() and draw.random() < 0.25:
                    path.unlink()
                    del written[key, path.name]
                else:
                    path.write_text(word := draw.choice(WORDS))
                    path.chmod(draw.choice([0o644, 0o600]))
                    written[key, path.name] = word
            assert finish(begun(site, key), embeds=False) is None

    with ThreadPoolExecutor(2) as threads:
        writers = [threads.submit(write, key, random.Random(draw.random())) for key in KEYS]
        while not all(each.done() for each in writers):
            (follower := draw.choice(followers)).step(draw.randint(1, 6), settings)
            followers += [follower.fork()] if len(followers) < 8 and draw.random() < 0.15 else []
            searcher.search(draw.choice(WORDS), ADMIN, mode="keyword")
        for each in writers:
            each.result()
    (today := Follower(site)).catch_up()
    texts = {(e["pipeline_key"], e["source_record_id"]): e["chunks"][0]["content"] for e in today.documents.values()}
    assert texts == written
    for follower in followers:
        follower.catch_up(draw.randint(5, 20))
        assert follower.documents == today.documents
    for word in WORDS:
        found = searcher.search(word, ADMIN, mode="keyword")
        assert found == Searcher(site.store, settings).search(word, ADMIN, mode="keyword")
        assert bool(found) == (word in written.values())
    with site.store.read() as tx:
        assert not any(count for key in KEYS for count in integrity.faults(tx, key).values())
    live = site.sql("SELECT content FROM memories WHERE deleted_at IS NULL")
    assert sorted(text for (text,) in live) == sorted(set(written.values()))
