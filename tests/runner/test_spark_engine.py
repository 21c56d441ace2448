"""The engine for Databricks, with Sail's server standing in for the cluster, so that it is tested without Java.

The rule is a query, as the other checks need DQX on this engine.
"""

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec
from airflow_provider_ontos_dq.runner.main import run

SCHEMA = """
- name: amounts
  quality: [{id: negative, type: sql, mustBe: 0, query: "SELECT count(*) FROM {object} WHERE v < 0"}]
"""


def result_of(checker, **options):
    plan = checker.plan(SCHEMA)
    (result,) = run(plan, RunSpec("test", plan.id, EngineKind.DATABRICKS, **options), checker.spark)[0].results
    return result


@pytest.fixture
def view(checker):
    checker.spark.sql("SELECT * FROM VALUES (1), (-1), (-2) AS t(v)").createOrReplaceTempView("amounts")
    yield
    checker.spark.catalog.dropTempView("amounts")


@pytest.mark.parametrize(("versions", "expected"), [({}, (1, "passed", 0)), ({"amounts": 0}, (0, "failed", 1))])
def test_a_delta_path_is_read_at_its_newest_version_or_the_one_asked_for(checker, tmp_path, versions, expected):
    for value in (-1, 1):
        write_deltalake(tmp_path / "delta", pa.table({"v": [value]}), mode="overwrite")
    result = result_of(checker, tables={"amounts": str(tmp_path / "delta")}, versions=versions)
    assert (result.version, result.verdict, result.checks[0].measured) == expected


@pytest.mark.usefixtures("view")
def test_a_table_without_history_is_checked_as_it_is_with_a_note(checker):
    result = result_of(checker)
    assert (result.version, result.verdict, result.checks[0].measured) == (None, "failed", 2)
    assert "No version of amounts could be pinned" in result.notes[0]


@pytest.mark.usefixtures("view")
def test_a_version_of_a_table_without_history_is_broken(checker):
    result = result_of(checker, versions={"amounts": 0})
    assert (result.verdict, "Cannot read version 0 of amounts" in result.reason) == ("broken", True)
