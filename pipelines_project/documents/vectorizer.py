"""Give chunks their vectors, ahead of the transaction that publishes them."""

from collections.abc import Callable, Iterable, Mapping

from pipelines_project.config import Settings
from pipelines_project.embedding import embedder_for, following_index
from pipelines_project.model.content import Chunk
from pipelines_project.model.errors import RecordError, describe
from pipelines_project.store import Store, Transaction, vectors

CHUNKS_PER_SAVE = 128


class Vectorizer:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self.has_model = settings.embedding.provider != "none"

    def following_index(self) -> "Vectorizer":
        """For a process that outlives a `reembed`: an vectorizer with the model that the index has now."""
        with self._store.read() as tx:
            model = vectors.model_in_use(tx)
        settings = following_index(self._settings, model.name, model.settings) if model else self._settings
        return Vectorizer(self._store, settings) if model and settings.embedding.identity == model.name else self

    def adopt_model(self, tx: Transaction) -> int:
        """Call this in every transaction that publishes, so that vectors of two models never mix."""
        return vectors.adopt_model(tx, self._settings.embedding.identity, self._settings.embedding.public_json)

    def embed(
        self, chunks: Iterable[Chunk], on_saved: Callable[[Transaction, int], None] | None = None
    ) -> dict[str, str]:
        """Embed and store what the cache lacks. Returns an error, by hash, for each chunk that the model refused."""
        if not self.has_model:
            return {}
        with self._store.write() as tx:
            model_id = self.adopt_model(tx)
        return self.embed_for(model_id, {chunk.hash: chunk.content for chunk in chunks}, on_saved)

    def embed_for(
        self, model_id: int, texts: Mapping[str, str], on_saved: Callable[[Transaction, int], None] | None = None
    ) -> dict[str, str]:
        with self._store.read() as tx:
            cached = vectors.stored(tx, model_id, texts)
        missing = [key for key in texts if key not in cached]
        refused: dict[str, str] = {}
        overlap = self._settings.documents.chunk_overlap
        for start in range(0, len(missing), CHUNKS_PER_SAVE):
            hashes = missing[start : start + CHUNKS_PER_SAVE]
            given = embedder_for(self._settings).embed([texts[key] for key in hashes], overlap)
            results = dict(zip(hashes, given, strict=True))
            refused |= {key: describe(error) for key, error in results.items() if isinstance(error, RecordError)}
            embedded = {key: windows for key, windows in results.items() if not isinstance(windows, RecordError)}
            with self._store.write() as tx:
                vectors.save(tx, model_id, embedded)
                if on_saved:
                    on_saved(tx, len(embedded))
        return refused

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
