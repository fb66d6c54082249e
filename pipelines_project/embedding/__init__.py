"""Text to vectors."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pipelines_project.config import Settings
from pipelines_project.config.embedding import EmbeddingSettings
from pipelines_project.model.errors import PipelinesError

if TYPE_CHECKING:
    from pipelines_project.embedding.contract import Embedder

_loaded: dict[tuple[EmbeddingSettings, Path | None, bool], Embedder] = {}
_loading = threading.Lock()


def embedder_for(settings: Settings, patient: bool = True) -> Embedder:
    """Loads the model on first use, once per process. Not for the provider `none`.

    One that isn't `patient` has someone waiting for it, so it doesn't sit out a server's throttling.
    """
    settings.require("embedding")
    key = (settings.embedding, _folder(settings), patient or settings.embedding.runs_here)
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

        if model_files.ModelFiles(settings.embedding.model, _folder(settings)).is_at_hand:
            threading.Thread(target=load).start()


def _folder(settings: Settings) -> Path | None:
    folder = settings.root / Path(settings.embedding.model).expanduser()
    return folder if folder.is_dir() else None


def _load(settings: EmbeddingSettings, folder: Path | None, patient: bool) -> Embedder:
    if settings.provider == "openai":
        from pipelines_project.embedding.openai import OpenAiEmbedder

        return OpenAiEmbedder(settings, patient)
    if settings.provider == "sentence-transformers":
        from pipelines_project.embedding.torch import TorchEmbedder

        return TorchEmbedder(settings, folder)
    from pipelines_project.embedding.local import LocalEmbedder

    return LocalEmbedder(settings, folder)
