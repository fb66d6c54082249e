"""Google Drive and its token endpoint. Requests and answers are held to Google's discovery document."""

import json
import re
from contextlib import contextmanager
from functools import cache
from hashlib import md5
from importlib.resources import files
from pathlib import Path

import jwt

from pipelines_project.sources import Context, connect
from pipelines_project.sources.google_drive.settings import GoogleDriveSettings
from pipelines_project_tests.sources.drives.fake import FakeService, Reply, private_key, private_pem

ACCOUNT = "indexer@project.iam.example.com"
TOKEN_URL = "https://oauth2.googleapis.com/token"
NATIVE = "application/vnd.google-apps."


@cache
def discovery(api="drive.v3"):
    return json.loads((files("googleapiclient") / f"discovery_cache/documents/{api}.json").read_text())


def parse_fields(text):
    """`a,b(c),d/e` as {a: {}, b: {c: {}}, d: {e: {}}}."""
    stack, last, previous = [{}], None, ","
    for token in re.findall(r"\w+|\S", text):
        if token == "(":
            stack.append(last)
        elif token == ")":
            stack.pop()
        elif token not in ",/":
            last = (last if previous == "/" else stack[-1]).setdefault(token, {})
        previous = token
    return stack[0] if len(stack) == 1 else {"unbalanced": {}}


def unknown_fields(wanted, schema, spec):
    schema = schema.get("items", schema)
    known = spec["schemas"].get(schema.get("$ref"), schema).get("properties", {})
    for name, inner in wanted.items():
        yield from unknown_fields(inner, known[name], spec) if name in known else [name]


def project(value, wanted):
    if isinstance(value, list):
        return [project(item, wanted) for item in value]
    return (
        {name: project(value[name], inner) for name, inner in wanted.items() if name in value}
        if wanted and value
        else value
    )


def is_valid(value, parameter):
    if parameter["type"] == "integer":
        return value.isdigit() and int(parameter["minimum"]) <= int(value) <= int(parameter.get("maximum", value))
    allowed = ("true", "false") if parameter["type"] == "boolean" else parameter.get("enum", [value])
    return value in allowed and not parameter.get("deprecated")


