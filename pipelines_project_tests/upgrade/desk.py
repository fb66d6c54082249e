"""A help desk with a change feed, and agents that log their calls, as a user of the release would write them.

Both versions import this, in different processes, so its state is in files of the project's folder.
"""

import json
import os
import signal
from pathlib import Path

from pipelines_project.agents import Output, Verdict
from pipelines_project.model.access import Acl, Permissions
from pipelines_project.model.errors import PermissionsError, UnavailableError
from pipelines_project.sources import Connector, End, Fetched, Page, Record


class Desk:
    def __init__(self, root):
        self.path = root / "desk.json"

    def history(self):
        """Each change: a ticket's id, and its new state or `None`."""
        return json.loads(self.path.read_text()) if self.path.exists() else []

    def tickets(self):
        return {key: ticket for key, ticket in dict(self.history()).items() if ticket}

    def put(self, key, **details):
        """With no details, this moves the watermark alone."""
        self.change(key, version=f"v{len(self.history())}", **details)

    def change(self, key, **details):
        self._note(key, self.tickets().get(key, {"acl": {"readers": ["ann@example.com"]}}) | details)

    def remove(self, key):
        self._note(key, None)

    def _note(self, key, ticket):
        self.path.write_text(json.dumps([*self.history(), (key, ticket)]))


class DeskConnector(Connector):
    def list(self, state, sweep):
        desk = Desk(self.context.root)
        history, tickets = desk.history(), desk.tickets()
        keys = tickets if sweep else dict(history[state["cursor"] :])
        records = [_record(key, tickets[key]) for key in keys if key in tickets]
        yield Page(records=records, deleted=[key for key in keys if key not in tickets])
        yield End(full=sweep, state={"cursor": len(history)})

    def fetch(self, record_id, listed=None):
        if (ticket := Desk(self.context.root).tickets().get(record_id)) is None:
            return None
        if ticket["text"] is None:
            raise OSError("the attachment is missing")
        return Fetched(_record(record_id, ticket), ticket["text"].encode())


def _record(key, ticket):
    acl = ticket["acl"] and Acl(**{role: tuple(names) for role, names in ticket["acl"].items()})
    permissions = Permissions.of(acl) if acl else PermissionsError("no answer")
    return Record(key, key, f"desk:{key}", ticket["version"], permissions, {}, {"queue": "help"}, ticket.get("type"))


def _log(role, task):
    with open("calls.log", "a") as log:
        print(role, task.name, file=log)


def triage(task):
    _log("worker", task)
    return Output(fields={"words": len(task.text.split())}, discard="DISCARD" in task.text)


def redact(task):
    """Like a model, it words its answer differently when it is asked again later."""
    _log("worker", task)
    if "BOOM" in task.text:
        raise ValueError("it blew up")
    text = f"{task.text.replace('SECRET', 'removed')} Edition {len(Desk(Path()).history())}."
    return Output(fields={"redacted": True}, text=text)


def review(task):
    if Path("outage").exists():
        raise UnavailableError("the provider is down")
    if Path("power-cut").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    _log("judge", task)
    is_against_the_source = task.output.text is None or task.text != task.output.text
    return Verdict(is_against_the_source and "SPAM" not in task.text, "looked for spam")
