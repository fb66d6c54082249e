"""Keep a search index true to your documents and their permissions."""

import os
from typing import TYPE_CHECKING

# These libraries report usage unless told otherwise before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"

__all__ = ["Index"]

if TYPE_CHECKING:
    from pipelines_project.index import Index
else:

    def __getattr__(name):
        """Imported when it is first asked for, so that `pipelines --help` is instant."""
        if name != "Index":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from pipelines_project.index import Index

        return Index
