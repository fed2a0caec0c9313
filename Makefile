PYTHON ?= python3
CONFIG ?= configs/mnist_softmax.yaml
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: train test check tensorboard bench docs

train: .venv/installed
	$(BIN)/logreg train "$(CONFIG)" $(SET)

test: .venv/installed-dev
	$(BIN)/pytest

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tensorboard: .venv/installed
	$(BIN)/tensorboard --logdir runs

# Variables that force an old BLAS kernel would slow the peers, so they are unset.
bench: .venv/installed-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(JOBS)

docs: .venv/installed
	$(BIN)/python docs/make_config_reference.py

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) ".[$*]"
	touch $@
