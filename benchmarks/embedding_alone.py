"""Chunk and embed a folder's texts, and store nothing: the floor under a first sync."""

import sys
from pathlib import Path

from pipelines_project.config import Settings
from pipelines_project.documents.chunking import chunk
from pipelines_project.embedding import embedder_for

settings = Settings()
texts = [path.read_text() for path in Path(sys.argv[1]).rglob("*.txt")]
chunks = [each.content for text in texts for each in chunk(text, settings.documents)]
embedder_for(settings).embed(chunks, settings.documents.chunk_overlap)
