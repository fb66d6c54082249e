"""A remote system held in memory, with the connector and the agents that a user would write for it."""

from dataclasses import dataclass, field
from itertools import count

from pipelines_project.agents import Output, Verdict
from pipelines_project.model.access import Acl, Permissions
from pipelines_project.model.errors import PermissionsError, UnavailableError
from pipelines_project.sources import Connector, End, Fetched, Page, Record


@dataclass
class Item:
    text: str
    version: str | None
    readers: tuple | None = ("owner@example.com",)
    """`None` when the permissions can't be read."""
    metadata: dict = field(default_factory=dict)
    name: str | None = None
    title: str | None = None
    content_type: str | None = None
    restricted_to: tuple | None = None
    acl: dict | None = None
    """In place of `readers`."""


class Shelf:
    current = None

    def __init__(self, site, **source):
        self.items, self.gaps, self.calls, self.verdicts = {}, [], [], []
        self.breaks_after = None
        self.is_provider_down = False
        self.broken = set()
        self.unfetchable = {}
        """What fetching each of these raises."""
        self.on_list = lambda: None
        self.on_verdict = lambda task: None
        self.on_call = lambda task: None
        self._versions = count(1)
        self.log = []
        self.listed, self.fetched, self.sweeps = [], [], []
        """What the connector was asked, and for each listing that reached its end, whether it was a sweep."""
        self.has_feed = "permissionSweep" in source
        Shelf.current = self
        site.configure(
            agents={name: {"type": "python", "function": f"{__name__}:{name}"} for name in ("worker", "judge")}
        )
        site.pipeline(
            source={"type": "python", "class": f"{__name__}:ShelfConnector", **source},
            transform={"agent": "worker"},
            verification={"type": "agent", "agent": "judge"},
        )

    def put(self, key, text, **details):
        before = vars(self.items[key]) if key in self.items else {}
        self.items[key] = Item(**before | {"text": text, "version": f"v{next(self._versions)}"} | details)
        self.log.append(key)

    def change(self, key, **details):
        """Without moving the watermark."""
        vars(self.items[key]).update(details)
        self.log.append(key)

    def remove(self, key):
        self.log.append(key)
        return self.items.pop(key)

    def record(self, key):
        item = self.items[key]
        acls = [Acl(readers=names) for names in (item.readers, item.restricted_to) if names is not None]
        acls[:1] = [Acl(**item.acl)] if item.acl else acls[:1]
        permissions = PermissionsError("no answer") if item.readers is None else Permissions.of(*acls)
        named = (key, item.name or key, f"shelf:{key}")
        details = {"content_type": item.content_type, "title": item.title}
        return Record(*named, item.version, permissions, {"size": len(item.text)}, item.metadata, **details)


class ShelfConnector(Connector):
    def list(self, state, sweep):
        shelf = Shelf.current
        shelf.on_list()
        keys = [*shelf.items] if sweep else shelf.log[state["cursor"] :]
        for number, key in enumerate(keys):
            if number == shelf.breaks_after:
                raise UnavailableError("the shelf fell over")
            if key not in shelf.items:
                shelf.listed.append(key)
                yield Page(deleted=[key])
            elif not any(key.startswith(gap.prefix) for gap in shelf.gaps):
                shelf.listed.append(key)
                yield Page(records=[shelf.record(key)])
        yield Page(gaps=shelf.gaps)
        shelf.sweeps.append(sweep)
        yield End(full=sweep, state={"cursor": len(shelf.log)} if shelf.has_feed else None)

    def fetch(self, record_id, listed=None):
        shelf = Shelf.current
        if record_id in shelf.unfetchable:
            raise shelf.unfetchable[record_id]
        shelf.fetched.append(record_id)
        if record_id not in shelf.items:
            return None
        return Fetched(shelf.record(record_id), shelf.items[record_id].text.encode())


def worker(task):
    shelf = Shelf.current
    shelf.on_call(task)
    if shelf.is_provider_down:
        raise UnavailableError("the provider is down")
    shelf.calls.append(task.name)
    if "BOOM" in task.text or task.name in shelf.broken:
        raise ValueError("it blew up \0 \ud800")
    return Output(fields={"words": len(task.text.split())}, discard="DISCARD" in task.text)


def judge(task):
    Shelf.current.on_verdict(task)
    Shelf.current.verdicts.append(task.name)
    return Verdict("SPAM" not in task.text, "looked for spam")
