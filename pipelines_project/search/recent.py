"""A cache of the latest few."""

from collections.abc import Hashable


class Recent[Value]:
    def __init__(self) -> None:
        self._values: dict[Hashable, Value] = {}

    def get(self, key: Hashable) -> Value | None:
        if (value := self._values.pop(key, None)) is not None:
            self._values[key] = value
        return value

    def put(self, key: Hashable, value: Value, limit: int) -> None:
        self._values[key] = value
        while len(self._values) > limit:
            del self._values[next(iter(self._values))]
