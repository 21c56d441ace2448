"""A SQL rule gives each slice the answer that it gets alone, in few statements.

``SQL_CASES=300 SQL_SEED=2 pytest tests/user_sql/test_slices.py`` tries more generated queries.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.model.spec import EngineKind
from airflow_provider_ontos_dq.runner.rows.checked_rows import CheckedRows
from airflow_provider_ontos_dq.workflow.compile import compile_request
from tests.jvm import spark_python
from tests.user_sql import corpus, sliced

SEED = int(os.environ.get("SQL_SEED", "1"))
GROUPED = [
    "SELECT count(*) FROM {object} WHERE small < 0",
    "select COUNT(*) - count(distinct o.id) AS n from {object} o -- ) limit",
    "SELECT coalesce(sum(price) FILTER (WHERE code IS DISTINCT FROM ' from '), 0) * 2 FROM t",
    "SELECT count(*) FROM t WHERE at >= {window_start} + INTERVAL 1 HOUR AND at < {as_of}",
    "SELECT count(*) FROM t AS a LEFT JOIN u ON a.small = u.id WHERE u.id IS NULL",
    "SELECT count(*) FROM t WHERE id NOT IN (SELECT id + 2 FROM u)",
    "SELECT count(*) FROM t WHERE small > (SELECT avg(small) FROM {whole_table})",
    "SELECT count(*) FROM (SELECT id FROM t GROUP BY id HAVING count(*) > 1)",
    "WITH g AS (SELECT id, count(*) AS n FROM t GROUP BY 1), h AS (SELECT DISTINCT n FROM g) SELECT max(n) FROM h",
    "SELECT max(ratio) > 1 FROM t",
    "SELECT count(*) FROM t WHERE CAST(at AS STRING) LIKE concat('{partition}', '%')",
]
PLAIN = [
    "SELECT count(*) - count(DISTINCT id) AS n FROM t",
    "SELECT count(DISTINCT ratio) + count(DISTINCT far) /* , */ FROM {object}",
    "select coalesce(sum(price) FILTER (WHERE code = ' from '), 0) -- twice\n * 2 from t",
    "SELECT max(far) < 5 FROM t",
    "SELECT min(t.small) FROM t",
    "SELECT count(*) * 0 FROM t",
]
"""They share one statement."""
FAILING_IN_ONE = [
    "SELECT sum(huge) + sum(CAST(text AS INT)) FROM t",
    "SELECT 100.0 * count_if(small > 0) / count(*) FROM t",
    "SELECT count(*) FROM t HAVING count(*) > 2",
    "SELECT datediff({window_end}, coalesce(max(day), DATE '2026-01-01')) FROM t",
    "SELECT count(*) FROM (SELECT id FROM t ORDER BY id LIMIT 2)",
]
OTHERS = [
    "SELECT max(far) < 5 FROM t",
    "SELECT min(far) > 1e308 AND min(far) < CAST('Infinity' AS DOUBLE) FROM t",
    "SELECT min(sqrt(ratio)) + max(-gap) + var_pop(far) FROM t",
    "SELECT 1 FROM t",
    "SELECT small FROM t",
    "SELECT count(*), max(id) FROM t",
    "SELECT count(*) FROM t GROUP BY shop",
    "SELECT count(*) FROM t LIMIT 0",
    "SELECT count(*) OVER () FROM t",
    "SELECT max(n) FROM (SELECT count(*) + 1 AS n FROM t)",
    "SELECT max(n) FROM (SELECT row_number() OVER (ORDER BY id) AS n FROM t)",
    "SELECT count(*) FROM (SELECT shop FROM t GROUP BY ROLLUP (shop))",
    "SELECT count(*) FROM (SELECT id FROM t UNION SELECT id FROM u)",
    "SELECT max(length(to_json(struct(*)))) FROM t",
    "SELECT count(*) FROM t RIGHT JOIN u ON t.small = u.id",
    "SELECT count(*) FROM t a JOIN t b ON a.id = b.id",
    "SELECT count(*) FROM u WHERE id IN (SELECT small FROM t)",
    "SELECT count(*) FROM t WHERE id > (SELECT avg(id) FROM t)",
    "WITH g AS (SELECT id FROM t) SELECT count(*) FROM g WHERE id < (SELECT max(id) FROM g)",
    "SELECT count(*) + (SELECT count(*) FROM {whole_table} WHERE at < {window_start}) FROM t",
    "SELECT count(*) FROM {whole_table}",
    "SELECT count(nothing) FROM t",
]


def write_inputs(folder, queries):
    quality = [{"id": f"q{number}", "query": query, "mustBe": 0} for number, query in enumerate(queries)]
    quality.append({"id": "q_share", "query": GROUPED[0], "unit": "percent", "mustBeLessThan": 30})
    schema = [{"name": "t", "quality": quality}, {"name": "u", "properties": [{"name": "id"}]}]
    (folder / "c.yaml").write_text(json.dumps({"apiVersion": "v3.1.0", "id": "c", "schema": schema}))
    (folder / "plan.json").write_text(
        compile_request(CompileRequest(contract_files=[str(folder / "c.yaml")])).to_json()
    )
    sliced.write_tables(folder, SEED)


def assert_same(queries, together, alone):
    for number, query in enumerate(queries):
        assert together[f"q{number}"] == alone[f"q{number}"], query
    assert together == alone
    assert {"passed", "failed", "broken"} <= {status for each in alone.values() for status, _, _ in each}


@pytest.mark.slow
@pytest.mark.parametrize("way", sliced.WAYS)
def test_each_slice_gets_the_answer_that_it_gets_alone(embedded_spark, tmp_path, way):
    queries = [*GROUPED[::5], GROUPED[3], *FAILING_IN_ONE]
    if way == "days" or "SQL_CASES" in os.environ:
        queries = [*GROUPED, *FAILING_IN_ONE, *OTHERS, *corpus.generated(int(os.environ.get("SQL_CASES", "10")), SEED)]
    write_inputs(tmp_path, queries)
    assert_same(queries, *sliced.both_ways(embedded_spark, EngineKind.LOCAL, tmp_path, way))


@pytest.mark.slow
@pytest.mark.parametrize("way", sliced.WAYS)
def test_rules_that_share_a_statement_get_the_answers_that_they_get_alone(embedded_spark, tmp_path, way):
    queries = [*PLAIN, "SELECT 1 FROM t", "SELECT count(*), max(id) FROM t"]
    write_inputs(tmp_path, queries)
    assert_same(queries, *sliced.both_ways(embedded_spark, EngineKind.LOCAL, tmp_path, way))


def test_plain_aggregates_group_the_rows_once(embedded_spark, tmp_path, monkeypatch):
    write_inputs(tmp_path, [query for query in PLAIN if "max(far)" not in query])
    sent, fetch = [], CheckedRows.fetch
    monkeypatch.setattr(CheckedRows, "fetch", lambda rows, query: sent.append(query) or fetch(rows, query))
    sliced.results(embedded_spark, EngineKind.LOCAL, tmp_path, "hours")
    assert sum("dq_doubt" in each for each in sent) == 2  # One is for the share, which has a filter.


@pytest.mark.parametrize(("queries", "most"), [(GROUPED, 2), (OTHERS[-5:-1], 1)], ids=["grouped", "batches"])
def test_a_rule_takes_few_statements(embedded_spark, tmp_path, monkeypatch, queries, most):
    write_inputs(tmp_path, queries)
    sent, fetch = [], CheckedRows.fetch
    monkeypatch.setattr(CheckedRows, "fetch", lambda rows, query: sent.append(query) or fetch(rows, query))
    sliced.results(embedded_spark, EngineKind.LOCAL, tmp_path, "days")
    statements = [each for each in sent if "dq_query" in each]
    assert len(statements) <= most * len(queries) + 2
    assert sum("dq_doubt" in each for each in statements) == (len(queries) if queries is GROUPED else 1)


@pytest.mark.jvm
@pytest.mark.parametrize(("environment", "ansi"), [("spark4", "true"), ("spark35", "false")])
def test_on_spark_too_and_a_lenient_cast_hides_no_other_slices_overflow(tmp_path, environment, ansi):
    queries = [*FAILING_IN_ONE, *GROUPED[3::2], OTHERS[9]]
    if "SQL_CASES" in os.environ:
        queries += [*GROUPED, *OTHERS]
    write_inputs(tmp_path, queries)
    variables = {name: os.environ[name] for name in ("PATH", "JAVA_HOME", "TMPDIR") if name in os.environ}
    variables |= {"PYTHONPATH": str(Path(__file__).parents[2]), "SPARK_LOCAL_IP": "127.0.0.1", "HOME": str(tmp_path)}
    command = [spark_python(environment), "-m", "tests.user_sql.sliced", tmp_path, ansi]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    together, alone = json.loads((tmp_path / "jvm.json").read_text())
    assert_same(queries, together, alone)
    assert [status for status, _, _ in together["q0"][3:]] == ["failed", "broken", "failed"]
