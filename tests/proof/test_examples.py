"""Vocabularies, paths through keys, SPARQL and SHACL 1.2, on tables whose failing rows are known."""

import json
import os

import pytest
import yaml

from airflow_provider_ontos_dq.compiler.dqx_files import checks_files
from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec, Sampling
from airflow_provider_ontos_dq.runner.main import run
from tests.jvm import spark_python
from tests.proof import examples
from tests.proof.project import EX, compile_shapes, run_on_jvm, run_on_sail, schema, write_table


def test_each_example_fails_exactly_its_rows(sail, tmp_path):
    plan, paths = examples.build(tmp_path)
    assert not plan.unchecked
    stored = Plan.from_json(plan.to_json())
    report, _ = run(stored, RunSpec("test", plan.id, EngineKind.LOCAL, tables=paths, sampling=Sampling(rows=9)), sail)
    assert examples.failing_rows(report) == examples.EXPECTED
    assert [result.rows for result in report.results] == [4, 5, 3]


def test_the_queries_for_stock_dqx_follow_arrays_of_keys_as_the_runner_does(sail, tmp_path):
    """The quick part of the test on Spark below. Sail runs the queries of the DQX file."""
    plan, paths = examples.build(tmp_path)
    for name, path in paths.items():
        sail.read.parquet(path).createOrReplaceTempView(name)
    (check,) = [c for c in plan.tables[1].checks if f"{EX}array_then_key" in [source.id for source in c.sources]]
    (rule,) = [rule for rule in yaml.safe_load(checks_files(plan)["orders.yml"]) if rule["name"] == check.name]
    query = rule["check"]["arguments"]["query"].replace("{{ input_view }}", "orders").replace("SELECT", "SELECT id,", 1)
    assert (
        " ".join(sorted(row.id for row in sail.sql(query).collect() if row.condition))
        == examples.EXPECTED["array_then_key"]
    )


@pytest.fixture(scope="module")
def reasons(tmp_path_factory):
    shapes = "".join(f":{name} sh:targetClass :Order ; {body} ." for name, (_, body) in examples.UNCHECKED.items())
    plan = examples.compile_examples(tmp_path_factory.mktemp("unchecked"), shapes)
    return {
        entry.source.removeprefix(EX).split()[0]: entry.reason for entry in plan.unchecked if entry.severity == "error"
    }


@pytest.mark.parametrize("name", examples.UNCHECKED)
def test_what_cannot_be_answered_exactly_is_unchecked_with_its_cause(reasons, name):
    assert examples.UNCHECKED[name][0] in reasons[name]
    assert examples.MENDING.search(reasons[name])


@pytest.mark.jvm
@pytest.mark.skipif("ONTOS_DQ_SPARK" not in os.environ, reason="takes minutes: set ONTOS_DQ_SPARK to spark35 or spark4")
def test_spark_and_stock_dqx_fail_the_same_rows(tmp_path):
    plan, _ = examples.build(tmp_path)
    for name, text in {"plan.json": plan.to_json(), **checks_files(plan)}.items():
        (tmp_path / name).write_text(text)
    run_on_jvm(spark_python(os.environ["ONTOS_DQ_SPARK"]), tmp_path, "tests.proof.examples_on_jvm", tmp_path)
    counts, stock = (json.loads((tmp_path / f"{route}.json").read_text()) for route in ("runner", "stock"))
    found = {name: set() for name in examples.EXPECTED}
    for check in (check for table in plan.tables for check in table.checks):
        for name in {source.id.removeprefix(EX) for source in check.sources} & found.keys():
            found[name].update(stock.get(check.name, ()))
            assert counts[check.name] == len(stock.get(check.name, ())), name
    assert {name: " ".join(sorted(ids)) for name, ids in found.items()} == examples.EXPECTED


def test_a_long_list_of_numbers_is_exact_on_a_text_column(sail, tmp_path):
    listed = " ".join(map(str, [*range(30), "0.5", 2**53 + 1, 2**53 + 5, -(10**17) - 1]))
    shapes = f":S sh:targetClass :Thing ; sh:property [ sh:path :a ; sh:in ( {listed} ) ] ."
    plan = compile_shapes(tmp_path, shapes, [schema("t", "Thing", {"a": "string"})])
    passing = ["-0", "007", "2.90e1", ".50", str(2**53 + 1), f"{2**53 + 5}.0", str(-(10**17) - 1), None]
    failing = ["30", "x", "", "NaN", "1.00000000000000000001", str(2**53), f"{2**53 + 1}0", str(10**17 + 1)]
    path = write_table(tmp_path / "t.parquet", {"a": "string"}, [{"a": text} for text in passing + failing])
    spec = RunSpec("test", plan.id, EngineKind.LOCAL, tables={"t": path}, sampling=Sampling(rows=20))
    (check,) = [check for check in run(plan, spec, sail)[0].results[0].checks if check.constraint == "sh:in"]
    assert sorted(sample["values"]["a"] for sample in check.samples) == sorted(failing)


def test_a_class_is_looked_up_by_the_column_that_the_relationship_names(sail, tmp_path):
    columns = {"customers": {"id": "string", "code": "string"}, **{name: {"customer": "string"} for name in "ab"}}
    schemas = [schema("customers", "Customer", columns["customers"], key="id")]
    schemas += [schema(name, "Order", columns[name]) for name in "ab"]
    schemas[2]["properties"][0]["relationships"] = [{"to": "customers.code"}]
    orders = [{"customer": "1"}, {"customer": "x"}, {"customer": "x"}]
    rows = {"customers": [{"id": "1", "code": "x"}], "a": orders, "b": orders}
    paths = {name: write_table(tmp_path / f"{name}.parquet", columns[name], rows[name]) for name in columns}
    shape = ":S sh:targetClass :Order ; sh:property [ sh:path :customer ; sh:class :Customer ] ."
    report = run_on_sail(sail, compile_shapes(tmp_path, shape, schemas), paths)
    found = {check.name: check.violations for result in report.results for check in result.checks}
    assert (found["a.customer.class"], found["b.customer.class"]) == (2, 1)


SHARED_CODES = f'''
:k1 skos:inScheme :K ; skos:notation "1" . :k2 skos:inScheme :K ; skos:notation "2" ; :active true .
:l1 skos:inScheme :L ; skos:notation "1" ; :active true .
:S sh:targetClass :Order ; sh:sparql :inactive .
:inactive sh:select """PREFIX : <{EX}>
    SELECT $this WHERE {{ $this :state ?state FILTER NOT EXISTS {{ ?state :active true }} }}""" .
'''


@pytest.mark.parametrize(("scheme", "violations"), [(":K", 2), (":L", 0)])
def test_a_code_of_two_schemes_means_the_concept_of_the_columns_own(sail, tmp_path, scheme, violations):
    shapes = f"{SHARED_CODES} :S sh:property [ sh:path :state ; dq:inScheme {scheme} ] ."
    plan = compile_shapes(tmp_path, shapes, [schema("t", "Order", {"state": "string"})], iri_match="notation")
    path = write_table(tmp_path / "t.parquet", {"state": "string"}, [{"state": code} for code in "112"])
    found = {check.name: check.violations for check in run_on_sail(sail, plan, {"t": path}).results[0].checks}
    assert found["t.inactive"] == violations


def test_a_code_of_two_schemes_is_unchecked_in_a_column_that_has_none(tmp_path):
    plan = compile_shapes(tmp_path, SHARED_CODES, [schema("t", "Order", {"state": "string"})], iri_match="notation")
    (entry,) = plan.unchecked
    assert f"<{EX}l1> and <{EX}k1> have the same notation" in entry.reason
