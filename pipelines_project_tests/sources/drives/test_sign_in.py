"""Each way of signing in. Every address that a sign-in library could use is pointed at the fake."""

import json
import os
import subprocess
import sys

import pytest
from pydantic import ValidationError

from pipelines_project.model.errors import ConfigError, MissingExtraError, UnavailableError, describe
from pipelines_project.sources.google_drive.settings import GoogleDriveSettings
from pipelines_project.sources.sharepoint.settings import SharePointSettings
from pipelines_project.sources.testing import Replica
from pipelines_project_tests.site import COMMAND
from pipelines_project_tests.sources.drives.fake import Reply, private_pem
from pipelines_project_tests.sources.drives.fake_google import ACCOUNT
from pipelines_project_tests.sources.drives.fake_graph import FEDERATED_TOKEN, SECRET

USER = "first@example.com"
KEYLESS = {"key": None, "workloadIdentity": True}
DRIVE = {"type": "google_drive", "key": "${KEY}", "sharedDrives": ["${DRIVE}"]}
SITE = {"type": "sharepoint", "site": "${SITE}", "tenantId": "tenant", "clientId": "app", "clientSecret": "${SECRET}"}


def synced(service, **settings):
    replica = Replica(lambda: service.connector(**settings))
    replica.sync()
    return replica.contents.keys()


def test_no_usage_report_is_sent_and_tokens_are_masked(service):
    synced(service)
    sent = {name.lower() for request in service.requests for name in request.headers}
    assert not [name for name in sent if "telemetry" in name or name.startswith(("x-client", "x-goog-api"))]
    assert [describe(token) for token in service.tokens] == ["***"]


def test_an_outage_of_the_sign_in_is_not_blamed_on_a_drive(service):
    with service.failing("/token", 503), pytest.raises(UnavailableError, match=r"Can't sign in: \S+ answered 503"):
        synced(service)


def test_the_key_may_be_a_file_and_is_never_quoted(google, tmp_path):
    record_id, key = google.put("a.txt", b"Text"), google.source()["key"]
    (tmp_path / "key.json").write_text(key, encoding="utf-8-sig")
    assert synced(google, key=None, keyFile=tmp_path / "key.json") == {record_id}
    for settings in ({"key": key[:-9]}, {"key": "${KEY}"}, {"key": "[]"}, {"key": None, "keyFile": key}):
        with pytest.raises(ConfigError, match="`key") as caught:
            synced(google, **settings)
        assert "PRIVATE" not in str(caught.value)


def test_a_refused_key_and_a_missing_delegation_name_their_remedies(google):
    google.delegated = False
    with pytest.raises(ConfigError, match=r"client 1234 domain-wide delegation for the scope \S+drive.readonly"):
        synced(google, impersonate=USER)
    revoked = Reply({"error": "invalid_grant", "error_description": "Invalid JWT Signature."}, 400)
    with google.when(lambda _: True, lambda _: revoked), pytest.raises(ConfigError, match=r"Signature.*Check the key"):
        synced(google, impersonate=USER)


def test_a_federated_workload_acts_as_a_service_account_and_its_users(google, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("workload")
    federation = {
        "type": "external_account",
        "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/cluster",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": "https://sts.googleapis.com/v1/token",
        "credential_source": {"file": str(tmp_path / "token")},
    }
    (tmp_path / "federation.json").write_text(json.dumps(federation))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "federation.json"))
    for name, value in google.stand_in_for(tmp_path, "*.googleapis.com").items():
        monkeypatch.setenv(name, value)
    shared, own = google.put("a.txt", b"Text"), google.put("b.txt", b"Text", top=google.my_drive(USER))
    assert synced(google, **KEYLESS) == {shared}
    with pytest.raises(ConfigError, match="Service Account Token Creator"):
        synced(google, **KEYLESS, serviceAccount=ACCOUNT)
    google.token_creators.add("workload")
    assert synced(google, **KEYLESS, serviceAccount=ACCOUNT, users=[USER]) == {shared, own}
    assert set(google.tokens.values()) == {"workload", ACCOUNT, USER}


