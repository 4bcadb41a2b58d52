PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SHELL := bash
CORE_TESTS := tests/parse tests/read/test_real_files.py tests/jobs/test_fit.py tests/jobs/test_batch.py \
	tests/validation/test_verdict.py tests/cli/test_commands.py tests/test_one_answer.py
NEIGHBOURS := mlflow awswrangler streamlit xgboost

export DO_NOT_TRACK := 1
export PREFECT_SERVER_ANALYTICS_ENABLED := false

.PHONY: run test test-lowest test-neighbours bench

run: $(VENV)/base  ## Fit on the example's training data and process its batches, under Prefect
	$(BIN)/scalegate run --fit --held-ok

test: $(VENV)/dev  ## Lint, types, import direction and tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --dist loadfile

test-lowest: $(BIN)/uv  ## The core tests, on the lowest versions that pyproject.toml allows
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --resolution lowest-direct -e '.[excel,sklearn,sql]'
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest -c <(grep -E '^(pytest|polars|openpyxl|duckdb)' constraints.txt) \
		pytest pytest-xdist polars openpyxl duckdb
	$(VENV)/lowest/bin/pytest -q -n auto --dist loadfile -k 'not s3' $(CORE_TESTS)

test-neighbours: $(BIN)/uv  ## Installing beside the newest MLflow, awswrangler, Streamlit and XGBoost holds none back
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/neighbours
	$(BIN)/uv pip install --quiet --python $(VENV)/neighbours -e '.[s3]' \
		$$(printf '%s\n' $(NEIGHBOURS) | $(BIN)/uv pip compile --quiet --python $(BIN)/python --no-deps --no-header --no-annotate -)
	DO_NOT_TRACK=1 $(VENV)/neighbours/bin/python -c "import scalegate_flows.batches, scalegate, $$(echo $(NEIGHBOURS) | tr ' ' ,); \
		print(scalegate.fit('examples/weather/train.csv', 'config.yaml').report)"

bench: $(VENV)/dev  ## Speed and memory beside the rivals
	$(BIN)/python benchmarks/speed.py

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/base: $(BIN)/uv pyproject.toml constraints.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt -e .
	@touch $@

$(VENV)/dev: $(BIN)/uv pyproject.toml constraints.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt -e '.[dev]'
	@touch $@
