"""A query's vector, from the model that the index has now."""

from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from pipelines_project.config import Settings
from pipelines_project.embedding import embedder_for, recognition
from pipelines_project.model.errors import ConfigError
from pipelines_project.model.vectors import Windows
from pipelines_project.runtime.threads import pool
from pipelines_project.search.provider_watch import ProviderWatch
from pipelines_project.store import Store, vectors

SHORT_QUERY_LENGTH = 500


class Reading(NamedTuple):
    vector: Windows
    legibility: float


class QueryVector(NamedTuple):
    model_id: int
    reading: Future[Reading]


class NoModel(ConfigError):
    def __init__(self) -> None:
        super().__init__(
            "Vector search needs the index's embedding model, and embedding.provider is `none` or names another."
            " After changing the model, its pooling or its document prefix, run `pipelines reembed`."
        )


class QueryVectors:
    """Thread-safe."""

    def __init__(self, store: Store, settings: Settings, logs: bool) -> None:
        self._store = store
        self._settings = settings
        self._watch = ProviderWatch(logs)

    def start(self, query: str) -> QueryVector | None:
        """`None` if the index has no vectors yet. Raises `UnavailableError`, and soon, if the provider is down."""
        with self._store.read() as tx:
            model = vectors.active_model(tx)
        if model is None and self._settings.embedding.provider != "none":
            return None
        if model is None or model.name == "none":
            raise NoModel
        # A local model needs no deadline, and may have to be downloaded first.
        seconds = self._settings.embedding.query_timeout_seconds if model.name.startswith("openai:") else None
        return QueryVector(model.id, self._watch.call(partial(self._start, model, query), seconds))

    def _start(self, model: vectors.Model, query: str) -> Future[Reading]:
        """A quick one goes on beside the keyword ranking. No other search is kept waiting for a slow one."""
        settings = recognition.reaching(self._settings, model.name, model.settings, model.probe, patient=False)
        if settings is None:
            raise NoModel
        self._settings, embedder = settings, embedder_for(settings, patient=False)

        def read() -> Reading:
            return Reading(embedder.embed_query(query), embedder.legibility(query))

        if settings.embedding.provider == "local" and len(query) <= SHORT_QUERY_LENGTH:
            return pool("query").submit(read)
        done: Future[Reading] = Future()
        done.set_result(read())
        return done
