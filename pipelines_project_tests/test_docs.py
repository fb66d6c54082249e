"""The manual, against the product."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from pipelines_project import cli
from pipelines_project.config import Settings, load_settings

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]}
every_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda path: str(path.relative_to(ROOT)))


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)
    return [code for language, code in found if language in languages]


@every_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", PAGES.get(path, ""), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)], target


@every_page
def test_commands_and_their_options_exist(page):
    lines = re.findall(r"^(?:\$ )?pipelines (.*)", "".join(blocks(page, "sh", "console")), re.MULTILINE)
    for words in (shlex.split(line, comments=True) for line in lines):
        command = typer.main.get_command(cli.app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known


@every_page
def test_settings_load(page, tmp_path):
    sections = {field.alias for field in Settings.model_fields.values()}
    for code in blocks(page, "yaml"):
        given = yaml.safe_load(code)
        if given.keys() <= {"source", "trigger"}:
            given = {"pipelines": {"docs": {"source": {"type": "files", "path": "."}} | given}}
        if given.keys() <= sections:
            (tmp_path / "agent.yaml").write_text(yaml.safe_dump(given))
            assert load_settings(tmp_path / "agent.yaml").model_fields_set


def test_the_guide(tmp_path):
    page, programs = ROOT / "docs/guide.md", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PATH": programs}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    documents, people, syncing = blocks(page, "sh")
    run("bash", "-ec", documents)
    (tmp_path / "agent.yaml").write_text(*blocks(page, "yaml"))
    said = run("bash", "-ec", people + syncing)
    assert said.count("falls by a tenth") == 1 and "It is shared with: group:finance" in said
    assert [run(sys.executable, "-c", *blocks(page, "python"))] == blocks(page, "")
