"""What a user did with the release. It leaves something in every state that a store can hold."""

import os
import pwd
import signal

from pipelines_project_tests.api.harness import Client
from pipelines_project_tests.upgrade import desk
from pipelines_project_tests.upgrade.desk import Desk

ANN, BOB, EVE = "ann@example.com", "bob@example.com", "eve@elsewhere.example"
LONG_GROUP = "İ" * 200  # twice as long in lower case, so that it is now stored shortened
LONG_ID = "thread-" * 80
HANDBOOK = "The harbour handbook. " + " ".join(f"Rule {number} concerns berth {number * 7}." for number in range(120))


def configure(site, embeddings):
    agents = {
        name: {"type": "python", "function": f"{desk.__name__}:{name}"} for name in ("triage", "redact", "review")
    }
    site.configure(agents=agents, embedding=embeddings.settings("small"), access={"domains": ["example.com"]})
    verification = {"type": "agent", "agent": "review"}
    site.pipeline(source={"path": str(site.docs)}, transform={"agent": "triage"}, verification=verification)
    feed = {"type": "python", "class": f"{desk.__name__}:DeskConnector", "permissionSweep": "P1D"}
    site.pipeline("desk", source=feed, transform={"agent": "redact"}, verification=verification)


def admit_people(site):
    """Returns each one's token."""
    rows = [
        "relation,from,to",
        f"alias,{ANN},docs:{pwd.getpwuid(os.getuid()).pw_name}",
        f"member,{BOB},pilots",
        "subgroup,pilots,crew",
        f"member,{EVE},{LONG_GROUP}",
    ]
    (site.root / "people.csv").write_text("\n".join(rows))
    site.json("identities", "import", "people.csv")
    rights = {"ann": ["--as", ANN], "bob": ["--as", BOB], "eve": ["--as", EVE], "revoked": ["--as", ANN]}
    tokens = {name: site.json("tokens", "create", name, *options)["token"] for name, options in rights.items()}
    site.json("tokens", "revoke", "revoked")
    return tokens


def sync_files(site):
    site.write("handbook.txt", HANDBOOK)
    site.write("tides.md", "# Tides\n\nThe harbour floods at noon.")
    site.write("private.txt", "The harbour master's wages.", 0o600)
    site.write("junk.txt", "DISCARD this harbour flyer.")
    site.write("withdrawn.txt", "A harbour notice that was withdrawn.")
    site.write("left.txt", "A harbour chart that was moved away.")
    _sync(site, "docs", 0)
    _delete(site, "withdrawn.txt")
    (site.docs / "left.txt").unlink()
    _sync(site, "docs", 0)
    site.json("dead-letters", "add", "docs", "--record", "tides.md", "--message", "Check the times")
    site.write("interrupted.txt", "A harbour memo whose judge was away.")
    _sync(site, "docs", 1, during="outage")


def sync_desk(site):
    tickets = Desk(site.root)
    tickets.put("plain", text="The harbour gate code is SECRET.")
    tickets.put("page.html", text="<title>Fees</title><p>The harbour fee is SECRET.</p>", type="text/html")
    tickets.put("typed", text="A harbour ticket with a type.", type="text/plain")
    tickets.put("typed-withdrawn", text="A harbour complaint that was withdrawn.", type="text/plain")
    tickets.put("crew", text="The harbour rota.", acl={"group_readers": ["crew"]})
    tickets.put(LONG_ID, text="A long harbour thread.", acl={"group_readers": [LONG_GROUP]})
    tickets.put("contract", text="The first harbour contract.", acl={"editors": [ANN], "readers": [BOB]})
    tickets.put("lease", text="The first harbour lease.", acl={"editors": [ANN], "readers": [BOB]})
    tickets.put("hidden", text="A harbour report.")
    tickets.put("never-readable", text="A harbour rumour.", acl=None)
    tickets.put("parked", text="BOOM")
    tickets.put("unfetchable", text=None)
    _sync(site, "desk", 3)
    _delete(site, "typed-withdrawn")
    tickets.change("hidden", acl=None)
    _sync(site, "desk", 3)
    tickets.put("contract", text="The second harbour contract, with SPAM.", acl={"editors": [BOB, EVE]})
    tickets.put("lease", text="The second harbour lease, with SPAM.", acl={"readers": [ANN, EVE]})
    _sync(site, "desk", 3)
    tickets.put("unjudged", text="The harbour safe's code is SECRET.")
    _sync(site, "desk", -signal.SIGKILL, during="power-cut")


def submit_documents(site, http, tokens):
    """Returns their receipts."""
    ann = Client(http, tokens["ann"])
    receipts = {
        "done": ann.queue(title="done", content="A harbour diary.", acl={"readers": [BOB]}, metadata={"year": 2026}),
        "deleted": ann.queue(title="deleted", content="A harbour secret."),
    }
    assert site.cli("worker", "--once").code == 0
    assert ann.delete(receipts["deleted"]).status_code == 200
    return receipts | {"queued": ann.queue(title="queued", content="A harbour postcard.")}


def _sync(site, key, expected_code, during="fair-weather"):
    (trouble := site.root / during).touch()
    result = site.cli("sync", key)
    trouble.unlink()
    assert result.code == expected_code, result


def _delete(site, record_id):
    site.json("documents", "delete", site.documents()[record_id]["id"], "--reason", "Withdrawn")
