PYTHON ?= $(shell command -v python3.11 || command -v python3)
UV := .venvs/uv/bin/uv
BIN := .venv/bin
# Trust the machine's certificates, as pip does behind a company proxy.
export UV_SYSTEM_CERTS ?= 1
export UV_COMPILE_BYTECODE ?= 1

# The JVM lanes need Java. Without it their environments are not built, and their tests skip.
JVM_ENVS := $(if $(shell java -version >/dev/null 2>&1 && echo yes),.venvs/spark4/.ready .venvs/spark35/.ready)
COMPILE := $(UV) pip compile --quiet --no-header --no-annotate --python $(PYTHON)

.PHONY: envs demo test test-scheduler lint bench lock clean

envs: .venv/.ready .venvs/airflow2/.ready .venvs/datahub/.ready $(JVM_ENVS)

demo: .venv/.ready
	@$(BIN)/python example_dags/demo.py

test: envs
	$(BIN)/pytest -n 2 --dist loadfile -m "not scheduler" $(ARGS)

test-scheduler: .venv/.ready
	$(BIN)/pytest tests/scheduler $(ARGS)

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.ready .venvs/bench/.ready .venvs/spark4/.ready
	$(BIN)/python -m benchmarks $(ARGS)

lock: $(UV)
	for env in dev airflow2; do $(COMPILE) pyproject.toml requirements/$$env.in --extra local -o requirements/$$env.txt || exit 1; done
	for env in spark4 spark35 datahub bench; do $(COMPILE) requirements/$$env.in -o requirements/$$env.txt || exit 1; done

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

.venvs/airflow2/.ready: EXTRA := --editable .
.venvs/airflow2/.ready: pyproject.toml

.venvs/%/.ready: requirements/%.txt | $(UV)
	@echo "Installing $< into $(@D)"
	@$(UV) venv --quiet --allow-existing --python $(PYTHON) $(@D)
	@$(UV) pip install --quiet --python $(@D) -r $< $(EXTRA)
	@touch $@
