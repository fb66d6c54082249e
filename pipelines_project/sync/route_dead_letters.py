"""Stage 6: route the failures to the dead letters and end the run. The source's cursor is saved last."""

from pipelines_project.store import runs
from pipelines_project.sync.run import Run
from pipelines_project.sync.settlement import end_run


def finish(run: Run) -> None:
    with run.commit() as tx:
        listing = runs.listing(tx, run.id)
        end_run(tx, run.id, "failed" if listing.error else "completed", listing.error)
        is_whole = not listing.error and not runs.counts(tx, run.id).get("records_deferred")
        if is_whole and not run.options.dry_run and not run.options.by_id:
            runs.save_source_state(tx, run.key, listing.state, run.pipeline.source_settings)
