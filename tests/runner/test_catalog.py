"""What Unity Catalog hides and classifies, on JVM Spark with the double's stand-in for the catalog."""

import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from airflow_provider_ontos_dq.model.overrides import Override
from airflow_provider_ontos_dq.model.spec import Sampling
from tests.checking import Checker, by_name
from tests.doubles.databricks import DatabricksDouble, on_jvm
from tests.runner.jobs import run_job

pytestmark = pytest.mark.jvm

FILTER, TAGGED = {"row_filter": "v IS NOT NULL"}, {"tags": {"s": {"team": "hr"}}}
LISTED = {"by_attribute": True, "read_metadata": True}
POINT = "st_geomfromwkb(X'0101000000000000000000F03F0000000000000040')"
SPATIAL = [f"{POINT} AS g", f"array(named_struct('g', {POINT}, 'n', 1)) AS gs"]
TABLES = {
    "filtered": FILTER,
    "waived": FILTER,
    "travels": {**FILTER, **LISTED, "catalog_commits": True},
    "unlisted": {**FILTER, "by_attribute": True, "catalog_commits": True},
    "masked": {"masks": {"v": "1L"}},
    "other_masked": {"masks": {"s": "s"}},
    "exempt": {"masks": {"s": "'x'"}, **LISTED, **TAGGED, "exempt": True},
    "classified": {"tags": {"s": {"class.name": ""}}},
    "tagged": {**TAGGED, "computed": SPATIAL},
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """One job checks all the tables, as a JVM is slow to start one. One row of each fails."""
    folder = tmp_path_factory.mktemp("workspace")
    rows = pa.table({"v": [1, None], "s": ["a", "b"]})
    for name in ("rows", "old"):
        write_deltalake(folder / name, rows)
    commit = folder / f"old/_delta_log/{0:020}.json"
    commit.write_text(re.sub(r'"timestamp":\d+', '"timestamp":1700000000000', commit.read_text()))
    pq.write_to_dataset(rows, folder / "view")
    with DatabricksDouble(folder, compute=on_jvm()) as double:
        for name, details in TABLES.items():
            double.register_table(name, folder / "rows", **details)
        double.register_table("old", folder / "old")
        double.register_table("kept", folder / "old", retention="interval 9999 weeks")
        double.register_table("view", folder / "view", ignores_versions=True)
        names = [*TABLES, "old", "kept", "view"]
        schemas = "".join(f"- {{name: {name}, properties: [{{name: v, required: true}}]}}\n" for name in names)
        plan = Checker(folder, None).plan(schemas)
        return run_job(
            double,
            plan,
            versions={"view": 41},
            sampling=Sampling(whole_rows=True),
            overrides=(Override("waived.rowFilter", severity="warning", reason="The load sees the same rows."),),
        )


def result_of(report, schema):
    return next(result for result in report.results if result.schema == schema)


def sample_of(report, schema):
    return by_name(result_of(report, schema))[f"{schema}.v.required"].samples[0]["values"]


@pytest.mark.parametrize(
    ("schema", "verdict", "unchecked"),
    [
        ("filtered", "failed", "filtered.rowFilter.unchecked"),
        ("waived", "warned", "waived.rowFilter.unchecked"),
        ("travels", "failed", "travels.rowFilter.unchecked"),
        ("unlisted", "warned", "unlisted.policies.unchecked"),
        ("masked", "failed", "masked.v.columnMask.unchecked"),
    ],
)
def test_a_table_whose_bad_row_is_hidden_does_not_pass(report, schema, verdict, unchecked):
    result = result_of(report, schema)
    assert (result.verdict, {check.status for check in result.checks}) == (verdict, {"passed"})
    assert [entry.check for entry in report.unchecked if entry.schema == schema] == [unchecked]


@pytest.mark.parametrize(
    ("schema", "value"), [("other_masked", "***"), ("exempt", "***"), ("classified", "***"), ("tagged", "b")]
)
def test_what_the_catalog_masks_or_classifies_is_masked_and_leaves_the_checks_alone(report, schema, value):
    assert sample_of(report, schema)["s"] == value
    assert not [entry for entry in report.unchecked if entry.schema == schema]


def test_geometry_is_sampled_as_its_wkb(report):
    point = POINT.split("'")[1]
    assert [sample_of(report, "tagged")[name] for name in ("g", "gs")] == [point, f"[{{{point}, 1}}]"]


def test_a_version_that_the_next_commit_ends_is_named(report):
    assert "cannot be read after the next commit" in result_of(report, "old").notes[0]
    assert result_of(report, "kept").notes == result_of(report, "tagged").notes == ()


def test_a_version_of_what_has_no_history_is_refused(report):
    result = result_of(report, "view")
    assert (result.verdict, result.version) == ("broken", None)
    assert "Cannot read version 41 of view" in result.reason
