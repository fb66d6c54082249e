"""The examples of the pages on agents and embedding, run as they stand there."""

import runpy
import shlex
import sys
from contextlib import closing

import pytest
import yaml

from pipelines_project_tests.agents.model_server import ModelServer, Reply
from pipelines_project_tests.test_docs import ROOT, blocks

SOME_RECORDS_FAILED = 3


def example(language, holding, page="agents.md"):
    [code] = [code for code in blocks(ROOT / "docs" / page, language) if holding in code]
    return code


def run_commands(site, script):
    """What each command printed, by its first word."""
    printed = {}
    for line in script.splitlines():
        _, *words = shlex.split(line, comments=True)
        result = site.cli(*words)
        assert result.code in (0, SOME_RECORDS_FAILED), result.err
        printed[words[0]] = result.out
    return printed


def adopt(site, settings):
    """Takes the page's settings, with its one pipeline reading the site's folder."""
    given = yaml.safe_load(settings)
    [pipeline] = given["pipelines"].values()
    pipeline["source"]["path"] = "docs"
    site.configure(pipelines=None)
    site.configure(**given)


@pytest.fixture
def project(sqlite_site, monkeypatch):
    functions = [example("python", f"def {name}") for name in ("read_invoice", "redact", "customer_name")]
    (sqlite_site.root / "my_agents.py").write_text("\n\n".join(functions))
    monkeypatch.syspath_prepend(sqlite_site.root)
    yield sqlite_site
    sys.modules.pop("my_agents", None)


@pytest.fixture
def model(project):
    """The server of the page's LLM agents."""
    with closing(ModelServer()) as server:
        adopt(project, example("yaml", "classify:").replace("http://127.0.0.1:8080", server.url))
        yield server


def test_classifying_with_an_llm(project, model):
    def answer(call):
        if call.is_judge:
            return {"success": "Unsigned" not in call.text, "reason": "A draft"}
        return {"kind": "letter" if "Dear" in call.text else "contract"}

    model.script = answer
    for name, start in {"lease.txt": "Lease", "letter.txt": "Dear tenant", "draft.txt": "Unsigned"}.items():
        project.write(name, f"{start}: the notice period is a month.")
    said = run_commands(project, example("sh", "--dry-run").replace("lease.pdf", "lease.txt"))
    assert "lease.txt" in said["search"] and "letter.txt" not in said["search"]
    assert "draft.txt" in said["dead-letters"] and "lease.txt" not in said["dead-letters"]
    assert '"kind": "contract"' in said["sessions"]


def test_a_redactor_a_tool_and_a_condition(project, model):
    def answer(call):
        if call.body["messages"][-1]["role"] != "tool":
            return Reply({"number": 7}, tool="customer_name")
        return {"kind": "invoice" if call.body["messages"][-1]["content"] == "Example Ltd" else "other"}

    model.script = answer
    redact, tools = {"type": "python", "function": "my_agents:redact"}, ["my_agents:customer_name"]
    project.configure(agents={"redact": redact, "classify": {"tools": tools}})
    project.pipeline("library", **yaml.safe_load(example("yaml", "[redact,") + example("yaml", "type: condition")))
    project.write("bill.txt", "Customer 7 pays for desks, says ann@example.com")
    project.write("short.txt", "Desks")
    project.sync("library")
    [found] = project.search("desks", "--where", "kind=invoice")
    assert found["content"] == "Customer 7 pays for desks, says [address]"
    assert not any("ann@" in str(call.body) for call in model.calls)
    assert list(project.dead_letters()) == ["short.txt"]


def test_agents_in_python(project):
    adopt(project, example("yaml", "read_invoice"))
    for name, text in {"fair.txt": "Total: 42", "wild.txt": "Total: 2000000", "memo.txt": "No total"}.items():
        project.write(name, text)
    project.sync("billing")
    assert project.found("total") == project.found("total", "--where", "total=42") == ["fair.txt"]
    [(name, letter)] = project.dead_letters().items()
    assert name == "wild.txt" and "Totals stay below a million" in letter["error_message"]


def test_the_test_helpers(project):
    (path := project.root / "test_my_agents.py").write_text(example("python", "run_worker"))
    [pages_test] = [value for name, value in runpy.run_path(str(path)).items() if name.startswith("test_")]
    pages_test()


def test_an_embedding_server(sqlite_site, embeddings):
    sqlite_site.write("leave.txt", "Parental leave")
    sqlite_site.sync()
    settings = yaml.safe_load(example("yaml", "queryPrefix", "embedding.md"))["embedding"]
    sqlite_site.configure(embedding=settings | {"baseUrl": f"{embeddings.url}/v1"})
    run_commands(sqlite_site, example("sh", "reembed", "embedding.md"))
    assert sqlite_site.found("leave") == ["leave.txt"]
    assert {"search_document: Parental leave", "search_query: leave"} <= {*embeddings.texts(settings["model"])}
