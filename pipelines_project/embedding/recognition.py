"""A model is known by what it returns for one fixed text. Its name and its address prove nothing.

A prefix or another pooling may move that vector less than another CPU does, so a probe also names the variant.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from math import hypot
from operator import mul
from typing import TYPE_CHECKING

from pipelines_project.config import Settings, load_settings
from pipelines_project.config.embedding import EmbeddingSettings
from pipelines_project.embedding import embedder_for
from pipelines_project.model.errors import ConfigError, RecordError, UnavailableError
from pipelines_project.model.text import from_json

if TYPE_CHECKING:  # NumPy is slow to import, and a sync with nothing to embed has no use for it
    from pipelines_project.model.vectors import Windows

PROBE = "Nine harbour pilots quickly judged the frozen cargo, weighing 47 boxes."
LEAST_COSINE = 0.98
"""One model differs from itself by less than this across CPUs, batches and number formats."""
TRUSTED_SECONDS = 30
_VARIANT_FOLLOWS = b"\x80"  # -128, which no quantized vector holds

_probed: dict[EmbeddingSettings, tuple[float, bytes]] = {}


def probe(settings: Settings, patient: bool = True) -> bytes:
    embedder = embedder_for(settings, patient)
    (result,) = embedder.embed([PROBE])
    _probed[settings.embedding] = time.monotonic(), (vector := as_probe(result, embedder.variant))
    return vector


def embed_as(settings: Settings, known_probe: bytes, texts: list[str]) -> list[Windows | RecordError] | None:
    """`None` if another model answers. A server may change its model at any moment, so each batch has the probe."""
    embedder, overlap = embedder_for(settings), settings.documents.chunk_overlap
    if settings.embedding.runs_here:
        return embedder.embed(texts, overlap) if _gives(settings, known_probe) else None
    *results, vector = embedder.embed([*texts, PROBE], overlap)
    return results if is_alike(as_probe(vector, embedder.variant), known_probe) else None


def as_probe(result: Windows | RecordError, variant: str = "") -> bytes:
    if isinstance(result, RecordError):
        raise UnavailableError(f"{result}. It refuses even a short one: check embedding.model")
    return result.tobytes() + (_VARIANT_FOLLOWS + variant.encode() if variant else b"")


def variant_of(known_probe: bytes) -> str:
    return known_probe.partition(_VARIANT_FOLLOWS)[2].decode()


def is_alike(one: bytes, other: bytes) -> bool:
    if one == other or len(one) != len(other) or variant_of(one) != variant_of(other):
        return one == other
    first, second = (memoryview(each.partition(_VARIANT_FOLLOWS)[0]).cast("b") for each in (one, other))
    return bool(sum(map(mul, first, second, strict=True)) > LEAST_COSINE * hypot(*first) * hypot(*second))


def reaching(
    settings: Settings, name: str, stored: str | None, known_probe: bytes | None, patient: bool = True
) -> Settings | None:
    """These settings, with a way to the index's model: `reembed` may be under way, or may just have ended."""
    for candidate in _candidates(settings, name, stored):
        try:
            if known_probe is None and stored:  # until a sync has probed it, there is only its address to go by
                is_there = _address(candidate.embedding.public_json) == _address(stored)
                if is_there and not embedder_for(candidate, patient).variant:
                    return candidate
            elif _gives(candidate, known_probe, patient):
                return candidate
        except ConfigError:  # former settings that no longer load are out of reach, and no fault of the file's
            if candidate is settings:
                raise
    return None


def _address(public_json: str) -> str:
    return str(from_json(public_json)["baseUrl"])


def _gives(settings: Settings, known_probe: bytes | None, patient: bool = True) -> bool:
    if known_probe is None:
        return True
    probed_at, vector = _probed.get(settings.embedding, (0.0, b""))
    is_recent = settings.embedding.runs_here or time.monotonic() - probed_at < TRUSTED_SECONDS
    return (is_recent and is_alike(vector, known_probe)) or is_alike(probe(settings, patient), known_probe)


def _candidates(settings: Settings, name: str, stored: str | None) -> Iterator[Settings]:
    """A key is never stored, and goes only to the server that it is configured for."""
    configured = settings.embedding
    if configured.identity == name:
        yield settings
    with suppress(ConfigError):
        latest = load_settings(settings.path)
        latest.require("embedding")
        configured = latest.embedding
    if configured.identity == name and configured != settings.embedding:
        yield settings.with_embedding(configured)
    if stored is None or configured.provider == "none" or configured.public_json == stored:
        return
    former = EmbeddingSettings.model_validate_json(stored)
    if former.api_key is None or former.provider != "openai":
        yield settings.with_embedding(former)
    elif configured.api_key and _address(configured.public_json) == former.base_url:
        secrets = {"api_key": configured.api_key, "base_url": configured.base_url}
        yield settings.with_embedding(former.model_copy(update=secrets))
