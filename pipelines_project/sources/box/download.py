"""The bytes of exactly the version that was listed."""

from hashlib import sha1

from pipelines_project.extraction.kinds import MAX_FILE_BYTES
from pipelines_project.model.errors import RecordError, TransientError
from pipelines_project.net.retry import LONGEST_DELAY, Backoff, retry_after
from pipelines_project.sources.box.api import BoxApi
from pipelines_project.sources.contract import Record
from pipelines_project.sources.drives.api import RefusedError

_NOT_READY = 202
_ATTEMPTS = 5


def download(api: BoxApi, record: Record) -> bytes:
    try:
        data = _once_ready(api, record)
    except RefusedError as error:
        if error.status == 403:
            raise RecordError(
                f"{error}. To download, the account must be more than a previewer, "
                "and the app may need the scope to write files."
            ) from None
        raise
    expected = record.system_metadata["sha1"]
    if expected and sha1(data, usedforsecurity=False).hexdigest() != expected.lower():
        raise TransientError("What Box sent doesn't have the file's SHA-1")
    return data


def _once_ready(api: BoxApi, record: Record) -> bytes:
    query = {"version": version} if (version := record.system_metadata["version_id"]) else {}
    backoff = Backoff()  # this file's own, so the others go on
    for attempt in range(_ATTEMPTS):
        backoff.wait()
        response = api.get(f"/files/{record.id}/content", (200, _NOT_READY), params=query, max_bytes=MAX_FILE_BYTES)
        if response.status != _NOT_READY:
            return response.body
        if (asked := retry_after(response.headers)) and asked > LONGEST_DELAY:
            break
        backoff.pause(attempt, asked)
    raise TransientError("Box is still preparing the file for download")
