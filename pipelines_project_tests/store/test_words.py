import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from pipelines_project_tests.operations.helpers import count
from pipelines_project_tests.waiting import eventually

WORDS = ["oak", "elm", "fir", "ash", "yew", "дуб", "42", "null"]


def indexed(store):
    with store.read() as tx:
        found = tx.words.holders_by_prefix("")
        assert tx.words.holders(WORDS).keys() == found.keys()
    return sorted((stem, *pair) for stem, each in found.items() for pair in zip(each.ids, each.counts, strict=True))


def add(tx, rows):
    tx.words.add_keywords(rows)
    tx.words.tidy()


def test_any_history_leaves_just_the_live_texts_words(site):
    draw, live, numbers = random.Random(1), {}, iter(range(1, 10_000))
    for _ in range(150):
        gone = draw.sample(sorted(live), min(len(live), draw.choice([0, 0, 1, 5])))
        new = {next(numbers): ", ".join(draw.choices(WORDS, k=draw.randrange(6))) for _ in range(draw.choice([1, 9]))}
        with site.store.write() as tx:
            add(tx, list(new.items()))
            if gone:
                tx.words.remove_keywords([(number, live.pop(number)) for number in sorted(gone)])
        live |= new
    counted = ((number, Counter(filter(None, text.split(", ")))) for number, text in live.items())
    assert indexed(site.store) == sorted((word, n, times) for n, words in counted for word, times in words.items())
    assert not site.store.is_postgres or count(site, "keyword_segments") < 20


def test_a_word_that_is_very_long_or_very_frequent_is_found(site):
    long = "".join(random.Random(2).choices("бвгджзклмн", k=1900))
    site.write("a.txt", long)
    site.write("b.txt", "z " * 256)
    site.sync()
    assert [site.search(word, "--mode", "keyword")[0]["source_record_id"] for word in (long, "z")] == ["a.txt", "b.txt"]


def test_a_removed_word_leaves_postgres_at_once(postgres_site):
    postgres_site.write("a.txt", "The code is xyzzq.")
    postgres_site.write("b.txt", "The code is elsewhere.")
    postgres_site.sync()
    postgres_site.write("a.txt", "The code is secret.")
    postgres_site.sync()
    stems = {stem for (stem,) in postgres_site.sql("SELECT stem FROM keywords")}
    assert "secret" in stems and "xyzzq" not in stems


def test_a_removal_follows_its_segment_into_a_merge(postgres_site):
    store, merged = postgres_site.store, threading.Event()
    for number in range(1, 8):
        with store.write() as tx:
            add(tx, [(number, "oak")])

    def merge():
        with store.write(beside=True) as tx:
            add(tx, [(8, "oak")])
            merged.set()
            eventually(is_waited_for)

    def is_waited_for():
        with store.read() as tx:
            waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
            return tx.connection.exec_driver_sql(waiting).first()

    with ThreadPoolExecutor() as threads:
        merging = threads.submit(merge)
        assert merged.wait(30)
        with store.write(beside=True) as tx:
            tx.words.remove_keywords([(3, "oak")])
        merging.result()
    assert count(postgres_site, "keyword_segments") == 1
    assert indexed(store) == [("oak", number, 1) for number in (1, 2, 4, 5, 6, 7, 8)]
