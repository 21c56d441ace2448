"""A vocabulary of more members than Spark takes in an ``IN`` is checked like any other."""

import json

import pytest
import yaml

from airflow_provider_ontos_dq.compiler.dqx_files import checks_files
from airflow_provider_ontos_dq.compiler.shacl.read import graph, vocabulary
from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.sql.compare import LONGEST_IN, is_among
from tests.jvm import spark_python
from tests.proof.project import EX, compile_shapes, run_on_jvm, run_on_sail, schema, write_table

SIZE = LONGEST_IN + 1
COLUMNS = {"id": "string", "code": "string", "number": "int", "codes": "array<string>", "listed": "string"}
ROWS = [
    {"id": "first", "code": "0", "number": 0, "codes": ["0", "1"], "listed": "it's;0"},
    {"id": "last", "code": f"{SIZE - 1}", "number": SIZE - 1, "codes": [], "listed": f"it's;{SIZE - 1}"},
    {"id": "null", "codes": [None]},
    {"id": "beyond", "code": f"{SIZE}", "number": SIZE, "codes": ["0", f"{SIZE}"], "listed": f"it's;{SIZE}"},
    {"id": "odd", "code": "", "number": -1, "codes": ["0,1"], "listed": "it's"},
]
CHECKS = ("t.code.inScheme", "t.number.inScheme", "t.codes.class", "t.listed.in", "t.Known")


def shapes(size):
    listed = " ".join(f'"it\'s;{number}"' for number in range(size))
    return f"""
    :S sh:targetClass :Thing ; sh:sparql :Known ;
        sh:property [ sh:path :code ; dq:inScheme :Codes ] , [ sh:path :number ; dq:inScheme :Codes ] ,
            [ sh:path :codes ; sh:class :Code ] , [ sh:path :listed ; sh:in ( {listed} ) ] .
    :Known sh:select
        "PREFIX : <{EX}> SELECT $this {{ $this :code ?c FILTER NOT EXISTS {{ ?c skos:inScheme :Codes }} }}" .
    {"".join(f":{number} a :Code ; skos:inScheme :Codes . " for number in range(size))}"""


def compiled(folder, size):
    return compile_shapes(folder, shapes(size), [schema("t", "Thing", COLUMNS, key="id")], iri_match="local-name")


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("shapes"), SIZE)


def test_a_bad_code_fails(plan, sail, tmp_path):
    (result,) = run_on_sail(sail, plan, {"t": write_table(tmp_path / "t.parquet", COLUMNS, ROWS)}).results
    assert {check.name: check.violations for check in result.checks if check.violations} == dict.fromkeys(CHECKS, 2)
    assert (result.verdict, plan.unchecked) == ("failed", ())


@pytest.mark.jvm
def test_a_bad_code_fails_on_spark_and_in_stock_dqx(plan, tmp_path):
    write_table(tmp_path / "t.parquet", COLUMNS, ROWS)
    for name, text in {"plan.json": plan.to_json(), **checks_files(plan)}.items():
        (tmp_path / name).write_text(text)
    assert " IN (" not in str(yaml.load((tmp_path / "t.yml").read_text(), yaml.CSafeLoader))
    run_on_jvm(spark_python(), tmp_path, "tests.proof.examples_on_jvm", tmp_path)
    counts, stock = (json.loads((tmp_path / f"{route}.json").read_text()) for route in ("runner", "stock"))
    assert {name: count for name, count in counts.items() if count} == dict.fromkeys(CHECKS, 2)
    assert {name: sorted(ids) for name, ids in stock.items()} == {name: ["beyond", "odd"] for name in CHECKS}


@pytest.mark.parametrize(
    "members", [["a;b", "c,d", "~!", "\u00e9\u4e2d", "'\\", "${x}"], ["", "a"], [*"abcdefghijklmnop"]]
)
def test_the_form_for_spark_finds_exactly_the_members(sail, members):
    texts = [*members, "", "a", "b", "a;", ";", ",", "a,b", "\ue000", "A"]
    rows = sail.createDataFrame([(text,) for text in texts], "v string").where(is_among("v", members)).collect()
    assert sorted(row.v for row in rows) == sorted(text for text in texts if text in members)


def test_a_vocabulary_past_the_limit_closes_the_gate(monkeypatch, sail, tmp_path):
    monkeypatch.setattr(vocabulary, "MAX_LIST_LENGTH", 9)
    plan = compiled(tmp_path, 10)
    assert [("limit of 9 members" in entry.reason, entry.severity) for entry in plan.unchecked] == [(True, "error")] * 4
    report = run_on_sail(sail, plan, {"t": write_table(tmp_path / "t.parquet", COLUMNS, ROWS[:1])})
    assert report.verdict == "failed"


def test_a_list_past_the_limit_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(graph, "MAX_LIST_LENGTH", 9)
    with pytest.raises(InputError, match=r"shapes0\.ttl: a list is longer than the limit of 9 members"):
        compiled(tmp_path, 10)
