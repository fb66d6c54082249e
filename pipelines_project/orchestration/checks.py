"""A pipeline's asset checks.

A sync reports the cheap ones from `route_dead_letters`, which costs no step. The checks job runs them all.
"""

from collections.abc import Iterable, Iterator

import dagster as dg

from pipelines_project.model.text import Json
from pipelines_project.monitoring import asset_checks
from pipelines_project.orchestration.names import asset_key, dagster_name
from pipelines_project.orchestration.resources import ProjectResource
from pipelines_project.store import runs
from pipelines_project.sync.pipeline import Pipeline

_AFTER_EVERY_SYNC: dict[asset_checks.Check, str] = {
    asset_checks.records_accounted_for: "source_records",
    asset_checks.no_large_deletion: "documents",
    asset_checks.permissions_fresh: "documents",
    asset_checks.few_dead_letters: "dead_letters",
}
_ALL = _AFTER_EVERY_SYNC | {asset_checks.index_integrity: "documents"}


def evaluate(
    pipeline: Pipeline, run: Json, checks: Iterable[asset_checks.Check] = _AFTER_EVERY_SYNC
) -> list[dg.AssetCheckEvaluation]:
    with pipeline.store.read() as tx:
        findings = {check: check(tx, pipeline, run) for check in checks}
    return [
        dg.AssetCheckEvaluation(
            asset_key=asset_key(pipeline.key, _ALL[check]),
            check_name=check.__name__,
            passed=finding.passed,
            description=finding.summary,
            metadata=finding.figures,
            severity=dg.AssetCheckSeverity.WARN if check in _AFTER_EVERY_SYNC else dg.AssetCheckSeverity.ERROR,
        )
        for check, finding in findings.items()
    ]


def build_checks(key: str) -> dg.AssetChecksDefinition:
    last = ("dead_letters", "chunks")  # in a run with the assets, the checks wait until the sync has ended
    specs = [
        dg.AssetCheckSpec(
            check.__name__,
            asset=asset_key(key, asset),
            description=check.__doc__,
            additional_deps=[asset_key(key, each) for each in last if each != asset],
        )
        for check, asset in _ALL.items()
    ]

    @dg.multi_asset_check(name=f"{dagster_name(key)}__checks", specs=specs, can_subset=True)
    def checks(
        context: dg.AssetCheckExecutionContext, pipelines_project: ProjectResource
    ) -> Iterator[dg.AssetCheckResult]:
        pipeline, selected = pipelines_project.pipeline(key), {each.name for each in context.selected_asset_check_keys}
        with pipeline.store.read() as tx:
            latest = runs.summaries(tx, key)
        ended = [run for run in latest if run["status"] != "running" and not run["options"].get("dry_run")]
        if not ended:
            raise dg.Failure("There is nothing to check until the pipeline has been synced.", allow_retries=False)
        for each in evaluate(pipeline, ended[0], [check for check in _ALL if check.__name__ in selected]):
            yield dg.AssetCheckResult(
                asset_key=each.asset_key,
                check_name=each.check_name,
                passed=each.passed,
                description=each.description,
                metadata=each.metadata,
                severity=each.severity,
            )

    return checks
