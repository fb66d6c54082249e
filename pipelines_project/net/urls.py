"""URLs as the client reads them, and as messages show them."""

import re

import httpx

from pipelines_project.model.errors import RecordError
from pipelines_project.net.errors import ForbiddenAddressError


def parse(url: str, base: httpx.URL | None = None) -> httpx.URL:
    """An absolute http or https URL."""
    try:
        parsed = base.join(url) if base else httpx.URL(url)
        is_http = parsed.scheme in ("http", "https") and parsed.host
    except httpx.InvalidURL, ValueError:
        raise RecordError("The URL is malformed") from None
    if not is_http:
        raise ForbiddenAddressError("Only URLs that start with http:// or https:// and name a host can be fetched")
    if "%" in parsed.host or not 0 <= (parsed.port or 0) <= 65535:
        raise RecordError("The URL's host or port is malformed")
    return parsed


def origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def redact(url: str | httpx.URL) -> str:
    """Without the userinfo, query and fragment, any of which may hold a secret."""
    return re.sub(r"//[^/]*@", "//", re.split("[?#]", str(url))[0], count=1)
