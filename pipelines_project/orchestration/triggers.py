"""What launches a sync once the daemon runs: a pipeline's or a directory's `trigger`, and a run whose time was up."""

from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

import dagster as dg
import msgspec

from pipelines_project.config import PipelineSettings
from pipelines_project.config.triggers import AnyTrigger, CronTrigger, IntervalTrigger, OnChangeTrigger
from pipelines_project.model.text import to_json
from pipelines_project.orchestration.names import DIRECTORY_TAG, PROJECT, dagster_name, source_name
from pipelines_project.orchestration.recovery import has_live_run, is_busy
from pipelines_project.orchestration.resources import ProjectResource
from pipelines_project.orchestration.stages import safe_failures
from pipelines_project.store import runs
from pipelines_project.sync import watching

_POLL_A_FOLDER, _POLL_A_SERVICE = timedelta(seconds=30), timedelta(minutes=5)


class _Launched(NamedTuple):
    """What a trigger launches."""

    job: Any
    prefix: str
    """Of the trigger's name."""
    kind: str
    key: str
    is_busy: Callable[[dg.DagsterInstance, ProjectResource], bool]

    def unless_busy(self, context: Any) -> dg.RunRequest | dg.SkipReason:
        with safe_failures():
            is_idle = not self.is_busy(context.instance, context.resources.pipelines_project)
        return dg.RunRequest() if is_idle else dg.SkipReason(f"A run of this {self.kind} is under way.")


def build_triggers(key: str, pipeline: PipelineSettings, job: Any) -> dg.Definitions:
    launched = _Launched(job, dagster_name(key), "pipeline", key, partial(is_busy, key=key))
    if not isinstance(trigger := pipeline.trigger, OnChangeTrigger):
        return _on_time(launched, trigger)

    def if_changed(context: Any) -> dg.RunRequest | dg.SkipReason:
        if isinstance(busy := launched.unless_busy(context), dg.SkipReason):
            return busy
        watch = msgspec.json.decode(context.cursor or "{}", type=watching.Watch)
        project, source = context.resources.pipelines_project, getattr(context.resources, source_name(key))
        with safe_failures():
            launches, reason = watching.decide(project.pipeline(key), source.connector, watch)
        context.update_cursor(to_json(watch))
        return dg.RunRequest(tags={"pipelines/reason": reason}) if launches else dg.SkipReason(reason)

    poll = trigger.poll_interval or (_POLL_A_FOLDER if pipeline.source.type == "files" else _POLL_A_SERVICE)
    return _sensor(launched, "on_change", "when its source changes", poll, if_changed, source_name(key))


def build_directory_trigger(name: str, trigger: AnyTrigger, job: Any) -> dg.Definitions:
    is_being_read = partial(has_live_run, tags={DIRECTORY_TAG: name})
    return _on_time(_Launched(job, job.name, "directory", name, is_being_read), trigger)


def _on_time(launched: _Launched, trigger: AnyTrigger) -> dg.Definitions:
    def unless_busy(context: Any) -> dg.RunRequest | dg.SkipReason:
        return launched.unless_busy(context)

    match trigger:
        case IntervalTrigger(expression=None):  # a schedule would be listed under a cron that isn't so
            return _sensor(launched, "interval", f"every {trigger.duration}", trigger.duration, unless_busy)
        case CronTrigger() | IntervalTrigger():
            define = dg.schedule(
                str(trigger.expression),
                name=f"{launched.prefix}_schedule",
                description=f"Syncs `{launched.key}`.",
                job=launched.job,
                execution_timezone=trigger.timezone if isinstance(trigger, CronTrigger) else "UTC",
                default_status=dg.DefaultScheduleStatus.RUNNING,
                required_resource_keys={PROJECT},
            )
            return dg.Definitions(schedules=[define(unless_busy)])
    return dg.Definitions()


def _sensor(
    launched: _Launched, name: str, when: str, every: timedelta, function: Any, *resources: str
) -> dg.Definitions:
    define = dg.sensor(
        name=f"{launched.prefix}_{name}",
        description=f"Syncs `{launched.key}` {when}.",
        job=launched.job,
        minimum_interval_seconds=round(every.total_seconds()),
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys={PROJECT, *resources},
    )
    return dg.Definitions(sensors=[define(function)])


def build_follow_ons(jobs: Mapping[str, Any]) -> dg.SensorDefinition:
    @dg.sensor(jobs=[*jobs.values()], minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def pipelines_follow_ons(
        context: dg.SensorEvaluationContext, pipelines_project: ProjectResource
    ) -> Iterator[dg.RunRequest]:
        """Carries on a sync that reached its maxRunTime. `pipelines sync` does that by itself."""
        with safe_failures():
            with pipelines_project.store.read() as tx:
                ended = [run for key in jobs if (run := runs.latest(tx, key)) and run.status != "running"]
            due = [run for run in ended if run.progress.continues and not run.progress.command]
            due = [run for run in due if not is_busy(context.instance, pipelines_project, run.pipeline_key)]
        for run in due:
            yield dg.RunRequest(run_key=run.id, job_name=jobs[run.pipeline_key].name, run_config={"follows": run.id})

    return pipelines_follow_ons
