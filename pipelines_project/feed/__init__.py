"""The change feed: today's index in pages, and from then on what changes in it."""

from pipelines_project.feed.pages import DEFAULT_PAGE, MAX_PAGE, as_json, read

__all__ = ["DEFAULT_PAGE", "MAX_PAGE", "as_json", "read"]
