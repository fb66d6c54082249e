"""Ctrl-Z, and writers that keep the lock."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from pipelines_project.store import write_lock
from pipelines_project_tests.waiting import eventually

# A command that holds a write open until it reads a line, and then writes for ever from two threads.
WRITER = """
import sys, threading
from pipelines_project import cli
from pipelines_project.cli.common import project
from pipelines_project.runtime.signals import wait_for_signals

def write(then_wait):
    with project(None) as (_, store):
        if then_wait:
            with store.write() as tx:
                tx.count_on("held")
                print("writing", flush=True)
                sys.stdin.readline()
            threading.Thread(target=write, args=[False]).start()
        while True:
            with store.write() as tx:
                tx.count_on("later")

@cli.app.command()
def hold(thread: str):
    if thread == "main":
        write(True)
    threading.Thread(target=write, args=[True]).start()
    wait_for_signals()

cli.main()
"""
# As a run that `pipelines ui` starts: it loads the definitions, and not the command line.
CHILD = """
import sys
import pipelines_project.definitions
from pipelines_project.config import load_settings
from pipelines_project.store import Store

with Store.open(load_settings()).write() as tx:
    tx.count_on("held")
    print("writing", flush=True)
    sys.stdin.readline()
sys.stdin.readline()
"""
PARENT = f"""
import os, sys
from pipelines_project import cli

@cli.app.command()
def start():
    os.execv(sys.executable, [sys.executable, "-c", {CHILD!r}])

cli.main()
"""
names_holders = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists its file locks")


@contextmanager
def writing(site, script, *arguments):
    """In a process group of its own, as a shell would start it."""
    site.json("tokens", "create", "ann")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, "-c", script, *arguments], cwd=site.root, process_group=0, **pipes) as process:
        try:
            assert process.stdout.readline() == "writing\n"
            yield process
        finally:
            process.kill()


def finish_the_write(process):
    print(file=process.stdin, flush=True)


def wait_until_stopped(process):
    eventually(lambda: process.status() == psutil.STATUS_STOPPED)


def counter(site, name):
    return sum(value for (value,) in site.sql(f"SELECT value FROM counters WHERE name = '{name}'"))


@pytest.mark.parametrize("thread", ["main", "other"])
def test_a_terminal_stop_takes_effect_between_writes(site, thread):
    with writing(site, WRITER, "hold", thread) as process:
        process.send_signal(signal.SIGTSTP)
        finish_the_write(process)
        wait_until_stopped(process)

        assert site.json("tokens", "revoke", "ann") == {"revoked": "ann"}
        assert counter(site, "held") == 1

        for _ in range(5):
            before = counter(site, "later")
            process.resume()
            eventually(lambda before=before: committed(site) > before)
            process.send_signal(signal.SIGTSTP)
            wait_until_stopped(process)


def committed(site):
    with site.store.read() as tx:
        return tx.connection.exec_driver_sql("SELECT value FROM counters WHERE name = 'later'").scalar() or 0


def test_so_does_one_of_a_run_that_a_command_started(sqlite_site):
    with writing(sqlite_site, PARENT, "start") as process:
        process.send_signal(signal.SIGTSTP)
        finish_the_write(process)
        wait_until_stopped(process)

        assert counter(sqlite_site, "held") == 1


def test_a_hosts_process_keeps_its_own_signals(sqlite_site):
    script = "import signal, pipelines_project.definitions; assert signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL"
    subprocess.run([sys.executable, "-c", script], cwd=sqlite_site.root, check=True)


@names_holders
def test_a_stopped_holder_is_named_and_a_failed_revocation_says_so(site):
    with writing(site, WRITER, "hold", "main") as process:
        process.suspend()

        result = site.cli("tokens", "revoke", "ann")

        assert result.code == 1 and "`ann` is still valid" in result.err
        assert f"process {process.pid} ({process.name()}), which is stopped" in result.err
        assert "hold main" not in result.err
    assert site.json("tokens", "revoke", "ann") == {"revoked": "ann"}


@names_holders
def test_a_running_holder_is_named_when_the_wait_is_over(site, monkeypatch):
    monkeypatch.setattr(write_lock, "PATIENCE_SECONDS", 0)
    with writing(site, WRITER, "hold", "main") as process:
        error = site.cli("tokens", "revoke", "ann").err

        assert f"process {process.pid} ({process.name()})" in error and "stopped" not in error


@names_holders
@pytest.mark.parametrize("statement", ["BEGIN IMMEDIATE", "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE"])
def test_another_program_is_named_on_sqlite(sqlite_site, statement):
    script = "import sqlite3, sys; (db := sqlite3.connect(sys.argv[1])).executescript(sys.argv[2])"
    with writing(
        sqlite_site, f"{script}; print('writing', flush=True); input()", ".pipelines/store.db", statement
    ) as other:
        other.suspend()

        assert f"process {other.pid} " in sqlite_site.cli("tokens", "revoke", "ann").err


def test_another_program_is_named_on_postgres(postgres_site, monkeypatch):
    monkeypatch.setattr(write_lock, "PATIENCE_SECONDS", 0)
    with postgres_site.store.write() as tx:
        run = tx.connection.exec_driver_sql
        run("SET LOCAL application_name = 'psql'")

        error = postgres_site.cli("tokens", "create", "ann").err

        assert f"Postgres backend {run('SELECT pg_backend_pid()').scalar()} (psql)" in error
        assert run("SHOW lock_timeout").scalar() == "0"
