"""Schedules and the on_change sensor, evaluated tick by tick."""

import random
import threading
import time
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
from pydantic import ValidationError

from pipelines_project.config.triggers import CronTrigger
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.text import from_json, to_json
from pipelines_project.orchestration.host import load_pipelines
from pipelines_project.orchestration.triggers import ticks_for
from pipelines_project.sources.files.connector import FilesConnector
from pipelines_project.sync import watching
from pipelines_project_tests.orchestration.helpers import NOT_A_PDF, eventually


@pytest.mark.parametrize(
    ("trigger", "message"),
    [
        ({"type": "cron", "expression": "every day"}, "trigger.expression: should be five cron fields"),
        ({"type": "cron", "expression": "61 * * * *"}, "trigger.expression: .* bad minute"),
        ({"type": "cron", "expression": "0 0 30 2 *"}, "trigger.expression: .* bad day"),
        ({"type": "cron", "expression": "@daily", "timezone": "../Mars"}, "trigger.timezone: should be an IANA"),
        ({"type": "interval", "duration": "15 mins"}, "trigger.duration: should be an ISO 8601"),
        ({"type": "interval", "duration": "PT0S"}, "trigger.duration: should be at least PT1M"),
        ({"type": "onchange"}, "Did you mean `on_change`"),
    ],
)
def test_a_bad_trigger_is_named(sqlite_site, trigger, message):
    sqlite_site.pipeline(trigger=trigger)
    with pytest.raises(ConfigError, match=message):
        load_pipelines(sqlite_site.path)


def test_dagster_takes_every_cron_expression_that_the_config_does():
    chance, accepted = random.Random(7), 0
    unusual = "0 1 2 7 12 30 31 */5 */0 1-5 5-1 1-5/2 3/4 1,3 MON-FRI sun jan L LW 5L 2#2 ?"
    terms = ["*"] * 25 + unusual.split()
    for _ in range(1500):
        try:
            trigger = CronTrigger(type="cron", expression=" ".join(chance.choices(terms, k=5)))
        except ValidationError:
            continue
        dg.ScheduleDefinition(job_name="job", cron_schedule=trigger.expression)
        accepted += 1
    assert accepted > 100


@pytest.mark.parametrize(
    ("minutes", "cron"),
    [(1, "* * * * *"), (7, "* * * * *"), (15, "*/15 * * * *"), (60, "0 * * * *"), (480, "0 */8 * * *")],
)
def test_an_interval_ticks_no_more_than_it_must(minutes, cron):
    assert ticks_for(timedelta(minutes=minutes)) == cron


def schedule_tick(site, instance, moment):
    repository = load_pipelines(site.path).get_repository_def()
    with dg.build_schedule_context(
        instance, moment, repository_def=repository, resources=repository.get_top_level_resources()
    ) as context:
        return repository.get_schedule_def("docs_schedule").evaluate_tick(context)


@pytest.fixture
def lasting_instance(tmp_path):
    with dg.DagsterInstance.local_temp(str(tmp_path)) as instance:
        yield instance


def test_a_cron_schedule_is_running_in_its_time_zone(sqlite_site):
    sqlite_site.pipeline(trigger={"type": "cron", "expression": "0 6 * * 1-5", "timezone": "Asia/Tokyo"})
    schedule = load_pipelines(sqlite_site.path).resolve_schedule_def("docs_schedule")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("0 6 * * 1-5", "Asia/Tokyo")
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING


def test_an_interval_that_cron_cannot_say_runs_once_in_each_period(sqlite_site, lasting_instance):
    sqlite_site.pipeline(trigger={"type": "interval", "duration": "PT90M"})
    job, launched = load_pipelines(sqlite_site.path).resolve_job_def("docs_sync"), []
    for minutes in (0, 30, 60, 90, 120, 210):  # the daemon was down at 180
        moment = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(minutes=minutes)
        for request in schedule_tick(sqlite_site, lasting_instance, moment).run_requests:
            lasting_instance.create_run_for_job(job, tags=request.tags, status=dg.DagsterRunStatus.SUCCESS)
            launched.append(minutes)
    assert launched == [0, 90, 210]


