"""Google's Directory API beside a shared drive. Requests and fields are held to its discovery document."""

from pipelines_project_tests.access.company import EVERYONE, Team, User
from pipelines_project_tests.sources.drives.fake_google import FakeGoogle, discovery, parse_fields, project

API, ADMIN, CUSTOMER = "admin.directory_v1", "admin@example.com", "C0ours"
ANOTHER_CUSTOMER = {"type": "CUSTOMER", "id": "C0theirs"}


class FakeWorkspace(FakeGoogle):
    def __init__(self):
        super().__init__()
        self.users, self.teams = [], []
        self.my_drive(ADMIN)

    def directory(self):
        url = f"{self.url}/admin/directory/v1"
        return {"type": "google", "key": self.source()["key"], "impersonate": ADMIN, "apiUrl": url}

    def set_up(self, site, monkeypatch):
        site.pipeline(source=self.source(permissionSweep="PT0S"))

    def read_by(self, who):
        if who is EVERYONE:
            return {"type": "domain", "role": "reader", "domain": "example.com", "allowFileDiscovery": True}
        return self.reader(who.email, type="user" if isinstance(who, User) else "group")

    def scopes(self):
        return super().scopes() | discovery(API)["auth"]["oauth2"]["scopes"].keys()

    def api(self, request):
        if not request.path.startswith("/admin/"):
            return super().api(request)
        if self.bearer(request) != ADMIN:
            raise self.error(403, "forbidden")
        method, arguments = self.validate(request, API)
        kind = method["id"].split(".")[1]
        assert kind == "members" or request.query["customer"] == "my_customer"
        page = self.page(request.query, kind, getattr(self, f"all_{kind}")(*arguments))
        return project({name: value for name, value in page.items() if value}, parse_fields(request.query["fields"]))

    def all_users(self):
        return [
            {
                "id": user.id,
                "customerId": CUSTOMER,
                "primaryEmail": user.email,
                "aliases": [user.alias],
                "emails": [{"address": "shared@example.com"}],
                ("suspended", "archived")[number % 2]: user.is_disabled,
                "isGuestUser": user.is_guest,
            }
            for number, user in enumerate(self.users)
        ]

    def all_groups(self):
        return [{"id": team.id, "email": team.email} for team in self.teams]

    def all_members(self, key):
        if not (team := next((each for each in self.teams if each.id == key), None)):
            raise self.error(404, "notFound")
        roles = ("OWNER", "MANAGER", "MEMBER")
        return [self.describe_member(each) | {"role": roles[number % 3]} for number, each in enumerate(team.members)]

    def describe_member(self, who):
        if isinstance(who, User | Team):
            status = "SUSPENDED" if getattr(who, "is_disabled", False) else "ACTIVE"
            return {
                "type": "USER" if isinstance(who, User) else "GROUP",
                "id": who.id,
                "email": who.email,
                "status": status,
            }
        return {"type": "CUSTOMER", "id": CUSTOMER} if who is EVERYONE else who
