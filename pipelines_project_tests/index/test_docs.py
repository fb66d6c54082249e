import subprocess
import sys

from pipelines_project import Index
from pipelines_project_tests.pages import examples

# It is a script without a `__main__` guard, and a file makes it start a parser process.
THEN = """
with Index.open() as index:
    index.submit(file=b"<p>Otters</p>", title="a.html", admin=True, wait=True)
import sys
assert not {"dagster", "fastapi", "starlette"} & sys.modules.keys()
"""


def test_from_a_folder_to_a_cited_answer(sqlite_site):
    sqlite_site.path.unlink()
    sqlite_site.write("../documents/hr/expenses.md", "# Expenses\n\nClaims are paid within thirty days.")
    sqlite_site.write("../documents/otters.txt", "Otters hold hands when they sleep.")
    for command in examples("python.md", "sh")[0].splitlines():
        assert sqlite_site.cli(*command.split()[1:]).code == 0
    program = examples("python.md")[0]
    assert len(program.splitlines()) < 20
    (sqlite_site.root / "ask.py").write_text(program + THEN)
    ran = subprocess.run([sys.executable, "ask.py"], cwd=sqlite_site.root, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, examples("python.md", "")[0], "")


def test_submitting_a_chain_and_a_query_engine(sqlite_site, index, monkeypatch, capsys):
    from langchain_core.language_models import ParrotFakeChatModel
    from llama_index.core.llms import MockLLM

    monkeypatch.chdir(sqlite_site.root)
    index.submit("Lunch is a secret.", user="eve@example.com")
    _, submitting, *retrieving = examples("python.md")
    exec(submitting, {"Index": Index})
    assert capsys.readouterr().out == "Lunch (wiki/17)\n"
    for program, llm in zip(retrieving, [ParrotFakeChatModel(), MockLLM()], strict=True):  # both repeat the prompt
        exec(program, {"Index": Index, "llm": llm})
        answer = capsys.readouterr().out
        assert "Lunch (wiki/17)" in answer and "Lunch is at noon." in answer and "secret" not in answer
