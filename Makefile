PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DATA ?= ../shared/data
PEERS := build/peers

# Each test process has a core to itself.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

.PHONY: demo test test-quick test-kernel test-wifi test-arm test-labelling-tools test-peers lint bench bench-peers firmware

demo: $(VENV)/installed
	$(BIN)/orchard demo --out demo

test: lint
	$(PYTEST)

test-quick: $(VENV)/installed-dev
	$(PYTEST) -m 'not slow'

test-kernel: $(VENV)/installed-dev
	$(BIN)/python -m tests.kernel.virtual_machine

test-wifi: $(VENV)/installed-dev
	$(BIN)/python -m tests.support.bad_wifi 500

test-arm: $(VENV)/installed
	.ci/arm $(BIN)

# The two tools disagree on Pillow's version, so they are installed in turn, in an environment of their own.
test-labelling-tools:
	$(PYTHON) -m venv build/labelling-tools
	build/labelling-tools/bin/pip install --quiet --editable '.[dev]' datumaro
	build/labelling-tools/bin/pip install --quiet --no-warn-conflicts label-studio-sdk
	build/labelling-tools/bin/pytest -q tests/calibration/labels/test_real_exporters.py

test-peers: $(PEERS)/installed
	$(PEERS)/bin/pytest -q -rP --show-capture=stdout --disable-warnings tests/peers

bench-peers: $(PEERS)/installed
	$(PEERS)/bin/python -m benchmarks.exports

# Ultralytics is under the AGPL and brings PyTorch, so it has an environment of its own.
$(PEERS)/installed: pyproject.toml
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --editable '.[dev]' 'ultralytics-opencv-headless>=8.4.190' onnxslim
	touch $@

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/installed-dev
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks $(DATA)

firmware:
	$(MAKE) -C firmware_bridge/firmware

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[calibrate]'
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]' $(if $(PINS),'$(PINS)')
	touch $@ $(VENV)/installed
