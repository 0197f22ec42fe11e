PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo docs test lint

demo: $(VENV)/.base
	$(BIN)/iriskit demo

docs: $(VENV)/.base
	$(BIN)/python scripts/api_reference.py

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile

# Checking the training code's types needs torch, which also switches on the training tests.
lint: $(VENV)/.dev $(VENV)/.train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev $(VENV)/.train: $(VENV)/.%: $(VENV)/.base
	$(BIN)/pip install -q -e '.[$*]'
	touch $@
