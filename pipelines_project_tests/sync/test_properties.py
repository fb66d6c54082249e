"""Whatever happens, in whatever order: nobody sees too much, and a clean sync gives what a first one would."""

import random
from contextlib import contextmanager
from functools import partial
from itertools import count
from uuid import uuid4

import pytest

from pipelines_project.access.explanations import explain
from pipelines_project.agents.contract import Usage
from pipelines_project.documents.library import Library
from pipelines_project.model import disappearances
from pipelines_project.model.access import ADMIN, Caller
from pipelines_project.model.errors import NotFoundError, PipelinesError
from pipelines_project.model.runs import RunHandle, RunOptions
from pipelines_project.search import Searcher
from pipelines_project.sources import Gap
from pipelines_project.store import Store, export, integrity
from pipelines_project.sync import batching
from pipelines_project.sync.compare_watermarks import compare, shards_with_work
from pipelines_project.sync.embed_chunks import embed
from pipelines_project.sync.fetch_records import apply_terms, list_source
from pipelines_project.sync.materialize_documents import publish, shards_to_publish
from pipelines_project.sync.pipeline import Pipeline
from pipelines_project.sync.retirement import retire_departed
from pipelines_project.sync.route_dead_letters import finish
from pipelines_project.sync.run import Run
from pipelines_project.sync.run_judge_sessions import judge
from pipelines_project.sync.run_transform_sessions import transform
from pipelines_project.upkeep.pruning import prune
from pipelines_project_tests.api.harness import serving
from pipelines_project_tests.shelf import Shelf

STEPS = 150
USERS = [f"user{number}@example.com" for number in range(3)]
KEYS = [f"{folder}/{name}" for folder in "xy" for name in "abcde"]


class Killed(BaseException):
    """Nothing more reaches the store, not even the run's own clean-up."""


