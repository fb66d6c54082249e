"""The text of a submitted URL, file or upload."""

import msgspec

from pipelines_project.config import Settings
from pipelines_project.documents.file_roots import FileRoots
from pipelines_project.extraction import Extractor
from pipelines_project.model.access import Caller
from pipelines_project.model.content import Extracted, File
from pipelines_project.model.errors import RecordError, TransientError
from pipelines_project.net.client import HttpClient
from pipelines_project.net.guard import AddressGuard
from pipelines_project.net.retry import RETRIED_STATUSES
from pipelines_project.net.urls import parse, redact
from pipelines_project.store import Store

DOWNLOAD_SECONDS = 60


class Fetcher:
    """Thread-safe. Raises `RecordError`, which is a `TransientError` when another attempt may do better."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._limit = settings.documents.max_content_bytes
        self._files = FileRoots(store, settings)
        self._extractor = Extractor(self._limit)
        # One attempt: the queue retries, so that no thread sleeps through a back-off.
        self._client = HttpClient(guard=AddressGuard(settings.api.allow_hosts), deadline=DOWNLOAD_SECONDS, attempts=1)

    def fetch(self, source_type: str, url: str, submitter: str | None) -> File:
        if source_type == "file":
            return self._files.read(url, msgspec.json.decode(submitter or "{}", type=Caller))
        response = self._client.get(url, max_bytes=self._limit)
        if not 200 <= response.status < 300:
            is_transient = response.status in RETRIED_STATUSES or response.status == 408
            raise (TransientError if is_transient else RecordError)(f"{redact(url)} answered {response.status}")
        name = parse(response.url).path.rpartition("/")[2]
        return File(name, response.body, response.headers.get("content-type"))

    def extract(self, file: File) -> Extracted:
        ((_, result),) = (each for results in self._extractor.stream([[(None, file)]]) for each in results)
        if isinstance(result, RecordError):
            raise result
        return result

    def close(self) -> None:
        self._extractor.close()
        self._client.close()
