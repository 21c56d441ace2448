"""A SQL rule has the same value on Sail as on JVM Spark, or is broken on Sail.

``SQL_CASES=5000 pytest tests/user_sql/test_corpus.py -s`` runs the large corpus and prints its figures.
"""

import json
import math
import os
import subprocess
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.model.spec import EngineKind
from airflow_provider_ontos_dq.workflow.compile import compile_request
from tests.jvm import spark_python
from tests.user_sql import corpus

pytestmark = pytest.mark.jvm

QUERIES = {
    f"q{number}": query
    for number, query in enumerate(
        corpus.generated(int(os.environ.get("SQL_CASES", "40")), int(os.environ.get("SQL_SEED", "1")))
    )
}
RAISES = "CASE WHEN id = 1 THEN raise_error(concat('bad ', code, ' here')) ELSE true END"
BY_HAND = {
    "sum": {"query": "SELECT sum(big) FROM t", "mustBeLessThan": 100},
    "product": {"engine": "ontos-dq", "implementation": {"expression": "big * 4 < 100"}},
    "cast": {"query": "SELECT count(*) + 0 FROM t WHERE CAST(code AS INT) = 123", "mustBe": 1},
    "nan": {"query": "SELECT count(*) FROM t WHERE gap > 100.0", "mustBe": 0},
    "raises": {"engine": "dqx", "implementation": {"function": "sql_expression", "arguments": {"expression": RAISES}}},
}


def write_plan(path, rules):
    quality = [{"id": name, **rule} for name, rule in rules.items()]
    contract = path.with_suffix(".yaml")
    contract.write_text(json.dumps({"apiVersion": "v3.1.0", "id": "c", "schema": [{"name": "t", "quality": quality}]}))
    path.write_text(compile_request(CompileRequest(contract_files=[str(contract)])).to_json())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sql")
    corpus.write_table(folder / "t.parquet")
    write_plan(folder / "plan.json", {name: {"query": query, "mustBe": 0} for name, query in QUERIES.items()})
    (folder / "queries.json").write_text(json.dumps(QUERIES))
    write_plan(folder / "by_hand.json", BY_HAND)
    return folder


@pytest.fixture(scope="module")
def jvm(folder):
    python = spark_python("spark4")
    environment = {name: os.environ[name] for name in ("PATH", "JAVA_HOME", "TMPDIR") if name in os.environ}
    environment |= {"PYTHONPATH": str(Path(__file__).parents[2]), "SPARK_LOCAL_IP": "127.0.0.1", "HOME": str(folder)}
    command = [python, "-m", "tests.user_sql.corpus", folder]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads((folder / "jvm.json").read_text())


def compare(sail, spark):
    status, measured, detail = sail
    if status == "broken":
        return "broken only on Sail" if spark else "no answer on either"
    if spark is None:
        return "different"
    kind, text = spark
    if kind == "float":  # Doubles may be summed in another order.
        same = math.isclose(measured, float(text), rel_tol=1e-14)
    else:  # A decimal that a float cannot hold is spelt out in the detail.
        same = Decimal(detail.split()[-1].rstrip(".") if detail else str(measured)) == Decimal(text)
    return "equal" if same else "different"


def test_sail_gives_sparks_value_or_breaks_the_check(folder, jvm, embedded_spark):
    on_sail, on_spark = corpus.results(embedded_spark, EngineKind.LOCAL, folder, "plan.json"), jvm["generated"]
    outcomes = {name: compare(on_sail[name], on_spark[name]) for name in QUERIES}
    counts = Counter(outcomes.values())
    print(dict(counts))
    different = [(QUERIES[name], on_sail[name], on_spark[name]) for name in QUERIES if outcomes[name] == "different"]
    assert different == []
    assert counts["broken only on Sail"] <= counts["equal"] / 10


def test_without_ansi_mode_an_overflow_breaks_its_check_and_a_lenient_cast_still_runs(jvm):
    found = jvm["without ansi"]
    assert [found[name][0] for name in ("sum", "product", "cast")] == ["broken", "broken", "passed"]
    assert "overflows" in found["sum"][2]


def test_a_files_statistics_hide_no_nan_on_spark(jvm):
    assert jvm["without ansi"]["nan"][:2] == ["failed", 1]


def test_the_error_of_a_dqx_rule_holds_no_value(jvm):
    status, _, detail = jvm["without ansi"]["raises"]
    assert (status, "123" in detail, "failed while reading the rows" in detail) == ("broken", False, True)
