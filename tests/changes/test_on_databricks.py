"""Changed rows on JVM Spark with DQX, where the double's stand-in serves row tracking and the change data feed."""

import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from airflow_provider_ontos_dq.backends.databricks import DatabricksBackend
from airflow_provider_ontos_dq.backends.engines import Databricks
from airflow_provider_ontos_dq.hooks.databricks import HookTransport
from airflow_provider_ontos_dq.model.changes import LAST_GOOD, ChangedSince
from airflow_provider_ontos_dq.model.spec import EngineKind, Policy, RunSpec, Sampling
from airflow_provider_ontos_dq.store.volume import VolumeStore
from airflow_provider_ontos_dq.workspace import Workspace
from tests.backends.sample import put_plan
from tests.changes.tables import (
    FEED,
    SCHEMA,
    History,
    bad_amounts,
    missing_notes,
    schemas,
    shared_ids,
    violations,
    write_look_alikes,
)
from tests.checking import Checker
from tests.doubles.databricks import DatabricksDouble, on_jvm
from tests.jvm import spark_python
from tests.proof.project import run_on_jvm

pytestmark = pytest.mark.jvm

SEEDS = range(1, 1 + int(os.environ.get("ONTOS_DQ_CHANGE_SEEDS", "1")))
SINCE = 2
SMALL = ("restored", "no_feed", "filtered", "marked", "look_alikes", "inherited")


def track_rows(folder):
    """Turn on row tracking from the first version, which deltalake cannot do."""
    first = folder / f"_delta_log/{0:020}.json"
    first.write_text(
        first.read_text().replace('"configuration":{', '"configuration":{"delta.enableRowTracking":"true"')
    )


def write_tracked(folder, history):
    """Write a history as Delta does with row tracking: a copied row keeps its version in a hidden column."""
    for version, rows in history.versions.items():
        write_deltalake(folder, pa.Table.from_pylist(rows, SCHEMA), mode="overwrite")
        kept = pa.array([row["written"] if row["written"] < version else None for row in rows], pa.int64())
        for file in DeltaTable(folder).file_uris():
            pq.write_table(pq.read_table(file).append_column("_row-commit-version-col", kept), file)
    track_rows(folder)


def write_small_tables(double, folder):
    good, bad = pa.table({"v": [1]}), pa.table({"v": pa.array([None], pa.int64())})
    for name, configuration in (("restored", None), ("no_feed", None), ("filtered", FEED), ("marked", FEED)):
        write_deltalake(folder / name, good if name == "marked" else bad, configuration=configuration)
        write_deltalake(folder / name, good, mode="overwrite" if name == "restored" else "append")
    DeltaTable(folder / "restored").restore(0)
    track_rows(folder / "restored")
    write_look_alikes(folder / "look_alikes")
    for name in SMALL[:-1]:
        double.register_table(name, folder / name, row_filter="true" if name == "filtered" else None)
    policy = {"row_filter": "v IS NOT NULL", "by_attribute": True, "catalog_commits": True, "read_metadata": True}
    double.register_table("inherited", folder / "filtered", **policy)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """One job checks all the tables, as a JVM is slow to start one."""
    folder = tmp_path_factory.mktemp("workspace")
    with DatabricksDouble(folder, compute=on_jvm()) as double, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIRFLOW_CONN_DATABRICKS_DEFAULT", double.connection)
        histories = {}
        for seed in SEEDS:
            history = histories[f"feed{seed}"] = histories[f"tracked{seed}"] = History(folder / f"feed{seed}", seed)
            while history.version < 6:
                history.step()
            write_tracked(folder / f"tracked{seed}", history)
        for name in histories:
            double.register_table(name, folder / name)
        write_small_tables(double, folder)
        small = "".join(f"- {{name: {name}, properties: [{{name: v, required: true}}]}}\n" for name in SMALL)
        plan = Checker(folder, None).plan(schemas(histories) + small)
        workspace = Workspace(HookTransport("databricks_default"))
        backend = DatabricksBackend(Databricks(), VolumeStore(double.volume, workspace), workspace)
        put_plan(backend.store, plan)
        starts = dict.fromkeys(histories, SINCE) | dict.fromkeys(SMALL, 0) | {"restored": 1, "marked": LAST_GOOD}
        starts["inherited"] = LAST_GOOD
        options = {"changed_since": ChangedSince(starts), "sampling": Sampling(0), "policy": Policy(allow_empty=True)}
        handle = backend.start(RunSpec("run", plan.id, EngineKind.DATABRICKS, **options))
        state = backend.wait(handle, interval=0.2)
        report = backend.collect(handle, state)
        assert not report.error, state.trace
        return {result.schema: result for result in report.results}, histories


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("kind", "found_by"), [("feed", "change data feed"), ("tracked", "row tracking")])
def test_row_checks_see_the_present_rows_written_after_a_version_and_keys_see_all(job, kind, found_by, seed):
    result, history = job[0][f"{kind}{seed}"], job[1][f"{kind}{seed}"]
    changed, whole = history.changed(SINCE, history.version), history.versions[history.version]
    assert (result.changes.found_by, result.rows, violations(result)) == (
        found_by,
        len(changed),
        (bad_amounts(changed), missing_notes(changed), shared_ids(whole)),
    ), result.changes.text


@pytest.mark.parametrize(
    ("schema", "why", "words", "verdict"),
    [
        ("restored", "untracked operation", "Version 2 is RESTORE.", "failed"),
        ("no_feed", "no feed", "DELTA_MISSING_CHANGE_DATA", "failed"),
        ("filtered", "no version", "", "failed"),
        ("marked", "no good run", "", "passed"),
    ],
)
def test_a_full_check_says_why(job, schema, why, words, verdict):
    result = job[0][schema]
    assert (result.changes.full_check, result.verdict) == (why, verdict), result.changes.text
    assert words in result.changes.text


def test_a_policy_that_allows_time_travel_keeps_a_run_from_going_by_marks(job):
    result = job[0]["inherited"]
    assert (result.version, result.changes.full_check) == (1, "no version"), result.changes.text


def test_a_deleted_row_hides_no_row_that_only_looks_like_it(job):
    result = job[0]["look_alikes"]
    assert (result.changes.found_by, result.rows) == ("change data feed", 6), result.changes.text


def test_rows_of_a_feed_are_told_apart_by_their_geometry_and_the_types_in_a_variant(tmp_path):
    run_on_jvm(spark_python("spark4"), tmp_path, "tests.changes.spatial_on_jvm", tmp_path / "answer.json")
    assert (tmp_path / "answer.json").read_text() == '[[true, true], ["DECIMAL(1,0)", "STRING"]]'
