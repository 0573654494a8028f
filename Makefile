PYTHON ?= python3
BIN := .venv/bin
# Made by `make nomad`. Tests that need Nomad skip without it, or without one on PATH.
export NOMAD_VERSIONS ?= $(CURDIR)/.tools/nomad
export NOMAD_BIN ?= $(wildcard $(NOMAD_VERSIONS)/1.11.3/bin/nomad)

.PHONY: run demo test lint nomad bench differential walk screenshots

run: .venv/run-ready
	$(BIN)/nomadtui --embedded examples/web.nomad.hcl

demo: .venv/run-ready
	$(BIN)/nomadtui --demo examples/db.nomad.hcl

test: .venv/dev-ready
	$(BIN)/pytest -n 4 --dist loadfile

lint: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

nomad: $(foreach version,1.11.3 1.9.7 1.7.7 1.3.14,$(NOMAD_VERSIONS)/$(version)/bin/nomad)

bench: .venv/dev-ready
	$(BIN)/python -m benchmarks

differential: .venv/dev-ready
	$(BIN)/python -m tests.differential

walk: .venv/dev-ready
	$(BIN)/python -m tests.differential.walk

screenshots: .venv/dev-ready
	$(BIN)/python -m docs.screenshots

$(NOMAD_VERSIONS)/%/bin/nomad:
	micromamba create --quiet --yes --prefix $(NOMAD_VERSIONS)/$* --channel conda-forge nomad=$*

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run-ready: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/dev-ready: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/run-ready
