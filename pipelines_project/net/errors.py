"""Why a request gave no response. No message holds a query string, userinfo or a header."""

from pipelines_project.model.errors import RecordError


class TooLargeError(RecordError):
    """A body is past its limit."""


class ForbiddenAddressError(RecordError):
    """The URL isn't HTTP, or leads to an address that the guard refuses."""
