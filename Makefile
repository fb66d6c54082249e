PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin
# Copies, since nltk, which LlamaIndex uses, refuses to read hard-linked files.
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --link-mode copy

.PHONY: demo test test-torch lint ui bench

demo: .venv/installed
	$(BIN)/pipelines sync
	$(BIN)/pipelines search "what happens to a file that fails?" --limit 3

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --dist loadgroup

# The torch extra holds some libraries back, so it is tested apart. TORCH names the build to install.
test-torch: .venv/installed
	$(PYTHON) -m venv .pipelines/torch
	.pipelines/torch/bin/pip install --quiet --no-compile '$(TORCH)'
	$(BIN)/uv pip install --quiet --python .pipelines/torch/bin/python --editable ".[torch]" pytest pytest-timeout pytest-xdist
	.pipelines/torch/bin/pytest pipelines_project_tests/embedding/test_torch.py

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

ui: .venv/installed
	$(BIN)/pipelines ui

bench: .venv/installed .pipelines/peers/installed
	$(BIN)/python -m benchmarks.sync --peers-python .pipelines/peers/bin/python $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(INSTALL) --python $(BIN)/python --editable ".[all,dev]"
	$(BIN)/python -m compileall -q pipelines_project
	touch $@

# The peers get an environment of their own. Install a CPU build of torch there first to save a large download.
.pipelines/peers/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .pipelines/peers
	.pipelines/peers/bin/pip install --quiet --requirement $<
	touch $@
