"""OIDC bearer tokens."""

import base64
import hmac
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from oidc_provider_mock import User, run_server_in_thread

from pipelines_project.access import issuer as issuers
from pipelines_project.access.origins import read_into
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.people import Group, Person
from pipelines_project_tests.api.harness import Client, in_this_process
from pipelines_project_tests.api.signing import DISCOVERY, call_tool, post_mcp, private_key, stock, titles
from pipelines_project_tests.waiting import eventually

OID, OTHER_OID = "aaaaaaaa-0000-1111-2222-bbbbbbbbbbbb", "cccccccc-0000-1111-2222-bbbbbbbbbbbb"
ANN = {"email": "Ann@example.com", "email_verified": True}
HERS = {"public", "staff", "ann"}


@pytest.fixture
def office(sqlite_site):
    sqlite_site.ids = stock(
        sqlite_site,
        public={"public_access": "reader"},
        staff={"org_wide_access": "reader"},
        ann={"readers": ("ann@example.com",)},
        bob={"readers": ("bob@example.com", "wiki:bob")},
        finance={"group_readers": ("finance",)},
        wiki={"group_readers": ("wiki:admins",)},
    )
    return sqlite_site


def status(http, token):
    return Client(http, token).get("/api/documents").status_code


def test_a_person_signs_in_at_a_real_provider(office, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with run_server_in_thread(user_claims=[User(sub="ann-1", claims=ANN)]) as provider:
        url, client = f"http://localhost:{provider.server_port}", {"redirect_uri": "http://localhost/back"}
        with httpx.Client(base_url=url, trust_env=False) as browser:
            asked = client | {"client_id": "pipelines", "response_type": "code", "scope": "openid email"}
            back = browser.post("/oauth2/authorize", params=asked, data={"sub": "ann-1"}).headers["location"]
            grant = client | {"grant_type": "authorization_code", "code": httpx.URL(back).params["code"]}
            issued = browser.post("/oauth2/token", data=grant, auth=("pipelines", "secret")).json()
        office.configure(auth={"oidc": {"issuer": url, "audience": "pipelines"}}, access={"domains": ["example.com"]})
        with in_this_process(office) as http:
            assert "not an ID token" in Client(http, issued["id_token"]).get("/api/documents").text
        office.configure(auth={"oidc": {"idTokens": True}})
        with in_this_process(office) as http:
            assert titles(Client(http, issued["id_token"])) == HERS
            assert post_mcp(Client(http, issued["id_token"])).status_code == 401
            assert status(http, issued["access_token"]) == 401  # this provider's are opaque


def test_a_token_that_is_wrong_in_any_way_gets_401(sqlite_site, issuer, caplog):
    def encoded(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    now, (head, payload, signature) = time.time(), issuer.sign().split(".")
    public = private_key("first").public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    symmetric = encoded(b'{"alg":"HS256","kid":"first"}') + f".{payload}"
    wrong = {
        "issuer": issuer.sign(iss=f"{issuer.url}/other"),
        "part of the issuer": issuer.sign(iss=issuer.url[:-1]),
        "audience": issuer.sign(aud="pipelines-2"),
        "expired": issuer.sign(exp=now - 30),
        "early": issuer.sign(nbf=now + 300),
        **{f"no {name}": issuer.sign(**{name: None}) for name in ("iss", "aud", "exp", "sub")},
        "empty subject": issuer.sign(sub=""),
        "unsigned": jwt.encode(issuer.claims(), None, "none"),
        "public key as secret": f"{symmetric}.{encoded(hmac.digest(public, symmetric.encode(), 'sha256'))}",
        "another key": issuer.sign("second", {"kid": "first"}),
        "another kind of key": issuer.sign("curve", {"kid": "first"}),
        "its own keys": issuer.sign("second", {"jku": f"{issuer.url}/theirs"}),
        "altered": f"{head}.{issuer.sign(sub='2').split('.')[1]}.{signature}",
        "ID token": issuer.sign(scope=None, nonce="n"),
        "Keycloak's ID token": issuer.sign(typ="ID"),
        "logout": issuer.sign(events={}),
        "no JWT": "a.b",
        **{
            str(header[:20]): f"{encoded(header)}.{payload}.{signature}"
            for header in (b"[" * 20_000, b"[]", b'{"alg":["RS256"]}', b'{"alg":"RS256","kid":[]}', b"\xff")
        },
    }
    issuer.serve_for(sqlite_site)
    with in_this_process(sqlite_site) as http:
        for cause, token in wrong.items():
            for answer in (Client(http, token).get("/api/documents"), post_mcp(Client(http, token))):
                assert answer.status_code == 401 and "invalid_token" in answer.headers["www-authenticate"], cause
        right = [issuer.sign(), issuer.sign(aud=["other", "pipelines"]), issuer.sign(nonce="n", typ="Bearer")]
        right += [jwt.encode(issuer.claims(), jwt.Key.load(private_key("first"), "PS256"))]
        right += [issuer.sign(header={"typ": "at+jwt"}, scope=None, auth_time=1)]
        assert {status(http, token) for token in (*right, sqlite_site.json("tokens", "create", "ours")["token"])} == {
            200
        }
    assert issuer.paths() == [DISCOVERY, "/keys"] and payload not in caplog.text


def test_a_person_is_a_standard_caller_in_the_configured_scope(office, issuer):
    issuer.serve_for(office, scope={"agent": "support"}, requiredScopes="search")
    with in_this_process(office) as http:
        ann, bob = Client(http, issuer.sign(**ANN, roles=["admin"])), Client(http, issuer.sign(sub="2"))
        receipt = ann.queue(content="mine")
        assert ann.document(receipt)["agent_id"] == "support" and titles(ann) == set()
        assert bob.get(f"/api/documents/{receipt['id']}").status_code == 404
        for path in ("/api/pipelines", "/api/changes", "/metrics"):
            assert ann.get(path).status_code == 403
        for named in ({"as": "bob@example.com"}, {"groups": "finance"}, {"agent_id": "default"}):
            assert ann.get("/api/documents", **named).status_code == 403
        refused = post_mcp(Client(http, issuer.sign(scope="searching openid")))
        assert refused.status_code == 403 and 'error="insufficient_scope"' in refused.headers["www-authenticate"]


def test_only_a_verified_address_counts_and_no_claim_poses_as_another_name(office, issuer):
    issuer.serve_for(office)
    with in_this_process(office) as http:
        assert titles(Client(http, issuer.sign(**ANN))) == HERS
        for claims in (
            {"email": "ann@example.com"},
            ANN | {"email_verified": "false"},
            ANN | {"email": "wiki:bob"},
            ANN | {"email": "\N{KELVIN SIGN}im@example.com"},
            {"sub": "ann@example.com", "preferred_username": "ann@example.com"},
            {"sub": "wiki:bob"},
            {"groups": ["finance"]},
        ):
            assert titles(Client(http, issuer.sign(**claims))) == {"public"}, claims


def test_the_csv_can_alias_a_subject_and_groups_are_taken_by_choice(office, issuer):
    issuer.serve_for(office, groupsClaim="teams")
    name = f"#oidc:{issuer.url.removeprefix('http://')}:auth0|Bob"
    (office.root / "people.csv").write_text(f"relation,from,to\nalias,bob@example.com,{name}\n")
    office.json("identities", "import", "people.csv")
    with in_this_process(office) as http:
        bob = issuer.sign(sub="auth0|Bob", teams=["finance", "wiki:admins", 7], **ANN)
        assert titles(Client(http, bob)) == {"public", "staff", "bob", "finance"}
        assert titles(Client(http, issuer.sign(sub="auth0|bob"))) == {"public"}


def test_entra_names_a_person_by_oid_and_the_directory_wins(office, issuer):
    issuer.serve_for(office, provider="entra", groupsClaim="groups", requiredScopes=["api://pipelines/search"])
    read_into(office.store, "directory:company", [Person(OID, ["bob@example.com"])], max_age=None)
    token = {"scope": None, "scp": "search", "upn": "ann@example.com", "groups": ["finance"], **ANN}
    with in_this_process(office) as http:
        assert titles(Client(http, issuer.sign(**token, oid=OID))) == {"public", "staff", "bob"}
        assert titles(Client(http, issuer.sign(**token, oid=OTHER_OID))) == {"public", "finance"}
        overage = token | {"groups": None, "_claim_sources": {"src1": {"endpoint": f"{issuer.url}/groups"}}}
        assert titles(Client(http, issuer.sign(**overage, oid=OTHER_OID))) == {"public"}
        for changes in ({}, {"oid": "ann@example.com"}, {"oid": OID, "scp": None, "roles": ["search"]}):
            assert status(http, issuer.sign(**token | changes)) == 401
    office.configure(auth={"oidc": {"idTokens": True}})
    with in_this_process(office) as http:
        assert [status(http, issuer.sign(oid=OID, scope=None, nonce=nonce)) for nonce in ("n", None)] == [200, 401]
    assert "/groups" not in issuer.paths()


def test_google_admits_our_domains_and_our_directory(office, issuer):
    issuer.serve_for(office, provider="google", idTokens=True)
    read_into(office.store, "directory:company", [Person("22", ["bob@example.com"])])
    ours = {"scope": None, "hd": "example.com", "iss": issuer.url.removeprefix("http://"), **ANN}
    with in_this_process(office) as http:
        assert titles(Client(http, issuer.sign(**ours))) == HERS
        assert titles(Client(http, issuer.sign(**ours | {"sub": "22", "hd": None}))) == {"public", "staff", "bob"}
        assert titles(Client(http, issuer.sign(**ours | {"email": "bob@example.com"}))) == {"public"}  # handed on
        assert {status(http, issuer.sign(**ours | {"hd": hd})) for hd in (None, "elsewhere.example")} == {401}


def test_okta_names_a_person_by_uid(sqlite_site, issuer):
    issuer.serve_for(sqlite_site, provider="okta")
    with in_this_process(sqlite_site) as http:
        before, after, heir, application = (
            Client(http, issuer.sign(scope=None, scp=["search"], sub=name, uid=uid))
            for name, uid in (("ann", "00u1"), ("anna", "00u1"), ("ann", "00u2"), ("app", None))
        )
        path = f"/api/documents/{before.queue(content='mine')['id']}"
        assert [each.get(path).status_code for each in (after, heir, application)] == [200, 404, 401]


def test_leaving_a_group_being_disabled_and_revocation_hold_on_every_route(office, issuer):
    def readable(client):
        by_title = {"finance", "ann", "public"}
        found = [
            titles(client),
            {hit["title"] for hit in client.post("/api/memory/recall", json={"query": "otter"}).json()["results"]},
            {each["title"] for each in client.json("/api/documents")["documents"]},
            {each for each in by_title if client.get(f"/api/documents/{office.ids[each]}").is_success},
            {each for each in by_title if client.get(f"/api/documents/{office.ids[each]}/chunks").is_success},
            {hit["title"] for hit in call_tool(client, "search", query="otter").structured_content["results"]},
            {each["title"] for each in call_tool(client, "list_documents").structured_content["documents"]},
            {
                each
                for each in by_title
                if not call_tool(client, "read_document", document_id=office.ids[each]).is_error
            },
        ]
        (agreed,) = {frozenset(each & by_title) for each in found}
        return agreed

    issuer.serve_for(office)
    ann, nested = (
        Person(OID, ["ann@example.com"]),
        [Group("finance", groups=["payroll"]), Group("payroll", users=[OID])],
    )
    with in_this_process(office) as http:
        ours = Client(http, office.json("tokens", "create", "ann", "--as", "ann@example.com")["token"])
        clients = (ours, Client(http, issuer.sign(**ANN)))
        for directory, expected in (
            ([ann, *nested], {"finance", "ann", "public"}),
            ([ann], {"ann", "public"}),
            ([Person(OID, ann.aliases, is_disabled=True), *nested], {"public"}),
        ):
            read_into(office.store, "directory:company", directory)
            assert [readable(client) for client in clients] == [expected] * 2
        assert [client.submit(content="more").status_code for client in clients] == [403, 403]
        office.json("tokens", "revoke", "ann")
        for path, methods in http.get("/openapi.json").json()["paths"].items():
            assert path == "/health" or {ours.request(method, path).status_code for method in methods} == {401}
        assert post_mcp(ours).status_code == 401


def test_keys_follow_the_issuer_at_a_bounded_rate(sqlite_site, issuer, monkeypatch):
    issuer.serve_for(sqlite_site)
    monkeypatch.setattr(issuers, "PAUSE_SECONDS", 600)
    with in_this_process(sqlite_site) as http:
        assert status(http, issuer.sign()) == 200
        issuer.publish("first", "curve")
        assert {status(http, issuer.sign("curve")) for _ in range(5)} == {401} and len(issuer.requests) == 2
        monkeypatch.setattr(issuers, "PAUSE_SECONDS", 0)
        assert status(http, issuer.sign("curve")) == 200
        issuer.publish("curve")
        monkeypatch.setattr(issuers, "FRESH_SECONDS", 0)
        assert eventually(lambda: status(http, issuer.sign()) == 401)
        issuer.routes[DISCOVERY] = (500, {}, b"")
        assert [status(http, issuer.sign(key)) for key in ("first", "curve")] == [401, 200]
        monkeypatch.setattr(issuers, "TRUSTED_SECONDS", 0)
        assert status(http, issuer.sign("curve")) == 503


def test_an_issuer_that_hangs_or_misbehaves_admits_nobody_and_holds_up_nobody_else(
    sqlite_site, issuer, monkeypatch, caplog
):
    issuer.serve_for(sqlite_site)
    ours, released = sqlite_site.json("tokens", "create", "ours")["token"], threading.Event()
    issuer.routes[DISCOVERY] = lambda _: released.wait(60) and (200, {}, b"<html>")
    with in_this_process(sqlite_site) as http, ThreadPoolExecutor(8) as threads:
        waiting = [threads.submit(status, http, issuer.sign()) for _ in range(8)]
        eventually(lambda: issuer.requests)
        assert status(http, ours) == 200
        released.set()
        assert {each.result() for each in waiting} == {503} and len(issuer.requests) == 1
        monkeypatch.setattr(issuers, "PAUSE_SECONDS", 0)
        issuer.routes["/moved"] = (302, {"Location": "/keys"}, b"")
        for changes in ({"issuer": f"{issuer.url}/"}, {"jwks_uri": None}, {"jwks_uri": f"{issuer.url}/moved"}):
            issuer.describe(**changes)
            assert status(http, issuer.sign()) == 503
        issuer.describe()
        assert status(http, issuer.sign()) == 200
    assert "auth.oidc.issuer should equal" in caplog.text


@pytest.mark.parametrize(
    ("oidc", "cause"),
    [
        ({"issuer": "http://login.example.com"}, "https://"),
        ({"issuer": "https://me:secret@login.example.com"}, "without a user"),
        ({"issuer": "https://login.microsoftonline.com/common/v2.0"}, "your own tenant"),
        ({"issuer": "https://accounts.google.com"}, "idTokens: true"),
        ({"audience": []}, "audience"),
        ({"requiredScopes": ['a"b']}, "requiredScopes"),
    ],
)
def test_settings_that_are_unsafe_or_cannot_work_are_refused(sqlite_site, oidc, cause):
    sqlite_site.configure(auth={"oidc": {"issuer": "https://login.example.com", "audience": "pipelines"} | oidc})
    with pytest.raises(ConfigError, match=cause):
        _ = sqlite_site.settings


def test_only_the_server_needs_the_sections_variables(sqlite_site):
    sqlite_site.configure(auth={"oidc": {"issuer": "${UNSET_ISSUER}", "audience": "pipelines"}})
    assert sqlite_site.json("audit")["events"] == []
    assert "UNSET_ISSUER is set neither" in sqlite_site.cli("serve", "--port", 0).err
