"""From a change at the vendor to every route that serves documents."""

import asyncio

from pipelines_project_tests.access.company import SiteGroup, Team, User
from pipelines_project_tests.access.fake_entra import FakeEntra
from pipelines_project_tests.api.harness import serving
from pipelines_project_tests.api.signing import conversation


async def over_mcp(http, document_id):
    async with conversation(http) as client:
        return [
            bool((await client.call_tool("search", {"query": "report"})).structured_content["results"]),
            bool((await client.call_tool("list_documents", {})).structured_content["documents"]),
            not (await client.call_tool("read_document", {"document_id": document_id})).is_error,
        ]


def test_someone_who_is_removed_or_disabled_finds_nothing_on_any_route(vendor, sqlite_site):
    site = sqlite_site
    ann, bob, cy = vendor.users = [User("ann"), User("bob"), User("cy")]
    vendor.teams = [backend := Team("backend", [ann, bob, cy]), holder := Team("engineering", [backend])]
    if isinstance(vendor, FakeEntra):
        vendor.site_groups = [holder := SiteGroup(5, "Members", [holder])]
    record = vendor.put("plan.txt", b"The quarterly report")
    vendor.grant("plan.txt", vendor.read_by(holder), vendor.read_by(bob))
    site.sync()
    assert not site.found("report", "--as", ann.email)
    site.json("identities", "sync")
    document_id = site.documents()[record]["id"]

    with serving(site) as api:

        def answers(user):
            http = api.client(user.email, agent="default")
            return {
                bool(site.found("report", "--as", user.email)),
                bool(site.documents("--as", user.email)),
                bool(http.found("report")),
                bool(http.json("/api/documents")["documents"]),
                http.get(f"/api/documents/{document_id}").status_code != 404,
                http.get(f"/api/documents/{document_id}/chunks").status_code != 404,
                *asyncio.run(over_mcp(http, document_id)),
            }

        assert answers(ann) == answers(bob) == {True}
        backend.members.remove(ann)
        bob.is_disabled = True
        site.json("identities", "sync")
        assert answers(ann) == answers(bob) == {False}
        assert answers(cy) == {True}
        if isinstance(holder, SiteGroup):
            holder.members.clear()
            site.sync()
            assert answers(cy) == {False}
