"""An OpenSearch index, through its REST API."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pipelines_project.config.targets import OpenSearchSettings
from pipelines_project.model.errors import UnavailableError, keep_secret
from pipelines_project.model.text import Json, to_json
from pipelines_project.net.client import HttpClient, Response
from pipelines_project.targets.conditions import AnyOf, Condition, Filter
from pipelines_project.targets.contract import Point, Target
from pipelines_project.targets.points import DOCUMENT, KEYWORDS, NUMBERS, vector_name

_STORED = {"type": "object", "enabled": False}
_LABEL = {"type": "keyword", "ignore_above": 2000}
_LABELS = ("document_id", "chunk_id", "source_record_id", "external_id", "source_url", "path", "embedding_model")
_REQUIRED = {
    **{name: {"type": "keyword"} for name in KEYWORDS},
    **{name: {"type": "long"} for name in NUMBERS},
    "document_metadata": _STORED,  # were it mapped, two documents could disagree on a key's type
    "document_labels": _LABEL,
}
_UNLESS_MAPPED = {
    **{name: {"type": "text"} for name in ("content", "title", "section", "table_header")},
    **dict.fromkeys((*_LABELS, "agent_id", "project", "pipeline_key"), _LABEL),
    **{name: {"type": "integer"} for name in ("chunk_index", "pages")},
    "modified_at": {"type": "date", "ignore_malformed": True},
}
_SET_FIELDS = f"ctx._source.putAll(params.fields[ctx._source.{DOCUMENT}])"


class OpenSearchTarget(Target):
    def __init__(self, settings: OpenSearchSettings) -> None:
        super().__init__(settings)
        self._url, self._headers = f"{settings.url}/{settings.index}", {"Content-Type": "application/json"}
        if settings.password:
            keep_secret(
                token := b64encode(f"{settings.username}:{settings.password.get_secret_value()}".encode()).decode()
            )
            self._headers["Authorization"] = f"Basic {token}"
        self._http = HttpClient(timeout=120, attempts=3)

    def check(self) -> str:
        if (index := self._index()) is None:
            return "The server answers, and the index will be made."
        without = "The index has no k-NN, so vectors are stored but can't be searched."
        return "The index has k-NN." if _has_knn(index) else without

    def prepare(self, dimensions: int | None) -> None:
        if (index := self._index()) is None:
            made = self._send("PUT", "", to_json({"settings": {"index.knn": True}}))
            lacks_plugin = b"unknown setting [index.knn]" in made.body
            _answer(self._send("PUT", "", "{}") if lacks_plugin else made)
            index = self._index() or {}
        mapped = index["mappings"].get("properties", {})
        fields: Json = _REQUIRED | {name: kind for name, kind in _UNLESS_MAPPED.items() if name not in mapped}
        if dimensions:
            windows = {"type": "nested", "properties": {"window": {"type": "knn_vector", "dimension": dimensions}}}
            fields[vector_name(dimensions)] = windows if _has_knn(index) else _STORED
        self._call("PUT", "/_mapping", {"properties": fields})
        self._call("POST", "/_refresh")  # or a query could miss what a killed catch-up wrote

    def write(self, points: Sequence[Point]) -> None:
        lines = (f"{to_json({'index': {'_id': each.id}})}\n{to_json(_source(each))}\n" for each in points)
        items = [each["index"] for each in _answer(self._send("POST", "/_bulk?refresh=true", "".join(lines)))["items"]]
        for point, item in zip(points, items, strict=True):
            if "error" in item:  # its reason may quote the text
                raise UnavailableError(f"OpenSearch refused document {point.fields[DOCUMENT]}: {item['error']['type']}")

    def update(self, where: Filter, fields: Mapping[str, Json]) -> None:
        script = {"source": _SET_FIELDS, "params": {"fields": fields}}
        query = self.translate(where.also(AnyOf(DOCUMENT, [*fields])))
        self._call("POST", "/_update_by_query?refresh=true", {"query": query, "script": script})

    def delete(self, where: Filter) -> None:
        self._call("POST", "/_delete_by_query?refresh=true&ignore_unavailable=true", {"query": self.translate(where)})

    def count(self, where: Filter) -> int:
        return int(self._call("POST", "/_count", {"query": self.translate(where)})["count"])

    @classmethod
    def translate(cls, where: Filter) -> Json:
        clauses = [{"bool": {"should": list(map(_query, each)), "minimum_should_match": 1}} for each in where.clauses]
        return {"bool": {"filter": clauses}}

    def close(self) -> None:
        self._http.close()

    def _index(self) -> Json | None:
        response = self._send("GET", "")
        is_missing = response.status == 404 and b"index_not_found_exception" in response.body
        return None if is_missing else next(iter(_answer(response).values()))  # an alias answers under another name

    def _call(self, method: str, route: str, body: Json | None = None) -> Any:
        return _answer(self._send(method, route, to_json(body) if body else ""))

    def _send(self, method: str, route: str, body: str = "") -> Response:
        return self._http.request(
            method, self._url + route, headers=self._headers, data=body.encode(), follow_redirects=False
        )


def _answer(response: Response) -> Any:
    """A request that succeeded on only some shards, or some points, has failed."""
    try:
        answer = response.json()
    except ValueError:
        raise UnavailableError(f"OpenSearch answered {response.status}, and not in JSON") from None
    if response.status >= 300:
        reason = error.get("reason") if isinstance(error := answer.get("error"), dict) else error
        raise UnavailableError(f"OpenSearch answered {response.status}: {reason or 'some points were not changed'}")
    if answer.get("timed_out") or answer.get("failures") or answer.get("_shards", {}).get("failed"):
        raise UnavailableError("OpenSearch did only part of what it was asked")
    return answer


def _has_knn(index: Json) -> bool:
    return bool(index["settings"]["index"].get("knn") == "true")


def _query(condition: Condition) -> Json:
    query: Json
    if isinstance(condition, AnyOf):
        query = {"terms": {condition.field: condition.values}}
    else:
        query = {"range": {condition.field: {"gt": condition.number}}}
    return {"bool": {"must_not": query}} if condition.negated else query


def _source(point: Point) -> Json:
    labels = [
        f"{key}={each if isinstance(each, str) else to_json(each)}"
        for key, value in point.fields["document_metadata"].items()
        for each in (value if isinstance(value, list) else [value])
    ]
    source = point.fields | {"document_labels": labels}
    if point.vectors is not None:
        windows = point.vectors.astype(np.float64).round(6).tolist()
        source[vector_name(point.vectors.shape[1])] = [{"window": each} for each in windows]
    return source
