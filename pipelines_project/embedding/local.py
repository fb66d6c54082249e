"""A sentence-embedding model in ONNX Runtime, on this machine's cores."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipelines_project.config.embedding import EmbeddingSettings
from pipelines_project.embedding.contract import check_prefixes, even_windows, known_share
from pipelines_project.embedding.graph import Graph, Vector
from pipelines_project.embedding.model_files import ModelFiles
from pipelines_project.embedding.recipe import recipe_for
from pipelines_project.embedding.tokens import Tokens
from pipelines_project.model.errors import ConfigError, PipelinesError, RecordError, describe
from pipelines_project.model.vectors import Windows, quantize
from pipelines_project.runtime.machine import cores

WINDOW_TOKENS = 128
SHORTEST_PART = 100
"""In characters. Fewer say too little to be a window."""

# Each mark costs as much as a word, and tells the model nothing. In technical text they are a fifth of the tokens.
_MARKUP = re.compile(
    r"""(?:(?:
        [`*|_~^\\\[\]{}<>]          # emphasis, code, tables, links and tags
      | (?!\+\+(?!\+))([^\w\s])\1+  # rules, underlines and leaders, but not C++
      | \(\) | :(?![\s\d])          # as in :func:`open()`
    )\ *)+""",
    re.VERBOSE,
)
_NOT_WORD = re.compile(r"\W")


class _Window(NamedTuple):
    prefix: tuple[int, ...]
    text: tuple[int, ...]


class LocalEmbedder:
    """One single-threaded stream per core, one window per call.

    Nothing is padded, and since int8 activations are scaled per call, a vector never depends on its neighbours.
    """

    def __init__(self, settings: EmbeddingSettings, folder: Path | None) -> None:
        files = ModelFiles(settings.model, folder)
        graph_file, tokenizer_file = files.graph_and_tokenizer()
        self._recipe = recipe = recipe_for(settings, files)
        try:
            self._graph = Graph(graph_file, files, recipe)
            self._tokenizer = Tokens(tokenizer_file)
        except PipelinesError:
            raise
        except Exception as error:
            raise ConfigError(f"embedding.model: can't load `{files.name}`: {describe(error)}") from None
        self._opening, self._closing = self._tokenizer.opening, self._tokenizer.closing
        self._room = (recipe.most_tokens or 512) - len(self._opening) - len(self._closing)
        check_prefixes(self._room, len(self._tokens(recipe.query_prefix)), len(self._tokens(recipe.document_prefix)))
        departures = {
            f"pooling {'+'.join(self._graph.pooling)}": self._graph.pooling != ("mean",),
            f"prefix {recipe.document_prefix!r}": recipe.document_prefix,
            "prefix not pooled": recipe.document_prefix and not recipe.pools_prefix,
            "lower case": recipe.lowercases and self._tokenizer.of("A") != self._tokenizer.of("a"),
        }
        self.variant = ", ".join(name for name, applies in departures.items() if applies)

    def embed(self, texts: Sequence[str], overlap: int = 0) -> list[Windows | RecordError]:
        prefix = self._recipe.document_prefix
        with ThreadPoolExecutor(cores()) as streams:
            start_once = cache(lambda window: streams.submit(self._vector, window))
            try:
                started = [list(map(start_once, self._windows(prefix, _parts(text, overlap)))) for text in texts]
                return [quantize([vector.result() for vector in each]) for each in started]
            finally:
                streams.shutdown(cancel_futures=True)

    def embed_query(self, text: str) -> Windows:
        windows = self._windows(self._recipe.query_prefix, [text])
        return quantize(np.mean([self._vector(window) for window in windows], axis=0))

    def legibility(self, text: str) -> float:
        return known_share(self._tokens(text), self._tokenizer.unknown)

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.of(text.lower() if self._recipe.lowercases else text)

    def _windows(self, prefix: str, parts: list[str]) -> list[_Window]:
        """Each has the prefix. That is tokenized with the text, since its last space may be part of the first word."""
        alone, windows = self._tokens(prefix) if prefix else [], []
        for part in parts:
            tokens = self._tokens(prefix + _MARKUP.sub(" ", part))
            head = tuple(tokens[: next(n for n in range(len(alone), -1, -1) if tokens[:n] == alone[:n])])
            if text := tuple(tokens[len(head) :]):
                spans = even_windows(len(text), min(WINDOW_TOKENS, self._room - len(head)))
                windows += [_Window(head, text[span]) for span in spans]
        return windows or [_Window(tuple(alone), ())]

    def _vector(self, window: _Window) -> Vector:
        unpooled = len(self._opening) + len(window.prefix) if window.prefix and not self._recipe.pools_prefix else 0
        return self._graph.vector([*self._opening, *window.prefix, *window.text, *self._closing], unpooled)


def _parts(text: str, overlap: int) -> list[str]:
    """A long text's two ends stand alone, so that what it shares with a neighbour is one window, embedded once."""
    if not SHORTEST_PART <= overlap <= len(text) / 5.5:  # by default, a chunk is cut after 5.5 overlaps or more
        return [text]
    head, middle, tail = text[:overlap], text[overlap:-overlap], text[-overlap:]
    # The middle takes in whole any word that is cut in two.
    return [head, _NOT_WORD.split(head[-30:])[-1] + middle + _NOT_WORD.split(tail[:30])[0], tail]
