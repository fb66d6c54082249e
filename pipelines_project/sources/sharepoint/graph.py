"""Microsoft Graph, and its paging."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pipelines_project.config.sign_in import MicrosoftSignIn
from pipelines_project.model.text import Json
from pipelines_project.sources.drives.api import Api
from pipelines_project.sources.sharepoint.auth import new_token


def graph_api(service: str, settings: MicrosoftSignIn) -> Api:
    graph = settings.graph_url.rstrip("/")
    return Api(service, partial(new_token, settings, graph), f"{graph}/v1.0")


def graph_pages(api: Api, path: str, **options: Any) -> Iterator[Json]:
    return api.pages(lambda link: api.json(link or path, **options), "@odata.nextLink")


def graph_values(api: Api, path: str) -> list[Json]:
    return [value for page in graph_pages(api, path) for value in page["value"]]
