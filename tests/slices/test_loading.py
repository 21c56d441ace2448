"""The manual's load, run on a Delta table."""

import re
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
from deltalake import write_deltalake

from airflow_provider_ontos_dq.workflow.gate import checked_versions

PAGE = Path(__file__).parents[2] / "docs/partitions.md"


def test_the_manuals_load_takes_only_the_rows_that_were_checked(checker, tmp_path):
    path, day, loaded = tmp_path / "orders", "2026-03-01", []
    write_deltalake(path, pa.table({"order_date": [day, "2026-03-02"], "amount": [1, None]}))
    columns = "[{name: order_date, partitioned: true}, {name: amount, required: true}]"
    report = checker.run(
        checker.plan(f"- {{name: orders, properties: {columns}}}"), {"orders": path}, partitions=(day,)
    )
    assert report.verdict == "passed"
    write_deltalake(path, pa.table({"order_date": [day], "amount": [-1]}), mode="append")

    def run_sql(statement, parameters):
        query = statement.removeprefix("INSERT INTO gold.orders").replace("main.sales.orders", f"delta.`{path}`")
        loaded.extend(map(tuple, checker.spark.sql(query, parameters).collect()))

    recipe = SimpleNamespace(run_sql=run_sql)
    exec(re.search(r"def load\(day, versions\):.*?\n\n", PAGE.read_text(), re.S)[0], vars(recipe))
    recipe.load(day, checked_versions(report.results))
    assert loaded == [(day, 1)]
