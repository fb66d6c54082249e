import asyncio
import importlib
import sys

import pytest
from langchain_core.runnables import ConfigurableField
from langchain_tests.integration_tests import RetrieversIntegrationTests
from llama_index.core.llms import MockLLM
from llama_index.core.query_engine import RetrieverQueryEngine

from pipelines_project.index import ConfigError
from pipelines_project.retrievers import langchain, llamaindex

ANN, BOB = "ann@example.com", "bob@example.com"


@pytest.fixture
def index(index):
    for number in range(3):
        index.submit(f"otters {number}", title=f"Note {number}", metadata={"citation": "forged"}, user=ANN)
    index.submit("secret otters", user=BOB, wait=True)
    return index


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.anyio
class TestLangChainsStandard(RetrieversIntegrationTests):
    retriever_constructor = langchain.IndexRetriever
    retriever_query_example = "otters"

    @pytest.fixture(autouse=True)
    def _with_index(self, index):
        self.index = index

    @property
    def retriever_constructor_params(self):
        return {"index": self.index, "user": ANN}


def test_nothing_changes_a_langchain_retrievers_user(index):
    retriever = langchain.IndexRetriever(index=index, user=ANN, groups=(groups := []))
    groups.append("staff")
    for name, value in {"user": BOB, "admin": True, "groups": ["staff"], "agent": "a", "project": "p"}.items():
        with pytest.raises(TypeError):
            retriever.invoke("otters", **{name: value})
        with pytest.raises(ValueError, match="frozen"):
            setattr(retriever, name, value)
        with pytest.raises(ConfigError, match="fixed"):
            retriever.configurable_fields(**{name: ConfigurableField(name)})
    configurable = retriever.configurable_fields(k=ConfigurableField("k"))
    with pytest.raises(ConfigError, match="fixed"):
        configurable.configurable_fields(user=ConfigurableField("user"))
    documents = asyncio.run(configurable.ainvoke("otters", {"configurable": {"k": 9, "user": BOB}}))
    assert sorted(each.metadata["citation"] for each in documents) == ["Note 0", "Note 1", "Note 2"]
    assert retriever.groups == ()


def test_a_query_engine_gets_only_its_users_passages(index):
    retriever = llamaindex.IndexRetriever(index, user=ANN, where={"title": ["Note 1", "Note 2"]})
    with pytest.raises(AttributeError, match="fixed"):
        retriever.user = BOB
    answer = asyncio.run(RetrieverQueryEngine.from_args(retriever, llm=MockLLM()).aquery("secret otters"))
    prompt = str(answer)  # which this model repeats
    assert "citation: Note 1\n\notters 1" in prompt and "forged" not in prompt
    assert sorted(each.text for each in answer.source_nodes) == ["otters 1", "otters 2"]
    assert all(each.score > 0 and index.get(each.node.ref_doc_id, user=ANN) for each in answer.source_nodes)


@pytest.mark.parametrize("module", [langchain, llamaindex])
def test_a_retriever_needs_a_user_and_its_extra(module, index, monkeypatch):
    for who in (
        {},
        {"user": ""},
        {"user": ANN, "admin": True},
        {"admin": "no"},
        {"user": ANN, "groups": "staff"},
        {"admin": True, "usr": ANN},
    ):
        with pytest.raises(ConfigError):
            module.IndexRetriever(index=index, **who)
    monkeypatch.delitem(sys.modules, module.__name__)
    for name in ("langchain_core.retrievers", "llama_index.core.retrievers"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ConfigError, match=f"needs the `{module.__name__.rpartition('.')[2]}` extra"):
        importlib.import_module(module.__name__)
