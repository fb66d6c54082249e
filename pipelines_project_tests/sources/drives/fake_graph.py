"""Microsoft Graph for one SharePoint site, with its token endpoint and its download host."""

import re
import time
from base64 import b64encode, urlsafe_b64encode
from datetime import datetime
from hashlib import sha1
from pathlib import Path
from urllib.parse import quote, urlencode
from uuid import NAMESPACE_URL, uuid5

import jwt
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding

from pipelines_project.sources import Context, connect
from pipelines_project.sources.sharepoint.settings import SharePointSettings
from pipelines_project_tests.sources.drives.fake import FakeService, Reply, private_key, private_pem

SITE_HOST = "https://tenant.sharepoint.example"
SECRET = "the-client-secret"
FEDERATED_TOKEN = "the-federated-token"
SHARING_PREFERENCES = {"deltashowremovedasdeleted", "deltatraversepermissiongaps", "deltashowsharingchanges"}
BUILT_IN_COLUMNS = [
    {"name": "Title"},
    {"name": "FileLeafRef"},
    {"name": "_ExtendedDescription"},
    {"name": "Modified", "readOnly": True},
]


def selected(request, item, omitted=()):
    wanted = request.query["$select"].split(",") if "$select" in request.query else item.keys() - {"publication"}
    return {name: value for name, value in item.items() if (name in wanted or "@" in name) and name not in omitted}


