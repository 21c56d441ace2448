PYTHON ?= $(shell command -v python3.11 || command -v python3)
UV := .venvs/uv/bin/uv
BIN := .venv/bin
# Trust the machine's certificates, as pip does behind a company proxy.
export UV_SYSTEM_CERTS ?= 1
# The tests start hundreds of interpreters. Where the machine forbids bytecode, each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

# The JVM lanes need Java. Without it their environments are not built, and their tests skip.
JVM_ENVS := $(if $(shell java -version >/dev/null 2>&1 && echo yes),.venvs/spark4/.ready .venvs/spark35/.ready)
AIRFLOW_ENVS := .venvs/airflow211/.ready .venvs/airflow30/.ready .venvs/airflow32/.ready .venvs/airflow34/.ready
PYTEST := $(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder
# Airflow 3.4 makes a new task instance for each retry and clear, so those are tried again there.
ON_AIRFLOW_34 := a_retry or green_xcom or nothing_is_selected or [killed_worker] or cleared_run_task or stale_report
COMPILE := $(UV) pip compile --quiet --no-header --no-annotate --python $(PYTHON)

# The interpreter of a version, if .ci/run or the machine has one, and otherwise the default.
python = $(or $(wildcard .venvs/python$(1)/bin/python),$(shell python$(1) -c 'import sys; print(sys.executable)' 2>/dev/null),$(PYTHON))
# CONSTRAINTS names a folder with Airflow's files, saved as constraints-VERSION.txt. Without it, locking keeps today's pins.
constraints = $(if $(CONSTRAINTS),--constraint $(CONSTRAINTS)/constraints-$(1).txt)

.PHONY: envs demo test test-all test-scheduler test-deployments lint bench lock clean

envs: .venv/.ready $(AIRFLOW_ENVS) .venvs/datahub/.ready .venvs/dbt/.ready $(JVM_ENVS)

demo: .venv/.ready
	@$(BIN)/python example_dags/demo.py

test: .venv/.ready
	$(PYTEST) -m quick $(ARGS)

test-all: envs
	$(PYTEST) -m "not scheduler" $(ARGS)

test-scheduler: .venv/.ready
	$(BIN)/pytest tests/scheduler $(ARGS)

test-deployments: .venv/.ready $(AIRFLOW_ENVS)
	$(BIN)/pytest -n 2 --dist loadfile tests/deployments $(ARGS)
	.venvs/airflow34/bin/pytest $(foreach name,gate rows run,tests/operators/test_$(name).py) tests/scheduler -k "$(ON_AIRFLOW_34)" $(ARGS)

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.ready $(foreach env,bench spark4 soda datacontract,.venvs/$(env)/.ready)
	$(BIN)/python -m benchmarks $(ARGS)

lock: $(UV)
	$(COMPILE) pyproject.toml requirements/dev.in --extra local -o requirements/dev.txt
	$(COMPILE) pyproject.toml requirements/airflow211.in --python-version 3.10 $(call constraints,2.11.2) -o requirements/airflow211.txt
	$(COMPILE) pyproject.toml requirements/airflow30.in --python-version 3.12 $(call constraints,3.0.6) -o requirements/airflow30.txt
	$(COMPILE) pyproject.toml requirements/airflow32.in $(call constraints,3.2.1) -o requirements/airflow32.txt
	$(COMPILE) pyproject.toml requirements/airflow34.in --extra local -o requirements/airflow34.txt
	for env in spark4 spark35 datahub dbt bench soda datacontract; do $(COMPILE) requirements/$$env.in -o requirements/$$env.txt || exit 1; done

clean:
	rm -rf .venv .venvs .bench .demo dist

$(UV):
	@$(PYTHON) -m venv .venvs/uv
	@.venvs/uv/bin/pip install --quiet --disable-pip-version-check uv==0.13.15

.venv/.ready: requirements/dev.txt pyproject.toml | $(UV)
	@echo "Installing Airflow, Sail and the provider into .venv"
	@$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	@$(UV) pip install --quiet --python .venv -r requirements/dev.txt --editable .
	@touch $@

ENV_PYTHON = $(PYTHON)
.venvs/airflow211/.ready: ENV_PYTHON = $(call python,3.10)
.venvs/airflow30/.ready: ENV_PYTHON = $(call python,3.12)
$(AIRFLOW_ENVS): EXTRA := --editable .
$(AIRFLOW_ENVS): pyproject.toml

.venvs/%/.ready: requirements/%.txt | $(UV)
	@echo "Installing $< into $(@D)"
	@$(UV) venv --quiet --allow-existing --python $(ENV_PYTHON) $(@D)
	@$(UV) pip install --quiet --python $(@D) -r $< $(EXTRA)
	@touch $@
