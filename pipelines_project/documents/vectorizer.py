"""Give chunks their vectors. A first sync, an outage and `reembed` all come down to `catch_up`."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pipelines_project.config import Settings
from pipelines_project.documents.apply import apply
from pipelines_project.embedding import embedder_for, recognition
from pipelines_project.model.actions import Embedded
from pipelines_project.model.errors import ConfigError, RecordError, describe
from pipelines_project.store import Store, Transaction, vectors
from pipelines_project.store.vectors import Model

CHUNKS_PER_SAVE = 128
_SIGN = re.compile(r"[^\w\s.,]|_")

OnSaved = Callable[[Transaction, int], None]


class CaughtUp(NamedTuple):
    left: int
    refused: dict[str, str]
    """An error, by hash, for each chunk that the model refused."""


class Vectorizer:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self.has_model = settings.embedding.provider != "none"

    def following_index(self) -> Vectorizer:
        """For a process that outlives a `reembed`: one with the model that the index has now."""
        with self._store.read() as tx:
            model = vectors.active_model(tx)
            if model is None or self._is_as_stored(model):
                return self
            is_in_use = vectors.is_in_use(tx, model.id)
        if model.name == self._settings.embedding.identity and model.probe is None:
            return self  # `index_model` will tell whether it is the same
        # Without vectors the index has no claim to its former settings, and follows only the file.
        settings = recognition.reaching(self._settings, model.name, model.settings if is_in_use else None, model.probe)
        return Vectorizer(self._store, settings) if settings else self

    def due(self, pipeline_key: str) -> list[int]:
        """The memories that lack vectors. Finding them takes no call to a provider whose settings are the same."""
        with self._store.read() as tx:
            model = vectors.active_model(tx)
        is_unproven = model and not model.probe and self._settings.embedding.runs_here
        model_id = model.id if model and self._is_as_stored(model) and not is_unproven else self.index_model().id
        with self._store.read() as tx:
            return vectors.lacking(tx, model_id, pipeline_key) if self.has_model else []

    def index_model(self) -> Model:
        """Refuses a model that isn't the index's, unless the index has no vectors to mix with."""
        with self._store.read() as tx:
            active = vectors.active_model(tx)
        if active and self._is_as_stored(active) and (active.probe or not self.has_model):
            return active  # each batch is checked against the probe
        model = self.recognise()
        with self._store.write() as tx:
            active = vectors.active_model(tx)
            if active and active.id != model.id and vectors.is_in_use(tx, active.id):
                raise self._another_model(active)
            self.switch_to(tx, model)
        return model

    def require_index_model(self, probe: bytes) -> None:
        """Refuses what `index_model` would, and changes nothing."""
        with self._store.read() as tx:
            active = vectors.active_model(tx)
            is_in_use = active and vectors.is_in_use(tx, active.id)
        if active and is_in_use and not self._is_same(active, probe):
            raise self._another_model(active)

    def recognise(self) -> Model:
        """The configured model's row, which is made if the store has never met it."""
        embedding = self._settings.embedding
        probe = recognition.probe(self._settings) if self.has_model else None
        with self._store.read() as tx:
            met = vectors.all_models(tx)
        found = next((each for each in met if self._is_same(each, probe)), None)
        with self._store.write() as tx:
            if found is None:  # another process may have met it meanwhile
                since = (each for each in vectors.all_models(tx) if each not in met)
                found = next((each for each in since if self._is_same(each, probe)), None)
            probe = found.probe if found and found.probe else probe
            number = vectors.register_model(
                tx, found.id if found else None, embedding.identity, embedding.public_json, probe
            )
        return Model(number, embedding.identity, bool(found and found.active), embedding.public_json, probe)

    def switch_to(self, tx: Transaction, model: Model) -> None:
        active = vectors.active_model(tx)
        if active is None or active.id != model.id:
            vectors.activate(tx, model.id)
            if active and (vectors.is_in_use(tx, active.id) or vectors.is_in_use(tx, model.id)):
                apply(tx, map(Embedded, {number for _, number, _ in vectors.holders(tx, None)}))

    def catch_up(
        self, model: Model, memory_ids: Sequence[int], on_saved: OnSaved, proceed: Callable[[], bool] = lambda: True
    ) -> CaughtUp:
        refused: dict[str, str] = {}
        for start in range(0, len(memory_ids), CHUNKS_PER_SAVE):
            if not proceed():
                return CaughtUp(len(memory_ids) - start, refused)
            with self._store.read() as tx:
                texts = vectors.texts_of(tx, memory_ids[start : start + CHUNKS_PER_SAVE])
            refused |= self._embed(model, texts, on_saved, are_published=True)
        return CaughtUp(0, refused)

    def embed_ahead(self, model: Model, texts: Mapping[str, str]) -> dict[str, str]:
        """For chunks that aren't published yet. Returns an error, by hash, for each that the model refused."""
        return self._embed(model, texts, lambda tx, count: None, are_published=False)

    def tune(self, model_id: int | None = None) -> None:
        """After a bulk of new vectors: on Postgres, build the HNSW index once it pays."""
        if self._store.is_postgres:
            from pipelines_project.store import pgvector

            with self._store.read() as tx:
                if model_id is None and (model := vectors.active_model(tx)):
                    model_id = model.id
                dimensions = model_id and vectors.dimensions(tx, model_id)
            if model_id and dimensions:
                pgvector.ensure_index(self._store, model_id, dimensions)

    def _embed(self, model: Model, texts: Mapping[str, str], on_saved: OnSaved, are_published: bool) -> dict[str, str]:
        with self._store.read() as tx:
            cached = vectors.stored(tx, model.id, texts)
        if not (hashes := [key for key in texts if key not in cached]):
            return {}
        if (given := recognition.embed_as(self._settings, model.probe or b"", [texts[key] for key in hashes])) is None:
            raise self._another_model(model)
        results = dict(zip(hashes, given, strict=True))
        embedded = {key: windows for key, windows in results.items() if not isinstance(windows, RecordError)}
        with self._store.write() as tx:
            holders = vectors.holders(tx, embedded)
            if are_published:  # a purge may have taken some since they were read
                embedded = {key: embedded[key] for key, _, _ in holders}
            vectors.save(tx, model.id, embedded)
            if (active := vectors.active_model(tx)) and active.id == model.id:
                apply(tx, map(Embedded, {number for _, number, _ in holders}))
            on_saved(tx, len(embedded))
        return {key: describe(error) for key, error in results.items() if isinstance(error, RecordError)}

    def _is_as_stored(self, model: Model) -> bool:
        embedding = self._settings.embedding
        return model.name == embedding.identity and (model.settings == embedding.public_json or not self.has_model)

    def _is_same(self, model: Model, probe: bytes | None) -> bool:
        if probe and model.probe:
            return recognition.is_alike(probe, model.probe)
        if probe and recognition.variant_of(probe):  # models without a probe were all stored plain
            return False
        if model.name != self._settings.embedding.identity or self._is_as_stored(model):
            return self._is_as_stored(model)
        # It was stored without a probe, and its settings have changed since. One of its chunks can stand in:
        # the plainest, since its vectors may have been made with the markup in.
        with self._store.read() as tx:
            samples = vectors.shortest_embedded(tx, model.id, 1000)
        if not samples:
            return True
        text, windows = min(samples, key=lambda sample: len(_SIGN.findall(sample[0])) / len(sample[0]))
        (result,) = embedder_for(self._settings).embed([text], self._settings.documents.chunk_overlap)
        return recognition.is_alike(recognition.as_probe(result), bytes(windows))

    def _another_model(self, model: Model) -> ConfigError:
        name = self._settings.embedding.identity
        now = f"the configuration says `{name}`"
        if name == model.name:
            now = "that now gives other vectors: its weights, its pooling or its document prefix changed"
        return ConfigError(
            f"The index was built with embedding model `{model.name}`, but {now}. Run `pipelines reembed` to switch,"
            " or change `embedding` back. Until then, new text is found by its words alone."
        )
