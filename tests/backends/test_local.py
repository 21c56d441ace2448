import sys
import tempfile
import uuid
import venv

import pytest
import tomllib

from airflow_provider_ontos_dq.backends.base import JobHandle, Phase
from airflow_provider_ontos_dq.backends.engines import Local
from airflow_provider_ontos_dq.backends.local import REQUIREMENTS
from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.hooks.databricks import get_backend
from airflow_provider_ontos_dq.model.verdicts import Verdict
from tests.backends.sample import BAD_DAY, GOOD_DAY, PLAN, put_plan, spec, violations, write_customers
from tests.environments import ROOT


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture(params=["folder", "volume", "objects"])
def root(request, tmp_path, double, scratch):
    roots = {"folder": str(tmp_path / "store"), "volume": double.volume, "objects": f"memory://{uuid.uuid4().hex}"}
    put_plan(get_backend(Local(), roots[request.param]).store)
    return roots[request.param]


@pytest.fixture
def before_the_runner(tmp_path, monkeypatch):
    """Run some code in the runner's process as it starts."""

    def install(code):
        guard = "import os, sys, time\nif '.runner.main' in sys.orig_argv[2]:\n    "
        (tmp_path / "startup").mkdir()
        (tmp_path / "startup" / "sitecustomize.py").write_text(guard + code)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "startup"))

    return install


in_a_folder = pytest.mark.parametrize("root", ["folder"], indirect=True)


def finish(backend, handle):
    return backend.collect(handle, backend.wait(handle, interval=0.1))


def test_the_checks_run_with_any_store(root, tmp_path, monkeypatch, scratch):
    write_customers(tmp_path / "data" / "customers")
    monkeypatch.chdir(tmp_path)
    engine, asked = Local(tables={"customers": "data/customers"}), spec(partitions=(GOOD_DAY, BAD_DAY))
    handle = get_backend(engine, root).start(asked)

    backend = get_backend(engine, root)
    report = finish(backend, handle)
    assert not report.error
    assert violations(report) == {GOOD_DAY: [0, 0], BAD_DAY: [1, 2]}
    assert report.partition_verdicts == {GOOD_DAY: Verdict.PASSED, BAD_DAY: Verdict.FAILED}
    assert "executed.json" in backend.store.names(f"runs/{handle.run}")
    assert str(tmp_path / "data" / "customers").encode() in backend.store.read(f"runs/{handle.run}/spec.json")
    assert backend.start(asked) == handle
    assert not list(scratch.rglob("*.json"))


def test_a_run_is_rejoined_until_it_is_cancelled(root, before_the_runner):
    before_the_runner("time.sleep(300)")
    backend = get_backend(Local(), root)
    first = backend.start(spec())
    assert get_backend(Local(), root).start(spec()) == first
    assert backend.poll(first).phase is Phase.RUNNING

    get_backend(Local(), root).cancel(first)
    second = backend.start(spec())
    backend.cancel(second)
    assert second.run != first.run
    assert {finish(backend, handle).error for handle in (first, second)} == {"The local run was cancelled."}


@in_a_folder
def test_a_run_has_its_own_timeout(root, before_the_runner):
    before_the_runner("time.sleep(300)")
    backend = get_backend(Local(timeout=1), root)
    assert "timed out after 1 seconds" in finish(backend, backend.start(spec())).error


@in_a_folder
@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("sys.modules['json'] = None", "exit code 1: ModuleNotFoundError: import of json halted"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("print('No licence', flush=True); os._exit(2)", "exit code 2: No licence"),
        ("os._exit(0)", "its report cannot be used"),
    ],
)
def test_a_broken_run_shows_its_own_error_and_is_replaced(root, before_the_runner, code, error):
    before_the_runner(code)
    backend = get_backend(Local(), root)
    first = backend.start(spec())
    assert error in finish(backend, first).error
    second = backend.start(spec())
    assert finish(backend, second).run == f"{first.run[:-1]}2-broken"


def test_a_run_that_cannot_be_seen_is_broken(root):
    backend = get_backend(Local(), root)
    handle = JobHandle("run-1", "worker-7", PLAN.id, (), deadline=float("inf"))
    backend.cancel(handle)
    assert "started on worker-7" in finish(backend, handle).error


@pytest.mark.parametrize("root", ["objects"], indirect=True)
def test_results_are_not_staged_where_others_can_read_them(root, scratch):
    backend = get_backend(Local(), root)
    backend.poll(JobHandle("run-1", "host", PLAN.id, (), deadline=0))
    next(scratch.iterdir()).chmod(0o777)
    with pytest.raises(InputError, match="open to other users"):
        backend.start(spec())


@pytest.mark.parametrize("root", ["objects"], indirect=True)
def test_another_environment_runs_the_wheel_and_ignores_the_workers_path(root, tmp_path, before_the_runner):
    before_the_runner("pass")
    (tmp_path / "startup/pandas.py").write_text("raise ImportError('The pandas of Airflow')")
    engine = Local(tables={"customers": write_customers(tmp_path / "customers")}, python=sys.executable)
    backend = get_backend(engine, root)
    assert violations(finish(backend, backend.start(spec()))) == {None: [1, 2]}


@in_a_folder
def test_an_environment_without_the_right_engine_is_refused_before_a_job_starts(root, tmp_path):
    def refusal(python):
        with pytest.raises(InputError) as error:
            get_backend(Local(python=python), root).start(spec())
        return str(error.value)

    assert "No such file or directory. Give Local(python=...) or --python" in refusal(tmp_path / "typo/bin/python")
    assert "Permission denied" in refusal(tmp_path)
    venv.create(tmp_path / "bare", symlinks=True)
    python = tmp_path / "bare/bin/python"
    assert f"has no pysail. Run: {python} -m pip install 'pysail>=" in refusal(python)
    record = next(tmp_path.glob("bare/lib/*/site-packages")) / "pysail-0.3.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: pysail\nVersion: 0.3.0\n")
    assert "has pysail 0.3.0" in refusal(python)


def test_another_environment_needs_just_the_extra():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert list(REQUIREMENTS) == [each for each in extras["local"] if not each.startswith("deltalake")]