def test_a_tick_is_skipped_while_a_run_is_alive(sqlite_site, lasting_instance):
    sqlite_site.pipeline(trigger={"type": "cron", "expression": "@hourly"})
    sqlite_site.sync()
    sqlite_site.sql(f"UPDATE pipelines SET lease_run_id = 'other', lease_expires_at = {time.time() + 600}")
    assert "under way" in schedule_tick(sqlite_site, lasting_instance, datetime.now(UTC)).skip_message
    sqlite_site.sql("UPDATE pipelines SET lease_expires_at = 0")
    assert schedule_tick(sqlite_site, lasting_instance, datetime.now(UTC)).run_requests


class Sensor:
    def __init__(self, site, instance):
        site.pipeline(trigger={"type": "on_change"})
        site.write("a.txt", "Otters hold hands.")
        self.site, self.instance, self.cursor = site, instance, None
        self.repository = load_pipelines(site.path).get_repository_def()

    def launches(self):
        with dg.build_sensor_context(
            self.instance,
            self.cursor,
            repository_def=self.repository,
            resources=self.repository.get_top_level_resources(),
        ) as context:
            self.tick = self.repository.get_sensor_def("docs_on_change").evaluate_tick(context)
        self.cursor = self.tick.cursor
        return bool(self.tick.run_requests)

    def runs(self):
        """The statuses of the runs that three ticks launch."""
        return [self.site.sync()["status"] for _ in range(3) if self.launches()]

    def wait(self, seconds):
        watch = from_json(self.cursor)
        self.cursor = to_json(watch | {"launched_at": watch["launched_at"] - seconds})


@pytest.fixture
def sensor(sqlite_site, instance):
    return Sensor(sqlite_site, instance)


def test_each_kind_of_change_launches_one_run(sensor):
    site = sensor.site
    assert sensor.runs() == ["completed"]
    for change in (
        lambda: site.write("b.txt", "Badgers dig."),
        lambda: site.write("b.txt", "Badgers dig deep."),
        lambda: site.docs.chmod(0o700),
        (site.docs / "b.txt").unlink,
    ):
        change()
        assert sensor.runs() == ["completed"]


def test_a_failing_record_causes_no_loop(sensor):
    sensor.site.write("broken.pdf", NOT_A_PDF)
    assert sensor.runs() == ["completed"]
    sensor.wait(1800)
    assert sensor.runs() == [] and list(sensor.site.dead_letters()) == ["broken.pdf"]
    sensor.wait(1800)
    assert sensor.runs() == ["completed"]


def test_a_failed_run_is_tried_again_ever_more_seldom_and_at_once_after_a_change(sensor):
    sensor.runs()
    away = sensor.site.docs.rename(sensor.site.root / "away")
    assert sensor.runs() == ["failed"] and "Can't list" in sensor.tick.skip_message
    for expected in (["failed"], [], ["failed"]):
        sensor.wait(60)
        assert sensor.runs() == expected
    away.rename(sensor.site.docs)
    assert sensor.runs() == ["completed"]


def test_a_file_that_came_and_went_between_two_ticks_is_removed(sensor):
    sensor.runs()
    passing = sensor.site.write("b.txt", "Badgers dig.")
    sensor.site.sync()
    passing.unlink()
    assert sensor.runs() == ["completed"] and sensor.site.found("badgers") == []


def test_a_tick_does_not_wait_for_a_slow_listing(sensor, monkeypatch):
    sensor.runs()
    sensor.site.write("b.txt", "Badgers dig.")
    may_list, listings, real = threading.Event(), [], FilesConnector.list

    def slow(*arguments):
        listings.append(arguments)
        may_list.wait()
        return real(*arguments)

    monkeypatch.setattr(FilesConnector, "list", slow)
    monkeypatch.setattr(watching, "PATIENCE_SECONDS", 0.05)
    assert sensor.runs() == [] and "Still listing" in sensor.tick.skip_message
    may_list.set()
    eventually(sensor.launches)
    assert len(listings) == 1
