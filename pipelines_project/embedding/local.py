"""A sentence-embedding model in ONNX Runtime, on this machine's cores."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from pipelines_project.embedding.contract import even_windows
from pipelines_project.embedding.model_files import find_model
from pipelines_project.model.errors import ConfigError, RecordError, describe
from pipelines_project.model.vectors import Windows, quantize
from pipelines_project.runtime.machine import cores

WINDOW_TOKENS = 128
SHORTEST_PART = 100
"""In characters. Fewer say too little to be a window."""

# A rule drawn with = or - costs a token per character and says no more than three of them do.
_RULES = re.compile(r"([^\w\s]|_)\1{3,}")
_NOT_WORD = re.compile(r"\W")


class LocalEmbedder:
    """One single-threaded stream per core, one window per call.

    Nothing is padded, and since int8 activations are scaled per call, a vector never depends on its neighbours.
    """

    def __init__(self, name: str, folder: Path | None) -> None:
        model_file, tokenizer_file = find_model(name, folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        try:
            self._model = onnxruntime.InferenceSession(model_file, options, providers=["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(str(tokenizer_file)).compile()
        except Exception as error:
            raise ConfigError(f"embedding.model: can't load `{name}`: {describe(error)}") from None
        self._inputs = [each.name for each in self._model.get_inputs()]
        self._output = self._model.get_outputs()[0].name
        wrapped, (word, *_) = self._tokenizer.encode("a", padding=None).ids, self._tokens("a")
        self._opening, self._closing = wrapped[: wrapped.index(word)], wrapped[wrapped.index(word) + 1 :]

    def embed(self, texts: Sequence[str], overlap: int = 0) -> list[Windows | RecordError]:
        with ThreadPoolExecutor(cores()) as streams:
            start_once = cache(lambda window: streams.submit(self._vector, window))
            try:
                started = [list(map(start_once, self._windows(_parts(text, overlap)))) for text in texts]
                return [quantize([vector.result() for vector in each]) for each in started]
            finally:
                streams.shutdown(cancel_futures=True)

    def embed_query(self, text: str) -> Windows:
        return quantize(np.mean([self._vector(window) for window in self._windows([text])], axis=0))

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(
            text, add_special_tokens=False, encode_special_tokens=True, padding=None, truncation=None
        ).ids

    def _windows(self, parts: list[str]) -> list[tuple[int, ...]]:
        tokenized = [tokens for part in parts if (tokens := self._tokens(_RULES.sub(r"\1\1\1", part)))]
        windows = [tuple(tokens[span]) for tokens in tokenized for span in even_windows(len(tokens), WINDOW_TOKENS)]
        return windows or [()]

    def _vector(self, window: tuple[int, ...]) -> NDArray[np.float32]:
        ids = np.array([[*self._opening, *window, *self._closing]], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        (states,) = self._model.run([self._output], {name: given[name] for name in self._inputs})
        vector: NDArray[np.float32] = states[0].mean(axis=0) if states.ndim == 3 else states[0]
        return vector


def _parts(text: str, overlap: int) -> list[str]:
    """A long text's two ends stand alone, so that what it shares with a neighbour is one window, embedded once."""
    if not SHORTEST_PART <= overlap <= len(text) / 5.5:  # by default, a chunk is cut after 5.5 overlaps or more
        return [text]
    head, middle, tail = text[:overlap], text[overlap:-overlap], text[-overlap:]
    # The middle takes in whole any word that is cut in two.
    return [head, _NOT_WORD.split(head[-30:])[-1] + middle + _NOT_WORD.split(tail[:30])[0], tail]
