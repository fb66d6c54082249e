"""The index as a LlamaIndex retriever."""

import asyncio
from typing import Any

from pipelines_project.index import Index
from pipelines_project.model.errors import MissingExtraError
from pipelines_project.retrievers.retrieval import Passage, Retrieval

try:
    from llama_index.core.callbacks import CallbackManager
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeRelationship, NodeWithScore, QueryBundle, RelatedNodeInfo, TextNode
except ModuleNotFoundError as error:
    raise MissingExtraError("The LlamaIndex retriever", "llamaindex") from error


class IndexRetriever(BaseRetriever):
    """`IndexRetriever(index, user="ann@example.com")`, with any other field of `Retrieval`."""

    def __init__(self, index: Index, *, callback_manager: CallbackManager | None = None, **options: Any) -> None:
        super().__init__(callback_manager)
        self._retrieval = Retrieval(index=index, **options)

    def __setattr__(self, name: str, value: object) -> None:
        if name in Retrieval.model_fields:  # it would seem to work, and the first user's documents would still come
            raise AttributeError(f"`{name}` is fixed when a retriever is made")
        super().__setattr__(name, value)

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return [_node(each) for each in self._retrieval.passages(query_bundle.query_str)]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)


def _node(passage: Passage) -> NodeWithScore:
    for_the_model = ("citation", "table_header") if passage.metadata["table_header"] else ("citation",)
    node = TextNode(
        id_=passage.id,
        text=passage.text,
        metadata=passage.metadata,
        excluded_llm_metadata_keys=[name for name in passage.metadata if name not in for_the_model],
        excluded_embed_metadata_keys=list(passage.metadata),
        relationships={NodeRelationship.SOURCE: RelatedNodeInfo(node_id=passage.metadata["document_id"])},
    )
    return NodeWithScore(node=node, score=passage.metadata["score"])
