"""Sources as resources, pipelines defined in Python, and a team's own resources."""

from datetime import timedelta
from typing import ClassVar

import dagster as dg
import pytest

from pipelines_project.model.access import Acl, Permissions
from pipelines_project.model.errors import ConfigError
from pipelines_project.orchestration.host import load_pipelines
from pipelines_project.orchestration.resources import SourceResource
from pipelines_project.sources import Connector, End, Fetched, Page, Record
from pipelines_project.sources.files.resource import FilesSource
from pipelines_project.sources.python.resource import PythonSource
from pipelines_project.sources.s3.resource import S3Source
from pipelines_project_tests.orchestration.helpers import Sensor, failures

SECRET = "hunter2-hunter2"
TICKET = Record("7", "ticket.txt", None, "1", Permissions.of(Acl(public_access="reader")))


class Helpdesk(dg.ConfigurableResource):
    text: str
    log: ClassVar[list] = []

    def setup_for_execution(self, context):
        if self.text == "down":
            raise ConnectionError(SECRET)
        self.log.append("opened")

    def teardown_after_execution(self, context):
        self.log.append("closed")


class Tickets(Connector):
    def __init__(self, settings, context, helpdesk=None):
        super().__init__(settings, context)
        self.text = helpdesk.text if helpdesk else "Wombats make cubes."

    def list(self, state, sweep):
        yield from (Page(records=[TICKET]), End())

    def fetch(self, record_id, listed=None):
        return Fetched(TICKET, self.text.encode())


class FakeSource(SourceResource):
    def connector(self, pipeline):
        return Tickets(pipeline.config.source, None)


def label(task, helpdesk):
    return {"label": helpdesk.text}


LABELLER = {"label": {"type": "python", "function": label, "resources": ["helpdesk"]}}


def sync(defs, key, **options):
    return defs.resolve_job_def(f"{key}_sync").execute_in_process(raise_on_error=False, **options)


@pytest.mark.parametrize(
    ("source", "description"),
    [
        ({"type": "files", "path": "/srv/a`b\n![c](d)"}, "Folder `/srv/a'b ![c](d)`"),
        (
            {"type": "s3", "bucket": "b", "prefix": "hr/", "endpointUrl": f"http://u:{SECRET}@s3.test"},
            "S3 bucket `s3://b/hr/ at http://s3.test`",
        ),
        (
            {
                "type": "confluence",
                "baseUrl": "https://x.test",
                "spaceKeys": ["HR"],
                "email": "a@x.test",
                "token": SECRET,
            },
            "Confluence site `https://x.test (HR)`",
        ),
        ({"type": "box", "key": SECRET, "folderId": 12}, "Box folder `12`"),
        ({"type": "google_drive", "key": SECRET, "folders": ["1A"]}, "Google Drive `folders: 1A`"),
        (
            {
                "type": "sharepoint",
                "site": "https://x.test/hr",
                "tenantId": "t",
                "clientId": "c",
                "clientSecret": SECRET,
            },
            "SharePoint site `https://x.test/hr`",
        ),
        ({"type": "web", "url": f"https://wiki.test/?token={SECRET}"}, "Website `https://wiki.test/`"),
        ({"type": "python", "class": "notes:Notes", "options": {"key": SECRET}}, "Python connector `notes:Notes`"),
    ],
    ids=lambda value: value["type"] if isinstance(value, dict) else "",
)
def test_a_source_is_a_described_resource_that_run_config_cannot_reach(sqlite_site, source, description):
    sqlite_site.pipeline(source=source)
    defs = load_pipelines(sqlite_site.path)
    resources = defs.get_repository_def().get_top_level_resources()
    assert resources["pipelines_source_docs"].description == description
    job = defs.resolve_implicit_global_asset_job_def()
    assert SECRET not in dg.serialize_value(job.get_job_snapshot())
    for name in resources:
        for field in {"written", "config_path", "additions", "project", *source}:
            with pytest.raises(dg.DagsterInvalidConfigError):
                dg.validate_run_config(job, {"resources": {name: {"config": {field: {"env": "HOME"}}}}})


def test_the_launchpad_cannot_choose_another_pipeline_or_read_a_variable(docs):
    job = load_pipelines(docs.path).resolve_implicit_global_asset_job_def()
    for config in ({"pipeline": "other"}, {"follows": {"env": "HOME"}}, {"records": [{"env": "HOME"}]}):
        with pytest.raises(dg.DagsterInvalidConfigError):
            dg.validate_run_config(job, {"ops": {"docs__source_records": {"config": config}}})


