PYTHON ?= python3
BIN := .venv/bin
export DENO_NO_UPDATE_CHECK := 1

.PHONY: install demo format lint test test-sqlite test-postgresql bench

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --requirement requirements.txt
	touch $@

demo: install
	$(BIN)/clinstudy demo $(ARGS)

# ruff sees to Python, djangofmt to templates, and deno to stylesheets and scripts.
format: install
	$(BIN)/ruff format .
	$(BIN)/djangofmt check --fix templates
	$(BIN)/djangofmt templates
	$(BIN)/djangofmt --profile jinja analysis/report/templates
	$(BIN)/deno fmt --quiet

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djangofmt check templates
	$(BIN)/djangofmt --check templates
	$(BIN)/djangofmt check --profile jinja analysis/report/templates
	$(BIN)/djangofmt --check --profile jinja analysis/report/templates
	$(BIN)/deno lint --quiet
	$(BIN)/deno fmt --check
	$(BIN)/lint-imports
	CLINSTUDY_HOME=.clinstudy $(BIN)/mypy

test: lint test-sqlite test-postgresql

# One thread each, since torch's threads slow to a crawl when they compete for a core.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-sqlite: install
	$(PYTEST)

# Only the tests that use the database fixture run a second time.
test-postgresql: install
	CLINSTUDY_TEST_DATABASE=postgresql $(PYTEST) tests/clinstudy

bench: install
	$(BIN)/python -m benchmarks.everything $(ARGS)
