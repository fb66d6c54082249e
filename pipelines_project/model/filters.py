"""Search filters: how they are written, and whether a value passes. Both databases leave that to this code."""

import json
import operator
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from pipelines_project.model.errors import ConfigError
from pipelines_project.model.text import Json, clean

Where = Mapping[str, Any]
"""By field: a value, a list of which any will do, or a mapping of operators to values."""

MAX_FILTERS, MAX_VALUES = 32, 1000
_SIGNS = {"=": "eq", "!=": "ne", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}
_ORDERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_WRITTEN = re.compile(r"(.+?)(!=|>=|<=|=|>|<)(.*)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,4})?", re.ASCII)


class Filter(NamedTuple):
    field: str
    test: str
    texts: frozenset[str]
    """Any of which will do, for `eq`."""
    numbers: frozenset[Decimal]
    period: tuple[datetime, datetime] | None
    """The first and last moment of a date that was given."""

    def admits(self, values: Sequence[Any]) -> bool:
        """`values` are those that a document has under the field. A list stands for its items."""
        items = (item for value in values for item in (value if isinstance(value, list) else [value]))
        if self.test in _ORDERS:
            return any(map(self._is_in_order, items))
        return any(map(self._equals, items)) is (self.test == "eq")

    def _equals(self, value: Any) -> bool:
        if isinstance(value, str) and self.field == "modified_at" and self.period:
            return (given := _period(value)) is not None and self.period[0] <= given[0] <= self.period[1]
        if isinstance(value, str | bool):
            return _as_text(value) in self.texts
        return isinstance(value, int | float) and _number(_as_text(value)) in self.numbers

    def _is_in_order(self, value: Any) -> bool:
        if self.period:  # after a day is after its end, and until it includes all of it
            given = _period(value) if isinstance(value, str) else None
            return given is not None and _ORDERS[self.test](given[0], self.period[self.test in ("gt", "lte")])
        number = _number(_as_text(value)) if isinstance(value, str | int | float) else None
        return number is not None and _ORDERS[self.test](number, min(self.numbers))


def as_written(where: Sequence[str], any_of: Sequence[str], dashes: bool) -> Json:
    """From the command line's or a query string's `FIELD>=VALUE` and `FIELD=A,B`. A `where` may be JSON too."""
    called, fields = ("--where", "--any-of") if dashes else ("where", "any_of"), dict[str, Any]()
    for is_list, text in [*((False, each) for each in where), *((True, each) for each in any_of)]:
        if text.startswith("{") and not is_list:
            given = _from_json(text, called[0])
        elif (found := _WRITTEN.fullmatch(text)) and (found[2] == "=" or not is_list):
            given = {found[1]: {_SIGNS[found[2]]: found[3].split(",") if is_list else found[3]}}
        else:
            forms = "FIELD=A,B" if is_list else "FIELD=VALUE, or the same with !=, >, >=, < or <="
            raise ConfigError(f"{called[is_list]} takes {forms}")
        for field, tests in given.items():
            for test, value in _tests(tests).items():
                if test == "ne":
                    value = [*fields.get(field, {}).get(test, ()), *(value if isinstance(value, list) else [value])]
                elif test in fields.get(field, ()):
                    raise ConfigError(f"{called[is_list]} takes each field once. For several values, use {called[1]}.")
                fields.setdefault(field, {})[test] = value
    return fields


def parse(where: Where) -> frozenset[Filter]:
    given = [(clean(field), test, value) for field, tests in where.items() for test, value in _tests(tests).items()]
    if len(given) > MAX_FILTERS:
        raise ConfigError(f"A search takes at most {MAX_FILTERS} filters")
    return frozenset(_filter(*each) for each in given)


def _tests(given: Any) -> Mapping[str, Any]:
    return (given or {"": None}) if isinstance(given, dict) else {"eq": given}


def _filter(field: str, test: str, given: Any) -> Filter:
    values = given if isinstance(given, list) and test not in _ORDERS else [given]
    if test not in _SIGNS.values():
        raise ConfigError(f"where.{field}: the operators are {', '.join(_SIGNS.values())}")
    if not (0 < len(values) <= MAX_VALUES and all(isinstance(each, str | int | float) for each in values)):
        several = "" if test in _ORDERS else f", or a list of 1 to {MAX_VALUES:,} of them"
        raise ConfigError(f"where.{field}: should be text, a number or a boolean{several}")
    texts = frozenset(clean(_as_text(each)) for each in values)
    numbers = frozenset(number for each in texts if (number := _number(each)) is not None)
    period = _period(min(texts)) if len(texts) == 1 and not numbers else None
    if field == "modified_at" and not period:
        raise ConfigError("where.modified_at: should be a date such as 2026-01-31, or 2026-01-31T09:00:00Z")
    if test in _ORDERS and not (numbers or period):
        raise ConfigError(f"where.{field}: only a number, or a date such as 2026-01-31, can be compared")
    return Filter(field, test, texts, numbers, period)


def _from_json(text: str, called: str) -> Json:
    try:
        return dict(json.loads(text))
    except ValueError, RecursionError:
        raise ConfigError(f"{called} starts with `{{`, but isn't a JSON object") from None


def _as_text(value: str | float) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def _period(text: str) -> tuple[datetime, datetime] | None:
    """A time without a zone is in UTC."""
    with suppress(ValueError, OverflowError):
        if text[4:5] == "-":
            start = datetime.fromisoformat(text)
            start = start if start.tzinfo else start.replace(tzinfo=UTC)
            return start, start + (timedelta(days=1, microseconds=-1) if len(text) == 10 else timedelta(0))
    return None
