"""Confluence Cloud, after Atlassian's OpenAPI descriptions of its two REST APIs and what their users report."""

from base64 import b64encode
from typing import ClassVar

from pipelines_project_tests.net.server import redirect
from pipelines_project_tests.sources.confluence.fake import ANONYMOUS, TOKEN, Refusal, Wiki, route

KINDS = "page|blogpost|folder|whiteboard|database"


class FakeCloud(Wiki):
    lacks: ClassVar = {"expire": "An API token can't be renewed, and a download link is used at once"}
    context_path, user_prefix = "/wiki", ""
    folder_kinds = "folder", "whiteboard", "database", "embed"

    def reset(self):
        super().reset()
        self.uses_roles, self.has_states, self.site_groups = False, True, ["staff"]
        self.media.default = lambda request: (200, {}, self.items[request.path.split("/")[2]].body)

    def source(self, **settings):
        keys = {"baseUrl": self.server.url, "email": "owner@example.com", "token": TOKEN}
        return {"type": "confluence", "deployment": "cloud", **keys, **settings}

    @property
    def authorization(self):
        return f"Basic {b64encode(f'owner@example.com:{self.token}'.encode()).decode()}"

    def stranger(self, path):
        return 401, {}, b""

    def v2(self, asked, rows):
        return self.by_cursor(asked, rows, "/wiki")

    def v1(self, asked, rows):
        """With no link to the next page."""
        results, _ = self.window(asked, rows, start := int(asked.query.get("start", 0)))
        return {"results": results, "start": start, "limit": 200, "size": len(results), "_links": {}}

    def describe(self, item):
        version = {"number": item.version, "createdAt": "2026-03-01T09:00:00.000Z"}
        facts = {"id": item.id, "status": item.status, "title": item.title, "version": version}
        if item.kind == "attachment":
            link = f"/download/attachments/{item.parent.id}/{item.title}"
            container = {"page": "pageId", "blogpost": "blogPostId"}.get(item.parent.kind, "customContentId")
            file = {"fileSize": len(item.body), "mediaType": "text/plain", "downloadLink": link}
            return facts | file | {container: item.parent.id, "_links": {"download": link}}
        parent = {"parentId": item.parent and item.parent.id, "parentType": item.parent and item.parent.kind}
        return facts | {"spaceId": f"id-{item.space}", "body": {}} | ({} if item.kind == "blogpost" else parent)

    def statuses(self, asked):
        return asked.lists.get("status", ["current", "archived"])

    @route("/rest/api/user/current")
    def current(self, asked):
        return {"type": "known", "accountId": "owner"}

    @route("/api/v2/spaces")
    def list_spaces(self, asked):
        keys = asked.query["keys"].split(",") if "keys" in asked.query else self.spaces
        homes = {item.space: item.id for item in reversed(self.listed("page", ["current"], parent=None))}
        rows = [{"id": f"id-{key}", "key": key, "homepageId": homes.get(key)} for key in self.spaces if key in keys]
        return self.v2(asked, rows)

    @route(r"/api/v2/spaces/id-(\w+)/(page|blogpost)s")
    def list_content(self, asked, key, kind):
        return self.v2(asked, [self.describe(each) for each in self.listed(kind, self.statuses(asked), space=key)])

    @route("/api/v2/attachments")
    def list_attachments(self, asked):
        return self.v2(asked, [self.describe(each) for each in self.listed("attachment", self.statuses(asked))])

    @route(rf"/api/v2/({KINDS}|embed|attachment)s/(\w+)")
    def get(self, asked, kind, item_id):
        item = self.visible(item_id, kind)
        if asked.query.get("body-format") != "storage":
            return self.describe(item)
        return self.describe(item) | {"body": {"storage": {"representation": "storage", "value": item.body}}}

    @route("/download/attachments/.*")
    def old_download(self, asked):
        raise Refusal(401)

    @route(r"/rest/api/content/(\w+)/child/attachment/(\w+)/download")
    def download(self, asked, container, item_id):
        self.downloaded += 1
        return redirect(f"{self.media.url}/file/{self.visible(item_id).id}/binary?token=signed")

    @route(r"/api/v2/spaces/id-(\w+)/permissions")
    def permissions(self, asked, key):
        rows = [
            {
                "principal": {"type": kind, "id": name}
                if kind != "class"
                else {"type": "role", "id": "ANONYMOUS" if (kind, name) == ANONYMOUS else name},
                "operation": dict(zip(("key", "targetType"), operation.split("/"), strict=True)),
            }
            for (kind, name), operations in self.spaces[key].items()
            for operation in sorted(operations)
        ]
        return self.v2(asked, [] if self.uses_roles else rows)

    @route(r"/api/v2/spaces/id-(\w+)/role-assignments")
    def assignments(self, asked, key):
        if not self.uses_roles:
            raise Refusal(404)
        kinds = {"user": "USER", "group": "GROUP", "class": "ACCESS_CLASS"}
        rows = [
            {"principal": {"principalType": kinds[kind], "principalId": name}, "roleId": " ".join(sorted(operations))}
            for (kind, name), operations in self.spaces[key].items()
        ]
        return self.v2(asked, rows)

    @route("/api/v2/space-roles")
    def roles(self, asked):
        roles = sorted({" ".join(sorted(each)) for grants in self.spaces.values() for each in grants.values()})
        return self.v2(asked, [{"id": role, "type": "CUSTOM", "spacePermissions": role.split()} for role in roles])

    @route(r"/rest/api/content/(\w+)/restriction/byOperation/(read|update)")
    def restricted(self, asked, item_id, operation):
        return self.restriction(asked, item_id, operation, self.user, self.group)

    @route(rf"/api/v2/({KINDS})s/(\w+)/restriction-state")
    def state(self, asked, kind, item_id):
        item = self.visible(item_id, kind)
        if not self.has_states:
            raise Refusal(404)
        return {"state": "VIEW_RESTRICTED" if item.view is not None else "EDIT_RESTRICTED" if item.edit else "OPEN"}

    @route(r"/rest/api/content/(\w+)/permission/check")
    def check(self, asked, item_id):
        assert asked.json == {"subject": {"type": "user", "identifier": "anonymous"}, "operation": "read"}
        item = self.visible(item_id)
        is_open = all(each.view is None for each in (*item.ancestors, item))
        return {"hasPermission": self.admits_anonymous and is_open and ANONYMOUS in self.spaces[item.space]}

    @route("/rest/api/group")
    def list_groups(self, asked):
        return self.v1(asked, list(map(self.group, self.site_groups if "accessType" in asked.query else self.groups)))

    @route("/rest/api/group/(.+)/membersByGroupId")
    def list_members(self, asked, group):
        return self.v1(asked, list(map(self.user, self.members(group, "user"))))

    @route("/api/v2/users-bulk")
    def users_bulk(self, asked):
        if not 1 <= len(asked.json["accountIds"]) <= 250:
            raise Refusal(400)
        rows = [
            {
                "accountId": name,
                "accountStatus": "active" if user.is_active else "inactive",
                "email": user.email or "",
                "isExternalCollaborator": user.is_guest,
            }
            for name in asked.json["accountIds"]
            if (user := self.users.get(name))
        ]
        return {"results": rows, "_links": {}}

    def user(self, name):
        return {"type": "known", "accountId": name, "displayName": "reader@example.com"}

    def group(self, name):
        return {"type": "group", "id": name, "name": f"The {name}"}
