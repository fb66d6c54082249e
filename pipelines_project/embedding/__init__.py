"""Text to vectors."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pipelines_project.config import Settings, load_settings
from pipelines_project.config.settings import EmbeddingSettings
from pipelines_project.model.errors import ConfigError, PipelinesError

if TYPE_CHECKING:
    from pipelines_project.embedding.contract import Embedder

_loaded: dict[tuple[EmbeddingSettings, Path | None], "Embedder"] = {}
_loading = threading.Lock()


def embedder_for(settings: Settings) -> "Embedder":
    """Loads the model on first use, once per process. Not for the provider `none`."""
    settings.require("embedding")
    key = (settings.embedding, _folder(settings))
    with _loading:
        if key not in _loaded:
            _loaded[key] = _load(*key)
        return _loaded[key]


def start_loading(settings: Settings) -> None:
    """Load a local model in the background, unless it needs a download. Any error is left for its first use."""

    def load() -> None:
        with suppress(PipelinesError):
            embedder_for(settings)

    if settings.embedding.provider == "local":
        from pipelines_project.embedding import local, model_files  # noqa: F401 (two threads shouldn't import at once)

        if model_files.at_hand(settings.embedding.model, _folder(settings)):
            threading.Thread(target=load).start()


def following_index(settings: Settings, identity: str, public_json: str) -> Settings:
    """These settings, with the index's model: `reembed` may be under way, or have ended since they were read.

    A key is never stored, and goes only to the server that it is configured for. Without it there is no model.
    """
    if settings.embedding.identity == identity:
        return settings
    configured = settings.embedding
    with suppress(ConfigError):
        latest = load_settings(settings.path)
        latest.require("embedding")
        configured = latest.embedding
    if configured.identity not in (identity, "none"):
        stored = EmbeddingSettings.model_validate_json(public_json)
        if stored.api_key is None or stored.provider != "openai":
            configured = stored
        elif configured.api_key and configured.base_url == stored.base_url:
            configured = stored.model_copy(update={"api_key": configured.api_key})
        else:
            configured = EmbeddingSettings(provider="none")
    return settings.with_embedding(configured)


def _folder(settings: Settings) -> Path | None:
    folder = settings.root / Path(settings.embedding.model).expanduser()
    return folder if folder.is_dir() else None


def _load(settings: EmbeddingSettings, folder: Path | None) -> "Embedder":
    if settings.provider == "openai":
        from pipelines_project.embedding.openai import OpenAiEmbedder

        return OpenAiEmbedder(settings)
    from pipelines_project.embedding.local import LocalEmbedder

    return LocalEmbedder(settings.model, folder)
