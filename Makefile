# Needs only Python 3.11+ and make. Everything else is installed into .venv.
PYTHON ?= python3
PORT ?= 8050
TESTBED_STORE ?= testbed-store
BIN := .venv/bin
# Setup compiles only the modules in use, so Python must be free to cache the rest.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test test-system fuzz testbed testbed-echo lint bench bench-large pictures lock clean

setup: .venv/.installed

.venv/.installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "jouletrace needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --no-compile --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -c 'import jouletrace.callbacks.server, jouletrace.cli.main, jouletrace.loaders.importing.demo'
	touch $@

demo: setup
	$(BIN)/jouletrace demo --port $(PORT)

test: setup
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder -m "not system"

test-system: setup
	$(BIN)/pytest -m system

fuzz: setup
	HYPOTHESIS_PROFILE=fuzz $(BIN)/pytest tests/loaders/test_damaged_input.py tests/loaders/tables/test_saved_files.py

# Needs root, and: apt install clang libbpf1 iproute2 ethtool sockperf
testbed: setup
	$(BIN)/python -m jouletrace.collector.testbed "$(TESTBED_STORE)"

# Needs a C compiler in place of sockperf.
testbed-echo: setup
	$(BIN)/python -m jouletrace.collector.testbed "$(TESTBED_STORE)" data/sweeps/testbed-echo.toml

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m benchmarks

bench-large: setup
	$(BIN)/python -m benchmarks large

pictures: setup
	$(BIN)/python -m rigs.pictures

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate --no-header pyproject.toml -o requirements.lock

clean:
	rm -rf .venv .bench dist .mypy_cache .ruff_cache .pytest_cache .hypothesis
