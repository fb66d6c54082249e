"""What the two fake deployments share: a wiki that a test changes, its faults, and a server on loopback."""

import json
import re
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

from pipelines_project.sources import Context, connect
from pipelines_project.sources.confluence.settings import ConfluenceSettings
from pipelines_project.sources.testing import Harness
from pipelines_project_tests.net.server import Server

TOKEN = "a-secret-token"
READ = frozenset({"read/space"})
OWNER, READER = ("user", "owner"), ("user", "reader")
ANONYMOUS, LICENSED = ("class", "anonymous-users"), ("class", "all-licensed-users")


@dataclass
class User:
    email: str | None
    is_active: bool = True
    is_guest: bool = False


@dataclass(eq=False)
class Item:
    id: str
    kind: str
    title: str
    space: str
    parent: Item | None = None
    body: str | bytes = "<p>A heron</p>"
    view: list | None = None
    """Pairs of "user" or "group", and an id."""
    edit: list | None = None
    version: int = 1
    status: str = "current"
    is_hidden: bool = False
    """From the connector's account."""

    @property
    def ancestors(self):
        return [*self.parent.ancestors, self.parent] if self.parent else []


@dataclass
class Fault:
    pattern: str
    reply: tuple
    times: float
    met: list = field(default_factory=list)


class Refusal(Exception):
    pass


def route(pattern):
    def mark(method):
        method.pattern = re.compile(pattern)
        return method

    return mark