@pytest.mark.parametrize("is_on_google_cloud", [True, False])
def test_check_signs_in_as_the_attached_service_account_or_says_what_is_missing(google, tmp_path, is_on_google_cloud):
    google.put("a.txt", b"Text")
    config = {"embedding": {"provider": "none"}, "pipelines": {"docs": {"source": google.source(**KEYLESS)}}}
    (tmp_path / "agent.yaml").write_text(json.dumps(config))
    # google-auth reads these when it is imported, hence a new process.
    environment = os.environ | dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_IP"), google.url.partition("//")[2])
    environment |= {"GOOGLE_APPLICATION_CREDENTIALS": "", "CLOUDSDK_CONFIG": str(tmp_path)}
    environment["NO_GCE_CHECK"] = str(not is_on_google_cloud).lower()
    done = subprocess.run([*COMMAND, "check", "--json"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode == 0) == is_on_google_cloud, done.stdout + done.stderr
    assert ("lists 1 record" if is_on_google_cloud else "Attach a service account") in done.stdout


def test_a_wrong_secret_or_tenant_is_named_but_no_secret_is_quoted(graph):
    with pytest.raises(ConfigError, match=r"AADSTS7000215.*`clientSecret`") as caught:
        synced(graph, clientSecret="a-wrong-secret")
    assert "a-wrong-secret" not in str(caught.value)
    with pytest.raises(ConfigError, match="`tenantId`"):
        synced(graph, tenantId="another")


def test_an_app_may_sign_in_with_a_certificate(graph, tmp_path):
    record_id, pem = graph.put("a.txt", b"Text"), tmp_path / "app.pem"
    graph.certificate(registered := tmp_path / "registered.pem")
    public = registered.read_text().removesuffix(private_pem())
    with pytest.raises(ConfigError, match=r"No such file.*`certificateFile`"):
        synced(graph, clientSecret=None, certificateFile=pem)
    for text in (public + private_pem(), f"\ufeffBag Attributes: é\n{private_pem()}{public}".replace("\n", "\r\n")):
        pem.write_text(text, newline="")
        assert synced(graph, clientSecret=None, certificateFile=pem) == {record_id}
    for text in (public, private_pem(), ""):
        pem.write_text(text)
        with pytest.raises(ConfigError, match="certificate and its unencrypted RSA key") as caught:
            synced(graph, clientSecret=None, certificateFile=pem)
        assert private_pem().splitlines()[1] not in str(caught.value)


def test_an_app_may_sign_in_with_a_federated_token(graph, tmp_path, monkeypatch):
    record_id = graph.put("a.txt", b"Text")
    monkeypatch.delenv("AZURE_FEDERATED_TOKEN_FILE", raising=False)
    with pytest.raises(ConfigError, match="AZURE_FEDERATED_TOKEN_FILE and the app's federated"):
        synced(graph, clientSecret=None, workloadIdentity=True)
    (tmp_path / "token").write_text(f"{FEDERATED_TOKEN}\n")
    monkeypatch.setenv("AZURE_FEDERATED_TOKEN_FILE", str(tmp_path / "token"))
    assert synced(graph, clientSecret=None, workloadIdentity=True) == {record_id}


def test_a_managed_identity_needs_no_secret_and_no_tenant(graph, monkeypatch):
    monkeypatch.setenv("IDENTITY_ENDPOINT", f"{graph.url}/managed-identity")
    monkeypatch.setenv("IDENTITY_HEADER", SECRET)
    record_id, managed = graph.put("a.txt", b"Text"), {"clientSecret": None, "tenantId": None, "managedIdentity": True}
    assert synced(graph, **managed) == synced(graph, **managed, clientId=None) == {record_id}
    with pytest.raises(ConfigError, match=r"Unable to load.*has a managed identity"):
        synced(graph, **managed, clientId="another")


@pytest.mark.parametrize(
    ("model", "source", "named"),
    [
        (GoogleDriveSettings, DRIVE | {"key": None}, "`workloadIdentity: true`"),
        (GoogleDriveSettings, DRIVE | {"workloadIdentity": True}, "one of"),
        (GoogleDriveSettings, DRIVE | {"sharedDrives": []}, "`sharedDrives`"),
        (GoogleDriveSettings, DRIVE | {"serviceAccount": ACCOUNT}, "goes with"),
        (GoogleDriveSettings, DRIVE | KEYLESS | {"users": [USER]}, "need `serviceAccount`"),
        (SharePointSettings, SITE | {"clientSecret": None}, "`managedIdentity: true`"),
        (SharePointSettings, SITE | {"managedIdentity": True}, "one of"),
        (SharePointSettings, SITE | {"tenantId": None}, "`tenantId`"),
        (SharePointSettings, SITE | {"requiredGroups": ["g-1"], "acl": {"readers": [USER]}}, "`requiredGroups`"),
    ],
)
def test_incomplete_settings_say_what_to_give(model, source, named):
    with pytest.raises(ValidationError, match=named):
        model.model_validate(source)


def test_the_hashes_that_stores_hold_for_these_settings_stand():
    drive, site = GoogleDriveSettings.model_validate(DRIVE), SharePointSettings.model_validate(SITE)
    assert [drive.fingerprint(), drive.origin, site.fingerprint(), site.origin] == [
        "faf6e7308941614d673fa2f891330057",
        "6151c33bfb9acb7bdbe551fd011ea4d7",
        "cc1feff7ec2628970873f18ee3f200df",
        "c36595dabb3eef0ef5854b044c582771",
    ]


@pytest.mark.parametrize(
    ("service", "missing"),
    [("shared_drive", "google.auth"), ("shared_drive", "lxml"), ("sharepoint", "msal")],
    indirect=["service"],
)
def test_a_missing_extra_gives_the_install_command(service, missing, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("pipelines_project.sources.google_drive.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr("pipelines_project.sources.google_drive.connector", raising=False)
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[(google-drive|sharepoint)\]"'):
        service.connector()
