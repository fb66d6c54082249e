"""A directory's asset, its checks and its job."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from pipelines_project.config import Settings
from pipelines_project.model.people import Group, Person
from pipelines_project.model.standing import DIRECTORY
from pipelines_project.monitoring import origins
from pipelines_project.monitoring.directory_checks import memberships_fresh, no_ambiguous_names, nobody_held
from pipelines_project.orchestration.directory_resources import resource_for
from pipelines_project.orchestration.names import DIRECTORY_TAG, PROJECT, directory_job_name, directory_name
from pipelines_project.orchestration.resources import ProjectResource
from pipelines_project.orchestration.stages import safe_failures
from pipelines_project.sync import retirement
from pipelines_project.sync.directory import sync_directory

_CHECKS = (memberships_fresh, no_ambiguous_names, nobody_held)
_OPTIONS = {"allow_empty": dg.Field(bool, False, description="Confirm that the missing people really have left.")}
_LOG_EVERY = 2000
_TIME_TO_READ = timedelta(minutes=30)


def build_directory(settings: Settings, name: str) -> dg.Definitions:
    section, key = settings.directory(name), directory_name(name)
    resource, gap = resource_for(section), section.trigger.longest_gap()

    @dg.asset(
        name=key,
        group_name="pipelines_directories",
        kinds={resource.icon},
        config_schema=_OPTIONS,
        required_resource_keys={PROJECT, key},
        freshness_policy=dg.FreshnessPolicy.time_window(fail_window=3 * gap + _TIME_TO_READ) if gap else None,
    )
    def people(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        """A directory's people, their aliases and their groups. See `pipelines identities list`."""
        project, allow_empty = (
            context.resources.pipelines_project,
            context.op_execution_context.op_config["allow_empty"],
        )
        with safe_failures():
            for retired in retirement.retire_departed_directories(project.store, project.settings):
                context.log.warning(f"{DIRECTORY}{retired} {origins.retirement_in_words(DIRECTORY + retired)}")
            entries = _logged(context, getattr(context.resources, key).entries(project.settings, name))
            origin = sync_directory(project.store, project.settings, name, entries, allow_empty)
        return dg.MaterializeResult(metadata={count: getattr(origin, count) for count in origins.COUNTS})

    return dg.Definitions(assets=[people], asset_checks=[_build_checks(name)], resources={key: resource})


def _logged(context: dg.AssetExecutionContext, entries: Iterable[Person | Group]) -> Iterator[Person | Group]:
    """The watchdog takes a long silence for a dead run."""
    for count, entry in enumerate(entries, 1):
        if not count % _LOG_EVERY:
            context.log.info(f"So far: {count:,} people and groups")
        yield entry


def _build_checks(name: str) -> dg.AssetChecksDefinition:
    """A hold fails the run, so that it raises the same alerts as a read that failed."""
    key = directory_name(name)
    specs = [
        dg.AssetCheckSpec(check.__name__, asset=key, description=check.__doc__, blocking=check is nobody_held)
        for check in _CHECKS
    ]

    @dg.multi_asset_check(name=f"{key}__checks", specs=specs, can_subset=True)
    def checks(context: dg.AssetCheckExecutionContext, pipelines_project: ProjectResource) -> Any:
        with safe_failures(), pipelines_project.store.read() as tx:
            row = origins.report(tx, pipelines_project.settings)[DIRECTORY + name]
        selected = {each.name for each in context.selected_asset_check_keys}
        for check in (check for check in _CHECKS if check.__name__ in selected):
            finding = check(row)
            yield dg.AssetCheckResult(
                asset_key=key,
                check_name=check.__name__,
                passed=finding.passed,
                description=finding.summary,
                metadata=finding.figures,
                severity=dg.AssetCheckSeverity.ERROR if check is nobody_held else dg.AssetCheckSeverity.WARN,
            )

    return checks


def directory_job(name: str, log_level: str = "INFO") -> Any:
    @dg.config_mapping(config_schema=_OPTIONS)
    def flat(given: dict[str, Any]) -> dict[str, Any]:
        return {
            # A run of the checks alone refuses config for the asset.
            "ops": {directory_name(name): {"config": given}} if given["allow_empty"] else {},
            "loggers": {"console": {"config": {"log_level": log_level}}},
        }

    return dg.define_asset_job(
        directory_job_name(name),
        dg.AssetSelection.assets(directory_name(name)),
        config=flat,
        description=f"Read the people and groups of the directory `{name}`.",
        tags={DIRECTORY_TAG: name},
        executor_def=dg.in_process_executor,
    )
