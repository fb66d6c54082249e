"""Apply one page of the feed, in an order that is safe to stop anywhere."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from pipelines_project.model.changes import Access, Change, Delete, Upsert
from pipelines_project.model.text import Json, to_json
from pipelines_project.targets.conditions import Above, AnyOf, Filter
from pipelines_project.targets.contract import Point, Target
from pipelines_project.targets.points import COPY, DOCUMENT, GUARD, SERIAL, access_fields, points_of

BATCH_BYTES = 4_000_000
_BYTES_PER_NUMBER = 20


def in_copy(copy: str) -> Filter:
    return Filter([[AnyOf(COPY, [copy])]])


def apply_page(target: Target, changes: Sequence[Change], marks: Json) -> Counter[str]:
    def of(some: Iterable[Change]) -> Filter:
        return in_copy(marks[COPY]).also(AnyOf(DOCUMENT, [each.document_id for each in some]))

    if deleted := [each for each in changes if isinstance(each, Delete)]:
        target.delete(of(deleted))
    if regranted := [each for each in changes if isinstance(each, Access)]:
        fields = {each.document_id: access_fields(each) | {SERIAL: marks[SERIAL]} for each in regranted}
        target.update(in_copy(marks[COPY]), fields)
    if written := [each for each in changes if isinstance(each, Upsert)]:
        # Points under other permissions go at once. The rest can be found until their successors are in.
        target.delete(of(written).also(AnyOf(GUARD, [access_fields(each)[GUARD] for each in written], negated=True)))
        for batch in _batches(point for each in written for point in points_of(each, marks)):
            target.write(batch)
        target.delete(of(written).also(Above(SERIAL, marks[SERIAL] - 1, negated=True)))
    return Counter(documents_deleted=len(deleted), acls_updated=len(regranted), documents_written=len(written))


def _batches(points: Iterable[Point]) -> Iterator[list[Point]]:
    batch, size = [], 0
    for point in points:
        batch.append(point)
        size += len(to_json(point.fields)) + (0 if point.vectors is None else point.vectors.size * _BYTES_PER_NUMBER)
        if size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
