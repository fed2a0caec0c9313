PYTHON ?= python$(shell cat .python-version)
# adelie, a peer in the benchmarks, has no build for Python 3.13 or later.
OLDER_PYTHON ?= python3.11
CONFIG ?= configs/mnist_softmax.yaml
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: train test test-timeouts test-jax test-wheel test-lowest check tensorboard bench docs

train: .venv/installed
	$(BIN)/logreg train "$(CONFIG)" $(SET)

test: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m "not timeouts"

# Workers that die, freeze or never come. These tests wait for the real limits.
test-timeouts: .venv/installed-dev
	$(BIN)/pytest -m timeouts

# The trainers' contract, on JAX, where neither TensorFlow nor the workbook reader is installed.
test-jax: .venv-jax/installed
	KERAS_BACKEND=jax .venv-jax/bin/python -m pytest tests/training -k "minibatch or backend"

# The last commit, installed outside the checkout.
test-wheel:
	PYTHON="$(PYTHON)" .ci/installed

test-lowest:
	PYTHON="$(PYTHON)" .ci/lowest

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tensorboard: .venv/installed
	$(BIN)/tensorboard --logdir runs

# Variables that force an old BLAS kernel would slow the peers, so they are unset.
bench: .venv/installed-bench .venv-adelie/installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE ADELIE_PYTHON=.venv-adelie/bin/python \
		$(BIN)/python -m benchmarks $(JOBS)

docs: .venv/installed
	$(BIN)/python docs/make_config_reference.py

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) .
	$(BIN)/python -m compileall -q logreg
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) ".[$*]"
	touch $@

.venv-adelie/installed:
	$(OLDER_PYTHON) -m venv .venv-adelie
	.venv-adelie/bin/python -m pip install --quiet adelie==1.1.52
	touch $@

.venv-jax/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-jax
	$(PYTHON) -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
		| grep -v -E 'tensorflow|calamine' > .venv-jax/requirements.txt
	.venv-jax/bin/python -m pip install --quiet --constraint constraints.txt \
		--requirement .venv-jax/requirements.txt jax hypothesis pytest
	touch $@
