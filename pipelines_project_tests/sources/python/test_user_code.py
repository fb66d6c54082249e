import pytest
from msgspec.structs import replace

from pipelines_project.config.sources.python import PythonSettings
from pipelines_project.model.access import Acl, Permissions
from pipelines_project.model.errors import ConfigError, PermissionsError, RecordError, UnavailableError
from pipelines_project.sources import Connector, Context, End, Fetched, Page, Record, connect
from pipelines_project_tests.sources.helpers import pages, records

NOTE = Record("17", "note.md", None, "1", Permissions.of(Acl(readers=("ann@example.com",))))


class Scripted(Connector):
    def list(self, state, sweep):
        yield self.play("listed", Page(records=[NOTE]))
        yield End()

    def fetch(self, record_id, listed=None):
        return self.play("fetched", Fetched(NOTE, b"text"))

    def play(self, step, default):
        if isinstance(answer := self.settings.options.get(step, default), Exception):
            raise answer
        return answer


@pytest.fixture
def scripted(tmp_path):
    def build(options=(), **settings):
        source = {"type": "python", "class": f"{__name__}:Scripted", "options": dict(options), **settings}
        return connect(PythonSettings.model_validate(source), Context(pipeline_key="mine", root=tmp_path))

    return build


@pytest.mark.parametrize(
    ("name", "message"),
    [("nowhere:Thing", "Can't import"), ("json:loads", "isn't a subclass"), (f"{__name__}:Connector", "abstract")],
)
def test_a_wrong_class_is_a_config_error(scripted, name, message):
    with pytest.raises(ConfigError, match=message):
        scripted(**{"class": name})


def test_globs_match_the_name_where_ids_are_opaque(scripted):
    assert list(records(scripted(include=["*.md"]))) == ["17"]
    assert not records(scripted(exclude=["*.md"]))
    assert scripted(exclude=["*.md"]).fetch("17") is None


def test_no_permissions_means_hidden_unless_the_operator_gives_them(scripted):
    options = {"listed": Page(records=[replace(NOTE, permissions=None)])}
    assert isinstance(records(scripted(options))["17"].permissions, PermissionsError)
    assert records(scripted(options, acl={"public_access": "reader"}))["17"].permissions is None


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        (Page(records=[replace(NOTE, id=17)]), "id should be str, not int"),
        (Page(records=[replace(NOTE, permissions=Acl())]), "permissions should be"),
        (Page(records=[replace(NOTE, permissions=Permissions.of(Acl(readers="ann")))]), "readers should be"),
    ],
)
def test_a_wrong_type_is_named_and_costs_that_record_alone(scripted, listed, message):
    assert message in str(records(scripted({"listed": listed}))["17"].permissions)


def test_what_is_not_a_page_is_named(scripted):
    with pytest.raises(ConfigError, match="what `list` yields"):
        pages(scripted({"listed": NOTE}))


def test_text_for_bytes_is_named(scripted):
    with pytest.raises(ConfigError, match="data should be bytes, not str"):
        scripted({"fetched": Fetched(NOTE, "text")}).fetch("17")


def test_errors_get_their_kind_and_lose_their_secrets(scripted):
    failure = ValueError("hunter2-hunter2 was refused")
    connector = scripted({"login": {"words": ["hunter2-hunter2"]}, "listed": failure, "fetched": failure})
    with pytest.raises(UnavailableError, match=r"ValueError: \*\*\* was refused"):
        pages(connector)
    with pytest.raises(RecordError, match=r"ValueError: \*\*\* was refused"):
        connector.fetch("17")
    with pytest.raises(UnavailableError, match=r"^\*\*\* is locked"):
        scripted({"fetched": UnavailableError("hunter2-hunter2 is locked")}).fetch("17")


def test_options_change_the_fingerprint_without_showing(scripted):
    first, second = (scripted({"token": token}).settings for token in ("first-token", "second-token"))
    assert first.fingerprint() != second.fingerprint()
    assert "first-token" not in f"{first!r} {first.model_dump_json()}"


@pytest.mark.parametrize(
    ("name", "details", "is_listed"),
    [
        (".env", {}, False),
        ("cache.tmp", {}, False),
        ("logo.png", {"content_type": "image/png"}, False),
        ("Upload logo.png", {"content_type": "text/plain"}, True),
        (".NET upgrade", {"title": ".NET upgrade"}, True),
    ],
)
def test_a_name_counts_only_for_a_file_and_nothing_is_dropped_uncounted(scripted, name, details, is_listed):
    (page,) = pages(scripted({"listed": Page(records=[replace(NOTE, name=name, **details)])}))
    assert (len(page.records), page.passed_over) == (is_listed, not is_listed)
