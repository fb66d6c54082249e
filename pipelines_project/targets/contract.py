"""What a target must do. Order, retries, rebuilding and the access rule are not its concern."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from pipelines_project.model.text import Json
from pipelines_project.targets.conditions import Filter


class Point(Struct, gc=False):
    """One chunk of one document."""

    id: str
    """A UUID."""
    fields: Json
    vectors: NDArray[np.float32] | None
    """A row of length 1 for each window of the text, or `None` until they arrive."""


class Target(ABC):
    """A method returns once all of its work is lasting and can be seen, and raises otherwise. It may be repeated."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def check(self) -> str:
        """Reach the system, change nothing, and say what was found."""
        return "It can be opened."

    def prepare(self, dimensions: int | None) -> None:  # noqa: B027
        """Make whatever is missing for points with vectors of this size, or with none."""

    @abstractmethod
    def write(self, points: Sequence[Point]) -> None:
        """Add these, each wholly replacing any point of its id."""

    @abstractmethod
    def update(self, where: Filter, fields: Mapping[str, Json]) -> None:
        """Among the chosen points, set these fields on those whose `pipelines_document` is their key."""

    @abstractmethod
    def delete(self, where: Filter) -> None: ...

    def count(self, where: Filter) -> int | None:
        """Without it, lost points and a restored store go unnoticed."""
        return None

    @classmethod
    def translate(cls, where: Filter) -> Any:
        """As the system's own queries take it. This is what `filter_for` returns."""
        return where

    def close(self) -> None:  # noqa: B027
        pass
