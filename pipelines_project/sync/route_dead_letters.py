"""Route the failures to the dead letters, remember what is left, and save the source's cursor last."""

from pipelines_project.model.text import Json, to_json
from pipelines_project.store import pipelines, records, runs
from pipelines_project.sync.disappearances import held_in_words, review
from pipelines_project.sync.pipeline import UNKNOWN_SETTINGS
from pipelines_project.sync.run import Run
from pipelines_project.sync.settlement import conclude, settle_work

OUTAGE_FAULTS = 5


def finish(run: Run, embeds: bool) -> str | None:
    """Ends the run, unless it `embeds` and is still to do that. Returns why it fails, if it does."""
    with run.store.read() as tx:
        if (stored := runs.get(tx, run.id)).progress.is_settled:
            return stored.error
    with run.commit() as tx:
        has_more = settle_work(tx, runs.get(tx, run.id), interruption=None)
    if not run.options.dry_run:
        review(run)  # now that the new records are read, it shows which of the missing ones moved
    with run.commit() as tx:
        stored, listing = runs.get(tx, run.id), runs.listing(tx, run.id)
        counts, errors = stored.counts, [listing.error, listing.people_error if listing.has_stale_people else None]
        if held := counts.get("records_held"):
            errors.append(held_in_words(held, listing.is_empty and (listing.full or run.options.by_id)))
        errors.append(outage(counts))
        runs.note_error(tx, run.id, error := " ".join(filter(None, errors)) or None)
        if not (listing.error or run.options.dry_run or run.options.by_id):
            missed_a_part = any(not gap.resumes for gap in listing.gaps)  # its changes are behind the cursor now
            state = {"source_state": to_json(listing.state), "source_settings": run.pipeline.source_settings}
            pipelines.revise(tx, run.key, **state, sweep_due=missed_a_part)
        if run.pipeline.document_settings != UNKNOWN_SETTINGS and not run.options.dry_run:
            run.count(tx, records_outdated=records.total_and_outdated(tx, run.key, run.pipeline.current_settings)[1])
        progress = stored.progress
        continues = progress.continues or (has_more and not progress.out_of_budget)
        conclude(tx, run.id, is_settled=True, is_embedded=progress.is_embedded or not embeds, continues=continues)
    return error


def outage(counts: Json) -> str | None:
    if (faults := counts.get("download_faults", 0)) >= OUTAGE_FAULTS and not counts.get("downloads"):
        return f"The source seems to be down: {faults:,} records couldn't be fetched, and none could."
    return None
