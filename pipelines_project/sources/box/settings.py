from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, model_validator

from pipelines_project.config.base import LocalPath, Secret
from pipelines_project.config.sources.base import SourceSettings


def is_id(text: str) -> bool:
    return text.isascii() and text.isdigit()


def _as_id(text: str) -> str:
    if not (is_id(text) or "${" in text):  # an unset variable is refused when the source is used
        raise ValueError("a Box id is a number, such as the one that ends a folder's address")
    return text


BoxId = Annotated[str, AfterValidator(_as_id)]


class BoxSettings(SourceSettings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    connector = "pipelines_project.sources.box.connector:BoxConnector"
    place = ("api_url",)

    type: Literal["box"]
    folder_id: BoxId
    """`0` is all that the account itself owns or was invited to, not the whole enterprise."""
    client_id: str | None = None
    client_secret: Secret | None = None
    enterprise_id: BoxId | None = None
    key: Secret | None = None
    """A JWT app's JSON settings, as text."""
    key_file: LocalPath | None = None
    user_id: BoxId | None = None
    """Who reads, if not the app's service account."""
    allow_previewers: bool = True
    """Whether those who may see a file but not download it get its text."""
    trust_links: bool = False
    """Lets link-only sharing open a file in search."""
    email_aliases: bool = True
    """Whether to read people's other addresses, at one request each in every sync."""
    permission_sweep: timedelta = timedelta(hours=6)
    api_url: str = "https://api.box.com/2.0"
    token_url: str = "https://api.box.com/oauth2/token"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if [self.client_secret, self.key, self.key_file].count(None) != 2:
            raise ValueError("give one of `clientSecret`, `key` and `keyFile`")
        if self.client_secret is None and (self.client_id or self.enterprise_id):
            raise ValueError("`clientId` and `enterpriseId` go with `clientSecret`; a key names its own")
        if self.client_secret is not None and not (self.client_id and (self.enterprise_id or self.user_id)):
            raise ValueError("`clientSecret` needs `clientId`, and `enterpriseId` or `userId`")
        return self
