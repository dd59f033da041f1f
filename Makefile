# The MQTT bus needs Python 3.12, so prefer that. Under pyenv, a version must be asked for by name.
PYTHON ?= $(shell for v in 3.12 3.13 3.11; do \
	PYENV_VERSION=$$v python$$v -c 'import sys; print(sys.executable)' 2>/dev/null && exit; \
	done; echo python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
export PATH := $(PATH):$(CURDIR)/build/temporal/bin

.PHONY: demo demo-fleet install ros axe temporal test test-reachy-mini lint bench soak pictures reference constraints

demo: .venv/.sim
	@$(BIN)/python examples/mission/demo.py

demo-fleet: .venv/.fleet
	@$(BIN)/python examples/fleet/demo.py

install: .venv/.all

# Three workers fill two cores, since many tests wait on a robot or a server.
test: .venv/.all
	$(BIN)/pytest -n 3 --dist worksteal

# rclpy, for the tests of the ros2 profile. Its wheels must stay out of .venv.
ROS_WHEELS := tests/profiles/ros2/wheels
ros: build/ros/.installed

build/ros/.installed: $(shell find $(ROS_WHEELS) -type f) | .venv/.all
	$(ROS_WHEELS)/install.sh $(BIN)/uv $(BIN)/python build/ros

# axe-core, with which the tests check that the page is accessible.
axe: build/axe/node_modules/axe-core/axe.min.js

build/axe/node_modules/axe-core/axe.min.js:
	npm install --silent --prefix build/axe --no-save --no-audit --no-fund axe-core@4.14.1

# Temporal's command and development server, for the fleet's demo and tests.
temporal: build/temporal/bin/temporal

build/temporal/bin/temporal:
	micromamba create --yes --quiet --prefix $(CURDIR)/build/temporal -c conda-forge temporalio-cli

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

bench: .venv/.all ros | build/reachy-mini-cli/bin/reachy-mini-cli build/bluesky
	$(BIN)/python -m tests.bench $(TOPICS)

build/bluesky:
	$(BIN)/uv venv --quiet --python $(BIN)/python $@
	$(BIN)/uv pip install --quiet --python $@ bluesky==1.16.0

build/reachy-mini-cli/bin/reachy-mini-cli:
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/reachy-mini-cli
	$(BIN)/uv pip install --quiet --python build/reachy-mini-cli reachy-mini-cli==0.54.0

soak: .venv/.all
	$(BIN)/python -m tests.soak.soak_schedules runs 1000000
	$(BIN)/python -m tests.soak.soak_schedules lives 100000
	$(BIN)/python -m tests.soak.soak_schedules missions 100000
	day=$$(mktemp -d); for seed in 1 2 3; do \
		$(BIN)/python -m tests.soak.soak_day $$seed 8 $$day || exit; done
	$(BIN)/python -m tests.soak.soak_host
	$(BIN)/python -m tests.soak.soak_kills
	for seed in $$(seq 0 25 275); do \
		$(BIN)/python -m tests.soak.soak_remaining 25 $$seed || exit; done
	$(BIN)/python -m tests.soak.soak_week
	for seed in 2 3 4; do $(BIN)/python -m tests.soak.soak_fleet 1000 $$seed || exit; done

pictures: .venv/.all
	$(BIN)/python docs/images/draw.py

reference: .venv/.all
	$(BIN)/python -m docs.generate

# Pins the newest versions that pyproject.toml allows, for every supported Python.
constraints: .venv/.all
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --upgrade \
		--no-header --no-annotate pyproject.toml -o constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.sim: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e '.[sim]'
	@touch $@

.venv/.fleet: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e '.[sim,fleet]'
	@touch .venv/.sim $@

.venv/.all: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt -e '.[sim,notify,rerun,fleet,dev]'
	@touch .venv/.sim .venv/.fleet $@
