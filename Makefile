PYTHON ?= python$(shell cat .python-version)
TORCH_ENV ?= .pipelines/torch
# One more than the cores, since many tests wait for a server.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
BIN := .venv/bin
# Copies, since nltk, which LlamaIndex uses, refuses to read hard-linked files.
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --link-mode copy
PEERS := --peers-python .pipelines/peers/bin/python
ON_POSTGRES := $(if $(POSTGRES),--postgres $(POSTGRES))

.PHONY: demo test test-torch lint ui bench

demo: .venv/installed
	$(BIN)/pipelines sync
	$(BIN)/pipelines search "how do I back up and restore the store?" --limit 3

test: .venv/installed
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup

# The torch extra holds some libraries back, so it is tested apart. TORCH_ENV may be one that has a CPU build of torch.
test-torch: .venv/installed
	[ -x $(TORCH_ENV)/bin/python ] || $(PYTHON) -m venv $(TORCH_ENV)
	$(BIN)/uv pip install --quiet --python $(TORCH_ENV)/bin/python --editable ".[torch]" pytest pytest-timeout pytest-xdist
	$(TORCH_ENV)/bin/pytest pipelines_project_tests/embedding/test_torch.py

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

ui: .venv/installed
	$(BIN)/pipelines ui

# POSTGRES, a server's URL, adds its rows. SETS are question sets, and FILES a folder of office files.
bench: .venv/installed .pipelines/peers/installed
	$(BIN)/python -m benchmarks.sync $(PEERS) $(ON_POSTGRES)
	$(BIN)/python -m benchmarks.search .pipelines/benchmarks $(PEERS) $(ON_POSTGRES)
	$(BIN)/python -m benchmarks.export .pipelines/benchmarks
	$(BIN)/python -m benchmarks.people $(ON_POSTGRES)
	$(BIN)/python -m benchmarks.targets
	$(BIN)/python benchmarks/api.py
	$(BIN)/python benchmarks/agents.py
	$(BIN)/python benchmarks/s3.py
	$(if $(POSTGRES),$(BIN)/python -m benchmarks.search .pipelines/million --notes 1000000 $(ON_POSTGRES) --only postgres)
	$(if $(POSTGRES),$(BIN)/python -m benchmarks.writers $(POSTGRES))
	$(foreach set,$(SETS),$(BIN)/python -m benchmarks.recall $(set) $(PEERS) &&) true
	$(if $(FILES),$(BIN)/python benchmarks/formats.py $(FILES) --markitdown .pipelines/peers/bin/python)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(INSTALL) --python $(BIN)/python --editable ".[all,dev]"
	$(BIN)/python -m compileall -q pipelines_project
	touch $@

# The peers get an environment of their own. Its torch is a download of gigabytes.
.pipelines/peers/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .pipelines/peers
	.pipelines/peers/bin/pip install --quiet --requirement $<
	touch $@
