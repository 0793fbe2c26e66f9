PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint envs/pins.txt --editable
# Three workers for two cores, since the SLURM tests mostly wait.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

.PHONY: run test quick lint schema

run: .venv/.demo
	@$(BIN)/effrob demo

test: .venv/.dev
	$(PYTEST)

quick: .venv/.dev
	$(PYTEST) -m 'not slow'

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow/Snakefile workflow/rules
	$(BIN)/lint-imports
	$(BIN)/mypy

schema: .venv/.demo
	$(BIN)/effrob schema > config/schema.json

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("effrob needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml envs/pins.txt | $(BIN)/python
	$(INSTALL) '.[demo]'
	@touch $@

.venv/.dev: pyproject.toml envs/pins.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch .venv/.demo $@
