"""Gather what `weigh` needs to know of the records that left the source, and carry out its verdict."""

from collections.abc import Collection, Sequence
from typing import Any

from pipelines_project.model.disappearances import Census, Trace, Verdict, weigh
from pipelines_project.model.errors import describe
from pipelines_project.model.lifecycle import Notice
from pipelines_project.model.record import Presence
from pipelines_project.model.runs import Listing
from pipelines_project.model.text import escape_id, unescape_id
from pipelines_project.sources import Connector, End
from pipelines_project.sources.selection import Selection
from pipelines_project.store import records, runs
from pipelines_project.sync.batching import in_batches
from pipelines_project.sync.run import Run

_AWAY = (Presence.MISSING, Presence.HELD)


def review(
    run: Run, absent: Sequence[str] = (), listed: Collection[str] = (), newcomers: int = 0, some_returned: bool = False
) -> None:
    """Of those just found `absent`, and those missing from before that aren't `listed` again."""
    with run.store.read() as tx:
        ids = sorted({*absent, *records.ids_with(tx, run.key, *_AWAY)}.difference(listed))
        if not (traces := [each for batch in in_batches(ids) for each in records.traces(tx, run.key, batch)]):
            return
        listing, total = runs.listing(tx, run.id), records.total(tx, run.key)
        began = min([run.stored.started_at, *(each.since for each in traces if each.presence is Presence.MISSING)])
        since = min([began, *(each.since for each in traces if each.presence is Presence.HELD)])
        arrivals, untried = records.arrivals(tx, run.key, since)
    if run.options.by_id and listing.error:  # nothing is known of the rest of the source
        return
    away = set(ids)
    arrivals = [each for each in arrivals if each.id not in away]
    census = Census(
        others=total - len(traces) - sum(each.since >= began for each in arrivals),
        unseen=listing.unseen,
        lists_nothing=listing.is_empty,
        awaited=newcomers + untried,
        some_returned=some_returned and not (listing.error or listing.gaps),
    )
    is_confirmed = run.options.allow_empty and not listing.error
    verdict = Verdict({}) if is_confirmed else weigh(_not_excluded(run, listing, traces), arrivals, census)
    notices = {each.id: verdict.notices.get(each.id, Notice.GONE) for each in traces}
    for notice in (Notice.HELD, Notice.MISSING, Notice.GONE):
        run.tell_all(notice, [record_id for record_id, given in notices.items() if given is notice])
    with run.commit() as tx:
        counted = runs.counts(tx, run.id)
        totals = {
            f"records_{each.name.lower()}": [*notices.values()].count(each) for each in (Notice.HELD, Notice.MISSING)
        }
        run.count(tx, records_moved=verdict.moved, **{name: now - counted.get(name, 0) for name, now in totals.items()})


def _not_excluded(run: Run, listing: Listing, traces: list[Trace]) -> list[Trace]:
    """Where only the source could tell, a change of settings is taken for the cause."""
    source = run.pipeline.config.source
    selection, was_reselected = Selection(source), run.stored.progress.is_reselected and not listing.is_empty

    def is_excluded(trace: Trace) -> bool:
        path = source.path_of(unescape_id(trace.id), trace.name or "", trace.location and unescape_id(trace.location))
        if path is None:
            return was_reselected and trace.presence is not Presence.HELD
        return not (selection.matches(path) if source.states_types else selection.wants(path))

    return [each for each in traces if not is_excluded(each)]


def survey(run: Run, connector: Connector[Any]) -> None:
    """A run of chosen records found one gone. Only a listing can tell that from a source that isn't mounted."""
    listing, seen = Listing(error="The listing ended without saying that it was complete"), set[str]()
    try:
        for item in connector.list(None, True):
            if isinstance(item, End):
                listing.error, listing.is_empty = None, not seen
                break
            seen.update(escape_id(record.id) for record in item.records)
            listing.gaps += item.gaps
    except Exception as error:
        listing.error = describe(error)
    in_a_gap, listing.gaps = listing.covers(denied_only=False), []
    with run.commit() as tx:
        seen.update(records.ids_with(tx, run.key, *_AWAY))
        places = records.locations(tx, run.key)
        listing.unseen = sum(each not in seen and not in_a_gap(location or each) for each, location in places)
        runs.save_listing(tx, run.id, listing)


def held_in_words(count: int, is_empty: bool) -> str:
    cause = (
        f"The source is empty, but had {count:,} records" if is_empty else f"{count:,} records left the source at once"
    )
    return (
        f"{cause}, so they are hidden and nothing of theirs is deleted. They reopen if they return."
        " If they really are gone, sync with --allow-empty."
    )
