"""Keeps every test away from the user's own Airflow. Airflow is imported only by the tests that ask for it."""

import atexit
import gc
import os
import shutil
import sys
import tempfile

import pytest

from tests import lanes

# Airflow reads these on import. Each pytest-xdist worker runs this module, and so has a home of its own.
HOME = tempfile.mkdtemp(prefix="ontos-dq-airflow-")
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
for name in [name for name in os.environ if name.startswith(("AIRFLOW_", "OPENLINEAGE_"))]:
    del os.environ[name]
os.environ.update(
    AIRFLOW_HOME=HOME,
    AIRFLOW__CORE__LOAD_EXAMPLES="False",
    ONTOS_DQ_EXAMPLES=f"{HOME}/examples",
    # The doubles are reached directly. This also spares each request two searches of the environment for a proxy.
    no_proxy=",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")])),
)
# A pytest-xdist worker has no main file, which PySpark's client takes for a run of its doctests, and exits on import.
vars(sys.modules["__main__"]).setdefault("__file__", "<string>")
gc.set_threshold(50_000)  # Airflow, Spark and the doubles hold many objects, which makes frequent collections slow.

SLOW_FOLDERS = ("proof", "example_dags", "plugin", "operators", "user_sql", "backends")


def pytest_configure(config):
    for marker, meaning in lanes.MARKERS.items():
        config.addinivalue_line("markers", f"{marker}: {meaning}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        for marker in lanes.markers(item.nodeid, item.fixturenames, [own.name for own in item.iter_markers()]):
            item.add_marker(marker)
    if hasattr(config, "workerinput"):
        share_out(items)


def share_out(items):
    """Under pytest-xdist, keep each file on one worker, and hand out the slow ones first so that both end together.

    The tests on the Databricks double's JVM go to one worker too, as it takes half a minute to warm up.
    """

    def shares_a_jvm(item):
        return bool(item.get_closest_marker("jvm")) and hasattr(item.module, "on_jvm")

    for item in items:
        item.add_marker(pytest.mark.xdist_group("jvm" if shares_a_jvm(item) else item.nodeid.partition("::")[0]))
    ranks = {name: rank for rank, name in enumerate(SLOW_FOLDERS)}
    items.sort(key=lambda item: -1 if shares_a_jvm(item) else ranks.get(item.path.parent.name, len(ranks)))


@pytest.fixture(scope="session")
def airflow():
    """Runs DAGs in this process, on a metadata database of its own. See `tests.in_process.Airflow`."""
    from tests.in_process import Airflow

    return Airflow()


@pytest.fixture
def skipping(monkeypatch):
    """Sail skips files however small they are."""
    monkeypatch.setattr("airflow_provider_ontos_dq.runner.engine.sail.statistics.LEAST_BYTES_TO_SKIP", 0)


@pytest.fixture
def world(airflow, tmp_path, monkeypatch):
    """Airflow, connected to an Ontos and a Databricks on loopback. See `tests.world.World`."""
    from tests.doubles.databricks import DatabricksDouble
    from tests.doubles.ontos import OntosDouble
    from tests.world import World

    with OntosDouble() as ontos, DatabricksDouble(tmp_path) as databricks:
        monkeypatch.setenv("AIRFLOW_CONN_ONTOS", ontos.connection())
        monkeypatch.setenv("AIRFLOW_CONN_DATABRICKS_DEFAULT", databricks.connection)
        yield World(airflow, ontos, databricks, tmp_path)
