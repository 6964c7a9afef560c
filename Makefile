PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Installing builds the preloaded library.
BUILD_INPUTS := pyproject.toml hatch_build.py $(shell find gatord_py/native -name "*.cpp" -o -name "*.[ch]")

.PHONY: demo test test-versions lint benchmark fuzz

demo: $(VENV)/.base
	$(BIN)/gatord-py demo

test: $(VENV)/.dev
	$(BIN)/pytest $(PYTEST_FLAGS)

test-versions:
	.ci/test-versions $(VENV)/versions $(PYTEST_FLAGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(or $(ONLY),peer)

fuzz: $(VENV)/.dev
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m tests.fuzz $(ONLY)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
