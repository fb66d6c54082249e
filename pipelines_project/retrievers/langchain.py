"""The index as a LangChain retriever."""

import asyncio
from typing import Any

from pydantic import ConfigDict

from pipelines_project.index.arguments import Who
from pipelines_project.model.errors import ConfigError, MissingExtraError
from pipelines_project.retrievers.retrieval import Retrieval

try:
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import RunnableSerializable
except ModuleNotFoundError as error:
    raise MissingExtraError("The LangChain retriever", "langchain") from error


class IndexRetriever(BaseRetriever, Retrieval):
    """`IndexRetriever(index=index, user="ann@example.com")`. A call may change only `k`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def configurable_fields(self, **fields: Any) -> RunnableSerializable[str, list[Document]]:
        """A served chain takes its configuration from the request, which must not choose the user."""
        if fixed := sorted(fields.keys() & {"index", *Who.__annotations__}):
            raise ConfigError(f"`{fixed[0]}` is fixed when a retriever is made. Make one for each user.")
        return super().configurable_fields(**fields)

    def _get_relevant_documents(self, query: str, *, run_manager: object, k: int | None = None) -> list[Document]:
        return [Document(each.text, id=each.id, metadata=each.metadata) for each in self.passages(query, k)]

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: object, k: int | None = None
    ) -> list[Document]:
        return await asyncio.to_thread(self._get_relevant_documents, query, run_manager=run_manager, k=k)
