"""The manual's examples that no other test runs, taken from their pages."""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import mcp
import pytest
import yaml

from pipelines_project_tests import needs
from pipelines_project_tests.access.company import Team, User
from pipelines_project_tests.access.conftest import clock, entra  # noqa: F401
from pipelines_project_tests.api.signing import Issuer, stock
from pipelines_project_tests.pages import examples
from pipelines_project_tests.waiting import eventually

ANN = "ann@example.com"


@pytest.fixture
def site(sqlite_site, monkeypatch):
    monkeypatch.chdir(sqlite_site.root)
    return sqlite_site


def example(page, language, holding):
    [code] = [code for code in examples(page, language) if holding in code]
    return code


def run(site, code):
    """What each of the example's commands printed. Exit code 3 only tells of dead letters."""
    lines = re.findall(r"^(?:\$ )?pipelines (.*)", code, re.MULTILINE)
    results = [site.cli(*shlex.split(line, comments=True)) for line in lines]
    assert {each.code for each in results} <= {0, 3}, results
    return [each.out for each in results]


def shown(console):
    return console.partition("\n")[2]


@contextmanager
def serving(site):
    """Gives a function that runs a shell example against `pipelines serve`, and returns each curl's answer."""
    needs.program("curl")

    def shell(code, **variables):
        script = 'curl() { command curl -sS --noproxy "*" --fail-with-body "$@"; echo; }\n' + code
        command = ["bash", "-ec", script.replace("localhost:3850", shell.address)]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    with site.spawn("serve", "--port", 0, stderr=None) as server:
        try:
            shell.address = next(found[1] for line in server.stdout if (found := re.search(r"http://(\S+)", line)))
            yield shell
        finally:
            server.terminate()


def found(answer, field="title"):
    return sorted(each[field] for each in answer["results"])


def test_syncing(site, embeddings):
    site.configure(embedding=embeddings.settings("model"))
    for name, text in {"guides/setup.md": "Install it.", "faq.md": "Ask us.", "report.pdf": "%PDF-1.4 cut"}.items():
        site.write(name, text)
    first, letters, sessions, renaming = examples("syncing.md", "console")
    assert run(site, first) == [shown(first)]
    listed, _, retried, dismissed = run(site, letters)
    assert "report.pdf" in listed and re.search("completed +2 +1 +0 +1", retried) and dismissed == "Dismissed 1.\n"
    assert "pipeline_transform  succeeded" in run(site, sessions)[0]
    assert len(site.documents()) == 2
    run(site, renaming)
    assert site.documents() == {}


def test_the_first_configuration_and_commands(site):
    site.write("expenses.md", "Expenses are repaid within thirty days.")
    site.write("drafts/expenses.md", "Expenses may never be repaid.")
    site.path.write_text(examples("configuration.md", "yaml")[0] + "embedding: {provider: none}")
    *_, answer = run(site, *examples("commands.md", "sh"))
    assert found(json.loads(answer), "source_record_id") == ["expenses.md"]


def test_submitting_and_replacing_over_http(site):
    (site.root / "handbook.md").write_text("Lunch is free.")
    first, replacing = example("api.md", "sh", "AUTH="), example("api.md", "sh", "at one")
    signing_in, *_, search = first.splitlines(keepends=True)
    with serving(site) as shell:

        def finds(*texts):
            return eventually(lambda: found(*shell(signing_in + search), "content") == [*texts])

        text, upload, _ = shell(first)
        assert (text["status"], upload["files"][0]["fileName"]) == ("queued", "handbook.md")
        assert finds("Lunch is at noon.", "Lunch is free.")
        [receipt] = shell(signing_in + replacing)
        assert (receipt["id"], receipt["replaced"]) == (text["id"], True)
        assert finds("Lunch is at one.", "Lunch is free.")


def test_identities_and_explain(site):
    site.pipeline(source={"acl": {"group_readers": ["engineering@example.com"]}})
    site.write("plans/roadmap.md", "# Roadmap\n\nThe budget grows.")
    site.sync()
    search = example("access.md", "sh", "pipelines search")
    assert "Roadmap" not in run(site, search)[0]
    (site.root / "people.csv").write_text(*examples("access.md", "csv"))
    site.json("identities", "import", "people.csv")
    assert "Roadmap" in run(site, search)[0]
    [explain], varying = examples("access.md", "console"), re.compile(r"\(.*\)|read (\d+ \w+ ago|just now)")
    assert varying.sub("", *run(site, explain)) == varying.sub("", shown(explain))


