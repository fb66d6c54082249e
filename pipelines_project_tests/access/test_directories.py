"""Directories in `agent.yaml`, on the command line and in Dagster."""

import dagster as dg
import pytest

from pipelines_project.model.errors import ConfigError
from pipelines_project.orchestration.directory_resources import EntraDirectory
from pipelines_project.orchestration.host import load_pipelines
from pipelines_project.orchestration.instance import project_instance
from pipelines_project.orchestration.names import DIRECTORY_TAG
from pipelines_project.orchestration.resources import ProjectResource
from pipelines_project_tests.access.company import Team, User
from pipelines_project_tests.sources.drives.fake_graph import SECRET

JOB = "pipelines_identities_company"
GOOGLE = {"type": "google", "keyFile": "docs/key.json", "impersonate": "admin@example.com"}


@pytest.fixture
def site(entra, sqlite_site):
    """With a directory, and no pipeline."""
    sqlite_site.configure(pipelines=None)
    entra.users = [User(f"user{number}") for number in range(20)]
    entra.teams, entra.page_size = [Team("all", list(entra.users))], 100
    return sqlite_site


def origin(site):
    (only,) = site.json("status")["origins"]
    return only


@pytest.mark.parametrize(
    ("directories", "message"),
    [
        ({"a b": GOOGLE}, "directories.a b: a key takes letters"),
        ({"a-b": GOOGLE, "a_b": GOOGLE}, "differ only in"),
        ({"a": {"type": "entr"}}, "Did you mean `entra`"),
        ({"a": {"type": "entra", "tenantId": "t", "clientId": "c"}}, "give one of `clientSecret`"),
        ({"a": GOOGLE | {"impersonate": None}}, "directories.a.impersonate: is required"),
        ({"a": GOOGLE | {"keyFile": None, "workloadIdentity": True}}, "needs `serviceAccount`"),
        ({"a": GOOGLE | {"trigger": {"type": "on_change"}}}, "trigger.type: unknown type"),
    ],
)
def test_a_mistake_is_named(sqlite_site, directories, message):
    sqlite_site.configure(directories=directories)
    with pytest.raises(ConfigError, match=message):
        _ = sqlite_site.settings


def test_a_key_file_is_never_a_document(sqlite_site):
    sqlite_site.configure(directories={"company": GOOGLE})
    sqlite_site.write("key.json", '{"private_key": "secret"}')
    sqlite_site.write("a.txt", "text")
    sqlite_site.sync()
    assert list(sqlite_site.documents()) == ["a.txt"]


def test_a_failed_read_is_reported_and_stops_no_other_directory(entra, site):
    assert "has never been read: pipelines identities sync company" in site.cli("status").out
    assert "Did you mean `company`" in site.cli("identities", "sync", "compny").err
    site.configure(directories={"a": entra.directory() | {"clientSecret": "${UNSET_SECRET}"}})
    result = site.cli("identities", "sync", "--json")
    assert result.code == 1 and "UNSET_SECRET is set neither" in result.err
    assert [(each["status"], each["people"]) for each in result.json["directories"]] == [
        ("failed", 0),
        ("completed", 20),
    ]
    with entra.failing("/members", 500):
        assert site.cli("identities", "sync", "company").code == 1
    after = site.json("status")["origins"][1]
    assert after["memberships"] == 20 and "answered 500" in after["error"]
    with project_instance(site.settings) as instance:
        assert [run.is_success for run in instance.get_runs(dg.RunsFilter(job_name=JOB))] == [False, True]
    site.configure(access={"maxAclAge": "PT0.001S"})
    assert "too old to count" in site.cli("status").out


def test_a_hold_is_confirmed_and_a_departed_directory_is_retired_and_forgotten(entra, site):
    site.json("identities", "sync")
    del entra.users[2:]
    entra.users[0].alias = entra.users[1].alias
    held = site.cli("identities", "sync")
    assert held.code == 1 and "18 people went missing" in held.err and "sync company --allow-empty" in held.err
    assert "user:user1.old@example.com" in held.err and "Error" not in held.err
    assert site.json("identities", "sync", "--allow-empty")["directories"][0]["held"] == 0
    assert site.json("prune", "--older-than", 0)["removed"]["dagster_runs"] == 2

    site.configure(directories=None)
    retiring = site.cli("identities", "sync", "--json")
    assert retiring.json["retired"] == ["company"] and "no longer configured" in retiring.err
    assert origin(site)["retired"] and origin(site)["expired"]
    assert "Did you mean `directory:company`" in site.cli("identities", "forget", "company").err
    refused = site.cli("identities", "forget", "directory:company")
    assert refused.code == 2 and "--yes" in refused.err and origin(site)
    site.json("identities", "forget", "directory:company", "--yes")
    assert site.json("status")["origins"] == site.json("identities", "list")["identities"] == []


def test_a_directory_defined_in_python_has_an_asset_checks_and_a_trigger(entra, site):
    site.configure(directories=None)
    resource = EntraDirectory(**entra.directory(), trigger={"type": "interval", "duration": "PT1H"})
    definitions = load_pipelines(site.path, directories={"company": resource})
    dg.Definitions.validate_loadable(definitions)
    job, instance = definitions.resolve_job_def(JOB), dg.DagsterInstance.ephemeral()

    def launch(**config):
        run = job.execute_in_process(config, instance, raise_on_error=False)
        assert SECRET not in f"{instance.all_logs(run.run_id)}" and "@example.com" not in f"{run.all_events}"
        return run.success, {each.check_name for each in run.get_asset_check_evaluations() if each.passed}

    assert launch() == (True, {"memberships_fresh", "nobody_held", "no_ambiguous_names"})
    del entra.users[2:]
    entra.users[0].alias = entra.users[1].alias
    assert launch() == (False, {"memberships_fresh"})
    assert launch(allow_empty=True) == (True, {"memberships_fresh", "nobody_held"})
    fresh = dg.AssetCheckKey(dg.AssetKey("pipelines_directory_company"), "memberships_fresh")
    alone = job.get_subset(asset_selection=set(), asset_check_selection={fresh}).execute_in_process(instance=instance)
    assert [each.asset_check_key for each in alone.get_asset_check_evaluations()] == [fresh]
    event = instance.get_latest_materialization_event(dg.AssetKey("pipelines_directory_company"))
    assert event.asset_materialization.metadata["people"].value == 2
    assert SECRET not in f"{resource!r} {definitions.resources!r} {job.get_job_snapshot()}"
    assert "defines no directories" in site.cli("identities", "sync").err  # and doesn't retire what it can't see
    assert (origin(site)["retired"], origin(site)["max_age_seconds"]) == (False, 7 * 86_400)

    schedule = definitions.resolve_schedule_def(f"{JOB}_schedule")
    resources = {"pipelines_project": ProjectResource(config_path=str(site.path))}
    with (
        project_instance(site.settings) as instance,
        dg.build_schedule_context(instance, resources=resources) as context,
    ):
        assert schedule.evaluate_tick(context).run_requests
        instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED, tags={DIRECTORY_TAG: "company"})
        assert "under way" in schedule.evaluate_tick(context).skip_message
