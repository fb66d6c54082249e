"""Vectors are kept as int8, scaled to fill the range. A cosine ignores scale, and moves by about 0.001."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Windows = NDArray[np.int8]
"""A text's vectors: one row per window."""


def quantize(vectors: ArrayLike) -> Windows:
    exact = np.asarray(vectors, np.float32)
    largest = np.maximum(np.abs(exact).max(axis=-1, keepdims=True), 1e-12)
    quantized: Windows = np.rint(exact * (127 / largest)).astype(np.int8)
    return quantized


def unit_vectors(stored: bytes, dimensions: int) -> NDArray[np.float32]:
    windows = np.frombuffer(stored, np.int8).reshape(-1, dimensions).astype(np.float32)
    windows /= np.maximum(np.sqrt(np.vecdot(windows, windows)), 1)[:, None]
    return windows