class FakeGoogle(FakeService):
    """`top` is a shared drive, or the My Drive of `user`."""

    def __init__(self, user=None):
        super().__init__()
        self.my_drives, self.exports = {}, []
        self.delegated, self.oldest_cursor = True, 0
        self.without_drive, self.token_creators = set(), set()
        self.restrictions = {"driveMembersOnly": False, "domainUsersOnly": False}
        self.top = self.my_drive(user) if user else self.add("Shared drive", None)
        self.scope = {"users": [user]} if user else {"sharedDrives": [self.top.id]}

    def my_drive(self, user):
        owner = {"type": "user", "role": "owner", "emailAddress": user}
        self.my_drives[user] = self.add("My Drive", None, grants=[owner])
        return self.my_drives[user]

    def source(self, **settings):
        key = {"client_email": ACCOUNT, "client_id": "1234", "private_key_id": "key-1", "private_key": private_pem()}
        return {
            "type": "google_drive",
            "key": json.dumps(key | {"token_uri": f"{self.url}/token"}),
            "apiUrl": f"{self.url}/drive/v3",
            "docsUrl": self.content_url,
            **self.scope,
            **settings,
        }

    def connector(self, domains=("Example.com",), **settings):
        context = Context(pipeline_key="drive", root=Path(), domains=domains)
        return connect(GoogleDriveSettings.model_validate(self.source(**settings)), context)

    def reader(self, email, **fields):
        return {"type": "user", "role": "reader", "emailAddress": email, **fields}

    def expiring_reader(self, email, when):
        return self.reader(email, expirationTime=when)

    def error(self, status, reason):
        message = f"The fake says {reason}"
        body = {"error": {"errors": [{"reason": reason, "message": message}], "code": status, "message": message}}
        return Reply(body, status)

    def is_listing(self, request):
        return request.path.endswith(("/files", "/changes"))

    def is_later_page(self, request):
        return self.is_listing(request) and "+" in request.query.get("pageToken", "")

    def is_download(self, request):
        return request.query.get("alt") == "media"

    def empty_page(self):
        def empty(request):
            return Reply({"nextPageToken": request.query["pageToken"] + "+", request.path.rpartition("/")[2]: []})

        return self.when(self.is_later_page, empty, times=1)

    def too_many_requests(self):
        return self.error(403, "userRateLimitExceeded")

    def expire_page(self):
        return self.when(self.is_later_page, lambda _: self.error(400, "invalid"), times=1)

    @contextmanager
    def hide_permissions(self, path):
        node = self.at(path)
        node.extra["view_only"] = True
        with self.failing(f"{node.id}/permissions", 403, "insufficientFilePermissions") as was_met:
            yield was_met
        del node.extra["view_only"]

    def api(self, request):
        if request.path == "/token":
            return self.sign_in(request.form)
        if request.path.startswith(("/v1/", "/computeMetadata/")) or request.path == "/":
            return self.sign_in_without_key(request)
        user = self.bearer(request)
        if user in self.without_drive:
            raise self.error(401, "authError")
        method, arguments = self.validate(request)
        answer = getattr(self, method["id"].removeprefix("drive.").replace(".", "_"))(user, request.query, *arguments)
        return answer if isinstance(answer, Reply) else project(answer, parse_fields(request.query.get("fields", "id")))

    def content(self, request):
        self.bearer(request)
        self.downloaded += 1
        return Reply(self.nodes[request.query["id"]].data)

    def sign_in(self, form):
        assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        try:
            claims = jwt.decode(form["assertion"], private_key().public_key(), ["RS256"], audience=TOKEN_URL)
        except jwt.InvalidSignatureError:
            return Reply({"error": "invalid_grant", "error_description": "Invalid JWT Signature."}, 400)
        assert set(claims["scope"].split()) <= self.scopes() and claims["exp"] - claims["iat"] <= 3600
        if "sub" in claims and not self.delegated:
            return Reply({"error": "unauthorized_client", "error_description": "Client is unauthorized"}, 401)
        if "sub" in claims and claims["sub"] not in self.my_drives:
            return Reply({"error": "invalid_grant", "error_description": "Invalid email or User ID"}, 400)
        return self.token_for(claims.get("sub", claims["iss"]))

    def scopes(self):
        return discovery()["auth"]["oauth2"]["scopes"].keys()

    def token_for(self, identity):
        token = f"google-token-{next(self._numbers)}"
        self.tokens[token] = identity
        return {"access_token": token, "expires_in": 3599, "token_type": "Bearer"}

    def sign_in_without_key(self, request):
        """The metadata server, the Security Token Service and IAM's credentials API."""
        if request.path == "/v1/token":
            return self.token_for(request.form["subject_token"])
        if not request.path.startswith("/v1/"):
            assert request.headers["Metadata-Flavor"] == "Google"
            headers = {"Metadata-Flavor": "Google", "Content-Type": "application/json"}
            if request.path.endswith("/token"):
                assert request.query["scopes"] in discovery()["auth"]["oauth2"]["scopes"]
                return Reply(self.token_for(ACCOUNT), headers=headers)
            return Reply({"email": ACCOUNT} if "service-accounts" in request.path else "project", headers=headers)
        account, _, action = request.path.removeprefix("/v1/projects/-/serviceAccounts/").partition(":")
        if self.bearer(request) not in self.token_creators:
            raise self.error(403, "IAM_PERMISSION_DENIED")
        if action == "signJwt":
            return {"signedJwt": jwt.encode(json.loads(json.loads(request.body)["payload"]), private_key(), "RS256")}
        return {"accessToken": self.token_for(account)["access_token"], "expireTime": "2100-01-01T00:00:00Z"}

    def validate(self, request, api="drive.v3"):
        spec = discovery(api)
        methods = (method for resource in spec["resources"].values() for method in resource.get("methods", {}).values())
        for method in methods:
            match = re.fullmatch(
                "/" + spec["servicePath"] + re.sub(r"\{\w+\}", "([^/]+)", method["path"]), request.path
            )
            if match and method["httpMethod"] == request.method:
                break
        else:
            raise self.error(404, "notFound")
        known = spec["parameters"] | method["parameters"]
        required = {name for name, rule in known.items() if rule.get("required") and rule["location"] == "query"}
        if required - request.query.keys():
            raise self.error(400, "required")
        if not all(name in known and is_valid(value, known[name]) for name, value in request.query.items()):
            raise self.error(400, "invalidParameter")
        if any(unknown_fields(parse_fields(request.query.get("fields", "")), method.get("response", {}), spec)):
            raise self.error(400, "invalidParameter")
        return method, match.groups()

    def is_shared_drive(self, top):
        return top not in self.my_drives.values()

    def find(self, user, query, file_id):
        node = self.my_drives.get(user) if file_id == "root" else self.nodes.get(file_id)
        if (
            not node
            or node.top.deleted
            or (self.is_shared_drive(node.top) and query.get("supportsAllDrives") != "true")
        ):
            raise self.error(404, "notFound")
        return node

    def describe(self, node):
        kind = node.extra.get("mimeType", f"{NATIVE}folder" if node.data is None else "text/plain")
        file = {
            "id": node.id,
            "name": node.name,
            "mimeType": kind,
            "trashed": node.gone,
            "modifiedTime": f"2024-01-01T00:00:{node.version:02}.000Z",
            "webViewLink": f"https://drive.example.com/{node.id}",
            "inheritedPermissionsDisabled": not node.inherits,
            "capabilities": {"canListChildren": node.data is None and not node.extra.get("locked")},
        }
        if node.parent:
            file["parents"] = [node.parent.id]
        if not kind.startswith(NATIVE):
            file |= {"size": str(len(node.data)), "md5Checksum": md5(node.data).hexdigest()}
        if self.is_shared_drive(node.top):
            file |= {"driveId": node.top.id, "hasAugmentedPermissions": bool(node.grants)}
        elif not node.extra.get("view_only"):
            file["permissions"] = node.all_grants
        return file | node.extra

    def page(self, query, name, values):
        """A page token is `CURSOR+OFFSET`."""
        cursor, _, offset = query.get("pageToken", "").rstrip("+").partition("+")
        start = int(offset or 0)
        end = start + min(self.page_size, int(query.get("pageSize", 100)))
        return {name: values[start:end]} | ({"nextPageToken": f"{cursor}+{end}"} if end < len(values) else {})

    def drives_get(self, user, query, drive_id):
        return {"id": self.find(user, {"supportsAllDrives": "true"}, drive_id).id, "restrictions": self.restrictions}

    def files_get(self, user, query, file_id):
        node = self.find(user, query, file_id)
        if query.get("alt") != "media":
            return self.describe(node)
        if self.describe(node)["mimeType"].startswith(NATIVE):
            raise self.error(403, "fileNotDownloadable")
        self.downloaded += 1
        return Reply(node.data)

    def files_export(self, user, query, file_id):
        if "exportLinks" in self.nodes[file_id].extra:
            raise self.error(403, "exportSizeLimitExceeded")
        self.downloaded += 1
        self.exports.append(query["mimeType"])
        return Reply(self.nodes[file_id].data)

    def files_list(self, user, query):
        if not re.fullmatch(r"\('\w+' in parents( or '\w+' in parents)*\) and trashed=false", query["q"]):
            raise self.error(400, "invalid")
        if (query.get("corpora") == "drive") != ("driveId" in query):
            raise self.error(403, "teamDriveIdRequiresTeamDriveCorpora")
        parents = re.findall(r"'(\w+)'", query["q"])
        children = [node for node in self.nodes.values() if node.parent and node.parent.id in parents and not node.gone]
        found = [self.describe(node) for node in children if self.is_in_corpus(node.top, query)]
        return self.page(query, "files", found) | {"incompleteSearch": False}

    def is_in_corpus(self, top, query):
        if not self.is_shared_drive(top):
            return "driveId" not in query
        return (
            query.get("driveId") == top.id
            and query["supportsAllDrives"] == query["includeItemsFromAllDrives"] == "true"
        )

    def permissions_list(self, user, query, file_id):
        return self.page(query, "permissions", self.find(user, query, file_id).all_grants)

    def changes_getStartPageToken(self, user, query):
        return {"startPageToken": str(len(self.log))}

    def changes_list(self, user, query):
        cursor = int(query["pageToken"].partition("+")[0])
        if cursor < self.oldest_cursor:
            raise self.error(400, "invalid")
        own = self.nodes[query["driveId"]] if "driveId" in query else self.my_drives.get(user)
        changes = []
        for node in dict.fromkeys(node for node, top, _ in self.log[cursor:] if top is own):
            if node is own and self.is_shared_drive(own):
                changes.append({"changeType": "drive", "driveId": own.id, "removed": False})
            elif node.top is own:
                changes.append({"changeType": "file", "fileId": node.id, "removed": False, "file": self.describe(node)})
            else:
                changes.append({"changeType": "file", "fileId": node.id, "removed": True})
        page = self.page(query, "changes", changes)
        return page if "nextPageToken" in page else page | {"newStartPageToken": str(len(self.log))}
