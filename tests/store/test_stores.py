"""What holds for every kind of store."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

from airflow_provider_ontos_dq.errors import InputError, NotStored, ServiceError
from airflow_provider_ontos_dq.hooks.databricks import HookTransport
from airflow_provider_ontos_dq.http import is_transient
from airflow_provider_ontos_dq.store.objects import ObjectStore
from airflow_provider_ontos_dq.store.opening import open_store
from airflow_provider_ontos_dq.workspace import Workspace
from tests.backends.sample import PLAN, green_report, put_plan
from tests.doubles.databricks import DatabricksDouble
from tests.doubles.s3 import s3_bucket


@pytest.fixture
def double(tmp_path, monkeypatch):
    with DatabricksDouble(tmp_path) as databricks:
        databricks.files.page_size = 2
        monkeypatch.setenv("AIRFLOW_CONN_STORE", databricks.connection)
        yield databricks


@pytest.fixture
def workspace(double):
    return Workspace(HookTransport("store"), attempts=4, first_pause=0.001)


@pytest.fixture(scope="module")
def bucket():
    with s3_bucket() as bucket, pytest.MonkeyPatch.context() as patch:
        for name, value in bucket.environment.items():
            patch.setenv(name, value)
        fsspec.get_filesystem_class("s3").clear_instance_cache()  # Another module's server had another port.
        yield bucket


@pytest.fixture(params=["folder", "volume", "memory", "s3"])
def store(request, tmp_path, double, workspace, bucket):
    objects = {"memory": f"memory://{uuid.uuid4().hex}", "s3": f"{bucket.url}/{uuid.uuid4().hex}"}
    base = {"folder": tmp_path, "volume": double.volume, **objects}[request.param]
    return open_store(f"{base}/team a/dq/", workspace)


@pytest.mark.parametrize("name", ["plain.json", "a b#c?d=e&f+g%2F.json", "größe[1]*.yml"])
def test_bytes_come_back_as_written(store, name):
    for data in (bytes(range(256)), b""):
        store.write(f"new/folder/{name}", data)
        assert store.read(f"new/folder/{name}") == data
    assert store.names("new/folder") == [name]


def test_a_missing_file_is_named(store):
    with pytest.raises(NotStored, match="team a/dq/runs/none"):
        store.read("runs/none")


def test_names_are_the_direct_and_visible_children(store):
    assert store.names("runs") == []
    for path in ("runs/c/deep/file", "runs/a/file", "runs/b", "runs/.draft", "runs/runs/file", "runs-2/file"):
        store.write(path, b"x")
    assert store.names("runs") == ["a", "b", "c", "runs"]


def test_deleting_may_be_repeated(store):
    store.write("runs/a", b"x")
    store.write("runs/ab", b"x")
    store.delete("runs/a")
    store.delete("runs/a")
    assert store.names("runs") == ["ab"]


@pytest.mark.parametrize("path", ["../out", "runs/../../out", "/etc/out", "runs//a", ""])
def test_no_path_leaves_the_store(store, path):
    for operation in (store.read, store.names, store.delete, lambda path: store.write(path, b"x")):
        with pytest.raises(InputError, match="not a path inside the store"):
            operation(path)


def test_concurrent_writers_lose_nothing(store):
    names = [f"run-{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: store.write(f"runs/{name}/file", name.encode()), names))
    assert [store.read(f"runs/{name}/file").decode() for name in store.names("runs")] == names


def test_plans_and_reports_come_back(store):
    report = green_report("run-1")
    put_plan(store)
    store.save_report(report)
    assert (store.load_plan(PLAN.id), store.load_report("run-1")) == (PLAN, report)


@pytest.mark.parametrize("status", [429, 503])
def test_a_volume_outlasts_a_short_outage_and_never_takes_a_long_one_for_absence(double, workspace, status):
    store = open_store(f"dbfs:{double.volume}", workspace)
    double.refuse("PUT", status, times=2, retry_after=0)
    double.lose_reply("PUT")
    store.write("file", b"x")
    double.refuse("GET", status, times=3)
    assert store.read("file") == b"x"

    double.refuse("/api/", status, times=100)
    for operation in (store.read, store.names, store.delete):
        with pytest.raises(ServiceError, match=f"HTTP {status}"):
            operation("file")


def test_deleting_a_folder_spares_those_with_a_like_name(store):
    for path in ("runs/a[1]/deep/file", "runs/a[1]/.hidden", "runs/a1/file", "runs/a[1]-2/file"):
        store.write(path, b"x")
    store.delete_folder("runs/a[1]")
    store.delete_folder("runs/a[1]")
    assert store.names("runs") == ["a1", "a[1]-2"]


def test_an_unknown_bucket_is_an_error_and_no_empty_store(bucket):
    store = open_store(f"{bucket.url}-typo/dq")
    for operation in (store.read, store.names, lambda path: store.write(path, b"x")):
        with pytest.raises(ServiceError, match=f"{bucket.url}-typo/dq"):
            operation("runs")


def test_an_s3_server_that_is_down_is_an_outage(bucket):
    with s3_bucket() as stopped:
        pass
    retries = {"retries": {"total_max_attempts": 1}}
    files = fsspec.filesystem("s3", endpoint_url=stopped.endpoint, config_kwargs=retries)
    files.retries = 1
    store = ObjectStore(stopped.url, files)
    for operation in (store.read, store.names, store.delete, lambda path: store.write(path, b"x")):
        with pytest.raises(ServiceError, match="Check the store") as failure:
            operation("runs")
        assert is_transient(failure.value)


def test_a_volume_gets_its_folders_also_if_an_upload_does_not_make_them(double, workspace, monkeypatch):
    monkeypatch.setattr(double.files, "upload_makes_folders", False)
    store = open_store(f"{double.volume}/{uuid.uuid4().hex}", workspace)
    store.write("one/new/file", b"1")
    assert store.create("another/new/file", b"2")
    assert (store.read("one/new/file"), store.read("another/new/file")) == (b"1", b"2")


def test_an_unknown_volume_is_named(workspace):
    with pytest.raises(InputError, match=r"no volume main\.dq\.typo"):
        open_store("/Volumes/main/dq/typo/a", workspace).write("file", b"x")


@pytest.mark.parametrize(
    ("root", "message"),
    [
        ("", "is empty"),
        ("/Volumes/main/dq", "CATALOG/SCHEMA/VOLUME"),
        ("/Volumes/main/dq/runs/../other", "CATALOG/SCHEMA/VOLUME"),
        ("nosuchscheme://bucket", "Protocol not known"),
        ("memory://user:secret@bucket", "holds credentials"),
        ("memory://bucket?sig=secret", "holds credentials"),
    ],
)
def test_a_bad_root_is_refused(workspace, root, message):
    with pytest.raises(InputError, match=message) as refusal:
        open_store(root, workspace)
    assert "secret" not in str(refusal.value)


def test_a_volume_needs_a_workspace_and_a_file_url_does_not():
    with pytest.raises(InputError, match="needs a Databricks connection"):
        open_store("/Volumes/disk/a/b")
    assert open_store("file:///Volumes/disk/a/b").root == "/Volumes/disk/a/b"


def test_of_writers_that_create_one_file_at_once_one_succeeds(store):
    with ThreadPoolExecutor(4) as pool:
        created = list(pool.map(lambda n: store.create("new/claim", b"%d" % n), range(4)))
    assert created.count(True) == 1
    assert (store.names("new"), store.read("new/claim")) == (["claim"], b"%d" % created.index(True))
