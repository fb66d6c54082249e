"""The Box API's two ways of paging."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pipelines_project.model.errors import TransientError
from pipelines_project.model.text import Json
from pipelines_project.sources.box.auth import new_token
from pipelines_project.sources.box.settings import BoxSettings
from pipelines_project.sources.drives.api import Api

THREADS = 6
"""About what it takes to use Box's 1,000 calls a minute."""
_PAGE_SIZE = 1000
_LAST_OFFSET = 10_000


class BoxApi(Api):
    def __init__(self, settings: BoxSettings) -> None:
        super().__init__("Box", partial(new_token, settings), settings.api_url)

    def by_marker(self, path: str, **query: Any) -> Iterator[Json]:
        def request(marker: str | None) -> Json:
            return self.json(path, params={"limit": _PAGE_SIZE, **query} | ({"marker": marker} if marker else {}))

        return (entry for page in self.pages(request, "next_marker") for entry in page["entries"])

    def by_offset(self, path: str) -> tuple[list[Json], bool]:
        """The entries that Box lets us reach, and whether those are all."""
        entries: list[Json] = []
        offset = 0
        while offset <= _LAST_OFFSET:
            page = self.json(path, params={"limit": _PAGE_SIZE, "offset": offset})
            entries += page["entries"]
            if page["limit"] < 1:
                raise TransientError("Box gave a page with no room for entries")
            if (offset := offset + page["limit"]) >= page["total_count"]:  # a page may hold fewer than its limit
                return entries, True
        return entries, False
