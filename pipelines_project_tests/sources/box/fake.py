"""Box, as its API reference and guides describe it."""

import time
from hashlib import sha1
from pathlib import Path

import jwt

from pipelines_project.sources import Context, connect
from pipelines_project.sources.box.settings import BoxSettings
from pipelines_project_tests.sources.drives.fake import FakeService, Node, Reply, private_key

SECRET = "the-apps-secret"
DATE = "2024-05-06T07:08:09-07:00"
PAST, FUTURE = "2001-01-01T00:00:00-08:00", "2201-01-01T00:00:00-08:00"
MINI = ("type", "id", "etag", "name", "sha1", "file_version")
FIRST_POSITION = 2**60 + 1
"""More digits than a float holds."""


def link(access="open", permission="can_download", **fields):
    return {
        "url": "https://app.box.com/s/opens-the-file",
        "access": "open",
        "effective_access": access,
        "effective_permission": permission,
        "is_password_enabled": False,
        "unshared_at": None,
        "download_count": 0,
        "preview_count": 0,
        **fields,
    }


def number(node):
    """Box numbers files and folders apart. Here a folder has the number of whatever was made next."""
    return node.id if node.data is not None or not node.parent else str(int(node.id) + 1)


def kind(node):
    return "folder" if node.data is None else "file"


