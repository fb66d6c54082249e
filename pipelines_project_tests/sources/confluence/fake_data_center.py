"""Confluence Data Center, after Atlassian's REST reference and what its users report."""

import json
from typing import ClassVar
from urllib.parse import quote

from pipelines_project_tests.sources.confluence.fake import ANONYMOUS, TOKEN, Refusal, Wiki, route


class FakeDataCenter(Wiki):
    lacks: ClassVar = {"expire": "A personal access token can't be renewed, and links don't expire"}
    context_path, user_prefix = "/confluence", "docs:"
    folder_kinds = ("page",)

    def source(self, **settings):
        keys = {"baseUrl": f"{self.server.url}/confluence", "token": TOKEN}
        return {"type": "confluence", "deployment": "data_center", **keys, **settings}

    @property
    def authorization(self):
        return f"Bearer {self.token}"

    def stranger(self, path):
        """A bad token is an anonymous visitor, who sees nothing."""
        answer = {"type": "anonymous"} if path == "/rest/api/user/current" else {"results": [], "_links": {}}
        return 200, {}, json.dumps(answer).encode()

    def by_offset(self, asked, rows):
        """The link counts the rows that were asked for, not those that were given."""
        results, end = self.window(asked, rows, start := int(asked.query.get("start", 0)))
        links = {"next": f"{asked.path}?start={start + int(asked.query.get('limit', 25))}"} if end else {}
        return {"results": results, "start": start, "size": len(results), "_links": links}

    def describe(self, asked, item):
        facts = {"id": item.id, "type": item.kind, "status": item.status, "title": item.title}
        expandable = {"version": {"number": item.version, "when": "2026-03-01T09:00:00.000Z"}}
        expandable["space"] = {"id": 7, "key": item.space}
        if item.kind == "attachment":
            link = f"/download/attachments/{item.parent.id}/{quote(item.title)}?version={item.version}&api=v2"
            facts |= {
                "extensions": {"fileSize": len(item.body), "mediaType": "text/plain"},
                "_links": {"download": link},
            }
            expandable |= {"container": {"id": item.parent.id, "type": item.parent.kind}, "ancestors": []}
        else:
            facts["extensions"] = {"position": "none"}
            expandable["container"] = {"id": 7, "key": item.space, "type": "global"}
            expandable["ancestors"] = [{"id": each.id, "type": "page", "title": each.title} for each in item.ancestors]
            expandable["body.storage"] = {"storage": {"value": item.body, "representation": "storage"}}
        wanted = asked.query.get("expand", "").split(",")
        return facts | {name.split(".")[0]: value for name, value in expandable.items() if name in wanted}

    @route("/rest/api/user/current")
    def current(self, asked):
        return self.user("owner")

    @route("/rest/api/space")
    def list_spaces(self, asked):
        keys = asked.lists.get("spaceKey", self.spaces)
        return self.by_offset(asked, [{"id": 7, "key": key} for key in self.spaces if key in keys])

    @route("/rest/api/content/scan")
    def scan(self, asked):
        items = self.listed(asked.query.get("type", "page"), ["current"], space=asked.query["spaceKey"])
        return self.by_cursor(asked, [self.describe(asked, each) for each in items])

    @route(r"/rest/api/content/(\w+)")
    def get(self, asked, item_id):
        if (item := self.visible(item_id)).status != "current":
            raise Refusal(404)
        return self.describe(asked, item)

    @route(r"/rest/api/content/(\w+)/child/attachment")
    def list_attachments(self, asked, item_id):
        files = self.listed("attachment", ["current"], parent=self.visible(item_id))
        return self.by_offset(asked, [self.describe(asked, each) for each in files])

    @route(r"/download/attachments/(\w+)/(.+)")
    def download(self, asked, item_id, name):
        self.downloaded += 1
        return 200, {}, self.listed("attachment", ["current"], parent=self.visible(item_id), title=name)[0].body

    @route(r"/rest/api/space/(\w+)/permissions(/anonymous)?")
    def permissions(self, asked, key, only_anonymous):
        subjects = {"user": lambda name: {"userKey": name}, "group": lambda name: {"name": name.upper()}}
        return [
            {
                "operation": dict(zip(("operationKey", "targetType"), operation.split("/"), strict=True)),
                "subject": {"type": kind, **subjects[kind](name)} if kind in subjects else {"type": "anonymous"},
                "spaceKey": key,
            }
            for (kind, name), operations in self.spaces[key].items()
            for operation in sorted(operations)
            if (kind, name) == ANONYMOUS or not only_anonymous
        ]

    @route("/rest/api/permissions/anonymous")
    def site_permissions(self, asked):
        use = {"operation": {"operationKey": "use", "targetType": "application"}, "subject": {"type": "anonymous"}}
        return [use] * self.admits_anonymous

    @route(r"/rest/api/content/(\w+)/restriction/byOperation/(read|update)")
    def restricted(self, asked, item_id, operation):
        return self.restriction(asked, item_id, operation, self.user, self.group)

    @route("/rest/api/user/list")
    def list_users(self, asked):
        expands = asked.query.get("expand") == "status"
        rows = [self.user(name) | ({"status": self.status(name)} if expands else {}) for name in self.users]
        return self.by_offset(asked, rows)

    @route("/rest/api/admin/users/list/active")
    def active_users(self, asked):
        active = [name for name in self.users if self.status(name) == "current"]
        return self.by_offset(asked, [self.user(name) | {"email": self.users[name].email} for name in active])

    @route("/rest/api/user/memberof")
    def member_of(self, asked):
        return self.by_offset(asked, list(map(self.group, sorted(self.groups_of(("user", asked.query["key"]))))))

    @route("/rest/api/group")
    def list_groups(self, asked):
        return self.by_offset(asked, list(map(self.group, self.groups)))

    @route("/rest/api/group/([^/]+)/member")
    def list_members(self, asked, group):
        return self.by_offset(asked, list(map(self.user, self.members(group, "user"))))

    @route("/rest/api/group/(?:([^/]+)/)?groupmember")
    def list_subgroups(self, asked, group):
        return self.by_offset(asked, list(map(self.group, self.members(group or asked.query["groupName"], "group"))))

    def status(self, name):
        if not self.users[name].is_active:
            return "deactivated"
        return "current" if "staff" in self.groups_of(("user", name)) else "unlicensed"

    def user(self, name):
        return {"type": "known", "userKey": name, "username": f"{name}-login", "displayName": "reader@example.com"}

    def group(self, name):
        return {"type": "group", "name": name}
