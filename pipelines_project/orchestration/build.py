"""From settings to Dagster definitions."""

from collections.abc import Mapping

import dagster as dg

from pipelines_project.config import Settings
from pipelines_project.orchestration.checks import build_checks
from pipelines_project.orchestration.directories import build_directory, directory_job
from pipelines_project.orchestration.jobs import assets_with_source, checks_job, pipeline_job, shared_resources
from pipelines_project.orchestration.recovery import pipelines_watchdog
from pipelines_project.orchestration.resources import SourceResource
from pipelines_project.orchestration.submissions import build_submissions
from pipelines_project.orchestration.targets import build_targets
from pipelines_project.orchestration.triggers import build_directory_trigger, build_follow_ons, build_triggers
from pipelines_project.orchestration.upkeep import build_upkeep


def build_definitions(settings: Settings, sources: Mapping[str, SourceResource] = {}) -> dg.Definitions:
    """These may be merged into a host project's, so each job names its executor and every name has a prefix."""
    syncs = {key: pipeline_job(settings, key, retry=False) for key in settings.pipelines}
    parts = [shared_resources(settings), build_submissions(settings), build_upkeep(settings)]
    parts += [build_targets(settings)]
    for key, sync in syncs.items():
        jobs = [sync, pipeline_job(settings, key, retry=True), checks_job(key)]
        parts += [
            assets_with_source(settings, key, sources.get(key)),
            build_triggers(key, settings.pipeline(key), sync),
        ]
        parts += [dg.Definitions(jobs=jobs, asset_checks=[build_checks(key)])]
    for name, directory in settings.directories.items():
        job = directory_job(name)
        parts += [build_directory(settings, name), dg.Definitions(jobs=[job])]
        parts += [build_directory_trigger(name, directory.trigger, job)]
    sensors = [pipelines_watchdog, *([build_follow_ons(syncs)] if syncs else [])]
    return dg.Definitions.merge(*parts, dg.Definitions(sensors=sensors))
