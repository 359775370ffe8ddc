PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint format bench tools

demo: tools  ## SOURCE=kafka changes the broker; KEEP=1 leaves the cluster up until Ctrl-C
	@$(BIN)/python -m sandbox.demo $(SOURCE) $(if $(filter-out 0,$(KEEP)),--keep)

test: tools  ## ARGS="tests/decide -k cooldown" narrows it
	$(BIN)/pytest --numprocesses 5 --dist loadgroup $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/python docs/tables.py
	$(BIN)/python charts/generate.py

bench: tools  ## ARGS="kafka" narrows it
	@$(BIN)/python -m sandbox.bench $(ARGS)

# The daemon is started hundreds of times, and under PYTHONDONTWRITEBYTECODE would be compiled each time.
tools: $(INSTALLED)
	@$(BIN)/python -m compileall -q scaler scalers sandbox
	@$(BIN)/python -m sandbox.tools

$(INSTALLED): pyproject.toml .ci/constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	@echo "Installing Python packages into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --constraint .ci/constraints.txt --editable '.[dev]'
	@# pip would use one core, and compile the packages' own tests. Some packages ship files that don't compile.
	@$(BIN)/python -m compileall -qq -j 0 -x '/tests?/' .venv/lib 2>/dev/null || true
	@touch $@
