"""A site's own groups, which only SharePoint's REST API tells."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from pipelines_project.config.sign_in import MicrosoftSignIn
from pipelines_project.model.people import Group
from pipelines_project.model.text import Json
from pipelines_project.sources.drives.api import Api
from pipelines_project.sources.memberships import reading, with_members
from pipelines_project.sources.sharepoint.auth import new_token
from pipelines_project.sources.sharepoint.permissions import grantee, site_group_names

_RIGHTS = "To read site groups, grant the app Sites.FullControl.All of the SharePoint API too, with admin consent."
_HEADERS = {"Accept": "application/json;odata=nometadata"}
_OF_A_LINK = "SharingLinks."  # a site has one for each link, whose people Graph gives with the file


def read(settings: MicrosoftSignIn, host: str, path: str, pipeline_key: str) -> Iterator[Group]:
    api = Api("SharePoint", partial(new_token, settings, f"https://{host}"), f"https://{host}{path}/_api/web")
    with reading(api, _RIGHTS):
        listed = (
            each for each in _rows(api, "/sitegroups?$select=Id,Title") if not each["Title"].startswith(_OF_A_LINK)
        )
        yield from with_members(listed, partial(_group, api, pipeline_key))


def _group(api: Api, pipeline_key: str, group: Json) -> list[Group]:
    members = defaultdict[str, list[str]](list)
    for row in _rows(api, f"/sitegroups/getbyid({group['Id']})/users?$select=LoginName,Email"):
        if found := grantee({"siteUser": {"loginName": row["LoginName"], "email": row.get("Email")}}, pipeline_key):
            kind, _, names = found
            members[kind] += filter(None, dict.fromkeys(names))
    # Members hold only the number. A stored grant may still bear a title that another group has since taken.
    number, *title = site_group_names(pipeline_key, str(group["Id"]), group["Title"])
    return [Group(number, title, members["user"], members["group"], has_organisation="organisation" in members)]


def _rows(api: Api, path: str) -> Iterator[Json]:
    for page in api.pages(lambda link: api.json(link or path, headers=_HEADERS), "odata.nextLink"):
        yield from page["value"]
