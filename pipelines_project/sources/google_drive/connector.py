from collections.abc import Sequence
from functools import partial

from pipelines_project.model.access import address_endings
from pipelines_project.model.errors import MissingExtraError
from pipelines_project.sources.contract import Context
from pipelines_project.sources.drives.api import Api
from pipelines_project.sources.drives.connector import DrivesConnector
from pipelines_project.sources.drives.drive import Drive
from pipelines_project.sources.google_drive.permissions import Rules
from pipelines_project.sources.google_drive.settings import GoogleDriveSettings

try:
    from pipelines_project.sources.google_drive.auth import Account
    from pipelines_project.sources.google_drive.drive import GoogleDrive
except ImportError:  # google-auth or lxml
    raise MissingExtraError("The google_drive source", "google-drive") from None

SCOPE = "https://www.googleapis.com/auth/drive.readonly"


class GoogleDriveConnector(DrivesConnector[GoogleDriveSettings]):
    concurrency = 16
    ids_span_drives = True

    def __init__(self, settings: GoogleDriveSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._apis: dict[str | None, Api] = {}

    def find_drives(self) -> Sequence[Drive]:
        settings = self.settings
        account = Account(settings, [SCOPE])
        rules = None if settings.acl else Rules(address_endings(self.context.domains), settings.trust_links)

        def drive(user: str | None, folder: str) -> Drive:
            if user not in self._apis:
                new_token = partial(account.new_token, user)
                self._apis[user] = Api("Google Drive", new_token, settings.api_url, settings.docs_url)
            return GoogleDrive(self._apis[user], user or account.email, folder, rules)

        shared = [drive(settings.impersonate, folder) for folder in (*settings.shared_drives, *settings.folders)]
        return shared + [drive(user, "root") for user in settings.users]

    def close(self) -> None:
        for api in self._apis.values():
            api.close()