class World:
    """A source, an operator and their troubles, beside a model of what each user may be shown."""

    def __init__(self, site, embeddings, seed, has_feed, monkeypatch):
        self.site, self.embeddings, self.draw, self.monkeypatch = site, embeddings, random.Random(seed), monkeypatch
        self.shelf = Shelf(site, **{"permissionSweep": "P1D"} if has_feed else {})
        site.configure(embedding=embeddings.settings("one"), execution={"shards": 1 + seed % 3})
        site.chunking(chunkSize=200, chunkOverlap=20)
        self.serial, self.unmounted, self.supplied = count(), {}, None
        self.allowed = {}
        """By record: who the last permissions read admit."""
        self.ever_allowed = {}
        """By record and text: who has been admitted while it had that text."""
        self.deleted, self.ids, self.latest = {}, {}, None
        self.steps = [self.edit] * 5 + [self.share] * 3 + [self.sync] * 7
        self.steps += [self.spoil, self.touch, self.move, self.remove, self.hide, self.mount, self.delete_by_hand]
        self.steps += [self.retry, self.retire, self.supply_acl, self.repoint, self.prune]

    # The source

    def some_key(self):
        """Often the one that was last picked, as faults hide in what happens to one record in a row."""
        if self.latest not in self.shelf.items or self.draw.random() < 0.5:
            self.latest = self.draw.choice(sorted(self.shelf.items) or KEYS)
        return self.latest

    def some_users(self):
        return tuple(self.draw.sample(USERS, self.draw.randint(0, 3)))

    def edit(self, key=None, ending=""):
        own = f"edition{next(self.serial)} " * 12
        text = f"{'A passage that all of them have. ' * 5}\n\n{own}{ending}"
        key = key or self.draw.choice(KEYS)
        self.unmounted.pop(key, None)
        self.shelf.put(key, text, readers=self.some_users())

    def spoil(self):
        self.edit(self.some_key(), self.draw.choice(["BOOM", "SPAM", "DISCARD"]))

    def change(self, **details):
        if (key := self.some_key()) in self.shelf.items:
            self.shelf.change(key, **details)

    def touch(self):
        self.change(version=f"touched{next(self.serial)}")

    def share(self):
        self.change(readers=self.some_users(), restricted_to=self.draw.choice([None, None, self.some_users()]))

    def hide(self):
        self.change(readers=None)

    def remove(self):
        return self.shelf.remove(key) if (key := self.some_key()) in self.shelf.items else None

    def move(self):
        if item := self.remove():
            self.unmounted.pop(key := self.draw.choice(KEYS), None)
            self.shelf.put(key, **vars(item) | {"version": f"moved{next(self.serial)}"})

    def mount(self):
        if self.unmounted:
            self.shelf.items |= self.unmounted
            self.shelf.log += self.unmounted
            self.unmounted = {}
        else:
            folder = self.draw.choice(["x/", ""])
            self.unmounted = {key: self.shelf.remove(key) for key in list(self.shelf.items) if key.startswith(folder)}

    # The operator

    def delete_by_hand(self):
        library = Library(self.site.store, self.site.settings, ADMIN)
        if done := library.page("done")["documents"]:
            document = library.get(self.draw.choice(sorted(done, key=lambda each: each["source_record_id"]))["id"])
            library.delete(document["id"], "by hand")
            self.deleted[document["source_record_id"]] = document["raw_content"]
            self.latest = document["source_record_id"]
            if self.latest in self.shelf.items and self.draw.random() < 0.7:  # as a `chmod` would
                self.shelf.change(self.latest, version=f"touched{next(self.serial)}")

    def retry(self):
        chosen = self.draw.choice([(), (self.some_key(),), (self.draw.choice(KEYS),)])
        for key in chosen or self.site.dead_letters():
            self.deleted.pop(key, None)
        self.sync(RunOptions(records=chosen, retry=not chosen))

    def retire(self):
        pipeline = self.site.config["pipelines"]["docs"]
        self.site.configure(pipelines={"docs": None})
        retire_departed(self.site.store, self.site.settings)
        self.site.pipeline(**pipeline)
        self.allowed = {}

    def supply_acl(self):
        readers = self.draw.choice([None, self.some_users()])
        self.site.pipeline(source={"acl": None if readers is None else {"readers": list(readers)}})

    def repoint(self):
        """To another site, whose records have the same ids and watermarks."""
        self.site.pipeline(source={"options": {"site": next(self.serial)}})
        self.unmounted = {}
        for key, item in list(self.shelf.items.items()):
            self.edit(key)
            self.shelf.change(key, version=item.version)

    def prune(self):
        if prune(self.site.store, self.draw.choice([0, float("inf")]))["records"]:
            self.ids, self.deleted = {}, {}

    # A run

    def sync(self, options=None):
        draw, shelf = self.draw, self.shelf
        options = options or RunOptions(**draw.choice([{}] * 5 + [{"full_refresh": True}, {"allow_empty": True}]))
        trouble = draw.choice([None] * 5 + ["listing", "gap", "denial", "agent", "provider", "fetch", "kill", "kill"])
        shelf.breaks_after = 2 if trouble == "listing" else None
        shelf.gaps = [Gap("x/", "no answer", denied=trouble == "denial")] if trouble in ("gap", "denial") else []
        shelf.is_provider_down = trouble == "agent"
        shelf.unfetchable = dict.fromkeys(draw.sample(KEYS, 5), OSError("503")) if trouble == "fetch" else {}
        self.embeddings.on_request = lambda model, texts: 401 if trouble == "provider" else None
        self.site.pipeline(
            maxRunTime=draw.choice(["PT15M", "PT15M", "PT0.001S"]), tokenBudget=draw.choice([250, 10**6])
        )
        for _ in range(len(KEYS) * 4):
            with self.noting_reads(options), self.dying_after(draw.randint(1, 25) if trouble == "kill" else None):
                summary = self.run(options)
            self.check()
            if self.was_killed or not summary.get("continues"):
                return
            options = RunOptions(follows=summary["run_id"])
        pytest.fail("the chain doesn't end")

    def run(self, options):
        """The stages that the ops call, without Dagster's tenth of a second."""
        pipeline, run_id = Pipeline("docs", self.site.settings, self.site.store), str(uuid4())
        for agent in (pipeline.worker, pipeline.judge):
            agent.batch_size, agent.spends_tokens, agent.estimate_tokens = 2, True, lambda length: 100

        def shard(number):
            return Run(pipeline, RunHandle("docs", run_id, options, number), None)

        (run := shard(0)).begin()
        try:
            with run.working(print):
                apply_terms(run)
                list_source(run, connector := pipeline.connect())
                compare(shard(0))
                for number in shards_with_work(run):
                    transform(shard(number), connector)
                    judge(shard(number))
                for number in shards_to_publish(run):
                    publish(shard(number))
                finish(shard(0), embeds=True)
                embed(shard(0))
        except NotFoundError:
            assert not set(options.records) <= self.shelf.items.keys()
        except PipelinesError:
            assert self.shelf.is_provider_down
        summary = run.summary()
        assert summary["records_fetched"] == sum(summary[f"records_{n}"] for n in ("processed", "skipped", "failed"))
        return summary

    @contextmanager
    def dying_after(self, commits):
        write, left, self.was_killed = Store.write, count(commits or 10**9, -1), False

        def write_or_die(store, beside=False):
            if next(left) <= 0:
                raise Killed
            return write(store, beside)

        with self.monkeypatch.context() as patch:
            patch.setattr(Store, "write", write_or_die)
            try:
                yield
            except Killed:
                self.was_killed = True
        self.site.sql("UPDATE pipelines SET lease_expires_at = 0")

    @contextmanager
    def noting_reads(self, options):
        """Updates the model from what the connector was asked, and never from the store."""
        shelf, supplied = self.shelf, (self.site.config["pipelines"]["docs"]["source"].get("acl") or {}).get("readers")
        shelf.listed, shelf.fetched, shelf.sweeps = [], [], []
        yield
        read = dict.fromkeys(shelf.fetched + ([] if options.by_id else shelf.listed))
        if shelf.sweeps and shelf.sweeps[0] and not options.by_id:
            read |= {key: None for key in KEYS if not any(key.startswith(gap.prefix) for gap in shelf.gaps)}
        found = {}
        if supplied is not None or self.supplied is not None:
            found = {key: set(supplied or ()) for key in self.allowed}
        for key in read:
            found[key] = set()
            if (item := shelf.items.get(key)) and (item.readers is not None or supplied is not None):
                own = set(item.readers or ()) & set(USERS if item.restricted_to is None else item.restricted_to)
                found[key] = own if supplied is None else set(supplied)
                self.ever_allowed.setdefault((key, item.text), set()).update(found[key])
        if shelf.sweeps and not options.by_id:
            found |= {key: set() for key in KEYS for gap in shelf.gaps if gap.denied and key.startswith(gap.prefix)}
        for users in self.ever_allowed.values():
            users.update(supplied or ())
        for key, users in found.items():  # a killed run may or may not have applied what it read
            self.allowed[key] = users | self.allowed.get(key, set()) if self.was_killed else users
        self.supplied = self.supplied if self.was_killed and supplied is None else supplied

    # What must hold

    def seen_by(self, user, settings, documents, exported):
        """Each record that a route shows, with the texts."""
        caller, client = Caller(user=user), self.clients[user]
        library, by_id = Library(self.site.store, settings, caller), {each["id"]: each for each in documents}
        found = {each["id"] for each in library.page("done", 500)["documents"]}
        assert found == {each["id"] for each in client.json("/api/documents", status="done")["documents"]}
        for mode in ("keyword", "vector", "hybrid"):
            found |= {hit["document_id"] for hit in self.searcher.search("passage edition1", caller, 99, mode)}
        found |= client.found("passage", limit=99)
        found |= {
            row["id"]
            for row in exported
            if not row["hidden"] and all(user in (acl["readers"] or ()) for acl in row["required_grants"])
        }
        for key, document in by_id.items():
            try:
                shown = library.get(key) | library.chunks(key)
            except NotFoundError:
                continue
            if document["status"] == "deleted":
                assert not (shown["title"] or shown["source_record_id"] or shown["metadata"] or shown["chunks"])
            else:
                found.add(key)
                with self.site.store.read() as tx:
                    assert explain(tx, settings, user, (), None, key)["can_read"]
        texts = {row["id"]: row["raw_content"] for row in exported}
        return {by_id[key]["source_record_id"]: texts[key] for key in found}

    def check(self):
        self.embeddings.on_request, previous = lambda model, texts: None, self.embeddings.on_request
        settings = self.site.settings
        documents = Library(self.site.store, settings, ADMIN).page(limit=500)["documents"]
        with self.site.store.read() as tx:
            exported, faults = export.documents(tx).read_all().to_pylist(), integrity.faults(tx, "docs")
        assert not any(found for fault, found in faults.items() if fault != "chunks_without_vector")
        for user in USERS:
            for key, text in self.seen_by(user, settings, documents, exported).items():
                assert user in self.allowed.get(key, ()), f"{user} sees {key}"
                assert user in self.ever_allowed[key, text], f"{user} sees a version of {key} that they never could"
        for row in exported:
            key = row["source_record_id"]
            assert self.deleted.pop(key, None) != row["raw_content"], f"{key} came back from its deletion"
            assert self.ids.setdefault(key, row["id"]) == row["id"], f"{key} lost its id"
        for each in documents:
            if each["delete_reason"] == "The worker discarded the record" and each["id"] in self.ids.values():
                del self.ids[each["source_record_id"]]
        self.embeddings.on_request = previous

    def mend(self):
        """Ends every trouble, and undoes the deletions by hand."""
        shelf = self.shelf
        shelf.breaks_after, shelf.is_provider_down, shelf.gaps, shelf.unfetchable = None, False, [], {}
        self.embeddings.on_request = lambda model, texts: None
        self.site.pipeline(maxRunTime="PT15M", tokenBudget=10**6)
        self.edit()
        for key, item in list(shelf.items.items()):
            if item.text.endswith(("BOOM", "SPAM")) or item.readers is None or key in self.hand_deleted():
                self.edit(key)
        self.site.sql("UPDATE records SET retry_at = 0 WHERE retry_at IS NOT NULL")  # the waits pass

    def hand_deleted(self):
        return [key for (key,) in self.site.sql("SELECT source_record_id FROM documents WHERE deletion = 'by_hand'")]


