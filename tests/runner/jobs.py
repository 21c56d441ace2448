"""Running one job on the double of Databricks."""

import pytest

from airflow_provider_ontos_dq.backends.databricks import DatabricksBackend
from airflow_provider_ontos_dq.backends.engines import Databricks
from airflow_provider_ontos_dq.hooks.databricks import HookTransport
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec
from airflow_provider_ontos_dq.store.volume import VolumeStore
from airflow_provider_ontos_dq.workspace import Workspace
from tests.backends.sample import put_plan


def run_job(double, plan, **options):
    """The report of a job that does not break as a whole. ``options`` are those of `RunSpec`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIRFLOW_CONN_DATABRICKS_DEFAULT", double.connection)
        workspace = Workspace(HookTransport("databricks_default"))
        backend = DatabricksBackend(Databricks(), VolumeStore(double.volume, workspace), workspace)
        put_plan(backend.store, plan)
        handle = backend.start(RunSpec("run", plan.id, EngineKind.DATABRICKS, **options))
        state = backend.wait(handle, interval=0.2)
        report = backend.collect(handle, state)
    assert not report.error, state.trace
    return report
