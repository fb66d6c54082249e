"""Any model of the hub, through sentence-transformers, on a GPU if there is one."""

import math
import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from threading import Lock

import numpy as np

from pipelines_project.config.embedding import EmbeddingSettings
from pipelines_project.embedding.contract import check_prefixes, even_windows, known_share, own_prefixes
from pipelines_project.model.errors import ConfigError, RecordError, describe
from pipelines_project.model.vectors import Windows, quantize

MOST_TOKENS = 512
"""In a window, whatever the model can read: one vector says little about more."""


class TorchEmbedder:
    def __init__(self, settings: EmbeddingSettings, folder: Path | None) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise ConfigError(
                "The sentence-transformers provider needs: pip install 'pipelines-project[torch]'"
            ) from None
        try:
            self._model = model = SentenceTransformer(str(folder or settings.model))
        except Exception as error:
            cause = describe(error).partition("\n")[0]
            raise ConfigError(f"embedding.model: can't load `{settings.model}`: {cause}") from None
        query, document = own_prefixes(model.prompts, model.default_prompt_name)
        self._query_prefix = query if settings.query_prefix is None else settings.query_prefix
        self._document_prefix = document if settings.document_prefix is None else settings.document_prefix
        self._room = min(model.max_seq_length or MOST_TOKENS, MOST_TOKENS)
        check_prefixes(self._room, self._size(self._query_prefix), self._size(self._document_prefix))
        self.variant = f"prefix {self._document_prefix!r}" if self._document_prefix else ""
        self._turn = Lock()  # the tokenizer is set up anew for each call

    def embed(self, texts: Sequence[str], overlap: int = 0) -> list[Windows | RecordError]:
        with self._turn:
            windows = [self._windows(self._document_prefix, text) for text in texts]
            every = [window for each in windows for window in each]
            vectors = iter(self._model.encode_document(every, prompt=self._document_prefix, show_progress_bar=False))
        return [quantize(list(islice(vectors, len(each)))) for each in windows]

    def embed_query(self, text: str) -> Windows:
        with self._turn:
            windows = self._windows(self._query_prefix, text)
            vectors = self._model.encode_query(windows, prompt=self._query_prefix, show_progress_bar=False)
        return quantize(np.mean(vectors, axis=0))

    def legibility(self, text: str) -> float:
        with self._turn:
            tokens = self._model.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return known_share(tokens, self._model.tokenizer.unk_token_id)

    def _size(self, text: str) -> int:
        return len(self._model.tokenizer.encode(text, verbose=False))

    def _windows(self, prefix: str, text: str) -> list[str]:
        """The library would cut a long text off in silence."""
        if len(text) < 2 or (size := self._size(prefix + text)) <= self._room:
            return [text]
        spans = even_windows(len(text), math.ceil(len(text) / math.ceil(size / self._room)))
        return [window for span in spans for window in self._windows(prefix, text[span])]
