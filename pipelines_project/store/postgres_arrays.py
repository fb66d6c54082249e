"""Sending many values to Postgres."""

from collections.abc import Collection
from typing import Any

from pipelines_project.model.text import to_json


def array_literal(values: Collection[Any]) -> str | list[Any]:
    """As one literal. The driver would write an expression for each item, which is slow for it and for the server."""
    first = next((value for value in values if value is not None), None)
    if isinstance(first, bytes | memoryview):
        return list(values)
    if isinstance(first, str):
        items = [
            "NULL" if text is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"' for text in values
        ]
        items[0] = "{" + items[0]  # before they are joined, which spares two copies of megabytes
        items[-1] += "}"
        return ",".join(items)
    return "{" + to_json(list(values))[1:-1] + "}"
