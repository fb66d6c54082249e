"""An embeddings server on loopback. Its models have the same size, and put each word in a different place."""

import json
from zlib import crc32

from pipelines_project.embedding.recognition import PROBE
from pipelines_project_tests.net.server import Server

DIMENSIONS = 64


class Embeddings(Server):
    def __init__(self):
        super().__init__()
        self.default = self._embed
        self.answered = []
        self.weights = ""
        """Change it to put another model behind the same names."""
        self.on_request = lambda model, texts: None
        """May return a status to answer with."""

    def settings(self, model, **more):
        return {"provider": "openai", "model": model, "baseUrl": f"{self.url}/v1", **more}

    def texts(self, model):
        """All that it embedded, but for the text by which it is recognised."""
        return [text for asked, texts in self.answered if asked == model for text in texts if text != PROBE]

    def _embed(self, request):
        if len(request.body) < int(request.headers["Content-Length"]):  # the client was killed
            return 400, {}, b""
        asked = json.loads(request.body)
        model, texts = asked["model"], asked["input"]
        if status := self.on_request(model, texts):
            return status, {}, b"{}"
        self.answered.append((model, texts))
        data = [{"index": index, "embedding": _vector(model + self.weights, text)} for index, text in enumerate(texts)]
        return 200, {}, json.dumps({"data": data[::-1]}).encode()  # the API promises no order


def _vector(model, text):
    vector = [0.0] * DIMENSIONS
    for word in text.split():
        vector[crc32(f"{word} {model} {word}".encode()) // 7 % DIMENSIONS] += 1
    return vector