def test_tokens_sign_in_mcp_over_http_and_the_audit_log(site):
    ids = stock(
        site,
        **{
            "own budget": {"readers": (ANN,)},
            "finance budget": {"group_readers": ("finance",)},
            "board budget": {"group_readers": ("board",)},
        },
    )
    _, delegate, *_, revoked = run(site, example("access.md", "sh", "tokens create"))
    assert revoked == "Revoked ann.\n"
    [client] = json.loads(example("mcp.md", "json", "http"))["mcpServers"].values()
    site.configure(**yaml.safe_load(examples("sign-in.md", "yaml")[0]))
    with Issuer() as issuer:
        site.configure(auth={"oidc": {"issuer": issuer.url}})
        token = issuer.sign(email=ANN, email_verified=True)
        with serving(site) as shell:
            answers = shell(example("access.md", "sh", "curl"), AUTH=f"Authorization: Bearer {delegate.strip()}")
            assert [*map(found, answers)] == [["finance budget", "own budget"]] * 2
            assert found(*shell(*examples("sign-in.md", "sh"), ACCESS_TOKEN=token)) == ["own budget"]
            call = {"name": "search", "arguments": {"query": "budget"}}
            answer = httpx.post(
                client["url"].replace("https://search.example.com", f"http://{shell.address}"),
                headers={name: value.replace("pipelines_...", token) for name, value in client["headers"].items()},
                json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
                trust_env=False,
            )
            assert found(answer.json()["result"]["structuredContent"]) == ["own budget"]
    by_user, by_document = run(site, examples("audit.md", "sh")[0].replace("ID", ids["finance budget"]))
    assert by_user.count("search") == 4
    assert [each["token"] for each in json.loads(by_document)["events"]] == ["chatbot"] * 2


def test_mcp_on_standard_input_and_output(site):
    stock(site, hers={"readers": (ANN,)}, his={"readers": ("bob@example.com",)})
    written = example("mcp.md", "json", "command").replace("/srv/index/.venv/bin", str(Path(sys.executable).parent))
    [server] = json.loads(written.replace("/srv/index", str(site.root)))["mcpServers"].values()

    async def converse():
        async with mcp.Client(mcp.StdioServerParameters(**server, env=dict(os.environ))) as client:
            return await client.call_tool("search", {"query": "otter"})

    assert found(asyncio.run(converse()).structured_content) == ["hers"]


def test_directories(entra, site):  # noqa: F811
    entra.users = [User("ann")]
    entra.teams = [Team("finance", list(entra.users))]
    stock(site, **{f"{name} budget": {"group_readers": (f"{name}@example.com",)} for name in ("finance", "board")})
    first, confirming = examples("directories.md", "sh")
    *_, answer = run(site, first)
    assert "finance budget" in answer and "board" not in answer
    entra.users, entra.teams = [], []
    run(site, confirming)
    assert site.found("budget", "--as", ANN) == []
    site.configure(directories=None)
    exec(*examples("directories.md"), names := {})
    assert names["defs"].resolve_job_def("pipelines_identities_company")


def test_querying_a_target_as_a_user(site, embeddings, tmp_path):
    from qdrant_client import QdrantClient

    target = {"type": "qdrant", "path": str(tmp_path), "collection": "handbook"}
    site.configure(embedding=embeddings.settings("model"), targets={"vectors": target})
    site.write("a.txt", "Nobody else may read this.", mode=0o600)
    stock(site, hers={"readers": (ANN,)}, his={"readers": ("bob@example.com",)})
    assert all("vectors" in said for said in run(site, *examples("targets.md", "sh")))
    # Only the Qdrant half runs, with the fake model's size.
    imports, _, query = example("targets.md", "python", "query_points").replace("384", "64").split("\n\n")
    *filtering, asking = query.splitlines()
    with closing(QdrantClient(path=str(tmp_path))) as qdrant:
        exec("\n".join([imports, *filtering]), names := {"qdrant": qdrant, "query_vector": [1.0] * 64})
        assert [each.payload["title"] for each in eval(asking, names).points] == ["hers"]
    exec(example("targets.md", "python", "filter_in").replace('"search"', '"vectors"'), server := {})
    server["store"].close()
    assert server["allowed"] == names["allowed"]
