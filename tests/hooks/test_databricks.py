import json
import subprocess
import sys
from types import SimpleNamespace

import fsspec
import pytest
from airflow.providers.databricks.hooks import databricks_base
from airflow.providers.databricks.hooks.databricks import DatabricksHook

from airflow_provider_ontos_dq.backends.base import JobHandle, Phase
from airflow_provider_ontos_dq.backends.engines import Databricks
from airflow_provider_ontos_dq.errors import InputError, ServiceError
from airflow_provider_ontos_dq.hooks.databricks import HookTransport, get_backend, get_store
from airflow_provider_ontos_dq.http import is_transient
from airflow_provider_ontos_dq.workspace import Workspace
from tests.doubles.databricks import DatabricksDouble


@pytest.fixture
def double(tmp_path, monkeypatch):
    with DatabricksDouble(tmp_path) as databricks:
        monkeypatch.setenv("AIRFLOW_CONN_WORKSPACE", databricks.connection)
        yield databricks


def test_the_private_names_that_the_transport_uses_still_work(double):
    hook = DatabricksHook("workspace")
    assert hook._get_token() == double.token
    assert hook._get_aad_headers() == {}
    assert hook._endpoint_url("api/x") == f"{double.url}/api/x"


def test_the_engines_connection_also_reaches_its_volume(double):
    get_backend(Databricks(conn_id="workspace"), double.volume).store.write("a/file", b"x")
    assert get_store(double.volume, "workspace").read("a/file") == b"x"


@pytest.mark.parametrize("store", ["/tmp/dq", "memory://bucket/dq"])
def test_databricks_needs_a_volume(store):
    with pytest.raises(InputError, match=f"{store} is not a Unity Catalog volume"):
        get_backend(Databricks(), store)


def test_object_storage_opens_with_a_connection(tmp_path):
    root = f"memory://{tmp_path.name}/dq"
    with pytest.raises(InputError, match=r"connection 'unregistered'.*Install Airflow's provider"):
        get_store(root, "unregistered")
    io = pytest.importorskip("airflow.sdk.io")
    io.attach("memory", conn_id="objects", fs=fsspec.filesystem("memory"))
    get_store(root, "objects").write("a/file", b"x")
    assert get_store(root).read("a/file") == b"x"


def test_a_connection_without_a_host_is_named(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_HOSTLESS", json.dumps({"conn_type": "databricks", "password": "x"}))
    with pytest.raises(InputError, match="'hostless' has no host"):
        get_store("/Volumes/a/b/c", "hostless").read("file")


def test_an_unknown_connection_is_named():
    with pytest.raises(InputError, match="no Airflow connection 'absent'"):
        get_store("/Volumes/a/b/c", "absent").read("file")


def test_a_token_pasted_with_a_line_end_works(double, monkeypatch):
    connection = {**json.loads(double.connection), "password": f"{double.token}\n"}
    monkeypatch.setenv("AIRFLOW_CONN_WORKSPACE", json.dumps(connection))
    assert get_store(double.volume, "workspace").names("runs") == []


def test_retry_after_is_honoured_up_to_a_limit(double, monkeypatch):
    pauses = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": pauses.append}))
    double.refuse("jobs/list", 429, retry_after=7)
    double.refuse("jobs/list", 429, retry_after=86400)
    assert Workspace(HookTransport("workspace")).pages("2.2/jobs/list", {}, "jobs") == []
    assert pauses == [7, 60]


def test_a_refusal_is_not_repeated(double):
    double.refuse("jobs/list", 400)
    with pytest.raises(ServiceError, match=r"GET /api/2\.2/jobs/list with HTTP 400"):
        Workspace(HookTransport("workspace")).pages("2.2/jobs/list", {}, "jobs")


def test_backends_and_stores_import_no_airflow():
    modules = ("backends.databricks", "backends.local", "store.opening", "store.objects", "backends.engines")
    imports = "".join(f"import airflow_provider_ontos_dq.{module};" for module in modules)
    code = f"import sys; {imports} print({{'airflow', 'pyspark', 'rdflib'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(("status", "is_outage"), [(503, True), (400, False)])
def test_a_token_service_that_is_down_is_an_outage_and_one_that_refuses_is_not(double, monkeypatch, status, is_outage):
    oauth = {"login": "app", "password": "secret", "extra": {"service_principal_oauth": True}}
    monkeypatch.setenv("AIRFLOW_CONN_WORKSPACE", json.dumps(json.loads(double.connection) | oauth))
    monkeypatch.setattr(DatabricksHook, "_get_oidc_token_service_url", lambda _: f"{double.url}/oidc/v1/token")
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=lambda _: None))
    double.refuse("/oidc/", status, times=10)
    with pytest.raises(ServiceError, match="'workspace' cannot log in") as failure:
        HookTransport("workspace").send("GET", "2.2/jobs/list", {}, None)
    assert is_transient(failure.value) is is_outage


def test_an_outage_of_azures_managed_identity_does_not_end_the_wait_for_a_job(double, monkeypatch):
    """The provider raises a plain ConnectionError. Here its metadata service is a route of the double."""
    identity = {"password": None, "extra": {"use_azure_managed_identity": True}}
    monkeypatch.setenv("AIRFLOW_CONN_WORKSPACE", json.dumps(json.loads(double.connection) | identity))
    monkeypatch.setattr(databricks_base, "AZURE_METADATA_SERVICE_INSTANCE_URL", f"{double.url}/identity")
    monkeypatch.setattr(DatabricksHook, "_get_aad_token", lambda *_: pytest.fail("The outage comes first."))
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=lambda _: None))
    double.refuse("/identity", 503, times=100)
    backend = get_backend(Databricks(conn_id="workspace"), double.volume)
    state = backend.poll(JobHandle("run", "1", "plan", (), deadline=float("inf")))
    assert (state.phase, "Azure Metadata Service" in state.detail) == (Phase.UNKNOWN, True)