def index_of(site, searcher):
    fields = ("title", "content_hash", "metadata", "chunk_count", "source_url", "hidden")
    return {
        "documents": {key: [document[name] for name in fields] for key, document in site.documents().items()},
        "readable": {user: sorted(site.documents("--as", user)) for user in USERS},
        "memories": sorted(site.sql("SELECT content FROM memories WHERE deleted_at IS NULL")),
        "results": [  # equal scores come in the order in which their documents were made
            {hit["id"]: (hit["score"], hit["similarity"]) for hit in searcher.search("a passage", caller, 50)}
            for caller in (ADMIN, *(Caller(user=user) for user in USERS))
        ],
        "left over": (site.dead_letters(), site.status()["advice"]),
    }


@pytest.mark.parametrize(("seed", "has_feed"), [(1, False), (2, True), (3, False), (4, True)])
def test_nobody_sees_too_much_and_a_clean_sync_equals_a_first(site, new_site, embeddings, monkeypatch, seed, has_feed):
    monkeypatch.setattr(batching, "BATCH_RECORDS", 2)
    monkeypatch.setattr(disappearances, "FEW", 2)
    monkeypatch.setattr("pipelines_project.documents.vectorizer.CHUNKS_PER_SAVE", 3)
    monkeypatch.setattr(
        "pipelines_project.agents.python.Usage", partial(Usage, input_tokens=100)
    )  # as if they were models
    world = World(site, embeddings, seed, has_feed, monkeypatch)
    with serving(site, "--no-worker") as api:
        world.searcher = Searcher(site.store, site.settings)
        world.clients = {user: api.client(user, agent="default") for user in USERS}
        for _ in range(STEPS):
            (step := world.draw.choice(world.steps))()
            print(step.__name__)
            if step in (world.delete_by_hand, world.retire, world.supply_acl, world.repoint, world.prune):
                world.check()  # a run checks itself, and what happens at the source alone changes no answer

    world.mend()
    assert site.sync(allow_empty=True)["status"] == "completed"
    fresh = new_site()
    fresh.configure(**site.config | {"store": fresh.config["store"]})
    fresh.sync()
    expected = index_of(fresh, Searcher(fresh.store, fresh.settings))
    assert any(expected["results"])
    assert index_of(site, world.searcher) == expected
