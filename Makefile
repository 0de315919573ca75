# Any Python will do: it only installs uv, which finds or fetches the one in .python-version.
PYTHON ?= python3
BIN := .venv/bin
UV := .uv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.venv/tools/bin:$(PATH)

.PHONY: demo test lint stubs docs wheels installs baseline gpu

demo: .venv/all
	$(BIN)/aspectual extract examples/notebook.txt -o .venv/demo.jsonl --force
	$(BIN)/aspectual rank .venv/demo.jsonl -o .venv/demo-ranked.jsonl --force
	@head -n 1 .venv/demo-ranked.jsonl

test: lint .venv/tools
	$(BIN)/pytest

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	for platform in linux win32 darwin; do $(BIN)/mypy --platform $$platform || exit 1; done
	$(BIN)/lint-imports
	$(BIN)/cog --check docs/cli.md

docs: .venv/dev
	$(BIN)/cog -r docs/cli.md

# An old generator, because stubs reject any runtime older than the one that made them.
STUBS ?= client
stubs: .venv/pyvenv.cfg
	$(UV) tool run --quiet --python $(BIN)/python --from grpcio-tools==1.76.0 \
		python proto/generate.py $(STUBS)

wheels: .venv/dev
	$(BIN)/python -m tests.deployment.wheels

# UV_TORCH_BACKEND=cpu saves several GB of downloads.
installs: .venv/dev
	$(BIN)/python -m tests.deployment.installs

# Stock spaCy for the benchmark. Its transformer plug-in needs these older versions.
BASELINE_PYTHON ?= 3.13
BASELINE := $(INSTALL) --python .venv/baseline
baseline: .venv/baseline
.venv/baseline: | .venv/pyvenv.cfg
	$(UV) venv --quiet --python $(BASELINE_PYTHON) $@
	$(BASELINE) --torch-backend=auto 'torch<2.16' || $(BASELINE) 'torch<2.16'
	$(BASELINE) spacy 'spacy-curated-transformers<1'

# On a machine with a GPU: make gpu CORPUS=books/
CUDA_OF_TORCH := $(BIN)/python -c 'import torch; print((torch.version.cuda or "").split(".")[0])'
gpu: .venv/dev .venv/baseline
	@test -n "$(CORPUS)" || { echo "Name a corpus: make gpu CORPUS=PATH"; exit 1; }
	test -n "$$($(CUDA_OF_TORCH))" || $(INSTALL) --python .venv --reinstall-package torch torch
	$(INSTALL) --python .venv -e ".[cuda$$($(CUDA_OF_TORCH))]"
	$(BASELINE) "cupy-cuda$$($(CUDA_OF_TORCH))x"
	$(BIN)/python -m aspectual_server.card_check
	$(BIN)/pytest tests/server/parsing/test_gpu.py
	$(BIN)/python -m loadtest.benchmark $(CORPUS) --device cuda
	$(BIN)/python -m loadtest.sustained $(CORPUS) --device cuda
	$(BIN)/python -m loadtest.ranking $(CORPUS) --device cuda

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv

# Plain torch is a CUDA build of several GB, so first try the build that suits this machine's
# driver, which is CPU-only if there is none.
.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv
	$(INSTALL) --python .venv --torch-backend=auto torch 2>/dev/null || true

.venv/all .venv/dev: .venv/%: pyproject.toml .venv/pyvenv.cfg
	$(INSTALL) --python .venv -e '.[$*]'
	@touch $@

.venv/tools: tests/install_tools.py | .venv/dev
	$(BIN)/python tests/install_tools.py $@
	@touch $@
