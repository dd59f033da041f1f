# The MQTT bus needs Python 3.12, so prefer that. Under pyenv, a version must be asked for by name.
PYTHON ?= $(shell for v in 3.12 3.13 3.11; do \
	PYENV_VERSION=$$v python$$v -c 'import sys; print(sys.executable)' 2>/dev/null && exit; \
	done; echo python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo install test test-reachy-mini lint bench soak pictures constraints

demo: .venv/.core
	@if [ -t 0 ] && [ -t 1 ]; then $(BIN)/roboarc tui; else $(BIN)/python examples/demo.py; fi

install: .venv/.all

test: .venv/.all
	$(BIN)/pytest -n 2 --dist worksteal

# Pollen's daemon announces itself by mDNS, so it runs in a network with nothing but loopback.
REACHY_MINI_DAEMON ?= $(CURDIR)/build/reachy-mini/bin/reachy-mini-daemon
test-reachy-mini: .venv/.all | $(REACHY_MINI_DAEMON)
	REACHY_MINI_DAEMON=$(REACHY_MINI_DAEMON) unshare --map-root-user --net \
		sh -c 'ip link set lo up && $(BIN)/pytest tests/profiles/reachy_mini'

$(CURDIR)/build/reachy-mini/bin/reachy-mini-daemon:
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/reachy-mini
	$(BIN)/uv pip install --quiet --python build/reachy-mini 'reachy-mini[mujoco]==1.16.0'

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.all | build/reachy-mini-cli/bin/reachy-mini-cli
	$(BIN)/python -m tests.bench $(TOPICS)

build/reachy-mini-cli/bin/reachy-mini-cli:
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/reachy-mini-cli
	$(BIN)/uv pip install --quiet --python build/reachy-mini-cli reachy-mini-cli==0.54.0

soak: .venv/.all
	$(BIN)/python -m tests.soak.soak_schedules
	$(BIN)/python -m tests.soak.soak_host

pictures: .venv/.all
	$(BIN)/python docs/images/draw.py

# Pins the newest versions that pyproject.toml allows, for every supported Python.
constraints: .venv/.all
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --upgrade \
		--no-header --no-annotate pyproject.toml -o constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e .
	@touch $@

.venv/.all: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt -e '.[sim,rerun,dev]'
	@touch .venv/.core $@
