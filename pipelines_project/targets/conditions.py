"""A choice of points, in terms that any store can be told. Each target translates these into its own."""

from msgspec import Struct

from pipelines_project.model.text import Json


class AnyOf(Struct, frozen=True):
    """The field is one of these strings, or is a list that holds one. There is at least one."""

    field: str
    values: list[str]
    negated: bool = False

    def admits(self, fields: Json) -> bool:
        held = fields.get(self.field)
        return any(each in self.values for each in (held if isinstance(held, list) else [held])) != self.negated


class Above(Struct, frozen=True):
    field: str
    number: int
    negated: bool = False

    def admits(self, fields: Json) -> bool:
        return bool(fields.get(self.field, self.number) > self.number) != self.negated


Condition = AnyOf | Above


class Filter(Struct, frozen=True):
    """A point must meet at least one condition of every clause."""

    clauses: list[list[Condition]]

    def admits(self, fields: Json) -> bool:
        return all(any(each.admits(fields) for each in clause) for clause in self.clauses)

    def also(self, *conditions: Condition) -> Filter:
        """Narrowed by each of these."""
        return Filter([*self.clauses, *([each] for each in conditions)])
