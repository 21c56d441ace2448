"""Airflow finds the provider, and importing it costs little. Each probe runs in a fresh interpreter."""

import json
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "example_dags"
HEAVY = {"pyspark", "pysail", "pyarrow", "rdflib", "elementpath", "databricks"}


def probe(code):
    done = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_airflow_discovers_the_connection_form_and_the_link():
    from airflow.api_fastapi.core_api.services.ui.connections import HookMetaService
    from airflow.providers_manager import ProvidersManager

    (form,) = [hook for hook in HookMetaService.hook_meta_data() if hook.connection_type == "ontos"]
    assert "workspace_url" in form.extra_fields
    assert form.standard_fields.host.title == "Ontos URL"
    assert "airflow_provider_ontos_dq.operators.waiting.DqxRunLink" in ProvidersManager().extra_links_class_names


def test_a_connection_of_type_ontos_is_tested_by_the_hook(world):
    from airflow.models import Connection

    succeeded, message = Connection.from_json(world.ontos.connection(), conn_id="ontos").test_connection()
    assert succeeded, message
    assert "Ontos 1.0.0" in message


def test_the_package_its_engines_and_the_runner_import_no_airflow():
    code = """
import json, sys
import airflow_provider_ontos_dq.get_provider_info, airflow_provider_ontos_dq.model.spec
from airflow_provider_ontos_dq import Databricks, Local, Policy
print(json.dumps([name for name in sys.modules if name.split(".")[0] == "airflow"]))
"""
    assert probe(code) == []


def test_parsing_the_example_dags_does_no_io_and_imports_nothing_heavy():
    code = f"""
import json, pathlib, runpy, sys
from airflow.providers.common.compat.sdk import DAG, task
with DAG("warm_up"):
    task(lambda: None, task_id="airflow_reads_its_own_files")()

files = [str(file) for file in pathlib.Path({str(EXAMPLES)!r}).glob("*.py") if file.name != "demo.py"]
calls = []

def watch(event, arguments):
    is_code = event == "open" and str(arguments[0]).endswith((".py", ".pyc"))
    if event in ("open", "os.mkdir", "socket.connect", "socket.getaddrinfo", "subprocess.Popen") and not is_code:
        calls.append([event, str(arguments[0])])

sys.addaudithook(watch)
for file in files:
    runpy.run_path(file)
print(json.dumps([len(files), calls, sorted({{name.split(".")[0] for name in sys.modules}})]))
"""
    count, calls, packages = probe(code)
    assert count >= 9
    assert calls == []
    assert not HEAVY & set(packages)


def test_our_operators_load_less_code_than_the_databricks_providers():
    """Bytes of source stand for time, which a busy machine would not measure fairly."""
    code = """
import json, os, sys
from airflow.providers.common.compat.sdk import DAG, BaseOperator
before = set(sys.modules)
import {}
files = [getattr(sys.modules[name], "__file__", None) for name in set(sys.modules) - before]
print(json.dumps(sum(os.path.getsize(file) for file in files if file)))
"""
    ours = probe(code.format("airflow_provider_ontos_dq.task_group, airflow_provider_ontos_dq.sensors"))
    assert ours < probe(code.format("airflow.providers.databricks.operators.databricks")) / 2
