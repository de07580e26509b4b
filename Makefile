PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo docs frameworks test

demo: $(VENV)/.installed
	$(BIN)/hingeline train examples/data/penguins.csv --target species -o $(VENV)/penguins.model

test: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

docs: $(VENV)/.installed-docs
	$(BIN)/zensical build --clean --strict

# Large, so `make test` does without them, and skips their tests.
frameworks: $(VENV)/.installed-test
	$(BIN)/pip install -q --no-compile -e ".[frameworks]"

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -e ".[$*]"
	touch $@
