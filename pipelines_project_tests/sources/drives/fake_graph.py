"""Microsoft Graph for one SharePoint site, with its token endpoint and its download host."""

import re
from base64 import b64encode
from hashlib import sha1
from pathlib import Path

import jwt

from pipelines_project.sources import Context, connect
from pipelines_project.sources.sharepoint.settings import SharePointSettings
from pipelines_project_tests.sources.drives.fake import FakeService, Reply, private_key

SECRET = "the-client-secret"
SHARING_PREFERENCES = {"deltashowremovedasdeleted", "deltatraversepermissiongaps", "deltashowsharingchanges"}
BUILT_IN_COLUMNS = [
    {"name": "Title"},
    {"name": "FileLeafRef"},
    {"name": "_ExtendedDescription"},
    {"name": "Modified", "readOnly": True},
]


class FakeGraph(FakeService):
    """`top` is the library `Documents`."""

    def __init__(self):
        super().__init__()
        self.roles, self.columns = ["Sites.FullControl.All"], list(BUILT_IN_COLUMNS)
        self.oldest_cursor, self.children_first = 0, False
        self.links = {}
        self.top = self.add("Documents", None)

    def source(self, **settings):
        return {
            "type": "sharepoint",
            "site": "https://tenant.sharepoint.example/sites/Human Resources/",
            "tenantId": "tenant",
            "clientId": "app",
            "clientSecret": SECRET,
            "graphUrl": self.url,
            "loginUrl": self.url,
            **settings,
        }

    def connector(self, pipeline_key="hr", **settings):
        context = Context(pipeline_key=pipeline_key, root=Path())
        return connect(SharePointSettings.model_validate(self.source(**settings)), context)

    def reader(self, email, **fields):
        user = {"id": f"id-of-{email.partition('@')[0]}", "email": email}
        return {"roles": ["read"], "grantedToV2": {"user": user}, **fields}

    def expiring_reader(self, email, when):
        return self.reader(email, expirationDateTime=when)

    def error(self, status, code):
        return Reply({"error": {"code": code, "message": f"The fake says {code}"}}, status, {"Retry-After": "0"})

    def is_listing(self, request):
        return request.path.endswith("/delta") and request.query.get("token") != "latest"

    def is_later_page(self, request):
        return self.is_listing(request) and "skip" in request.query

    def is_download(self, request):
        return request.path.endswith("/content")

    def empty_page(self):
        def empty(request):
            link = f"{self.url}{request.path}?token={request.query['token']}&skip=0{request.query['skip']}"
            return Reply({"value": [], "@odata.nextLink": link})

        return self.when(self.is_later_page, empty, times=1)

    def throttle(self):
        return self.when(self.is_listing, lambda _: self.error(429, "activityLimitReached"), times=2)

    def expire_page(self):
        return self.when(self.is_later_page, lambda _: self.error(410, "resyncChangesApplyDifferences"), times=1)

    def hide_permissions(self, path):
        return self.failing(f"{self.at(path).id}/permissions", 403, "accessDenied")

    def api(self, request):
        if request.path == "/tenant/oauth2/v2.0/token":
            return self.sign_in(request)
        self.bearer(request)
        path = request.path.removeprefix("/v1.0")
        if path == "/sites/tenant.sharepoint.example:/sites/Human Resources":
            return {"id": "tenant.sharepoint.example,1,2"}
        if path == "/sites/tenant.sharepoint.example,1,2/drives":
            tops = (node for node in self.nodes.values() if not node.parent and not node.gone)
            return self.page(request, [{"id": f"b!{top.id}", "name": top.name} for top in tops])
        match = re.fullmatch(r"/drives/b!(\w+)(?:/root|/items/(\w+))?(.*)", path)
        node = match and self.nodes.get(match[2] or match[1])
        if not node or node.gone or node.top.id != match[1]:
            raise self.error(404, "itemNotFound")
        match match[3]:
            case "":
                return self.describe(node) | {"cTag": f"c:{node.version}"}
            case "/delta":
                return self.delta(request, node)
            case "/permissions":
                return self.page(request, node.all_grants if "Sites.Read.All" not in self.roles else [])
            case "/list/columns":
                return self.page(request, self.columns)
            case "/listItem/fields":
                return {
                    "@odata.etag": "1",
                    "FileLeafRef": node.name,
                    "Modified": "2024",
                    **node.extra.get("fields", {}),
                }
            case "/content":
                link = f"link-{next(self._numbers)}"
                self.links[link] = node
                return Reply(status=302, headers={"Location": f"{self.content_url}/download?tempauth={link}"})
        raise self.error(400, "invalidRequest")

    def content(self, request):
        if "Authorization" in request.headers or request.query["tempauth"] not in self.links:
            return Reply(status=401)
        self.downloaded += 1
        return Reply(self.links[request.query["tempauth"]].data)

    def sign_in(self, request):
        form = request.form
        assert (form["grant_type"], form["scope"]) == ("client_credentials", f"{self.url}/.default")
        if assertion := form.get("client_assertion"):
            assert jwt.get_unverified_header(assertion)["x5t#S256"] == self.thumbprint
            jwt.decode(assertion, private_key().public_key(), ["PS256"], audience=self.url + request.path, issuer="app")
        elif form["client_secret"] != SECRET:
            return Reply(
                {"error": "invalid_client", "error_description": "AADSTS7000215: Invalid secret\r\nTrace"}, 401
            )
        token = jwt.encode({"roles": self.roles, "uti": next(self._numbers)}, "k" * 32)
        self.tokens[token] = form["client_id"]
        return {"access_token": token, "expires_in": 3599, "token_type": "Bearer"}

    def describe(self, node):
        item = {
            "id": node.id,
            "name": node.name,
            "eTag": f"{node.id},{sum(changed is node for changed, *_ in self.log)}",
            "webUrl": f"https://tenant.sharepoint.example/{node.id}",
            "parentReference": {"driveId": f"b!{node.top.id}"} | ({"id": node.parent.id} if node.parent else {}),
        }
        if node.data is None:
            return item | {"folder": {}} | ({} if node.parent else {"root": {}})
        hashes = {"quickXorHash": b64encode(sha1(node.data).digest()).decode()}
        return item | {"size": len(node.data), "file": {"mimeType": "text/plain", "hashes": hashes}} | node.extra

    def page(self, request, values):
        start = int(request.query.get("skip", 0))
        end = start + self.page_size
        link = f"{self.url}{request.path}?token={request.query.get('token', 'all')}&skip={end}"
        return {"value": values[start:end]} | ({"@odata.nextLink": link} if end < len(values) else {})

    def delta(self, request, top):
        shows_sharing = set(request.headers.get("Prefer", "").split(", ")) >= SHARING_PREFERENCES
        token = request.query.get("token", "all")
        if token == "latest":
            items = []
        elif token == "all":
            nodes = (node for node in self.nodes.values() if node.top is top and not node.gone)
            items = map(self.describe, sorted(nodes, key=lambda node: len(node.lineage), reverse=self.children_first))
        elif int(token) < self.oldest_cursor:
            raise self.error(410, "resyncChangesApplyDifferences")
        else:
            items = self.changes(top, int(token), shows_sharing)
        page = self.page(request, list(items))
        return (
            page
            if "@odata.nextLink" in page
            else page | {"@odata.deltaLink": f"{self.url}{request.path}?token={len(self.log)}"}
        )

    def changes(self, top, cursor, shows_sharing):
        """An item comes after its ancestors, changed or not, and may come more than once."""
        for node, where, reshared in self.log[cursor:]:
            if where is not top or (reshared and not shows_sharing):
                continue
            if node.gone:
                yield {"id": node.id, "deleted": {"state": "deleted"}}
                continue
            yield from map(self.describe, reversed(node.lineage[1:]))
            yield self.describe(node) | ({"@microsoft.graph.sharedChanged": "True"} if reshared else {})
