"""A Qdrant collection, on a server or in a folder."""

from collections.abc import Mapping, Sequence

from qdrant_client import QdrantClient, models

from pipelines_project.config.targets import QdrantSettings
from pipelines_project.model.errors import UnavailableError
from pipelines_project.model.text import Json
from pipelines_project.targets.conditions import AnyOf, Condition, Filter
from pipelines_project.targets.contract import Point, Target
from pipelines_project.targets.points import DOCUMENT, KEYWORDS, NUMBERS, vector_name

_BEST_WINDOW = models.MultiVectorConfig(comparator=models.MultiVectorComparator.MAX_SIM)
_INDEXED = dict.fromkeys(KEYWORDS, models.PayloadSchemaType.KEYWORD)
_INDEXED |= dict.fromkeys(NUMBERS, models.PayloadSchemaType.INTEGER)


class QdrantTarget(Target):
    def __init__(self, settings: QdrantSettings) -> None:
        super().__init__(settings)
        self._name = settings.collection
        self._client = QdrantClient(
            url=settings.url,
            path=str(settings.path) if settings.path else None,
            api_key=settings.api_key.get_secret_value() if settings.api_key else None,
            timeout=120,
            check_compatibility=False,
        )

    def check(self) -> str:
        exists = self._client.collection_exists(self._name)
        return "The collection exists." if exists else "Qdrant answers, and the collection will be made."

    def prepare(self, dimensions: int | None) -> None:
        shape: Json = {"size": dimensions, "distance": models.Distance.COSINE, "multivector_config": _BEST_WINDOW}
        wanted = [vector_name(dimensions)] if dimensions else []
        if not self._client.collection_exists(self._name):
            self._client.create_collection(self._name, {name: models.VectorParams(**shape) for name in wanted})
        found = self._client.get_collection(self._name)
        for name in wanted:
            if not isinstance(present := found.config.params.vectors, dict) or name not in present:
                dense = models.DenseVectorNameConfig(dense=models.DenseVectorConfig(**shape))
                self._client.create_vector_name(self._name, name, dense)
        for field, kind in _INDEXED.items():
            if self.settings.url and field not in found.payload_schema:  # a folder has no indexes
                self._client.create_payload_index(self._name, field, kind)

    def write(self, points: Sequence[Point]) -> None:
        _completed(self._client.upsert(self._name, list(map(_point, points))))

    def update(self, where: Filter, fields: Mapping[str, Json]) -> None:
        changes = (
            models.SetPayload(payload=each, filter=self.translate(where.also(AnyOf(DOCUMENT, [document]))))
            for document, each in fields.items()
        )
        operations = [models.SetPayloadOperation(set_payload=each) for each in changes]
        _completed(*self._client.batch_update_points(self._name, operations))

    def delete(self, where: Filter) -> None:
        _completed(self._client.delete(self._name, self.translate(where)))

    def count(self, where: Filter) -> int:
        return self._client.count(self._name, self.translate(where), exact=True).count

    @classmethod
    def translate(cls, where: Filter) -> models.Filter:
        return models.Filter(must=[models.Filter(should=[_condition(each) for each in some]) for some in where.clauses])

    def close(self) -> None:
        self._client.close()


def _completed(*results: models.UpdateResult) -> None:
    if any(each.status != models.UpdateStatus.COMPLETED for each in results):
        raise UnavailableError("Qdrant took a change, but didn't finish it")


def _condition(condition: Condition) -> models.Condition:
    if isinstance(condition, AnyOf):
        test = models.FieldCondition(key=condition.field, match=models.MatchAny(any=condition.values))
    else:
        test = models.FieldCondition(key=condition.field, range=models.Range(gt=condition.number))
    return models.Filter(must_not=[test]) if condition.negated else test


def _point(point: Point) -> models.PointStruct:
    vector = {} if point.vectors is None else {vector_name(point.vectors.shape[1]): point.vectors.tolist()}
    return models.PointStruct(id=point.id, vector=vector, payload=point.fields)
