import pytest

from airflow_provider_ontos_dq.backends.databricks import DatabricksBackend
from airflow_provider_ontos_dq.backends.engines import Databricks
from airflow_provider_ontos_dq.hooks.databricks import HookTransport
from airflow_provider_ontos_dq.store.volume import VolumeStore
from airflow_provider_ontos_dq.workspace import Workspace
from tests.backends.sample import put_plan, report_green
from tests.doubles.databricks import DatabricksDouble


@pytest.fixture
def double(tmp_path, monkeypatch):
    with DatabricksDouble(tmp_path, compute=report_green) as databricks:
        monkeypatch.setenv("AIRFLOW_CONN_DATABRICKS_DEFAULT", databricks.connection)
        yield databricks


@pytest.fixture
def new_backend(double):
    """Each backend stands for another process: they share nothing but the workspace."""

    def build(**settings):
        workspace = Workspace(HookTransport("databricks_default"), attempts=4, first_pause=0.001)
        return DatabricksBackend(Databricks(**settings), VolumeStore(double.volume, workspace), workspace)

    put_plan(build().store)
    return build
