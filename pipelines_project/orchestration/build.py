"""From `agent.yaml` to Dagster definitions."""

from typing import Any

import dagster as dg

from pipelines_project.config import Settings
from pipelines_project.orchestration.assets import build_assets
from pipelines_project.orchestration.checks import build_checks
from pipelines_project.orchestration.executor import executor_for
from pipelines_project.orchestration.follow_ons import build_follow_ons
from pipelines_project.orchestration.jobs import build_resources, checks_job, pipeline_job
from pipelines_project.orchestration.recovery import pipelines_settle_failures, pipelines_watchdog
from pipelines_project.orchestration.submissions import build_submissions
from pipelines_project.orchestration.triggers import build_triggers
from pipelines_project.orchestration.upkeep import build_upkeep


def build_definitions(settings: Settings) -> dg.Definitions:
    """These may be merged into a host project's, so each job names its executor and every name has a prefix.

    An op or a sensor gets the `ProjectResource` through a parameter named `pipelines_project`.
    """
    executor = executor_for(settings)
    syncs = {key: pipeline_job(key, False, executor) for key in settings.pipelines}
    sensors = [pipelines_watchdog, pipelines_settle_failures, *([build_follow_ons([*syncs.values()])] if syncs else [])]
    return dg.Definitions.merge(
        dg.Definitions(resources=build_resources(settings), sensors=sensors),
        build_submissions(settings),
        build_upkeep(settings),
        *(_pipeline(settings, key, sync, executor) for key, sync in syncs.items()),
    )


def _pipeline(settings: Settings, key: str, sync: Any, executor: dg.ExecutorDefinition) -> dg.Definitions:
    jobs = [sync, pipeline_job(key, True, executor), checks_job(key)]
    return dg.Definitions.merge(
        dg.Definitions(assets=build_assets(settings, key), asset_checks=[build_checks(key)], jobs=jobs),
        build_triggers(key, settings.pipeline(key), sync),
    )