class Wiki(Harness):
    """Members of the group `staff` may use the site."""

    page_size = 3

    def __init__(self):
        self._stack = ExitStack()
        self.server, self.media = self._stack.enter_context(Server()), self._stack.enter_context(Server())
        self.server.default = self._answer
        self._routes = [getattr(self, name) for name, each in vars(type(self)).items() if hasattr(each, "pattern")]
        self._ids, self._files, self._folders = count(100), {}, {}
        self.reset()

    def reset(self):
        self.users = {name: User(f"{name}@example.com") for name in ("owner", "reader")}
        self.groups = {"staff": [OWNER, READER]}
        self.spaces = {"HR": {("group", "staff"): READ}}
        self.items, self.faults = {}, []
        self.admits_anonymous = self.has_empty_pages = False
        self.token, self.biggest_page, self.downloaded, self.empty_pages = TOKEN, 1000, 0, 0

    def close(self):
        self._stack.close()

    def add(self, title, parent=None, kind="page", **facts):
        item_id = ("att" if kind == "attachment" else "") + str(next(self._ids))
        space = parent.space if parent else facts.pop("space", "HR")
        item = self.items[item_id] = Item(item_id, kind, title, space, parent, **facts)
        return item

    def attach(self, name, container, body=b"A heron"):
        return self.add(name, container, "attachment", body=body)

    def open(self, **settings):
        return connect(ConfluenceSettings(**self.source(**settings)), Context(pipeline_key="docs", root=Path()))

    @contextmanager
    def failing(self, pattern, status=500, times=float("inf"), headers=None, body=b"{}"):
        self.faults.append(fault := Fault(pattern, (status, headers or {}, body), times))
        yield lambda: fault.met
        self.faults.remove(fault)

    # Serving

    def _answer(self, request):
        url = urlsplit(request.path)
        for fault in self.faults:
            if re.search(fault.pattern, request.path) and len(fault.met) < fault.times:
                fault.met.append(request.path)
                return fault.reply
        if not url.path.startswith(self.context_path):
            return 404, {}, b""
        if "%2F" in url.path:  # as Tomcat does
            return 400, {}, b""
        path = unquote(url.path.removeprefix(self.context_path))
        if request.headers.get("Authorization") != self.authorization:
            return self.stranger(path)
        lists = parse_qs(url.query)
        query = {name: values[0] for name, values in lists.items()}
        if int(query.get("limit", 0)) > self.biggest_page:
            return 504, {}, b""
        asked = SimpleNamespace(path=path, query=query, lists=lists, json=request.body and json.loads(request.body))
        for handler in self._routes:
            if match := handler.pattern.fullmatch(path):
                try:
                    answer = handler(asked, *match.groups())
                except Refusal as refusal:
                    return refusal.args[0], {}, b"{}"
                return answer if isinstance(answer, tuple) else (200, {}, json.dumps(answer).encode())
        return 404, {}, b"{}"

    def visible(self, item_id, kind=None):
        item = self.items.get(item_id)
        if not item or item.is_hidden or kind not in (None, item.kind):
            raise Refusal(404)
        return item

    def listed(self, kind, statuses, **where):
        items = (each for each in self.items.values() if each.kind == kind and not each.is_hidden)
        return [each for each in items if each.status in statuses and where.items() <= vars(each).items()]

    def window(self, asked, rows, start):
        """The rows from `start`, and where the next page starts, if there is one. `limit` is silently capped."""
        end = start + min(int(asked.query.get("limit", 25)), self.page_size)
        return rows[start:end], end if end < len(rows) else None

    def by_cursor(self, asked, rows, prefix=""):
        cursor = asked.query.get("cursor", "0+")
        start = int(cursor[:-1])
        results, end = self.window(asked, rows, start)
        onward = end and f"{end}%2B"
        if self.has_empty_pages and cursor.endswith("+") and results:
            results, onward, self.empty_pages = [], f"{start}%3D", self.empty_pages + 1
        links = {"next": f"{prefix}{asked.path}?cursor={onward}"} if onward else {}
        return {"results": results, "_links": {"base": self.server.url + self.context_path, **links}}

    def restriction(self, asked, item_id, operation, user, group):
        item, start = self.visible(item_id), int(asked.query.get("start", 0))
        subjects, parts = (item.view if operation == "read" else item.edit) or [], {}
        for kind, describe in (("user", user), ("group", group)):
            if f"restrictions.{kind}" in asked.query.get("expand", ""):
                rows, _ = self.window(asked, [describe(name) for of, name in subjects if of == kind], start)
                parts[kind] = {"results": rows, "start": start, "size": len(rows)}
        return {"operation": operation, "restrictions": parts, "_links": {}}

    def members(self, group, kind):
        return [name for of, name in self.groups[group] if of == kind]

    def groups_of(self, subject):
        direct = {group for group, members in self.groups.items() if subject in members}
        return direct.union(*(self.groups_of(("group", group)) for group in direct))

    # The connector suite's files are attachments, each on a page of its own.

    def connector(self, **settings):
        return self.open(content=["attachment"], **settings)

    def put(self, path, data):
        if file := self._files.get(path):
            file.body, file.version = data, file.version + 1
        else:
            file = self._files[path] = self.attach(path.rpartition("/")[2], self._holder(path), data)
        return file.id

    def delete(self, path):
        self._files.pop(path).status = "trashed"

    def move(self, path, new_path):
        file = self._files[new_path] = self._files.pop(path)
        file.parent, file.title = self._holder(new_path), new_path.rpartition("/")[2]
        return file.id

    def share(self, path, shared):
        return self._restrict(self._files[path].parent, shared)

    def share_folder(self, path, shared):
        return self._restrict(self._folders[path], shared)

    def downloads(self):
        return self.downloaded

    @contextmanager
    def empty_page(self):
        self.has_empty_pages = True
        yield lambda: self.empty_pages

    def throttle(self):
        return self.failing("restriction", 429, times=3, headers={"Retry-After": "2"})

    def fail_halfway(self):
        return self.failing("cursor=")

    def hide_permissions(self, path):
        return self.failing(f"/{self._files[path].parent.id}/restriction/", 403)

    def _restrict(self, item, shared):
        item.view = [OWNER, READER] if shared else [OWNER]
        return f"user:{self.user_prefix}reader"

    def _holder(self, path):
        return self.add(f"About {len(self.items)}", self._folder(path.rpartition("/")[0]))

    def _folder(self, path):
        if path and path not in self._folders:
            above, _, name = path.rpartition("/")
            self._folders[path] = self.add(name, self._folder(above), self.folder_kinds[0])
        return self._folders.get(path)
