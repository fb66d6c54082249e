"""What an embedding provider is."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Protocol

from pipelines_project.model.errors import ConfigError, RecordError
from pipelines_project.model.vectors import Windows


class Embedder(Protocol):
    variant: str
    """What sets these vectors apart from the model's mean over the bare text. Empty if nothing does."""

    def embed(self, texts: Sequence[str], overlap: int = 0) -> list[Windows | RecordError]:
        """Each text as the vectors of windows that cover all of it. Raises if the provider is down.

        `overlap` is how many characters a text may share with the next.
        """

    def embed_query(self, text: str) -> Windows:
        """One vector."""

    def legibility(self, text: str) -> float:
        """The share of its tokens that the model knows. 1 if there is no telling."""


def own_prefixes(prompts: Mapping[str, str | None], default: str | None) -> tuple[str, str]:
    """For queries and for documents, from a sentence-transformers model's prompts."""

    def first(*names: str) -> str:
        return next((str(prompts[name]) for name in (*names, default or "") if prompts.get(name)), "")

    return first("query"), first("document", "passage", "corpus")


def check_prefixes(room: int, *sizes: int) -> None:
    """All in tokens."""
    if max(sizes) > room / 2:
        raise ConfigError(f"embedding: a prefix takes over half of the {room} tokens that the model reads")


def known_share(tokens: Sequence[int], unknown: int | None) -> float:
    return 1 - tokens.count(unknown) / len(tokens) if tokens else 1.0


def even_windows(length: int, longest: int) -> list[slice]:
    """The fewest windows of equal size that cover `length`."""
    count = max(1, -(-length // longest))
    return [slice(*ends) for ends in pairwise(length * number // count for number in range(count + 1))]
