from collections.abc import Iterator, Sequence
from functools import partial
from urllib.parse import quote, unquote, urlsplit

from pipelines_project.model.errors import ConfigError, RecordError, UnavailableError
from pipelines_project.model.text import Json
from pipelines_project.sources.contract import Context, Group
from pipelines_project.sources.drives.api import RefusedError
from pipelines_project.sources.drives.connector import DeniedError, DrivesConnector
from pipelines_project.sources.drives.drive import Drive
from pipelines_project.sources.sharepoint import permissions, site_groups
from pipelines_project.sources.sharepoint.graph import graph_api, graph_values
from pipelines_project.sources.sharepoint.library import Library, MissingLibrary
from pipelines_project.sources.sharepoint.settings import SharePointSettings


class SharePointConnector(DrivesConnector[SharePointSettings]):
    concurrency = 8

    def __init__(self, settings: SharePointSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._api = graph_api("SharePoint", settings)

    def find_drives(self) -> Sequence[Drive]:
        settings = self.settings
        libraries = self._libraries()
        if not settings.acl:
            permissions.check_sees_all(self._api.token.value)
        names = {library["name"].casefold(): library["name"] for library in libraries}
        wanted = {name.casefold(): name for name in settings.libraries} or names
        resolve = partial(
            permissions.resolve,
            pipeline_key=self.context.pipeline_key,
            trust_links=settings.trust_links,
            required_groups=settings.required_groups,
        )
        chosen = (library for library in libraries if library["name"].casefold() in wanted)
        return [
            *(Library(self._api, library, None if settings.acl else resolve) for library in chosen),
            *(MissingLibrary(self._api, name, names.values()) for key, name in wanted.items() if key not in names),
        ]

    def people(self) -> Iterator[Group] | None:
        if self.settings.client_secret is not None:  # SharePoint's own API refuses a token that a secret obtained
            return None
        return site_groups.read(self.settings, *_host_and_path(self.settings.site), self.context.pipeline_key)

    def close(self) -> None:
        self._api.close()

    def _libraries(self) -> Sequence[Json]:
        host, path = _host_and_path(address := self.settings.site)
        try:
            site = self._api.json(f"/sites/{host}{':' if path else ''}{path}?$select=id")
            drives = graph_values(self._api, f"/sites/{site['id']}/drives?$select=id,name,webUrl")
            libraries = [drive for drive in drives if not _holds_deleted_files(drive)]
        except RecordError as error:
            if isinstance(error, RefusedError) and error.status < 500:
                remedy = (
                    Library.right_to_list if error.status in (401, 403) else "Give the site's address, not a page's."
                )
                failure = DeniedError if error.is_denial else ConfigError
                raise failure(f"Can't open the site {address}: {error}. {remedy}") from None
            raise UnavailableError(f"Can't open the site {address}: {error}") from None
        if not libraries:
            raise DeniedError(f"The app sees no document library in {address}. {Library.right_to_list}")
        return libraries


def _host_and_path(address: str) -> tuple[str, str]:
    parts = urlsplit(address if "://" in address else f"https://{address}")
    return parts.hostname or "", quote(unquote(parts.path).rstrip("/"))


def _holds_deleted_files(drive: Json) -> bool:
    """Retention keeps them in a library that only administrators see. Its name is translated, but not its address."""
    address = str(drive.get("webUrl", "")).rstrip("/").lower()
    return address.endswith("/preservationholdlibrary") or drive["name"] == "Preservation Hold Library"
