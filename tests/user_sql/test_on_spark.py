"""The run's clock, keys across partitions and declared keys, on JVM Spark with DQX."""

import json
import os
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.model.spec import EngineKind, Partitioning, Policy, RunSpec, Sampling
from airflow_provider_ontos_dq.sql.dqx import DATASET_FUNCTIONS
from tests.checking import Checker, by_name
from tests.jvm import spark_python
from tests.proof.project import run_on_jvm
from tests.user_sql.test_clock import AS_OF, NOT_IN_THE_FUTURE, ROWS
from tests.user_sql.test_rules import expression

pytestmark = pytest.mark.jvm


def dqx(function, **arguments):
    return {"type": "custom", "engine": "dqx", "implementation": {"function": function, "arguments": arguments}}


ONE_ROW_FAILS = [
    *map(expression, NOT_IN_THE_FUTURE),
    dqx("is_not_in_future", column="ts"),
    dqx("is_not_in_near_future", column="ts", offset=20_000_000),
    dqx("is_older_than_n_days", column="ts", days=-1),
    dqx("is_not_greater_than", column="ts", limit="current_timestamp()"),
    dqx("sql_expression", expression="ts <= now()"),
]
RUNS = {
    "whole": {},
    "table": {"partitions": ("a",)},
    "snapshots": {
        "partitions": ("a", "b"),
        "policy": Policy(unique_in_table=False),
        "partitioning": Partitioning(split_by=["region"]),
    },
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("on_spark")
    rules = [{"id": f"r{number}", **rule} for number, rule in enumerate(ONE_ROW_FAILS)]
    rules.append({"id": "fresh", **dqx("is_data_fresh", column="ts", max_age_minutes=5)})
    rules.append({"id": "query", "query": "SELECT count(DISTINCT ts) FROM timed WHERE ts > now()", "mustBe": 1})
    schemas = [
        {"name": "timed", "properties": [{"name": "ts"}], "quality": rules},
        {
            "name": "t",
            "properties": [{"name": "id", "unique": True}, {"name": "p", "partitioned": True}],
            "quality": [{"id": "dqx", **dqx("is_unique", columns=["id"])}],
        },
    ]
    plan = Checker(folder, None).plan("".join(f"- {json.dumps(each)}\n" for each in schemas))
    (folder / "plan.json").write_text(plan.to_json())
    keys = {"id": [1, 1, 2, 2, 3], "p": ["a", "b", "b", "b", None], "region": ["x", "x", "x", "y", "x"]}
    paths = {name: str(folder / f"{name}.parquet") for name in ("timed", "t")}
    pq.write_table(pa.table(ROWS), paths["timed"])
    pq.write_table(pa.table(keys), paths["t"])
    for name, options in RUNS.items():
        sampling = Sampling(rows=1 if name == "table" else 0)
        spec = RunSpec("test", plan.id, EngineKind.DATABRICKS, tables=paths, as_of=AS_OF, sampling=sampling, **options)
        (folder / f"{name}.spec").write_text(spec.to_json())
    run_on_jvm(spark_python(os.environ.get("ONTOS_DQ_SPARK", "spark4")), folder, "tests.user_sql.on_jvm", folder)
    return folder


def results(folder, name, schema):
    report = Report.from_json((folder / f"{name}.report").read_text())
    return [by_name(result) for result in report.results if result.schema == schema]


def test_sql_and_dqx_read_the_clock_of_the_run(folder):
    (checks,) = results(folder, "whole", "timed")
    found = [checks[f"timed.r{number}"] for number in range(len(ONE_ROW_FAILS))]
    assert [(check.violations, check.detail) for check in found] == [(1, "")] * len(found)
    assert (checks["timed.fresh"].status, checks["timed.query"].status) == ("passed", "passed")


@pytest.mark.parametrize("name", ["t.id.unique", "t.dqx"])
def test_a_key_is_unique_in_the_table_or_else_in_all_segments_of_its_partition(folder, name):
    (checks,) = results(folder, "table", "t")
    assert (checks[name].violations, "--unique-in-partition" in checks[name].detail) == (1, True)
    assert [checks[name].violations for checks in results(folder, "snapshots", "t")] == [0, 1, 1]


def test_a_row_in_no_partition_is_sampled(folder):
    (checks,) = results(folder, "table", "t")
    assert [sample["values"] for sample in checks["t.inPartition"].samples] == [{"p": None}]


def test_the_optimiser_drops_no_grouping_for_a_key_that_it_knows(folder):
    plans = json.loads((folder / "plans.json").read_text())
    assert plans["plain"].count("Aggregate [") == 1  # The view's own. The DISTINCT above it is gone.
    for name in ("key", "reference"):
        assert re.search(r"greatest\(id#\d+L, id#\d+L\)", plans[name]), plans[name]
        assert re.search(r"Aggregate \[[^]]*dq_key", plans[name]), plans[name]
    assert plans["users"].index("Aggregate [") < plans["users"].index("Generate")
    assert plans["filter"].index("Generate") < plans["filter"].index("Filter")


def test_the_steps_know_which_of_dqxs_functions_compare_rows(folder):
    kinds = json.loads((folder / "functions.json").read_text())
    assert {name for name, kind in kinds.items() if kind != "row"} == DATASET_FUNCTIONS
