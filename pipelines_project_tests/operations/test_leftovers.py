"""What an interrupted back-up or export leaves, and what a restore brings back."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from pipelines_project_tests.waiting import eventually

# The real command, which waits for a line once it has written its files and before it moves them into place.
PAUSED = """
import select, signal, sys
from pipelines_project import cli

for number in (signal.SIGTERM, signal.SIGHUP):  # tests that run in the background hand these down ignored
    signal.signal(number, signal.SIG_DFL)

def pause(event, arguments):
    if event == "os.rename" and ".partial-" in str(arguments[0]):
        print("written", flush=True)
        while not select.select([sys.stdin], [], [], 0.1)[0]:  # a read would miss a signal that came just before it
            pass
        sys.stdin.readline()

sys.addaudithook(pause)
cli.main()
"""
COMMANDS = [("backup", "out/monday.db"), ("export", "out")]


@contextmanager
def paused(site, *arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, "-c", PAUSED, *arguments], cwd=site.root, **pipes) as process:
        assert process.stdout.readline() == "written\n"
        assert leftovers(site)
        yield process


def leftovers(site):
    return list(site.root.glob("out/.partial-*"))


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_terminated_command_cleans_up_before_it_ends(sqlite_site, command, number):
    with paused(sqlite_site, *command) as process:
        process.send_signal(number)
        process.wait(60)

        assert (list(sqlite_site.root.glob("out/*")), process.returncode) == ([], 128 + number)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_killed_command_leaves_nothing(sqlite_site, command):
    with paused(sqlite_site, *command) as process:
        process.kill()

    eventually(lambda: not leftovers(sqlite_site), 20)


@pytest.mark.parametrize("later", [("backup",), ("export", "elsewhere"), ("prune",), ("purge", "--document", "absent")])
def test_what_a_power_cut_leaves_goes_with_the_next_upkeep(sqlite_site, later):
    site = sqlite_site
    with paused(site, "backup", "out/dead.db") as process:
        for each in (*process.children(), process):
            each.kill()
    (dead,) = leftovers(site)
    (unrelated := site.root / "out/.partial-theirs").mkdir()
    (unnoted := site.root / ".pipelines/backups/.partial-old").mkdir(parents=True)

    site.cli(*later)

    assert (dead.exists(), unnoted.exists(), unrelated.exists()) == (False, False, True)


def test_a_live_back_up_is_left_alone(sqlite_site):
    with paused(sqlite_site, "backup", "out/live.db") as process:
        sqlite_site.json("backup", "out/other.db")
        process.communicate("\n")

    assert process.returncode == 0
    assert sorted(file.name for file in sqlite_site.root.glob("out/*")) == ["live.db", "other.db"]


def test_a_restore_lists_the_tokens_that_it_made_valid(site):
    for name in ("leaked", "retired"):
        site.json("tokens", "create", name, "--as", "ann@example.com")
    site.json("tokens", "revoke", "retired")
    site.json("backup", "monday.db")
    site.json("tokens", "revoke", "leaked")

    site.configure(store={"url": "sqlite:///one.db"})
    assert [token["name"] for token in site.json("restore", "monday.db")["tokens"]] == ["leaked"]
    site.configure(store={"url": "sqlite:///two.db"})
    told = site.cli("restore", "monday.db").out
    assert "leaked" in told and "retired" not in told and "pipelines tokens revoke" in told
