"""Entra's users and groups in Graph, and a site's groups in SharePoint's REST API, beside the site's files."""

import re

from pipelines_project_tests.access.company import EVERYONE, Owners, SiteGroup, Team, User
from pipelines_project_tests.sources.drives.fake import Reply
from pipelines_project_tests.sources.drives.fake_graph import SITE_HOST, FakeGraph, selected

ONLY_IF_SELECTED = {"accountEnabled", "userType", "proxyAddresses", "otherMails"}
DEVICE = {"@odata.type": "#microsoft.graph.device", "id": "id-of-bob"}


def sign_in_name(user):
    return f"{user.name}_partner.example#EXT#@tenant.onmicrosoft.com" if user.is_guest else f"{user.name}@corp.example"


def claim(who):
    match who:
        case User():
            return f"i:0#.f|membership|{sign_in_name(who).lower()}"
        case Team(owners=None):
            return f"c:0t.c|tenant|{who.id}"
        case Team():
            return f"c:0o.c|federateddirectoryclaimprovider|{who.id}"
        case Owners(team):
            return f"{claim(team)}_o"
    assert who is EVERYONE
    return "c:0-.f|rolemanager|spo-grid-all-users/another-guid"


class FakeEntra(FakeGraph):
    def __init__(self):
        super().__init__()
        self.users, self.teams, self.site_groups = [], [], []
        self.roles += ["User.Read.All", "GroupMember.Read.All", "Member.Read.Hidden"]

    def directory(self):
        return {name: value for name, value in self.source(type="entra").items() if name != "site"}

    def set_up(self, site, monkeypatch):
        for name, value in self.stand_in_for(site.root, SITE_HOST.removeprefix("https://")).items():
            monkeypatch.setenv(name, value)
        site.pipeline(source=self.source(**self.certificate(site.root / "app.pem"), permissionSweep="PT0S"))

    def read_by(self, who):
        if isinstance(who, SiteGroup):
            identity = {"siteGroup": {"id": str(who.number), "displayName": who.title}}
        else:
            identity = {"siteUser": {"id": "9", "loginName": claim(who)}}
        if isinstance(named := who.team if isinstance(who, Owners) else who, User | Team):
            identity["user" if isinstance(who, User) else "group"] = {"id": named.id, "email": named.email}
        return {"roles": ["read"], "grantedToV2": identity}

    def api(self, request):
        if match := re.fullmatch(
            r"/sites/Human Resources/_api/web/sitegroups(?:/getbyid\((\d+)\)/users)?", request.path
        ):
            return self.rest(request, match[1])
        if not (match := re.fullmatch(r"/v1.0/(users|groups)(?:/([^/]+)/(members|owners))?", request.path)):
            return super().api(request)
        assert self.bearer(request) == "app" and int(request.query.get("$top", 100)) <= 999
        if match[1] == "users":
            return self.objects(request, self.users, "User.Read.All", "User.ReadBasic.All")
        if not match[2]:
            return self.objects(request, self.teams, "GroupMember.Read.All")
        if not (team := next((each for each in self.teams if each.id == match[2]), None)):
            raise self.error(404, "Request_ResourceNotFound")
        right = "Member.Read.Hidden" if team.is_hidden and match[3] == "members" else "GroupMember.Read.All"
        return self.objects(request, getattr(team, match[3]) or [], right)

    def objects(self, request, entries, *rights):
        if set(rights).isdisjoint(self.roles):
            raise self.error(403, "Authorization_RequestDenied")
        rows = [self.describe_object(each) for each in entries]
        omitted = () if "$select" in request.query else ONLY_IF_SELECTED
        return self.page(request, [selected(request, row, omitted) for row in rows])

    def describe_object(self, entry):
        match entry:
            case User():
                row = {
                    "@odata.type": "#microsoft.graph.user",
                    "userPrincipalName": sign_in_name(entry),
                    "proxyAddresses": [f"SMTP:{entry.email}", f"smtp:{entry.alias}", "SIP:shared@example.com"],
                    "otherMails": ["shared@example.com"],
                    "accountEnabled": not entry.is_disabled,
                    "userType": "Guest" if entry.is_guest else "Member",
                }
                row |= {} if "User.Read.All" in self.roles else dict.fromkeys(ONLY_IF_SELECTED)
            case Team():
                row = {
                    "@odata.type": "#microsoft.graph.group",
                    "proxyAddresses": [],
                    "groupTypes": [] if entry.owners is None else ["Unified"],
                    "visibility": "HiddenMembership" if entry.is_hidden else None,
                }
            case _:
                return entry
        return row | {"id": entry.id, "mail": entry.email}

    def rest(self, request, number):
        if self.bearer(request) != "site":
            return Reply({"error_description": "Unsupported app only token."}, 401)
        assert request.headers["Accept"] == "application/json;odata=nometadata"
        if number is None:
            rows = [{"Id": each.number, "Title": each.title} for each in self.site_groups]
        elif group := next((each for each in self.site_groups if each.number == int(number)), None):
            emails = (getattr(getattr(who, "team", who), "email", "") for who in group.members)
            rows = [{"LoginName": claim(who), "Email": email} for who, email in zip(group.members, emails, strict=True)]
        else:
            return Reply({"odata.error": {"message": {"value": "Group cannot be found."}}}, 404)
        page = self.page(request, [selected(request, row) for row in rows])
        link = page.pop("@odata.nextLink", None)
        return page | ({"odata.nextLink": link.replace(self.url, SITE_HOST)} if link else {})
