"""What each peer is asked to do: keep a LanceDB table `chunks`, with `text` and `vector`, true to a folder."""

import argparse
from pathlib import Path

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DIMENSIONS = 384


def int8_embedder():
    """FastEmbed on the ONNX file that we use. Small batches of like length are the quickest for it."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    repository, file = "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"
    TextEmbedding.add_custom_model(repository, PoolingType.MEAN, True, ModelSource(hf=repository), DIMENSIONS, file)
    model = TextEmbedding(repository)

    def embed(texts):
        by_length = sorted(set(texts), key=len)
        vectors = dict(zip(by_length, model.embed(by_length, batch_size=8), strict=True))
        return [vectors[text] for text in texts]

    return embed


class Job(argparse.Namespace):
    docs: Path
    state: Path
    chunk_size: int
    no_model: bool
    int8: bool

    @classmethod
    def from_arguments(cls) -> Job:
        parser = argparse.ArgumentParser()
        parser.add_argument("docs", type=Path)
        parser.add_argument("state", type=Path)
        parser.add_argument("--chunk-size", type=int, default=2000)
        parser.add_argument("--no-model", action="store_true", help="store a constant vector")
        parser.add_argument("--int8", action="store_true", help="embed as `int8_embedder` does")
        job = parser.parse_args(namespace=cls())
        job.state.mkdir(parents=True, exist_ok=True)
        return job

    @property
    def overlap(self) -> int:
        return self.chunk_size // 10

    @property
    def database(self) -> str:
        return str(self.state / "lancedb")

    def texts(self):
        return ((str(path), path.read_text()) for path in self.docs.rglob("*.txt"))