def test_a_connector_and_an_agent_borrow_the_teams_resource(sqlite_site, monkeypatch):
    monkeypatch.setenv("TICKET_TEXT", "Printers jam.")
    Helpdesk.log.clear()
    tickets = {"source": PythonSource(class_name=Tickets, resources=["helpdesk"]), "transform": {"agent": "label"}}
    helpdesk = Helpdesk(text=dg.EnvVar("TICKET_TEXT"))
    defs = load_pipelines(
        sqlite_site.path, pipelines={"tickets": tickets}, agents=LABELLER, resources={"helpdesk": helpdesk}
    )
    assert sync(defs, "tickets").success
    assert [each["metadata"] for each in sqlite_site.search("printers")] == [{"label": "Printers jam."}]
    assert Helpdesk.log.count("opened") == Helpdesk.log.count("closed") == 3


def test_an_agents_resource_that_is_down_or_missing_stops_no_revocation(docs):
    docs.pipeline(source={"acl": {"public_access": "reader"}})
    docs.sync()
    docs.configure(agents={"label": LABELLER["label"] | {"function": f"{__name__}:label"}})
    docs.pipeline(transform={"agent": "label"})
    docs.write("c.txt", "Otters sleep.")
    (docs.docs / "a.txt").unlink()
    [message] = failures(
        sync(load_pipelines(docs.path, resources={"helpdesk": Helpdesk(text="down")}), "docs")
    ).values()
    assert "helpdesk" in message and SECRET not in message
    assert list(docs.documents("--as", "ann@example.com")) == ["b.txt"]
    assert "Pass it to `load_pipelines`" in docs.cli("sync").err


def test_only_the_dagster_project_retires_a_pipeline_defined_in_python(docs):
    sync(load_pipelines(docs.path, pipelines={"tickets": {"source": PythonSource(class_name=Tickets)}}), "tickets")
    docs.json("sync")
    assert docs.found("wombats") == ["7"]
    sync(load_pipelines(docs.path), "docs")
    assert docs.found("wombats") == []


def test_python_needs_no_file_and_takes_its_own_names_and_types(docs, monkeypatch):
    monkeypatch.chdir(docs.docs)
    pipelines = {"here": {"source": FilesSource(path=docs.docs), "max_run_time": timedelta(minutes=1)}}
    dg.Definitions.validate_loadable(load_pipelines(pipelines=pipelines))
    with pytest.raises(ConfigError, match="There is no"):
        load_pipelines("agnet.yaml", pipelines=pipelines)


def test_a_mistake_in_python_names_its_key(docs):
    source = S3Source(bucket="b", access_key_id="AKIA", secret_access_key=SECRET, prefx="hr")
    assert SECRET not in repr(source)
    for given, message in (
        ({"pipelines": {"hr": {"source": source}}}, "load_pipelines: pipelines.hr.source.prefx: .* `prefix`"),
        ({"pipelines": {"docs": {"source": source}}}, "pipelines.docs: is defined both"),
        ({"sources": {"dcos": FakeSource()}}, "no pipeline `dcos`"),
    ):
        with pytest.raises(ConfigError, match=message):
            load_pipelines(docs.path, **given)
    unset = S3Source(bucket="b", access_key_id="AKIA", secret_access_key=dg.EnvVar("NO_SUCH_KEY"))
    result = sync(load_pipelines(docs.path, pipelines={"hr": {"source": unset}}), "hr")
    assert "secret_access_key: NO_SUCH_KEY is set neither" in failures(result)["fetch_records"]


def test_a_source_is_swapped_for_a_fake(sqlite_site, instance):
    sqlite_site.pipeline(source={"type": "files", "path": "nowhere"})
    assert sync(load_pipelines(sqlite_site.path), "docs", resources={"pipelines_source_docs": FakeSource()}).success
    assert sync(load_pipelines(sqlite_site.path, sources={"docs": FakeSource()}), "docs").success
    assert sqlite_site.found("wombats") == ["7"]
    sensor = Sensor(sqlite_site, instance, sources={"docs": FakeSource()})
    assert sensor.launches() and sensor.launches() and not sensor.launches()
    assert "Can't list" not in sensor.tick.skip_message