class FakeGraph(FakeService):
    """`top` is the library `Documents`."""

    def __init__(self):
        super().__init__()
        self.roles, self.columns = ["Sites.FullControl.All"], list(BUILT_IN_COLUMNS)
        self.oldest_cursor, self.children_first = 0, False
        self.links, self.versions, self.delta_omits = {}, {}, set()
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

    def certificate(self, file):
        """Registers one for the app, and gives the settings that sign in with it."""
        name, key = x509.Name.from_rfc4514_string("CN=app"), private_key()
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2040, 1, 1))
        certificate = builder.sign(key, SHA256())
        self.thumbprint = urlsafe_b64encode(certificate.fingerprint(SHA256())).decode().rstrip("=")
        file.write_text(certificate.public_bytes(Encoding.PEM).decode() + private_pem())
        return {"clientSecret": None, "certificateFile": str(file)}

    def connector(self, pipeline_key="hr", **settings):
        context = Context(pipeline_key=pipeline_key, root=Path())
        return connect(SharePointSettings.model_validate(self.source(**settings)), context)

    def reader(self, email, **fields):
        user = {"id": f"id-of-{email.partition('@')[0]}", "email": email}
        return {"roles": ["read"], "grantedToV2": {"user": user}, **fields}

    def expiring_reader(self, email, when):
        return self.reader(email, expirationDateTime=when)

    def error(self, status, code):
        return Reply({"error": {"code": code, "message": f"The fake says {code}"}}, status)

    def is_listing(self, request):
        return request.path.endswith("/delta") and request.query.get("token") != "latest"

    def is_later_page(self, request):
        return self.is_listing(request) and "skip" in request.query

    def is_download(self, request):
        return request.path.endswith("/content")

    def empty_page(self):
        def empty(request):
            return Reply({"value": [], "@odata.nextLink": self.link(request, skip=f"0{request.query['skip']}")})

        return self.when(self.is_later_page, empty, times=1)

    def too_many_requests(self):
        return self.error((429, 503)[len(self.requests) % 2], "activityLimitReached")

    def expire_page(self):
        return self.when(self.is_later_page, lambda _: self.error(410, "resyncChangesApplyDifferences"), times=1)

    def hide_permissions(self, path):
        return self.failing(f"{self.at(path).id}/permissions", 403, "accessDenied")

    def save_version(self, path, data, number, level):
        """`level` is "published", "draft" (also while approval is pending or was refused) or "checkout"."""
        node = self.at(path)
        version = {"id": number, "size": len(data), "publication": {"level": level, "versionId": number}}
        self.versions.setdefault(node.id, []).insert(0, (version, data))
        return self.put(path, data, publication=version["publication"])

    def api(self, request):
        if request.path.endswith("/openid-configuration"):
            return self.discovery(request)
        if request.path == "/tenant/oauth2/v2.0/token":
            return self.sign_in(request)
        if request.path == "/managed-identity":
            assert (request.headers["X-IDENTITY-HEADER"], request.query["resource"]) == (SECRET, self.url)
            if request.query.get("client_id", "app") != "app":
                return Reply({"statusCode": 400, "message": "Unable to load the proper Managed Identity."}, 400)
            return self.token() | {"expires_on": str(int(time.time()) + 3600)}
        self.bearer(request)
        path = request.path.removeprefix("/v1.0")
        if path == "/sites/tenant.sharepoint.example:/sites/Human Resources":
            return {"id": "tenant.sharepoint.example,1,2"}
        if path == "/sites/tenant.sharepoint.example,1,2/drives":
            tops = (node for node in self.nodes.values() if not node.parent and not node.gone)
            return self.page(request, [self.describe_library(top) for top in tops])
        match = re.fullmatch(r"/drives/b!(\w+)(?:/root|/items/(\w+))?(.*)", path)
        node = match and self.nodes.get(match[2] or match[1])
        if not node or node.gone or node.top.id != match[1]:
            raise self.error(404, "itemNotFound")
        match match[3]:
            case "":
                return selected(request, self.describe(node) | {"cTag": f"c:{node.version}"})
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
                return self.download(node.data)
            case "/versions":
                return self.page(request, [selected(request, version) for version, _ in self.versions[node.id]])
        for version, data in self.versions.get(node.id, ())[1:]:  # the current one can't be had this way
            if match[3] == f"/versions/{version['id']}/content":
                return self.download(data)
        raise self.error(400, "invalidRequest")

    def download(self, data):
        link = f"link-{next(self._numbers)}"
        self.links[link] = data
        return Reply(status=302, headers={"Location": f"{self.content_url}/download?tempauth={link}"})

    def content(self, request):
        if "Authorization" in request.headers or request.query["tempauth"] not in self.links:
            return Reply(status=401)
        self.downloaded += 1
        return Reply(self.links[request.query["tempauth"]])

    def discovery(self, request):
        if not request.path.startswith("/tenant/"):
            return Reply({"error": "invalid_tenant", "error_description": "AADSTS90002: Tenant not found"}, 400)
        return {"authorization_endpoint": f"{self.authority}/authorize", "token_endpoint": f"{self.authority}/token"}

    @property
    def authority(self):
        return self.url.replace("http:", "https:") + "/tenant/oauth2/v2.0"

    def sign_in(self, request):
        form = request.form
        audience = form["scope"].removesuffix("/.default")
        assert form["grant_type"] == "client_credentials" and audience in (self.url, SITE_HOST)
        if (assertion := form.get("client_assertion", FEDERATED_TOKEN)) != FEDERATED_TOKEN:
            assert jwt.get_unverified_header(assertion)["x5t#S256"].rstrip("=") == self.thumbprint
            jwt.decode(
                assertion, private_key().public_key(), ["PS256"], audience=f"{self.authority}/token", issuer="app"
            )
        elif "client_assertion" not in form and form["client_secret"] != SECRET:
            return Reply(
                {"error": "invalid_client", "error_description": "AADSTS7000215: Invalid secret\r\nTrace"}, 401
            )
        return self.token("app" if audience == self.url else "site" if "client_assertion" in form else "site by secret")

    def token(self, purpose="app"):
        token = jwt.encode({"roles": self.roles, "uti": next(self._numbers)}, "k" * 32)
        self.tokens[token] = purpose
        return {"access_token": token, "expires_in": 3599, "token_type": "Bearer"}

    def describe_library(self, top):
        address = f"https://tenant.sharepoint.example/sites/hr/{top.extra.get('address', top.name)}"
        return {"id": f"b!{top.id}", "name": top.name, "webUrl": address}

    def address_of(self, node):
        if node.parent is None:
            return self.describe_library(node)["webUrl"]
        return f"{self.address_of(node.parent)}/{quote(node.name)}"

    def describe(self, node):
        item = {
            "id": node.id,
            "name": node.name,
            "eTag": f'"{{{uuid5(NAMESPACE_URL, node.id)}}},{sum(changed is node for changed, *_ in self.log)}"',
            "webUrl": self.address_of(node),
            "parentReference": {"driveId": f"b!{node.top.id}"} | ({"id": node.parent.id} if node.parent else {}),
        }
        if node.data is None:
            return item | (node.extra or {"folder": {}}) if node.parent else item | {"folder": {}, "root": {}}
        hashes = {"quickXorHash": b64encode(sha1(node.data).digest()).decode()}
        item["publication"] = {"level": "published", "versionId": f"{node.version}.0"}
        return item | {"size": len(node.data), "file": {"mimeType": "text/plain", "hashes": hashes}} | node.extra

    def link(self, request, **query):
        """It keeps the first request's choice of fields."""
        kept = {name: value for name, value in request.query.items() if name in ("$select", "token")}
        return f"{self.url}{request.path}?{urlencode(kept | query)}"

    def page(self, request, values):
        start = int(request.query.get("skip", 0))
        end = start + self.page_size
        link = self.link(request, skip=end)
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
        page = self.page(request, [selected(request, item, self.delta_omits) for item in items])
        return (
            page if "@odata.nextLink" in page else page | {"@odata.deltaLink": self.link(request, token=len(self.log))}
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
