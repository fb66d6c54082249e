"""A real OpenSearch on loopback, started as cheaply as it can be."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from pipelines_project_tests import needs
from pipelines_project_tests.waiting import eventually

MODULES = ("transport-netty4", "reindex", "lang-painless")
JVM = "-Xms256m -Xmx256m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -javaagent:agent/opensearch-agent.jar"


@contextmanager
def running():
    """Java is run directly, since the start script would first run it five times more."""
    program = Path(needs.program("opensearch"))
    installed = program.resolve().parents[1]
    with TemporaryDirectory(prefix="opensearch-", dir="/tmp") as folder:
        home = Path(folder)
        for name in ("config", *(f"modules/{each}" for each in MODULES)):
            shutil.copytree(installed / name, home / name)
        for name in ("lib", "agent", "bin"):
            (home / name).symlink_to(installed / name)
        for name in ("plugins", "logs", "tmp"):
            (home / name).mkdir()
        if user := "nobody" if os.getuid() == 0 else None:  # it refuses to run as root
            for path in (home, *home.rglob("*")):
                if not path.is_symlink():
                    shutil.chown(path, user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": 0,
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        paths = {"opensearch.path.home": home, "opensearch.path.conf": home / "config", "java.io.tmpdir": home / "tmp"}
        command = [shutil.which("java", path=program.parent) or "java", *JVM.split()]
        command += [f"-D{name}={path}" for name, path in paths.items()]
        command += ["-Dopensearch.distribution.type=tar", "-cp", f"{installed}/lib/*"]
        command += ["org.opensearch.bootstrap.OpenSearch", *(f"-E{name}={each}" for name, each in settings.items())]
        with (log := home / "output").open("w") as output:
            server = subprocess.Popen(
                command, cwd=home, user=user, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http:

                def is_up():
                    assert server.poll() is None, log.read_text()[-3000:]
                    with suppress(httpx.TransportError):
                        return http.get("/_cluster/health", params={"wait_for_status": "yellow"}).is_success

                eventually(is_up, 180)
                yield http
        finally:
            server.kill()
            server.wait()