class FakeBox(FakeService):
    """A node's `extra` may have `shared_link`, `owner`, `is_externally_owned` and `hides_collaborators`."""

    def __init__(self):
        super().__init__()
        self.users, self.groups, self.may_manage, self.offset_limit = {}, {}, True, 3
        self.all_files = self.nodes["0"] = Node("0", "All Files", None)
        self.above = self.add("Company", self.all_files)
        self.top = self.add("Shared", self.above)
        self.owner = self.user("owner@example.com")

    def source(self, **settings):
        credentials = {"clientId": "app", "clientSecret": SECRET, "enterpriseId": "77"}
        return {
            "type": "box",
            "folderId": number(self.top),
            "apiUrl": f"{self.url}/2.0",
            "tokenUrl": f"{self.url}/oauth2/token",
            **({} if settings.keys() & {"key", "keyFile"} else credentials),
            **settings,
        }

    def connector(self, **settings):
        return connect(BoxSettings.model_validate(self.source(**settings)), Context(pipeline_key="docs", root=Path()))

    # What users do

    def add(self, name, parent, data=None, **fields):
        node = Node(str(next(self._numbers)), name, parent, data, **fields)
        self.nodes[node.id] = node
        self.changed(node)
        return node

    def changed(self, node, reshared=False):
        self.log.append(("COLLAB_ROLE_CHANGE" if reshared else "ITEM_TRASH" if node.deleted else "ITEM_UPLOAD", node))

    def set_link(self, path, shared_link):
        (node := self.at(path)).extra["shared_link"] = shared_link
        self.log.append(("ITEM_SHARED_CREATE" if shared_link else "ITEM_SHARED_UNSHARE", node))

    def user(self, login, status="active", aliases=(), is_managed=True):
        """`aliases` are pairs of an address and whether it is confirmed."""
        user = {"type": "user", "id": str(len(self.users) + 1), "name": "A user", "login": login}
        self.users[user["id"]] = user | {"status": status, "aliases": aliases, "is_managed": is_managed}
        return user

    def group(self, *members):
        group_id = str(len(self.groups) + 1)
        self.groups[group_id] = list(members)
        return {"type": "group", "id": group_id, "name": "A group", "group_type": "managed_group"}

    @staticmethod
    def invite(grantee, role="viewer", status="accepted", expires_at=None):
        return {"accessible_by": grantee, "role": role, "status": status, "expires_at": expires_at}

    def reader(self, login):
        return self.invite(self.user(login, is_managed=False))

    # What goes wrong

    @staticmethod
    def error(status, code, headers=None):
        code = "unauthorized" if status == 401 else code
        return Reply({"type": "error", "status": status, "code": code, "message": "No"}, status, headers)

    def is_listing(self, request):
        return request.path.endswith(("/items", "/events")) and request.query.get("stream_position") != "now"

    def is_later_page(self, request):
        if request.path.endswith("/events") and self.is_listing(request):
            return any(map(self.is_listing, self.requests[-2:-1]))
        return self.is_listing(request) and "marker" in request.query

    def empty_page(self):
        def empty(request):
            if "marker" in request.query:
                return Reply({"entries": [], "next_marker": f"0{request.query['marker']}"})
            self.log.insert(position := int(request.query["stream_position"]) - FIRST_POSITION, (None, None))
            return Reply({"chunk_size": 0, "entries": [], "next_stream_position": FIRST_POSITION + position + 1})

        return self.when(self.is_later_page, empty, times=1)

    def too_many_requests(self):
        return self.error(429, "rate_limit_exceeded", {"retry-after": "20"})

    def hide_permissions(self, path):
        return self.failing(f"/{kind(self.at(path))}s/{number(self.at(path))}/collaborations", 403, "forbidden")

    # The service

    def api(self, request):
        if request.path == "/oauth2/token":
            return self.sign_in(request.form)
        self.bearer(request)
        match request.path.removeprefix("/2.0/").split("/"):
            case ["events"]:
                return self.events(request.query)
            case ["users" | "groups", *_] as parts:
                return self.directory(parts, request.query)
            case [kinds, box_id, *rest]:
                return self.about(self.find(kinds, box_id), rest, request.query)

    def sign_in(self, form):
        subject = form.get("box_subject_type"), form.get("box_subject_id")
        if form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer":
            audience, assertion = f"{self.url}/oauth2/token", form["assertion"]
            claims = jwt.decode(
                assertion, jwt.Key.load(private_key().public_key(), "RS256"), audience=audience, issuer="app"
            )
            is_sound = claims["exp"] <= time.time() + 60 and 16 <= len(claims["jti"]) <= 128
            is_sound &= jwt.get_unverified_header(assertion)["kid"] == "key-1"
            subject = (claims["box_sub_type"], claims["sub"]) if is_sound else None
        is_known = subject in (("enterprise", "77"), ("user", "1"))
        if not is_known or (form["client_id"], form["client_secret"]) != ("app", SECRET):
            return Reply({"error": "invalid_grant", "error_description": "Grant credentials are invalid"}, 400)
        self.tokens[token := f"box-token-{len(self.requests)}"] = subject
        return {"access_token": token, "expires_in": 3600, "token_type": "bearer"}

    def find(self, kinds, box_id):
        for node in self.nodes.values():
            if (f"{kind(node)}s", number(node)) == (kinds, box_id) and not node.gone:
                return node
        raise self.error(404, "not_found")

    def about(self, node, rest, query):
        match rest:
            case []:
                return self.entry(node, query)
            case ["items"]:
                held = [
                    self.entry(each, query) for each in self.nodes.values() if each.parent is node and not each.gone
                ]
                return self.by_marker([*held, {"type": "web_link", "id": "9", "name": "bookmark.txt"}], query)
            case ["collaborations"] if node is self.all_files:
                return self.error(400, "bad_request")
            case ["collaborations"] if node.extra.get("hides_collaborators"):
                return self.error(403, "forbidden")
            case ["collaborations"]:
                grants = [{"type": "collaboration", "id": "1", **grant} for grant in node.grants]
                return self.by_marker([self.only(each, query, each) for each in grants], query | {"usemarker": "true"})
            case ["content"] if query.get("version", str(node.version)) == str(node.version):
                return Reply(status=302, headers={"Location": f"{self.content_url}/d/{node.id}"})
        return self.error(404, "not_found")

    def content(self, request):
        assert "Authorization" not in request.headers
        self.downloaded += 1
        return Reply(self.nodes[request.path.rpartition("/")[2]].data)

    @staticmethod
    def only(entry, query, defaults):
        """`fields` replaces the default ones."""
        names = {"type", "id", *query["fields"].split(",")} if "fields" in query else defaults
        return {name: value for name, value in entry.items() if name in names}

    def entry(self, node, query):
        above = [{"type": "folder", "id": number(each), "name": each.name} for each in reversed(node.lineage[1:])]
        entry = {
            "type": kind(node),
            "id": number(node),
            "etag": "1",
            "name": node.name,
            "item_status": "active",
            "size": len(node.data or b""),
            "created_at": DATE,
            "modified_at": DATE,
            "owned_by": node.extra.get("owner", self.owner),
            "is_externally_owned": node.extra.get("is_externally_owned", False),
            "shared_link": node.extra.get("shared_link"),
            "path_collection": {"total_count": len(above), "entries": above},
            "parent": above[-1] if len(above) > 1 else None,
            "has_collaborations": bool(node.grants),
        }
        if node.data is not None:
            digest = sha1(node.data).hexdigest()
            entry |= {"sha1": digest, "file_version": {"type": "file_version", "id": str(node.version), "sha1": digest}}
        return self.only(entry, query, MINI)

    def by_marker(self, entries, query):
        if query.get("usemarker") != "true":
            return self.by_offset(entries, query)
        start = int(query.get("marker", 0))
        end = start + self.page_size
        last = ("", None)[len(entries) % 2]
        return {"entries": entries[start:end], "limit": 1000, "next_marker": str(end) if end < len(entries) else last}

    def by_offset(self, entries, query):
        offset, limit = int(query.get("offset", 0)), min(int(query.get("limit", 100)), self.offset_limit)
        if offset > 10_000:
            return self.error(400, "bad_request")
        return {"entries": entries[offset : offset + limit], "total_count": len(entries), "limit": limit}

    def events(self, query):
        """Pages are short, each event comes twice, and the position is now a number and now a string."""
        start = len(self.log) if query["stream_position"] == "now" else int(query["stream_position"]) - FIRST_POSITION
        page, entries = self.log[start : start + self.page_size], []
        for index, (event_type, node) in enumerate(page, start):
            if event_type and (query.get("stream_type") == "all" or not event_type.startswith("ITEM_SHARED")):
                source = node and self.entry(node, {})
                if event_type.startswith("COLLAB_"):
                    source = {"type": "collaboration", "id": "1", "item": source}
                entries += [{"type": "event", "event_id": str(index), "event_type": event_type, "source": source}] * 2
        position = (int, str)[start % 2](FIRST_POSITION + start + len(page))
        return {"chunk_size": len(entries), "entries": entries[::-1], "next_stream_position": position}

    def directory(self, parts, query):
        def memberships(groups, is_wanted=lambda _: True):
            return [
                {"type": "group_membership", "id": "1", "user": user, "group": {"type": "group", "id": group_id}}
                for group_id in groups
                for user in self.groups[group_id]
                if is_wanted(user)
            ]

        if not self.may_manage:
            return self.error(403, "insufficient_scope")
        match parts:
            case ["users"]:
                managed = [self.only(user, query, ("type", "id")) for user in self.users.values() if user["is_managed"]]
                return self.by_marker(managed, query)
            case ["users", user_id, "email_aliases"]:
                aliases = self.users[user_id]["aliases"]
                entries = [{"type": "email_alias", "email": email, "is_confirmed": sure} for email, sure in aliases]
                return {"entries": entries, "total_count": len(entries)}
            case ["users", user_id, "memberships"]:
                return self.by_offset(memberships(self.groups, lambda user: user["id"] == user_id), query)
            case ["groups"]:
                return self.by_offset([{"type": "group", "id": group_id} for group_id in self.groups], query)
            case ["groups", group_id, "memberships"]:
                return self.by_offset(memberships([group_id]), query)
