PYTHON ?= python3
BIN := .venv/bin
# Made by `make nomad`. Tests that need Nomad skip without it, or without one on PATH.
export NOMAD_VERSIONS ?= $(CURDIR)/.tools/nomad
export NOMAD_BIN ?= $(wildcard $(NOMAD_VERSIONS)/1.11.3/bin/nomad)
# Made by `make prometheus`, with promtool beside it. Tests that need it skip likewise.
PROMETHEUS_HOME ?= $(CURDIR)/.tools/prometheus
export PROMETHEUS_BIN ?= $(wildcard $(PROMETHEUS_HOME)/usr/bin/prometheus)

.PHONY: run demo test lint nomad prometheus bench differential walk screenshots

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

prometheus: $(PROMETHEUS_HOME)/usr/bin/prometheus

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

# Debian's, because conda-forge's has no promtool. It is only unpacked: no root, and no service.
APT = -qq -o Dir::State::Lists=$(PROMETHEUS_HOME)/apt -o Dir::Cache=$(PROMETHEUS_HOME)/apt
$(PROMETHEUS_HOME)/usr/bin/prometheus:
	mkdir -p $(PROMETHEUS_HOME)/apt/partial
	apt-get $(APT) update
	cd $(PROMETHEUS_HOME)/apt && apt-get $(APT) download prometheus $$(apt-cache $(APT) pkgnames promtool)
	for package in $(PROMETHEUS_HOME)/apt/*.deb; do dpkg-deb -x $$package $(PROMETHEUS_HOME); done
	rm -rf $(PROMETHEUS_HOME)/apt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run-ready: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/dev-ready: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/run-ready
