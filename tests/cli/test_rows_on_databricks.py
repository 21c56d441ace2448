"""``ontos-dq rows`` for a run on the double of Databricks, and the queries of such a run on JVM Spark."""

import json
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.model.changes import ChangedSince
from airflow_provider_ontos_dq.workflow.compile import compile_request
from tests.checking import by_name, embedded_spark  # noqa: F401
from tests.cli.test_rows import AMOUNT, CLOCK, CONTRACT, ORDERS, failing, on_day, shop  # noqa: F401
from tests.doubles.databricks import on_jvm
from tests.drafting.test_services import databricks, left_in  # noqa: F401
from tests.runner.jobs import run_job

DQX = """\
  quality:
  - {name: low, type: custom, engine: dqx, implementation: {check: {function: is_not_less_than, arguments: {column: n, limit: 2}}}}
  - {name: key, type: custom, engine: dqx, implementation: {check: {function: is_unique, arguments: {columns: [id]}}}}
"""  # noqa: E501
PASTE = """
import json, sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
spark.conf.set("spark.sql.session.timeZone", "America/New_York")
print(json.dumps({name: sorted(row.n for row in spark.sql(text).collect()) for name, text in json.load(sys.stdin).items()}))
"""  # noqa: E501


def pasted(compute, queries):
    """The rows of each query, in a new session on the compute's Spark."""
    python, variables = compute.keywords["python"], compute.keywords["variables"]
    done = subprocess.run(
        [python, "-I", "-c", PASTE],
        input=json.dumps(queries),
        env=variables,
        text=True,
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


@pytest.mark.jvm
def test_the_queries_and_the_job_give_the_failing_rows_and_leave_none_in_the_store(shop, databricks):  # noqa: F811
    databricks.compute, shop.store = on_jvm(), databricks.volume
    contract = CONTRACT.replace("  quality:\n", DQX).replace("name: orders\n", "name: orders\n  physicalName: m.s.o\n")
    (shop.folder / "shop.yaml").write_text(contract)
    plan = compile_request(CompileRequest(contract_files=[str(shop.folder / "shop.yaml")]))
    databricks.register_table("m.s.o", shop.tables["orders"])
    more = [ORDERS[1], {**ORDERS[5], "n": 100, "id": 100}]
    write_deltalake(shop.tables["orders"], pa.Table.from_pylist(more), mode="append")
    pq.write_table(pa.table({"id": range(5)}), customers := shop.folder / "customers.parquet")
    options = {"partitions": ("2026-03-01",), "as_of": CLOCK.isoformat(), "tables": {"customers": str(customers)}}
    report = run_job(databricks, plan, changed_since=ChangedSince({"orders": 0}), **options)
    checks = by_name(report.results[0])

    # This Spark has no Delta, so files stand in for the version and for the feed.
    feed = pa.table(DeltaTable(shop.tables["orders"]).load_cdf(1, 1).read_all())
    pq.write_table(feed, shop.folder / "feed.parquet")
    queries = {
        name: check.query.replace(
            "`m`.`s`.`o` VERSION AS OF 1", f"parquet.`{shop.tables['orders']}/*.parquet`"
        ).replace("table_changes('`m`.`s`.`o`', 1, 1)", f"parquet.`{shop.folder}/feed.parquet`")
        for name, check in checks.items()
        if check.query
    }
    day = [row for row in (*ORDERS, *more) if on_day(row, "2026-03-01")]
    expected = {
        name: sorted(failing(name, day, [*ORDERS, *more]))
        for name in ("orders.id.unique", "orders.customer.relationships")
    }
    expected |= {AMOUNT: [1, 100], "orders.day.required": [13, 14]}
    assert pasted(databricks.compute, queries) == expected

    before = left_in(databricks)
    assert (checks["orders.low"].query, checks["orders.key"].query) == (None, None)
    for name, rows in {AMOUNT: [1, 100], "orders.low": [0, 1, 1], "orders.key": expected["orders.id.unique"]}.items():
        assert shop.rows(name, "--run", report.run) == rows
    shop.out.unlink()
    pq.write_table(pa.table({"id": range(6)}), customers)
    assert "has changed since the run" in shop.refusal("orders.customer.relationships", "--run", report.run)
    assert left_in(databricks) == before
