"""Numbers, dates and booleans that are stored as text are judged by their values, however a rule is written."""

import csv
from datetime import date

import pytest

from airflow_provider_ontos_dq import Partitioning, Policy
from airflow_provider_ontos_dq.workflow.row_choice import partitions_between, row_filters
from tests.checking import by_name
from tests.proof.project import assignments, compile_shapes, schema

# In the first row a is above b and above the limit, and in the second it is neither. As text, most say otherwise.
SPELLINGS = {
    "integer": ({"logicalType": "integer"}, ["100", "3"], ["20", "20"], "50"),
    "number": ({"logicalType": "number"}, ["1e2", "9.5"], ["20", "10.0"], "50"),
    "boolean": ({"logicalType": "boolean"}, ["Yes", "false"], ["no", "TRUE"], "false"),
    "timestamp": (
        {"logicalType": "timestamp"},
        ["2026-01-01 10:00:00", "2026-01-01T11:00+03:00"],
        ["2026-01-01 11:00:00+02", "2026-01-01 09:00:00 UTC"],
        '"2026-01-01T09:30:00Z"^^xsd:dateTime',
    ),
    "date at midnight": (
        {"logicalType": "date"},
        ["2026-02-01 00:00:00", "2026-01-02 00:00:00"],
        ["2026-01-31", "2026-01-02"],
        '"2026-01-15"^^xsd:date',
    ),
    "date in a format": (
        {"logicalType": "date", "logicalTypeOptions": {"format": "dd.MM.yyyy"}},
        ["01.02.2026", "02.01.2026"],
        ["31.01.2026", "01.02.2026"],
        '"2026-01-15"^^xsd:date',
    ),
}
SHAPES = '''
:S sh:targetClass :T ; sh:sparql :pair, :limit ;
    sh:property [ sh:path :a ; sh:lessThanOrEquals :b ; sh:maxInclusive LIMIT ] .
:pair sh:select """PREFIX : <https://example.com/ns#> SELECT $this WHERE { $this :a ?a ; :b ?b FILTER(?a > ?b) }""" .
:limit sh:select """PREFIX : <https://example.com/ns#> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
    SELECT $this WHERE { $this :a ?a FILTER(?a > LIMIT) }""" .
'''
EXPRESSION = {"id": "expression", "type": "custom", "engine": "ontos-dq", "implementation": {"expression": "a <= b"}}
RULES = ("t.pair", "t.limit", "t.a.lessThanOrEquals", "t.a.maxInclusive", "t.expression")


def spelled(folder, name, stored, quality=(EXPRESSION,)):
    """Return the plan and the table for one spelling, in a string column of Parquet or in CSV."""
    declared, a, b, limit = SPELLINGS[name]
    declared = {**declared, **({"physicalType": "VARCHAR"} if stored == "parquet" else {})}
    columns = [{"name": each, "authoritativeDefinitions": assignments([each]), **declared} for each in "ab"]
    entry = {
        "name": "t",
        "authoritativeDefinitions": assignments(["T"]),
        "properties": [{"name": "id", "primaryKey": True}, *columns],
        "quality": list(quality),
    }
    table = {"id": ["first", "second"], "a": a, "b": b}
    if stored == "csv":
        with (folder / "t.csv").open("w", newline="") as file:
            csv.writer(file).writerows([list(table), *zip(*table.values(), strict=True)])
        table = folder / "t.csv"
    return compile_shapes(folder, SHAPES.replace("LIMIT", limit), [entry]), {"t": table}


@pytest.mark.parametrize("stored", ["parquet", "csv"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_every_kind_of_rule_finds_the_same_row(checker, name, stored):
    report = checker.run(*spelled(checker.folder, name, stored))
    found = {
        check.name: [sample["key"]["id"] for sample in check.samples] or check.detail
        for check in report.results[0].checks
        if check.status != "passed"
    }
    assert (found, report.unchecked) == ({rule: ["first"] for rule in RULES}, ())


@pytest.mark.parametrize("stored", ["parquet", "csv"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_filter_keeps_the_same_row(checker, name, stored):
    (result,) = checker.run(*spelled(checker.folder, name, stored), where=row_filters({"t": "a > b"})).results
    assert (result.rows, by_name(result)["t.a.maxInclusive"].violations) == (1, 1)


@pytest.mark.parametrize("name", ["integer", "timestamp", "date in a format"])
def test_a_query_that_would_order_them_as_text_is_broken(checker, name):
    query = {"id": "q", "type": "sql", "query": "SELECT count(*) FROM t WHERE a > b", "mustBe": 0}
    check = by_name(checker.run(*spelled(checker.folder, name, "parquet", [query])).results[0])["t.q"]
    assert (check.status, "a and b would be ordered as text" in check.detail) == ("broken", True)


def test_an_expression_on_the_text_itself_still_sees_the_text(checker):
    rule = {**EXPRESSION, "implementation": {"expression": "substr(a, 1, 3) = '02.'"}}
    report = checker.run(*spelled(checker.folder, "date in a format", "parquet", [rule]))
    assert [sample["key"]["id"] for sample in by_name(report.results[0])["t.expression"].samples] == ["first"]


def test_a_contracts_bound_reads_timestamps_that_have_a_space(checker):
    declared = "logicalType: timestamp, physicalType: string, logicalTypeOptions: {minimum: 2026-01-02}"
    plan = checker.plan(f"- {{name: t, properties: [{{name: v, {declared}}}]}}")
    report = checker.run(plan, {"t": {"v": ["2026-01-02 00:00:00", "2026-01-03 10:00", "2026-01-02 01:00:00+02"]}})
    assert [each["values"]["v"] for each in by_name(report.results[0])["t.v.minimum"].samples] == [
        "2026-01-02 01:00:00+02"
    ]


ISO = ["2026-02-28T23:30-01:00", "2026-03-01 10:00:00", "2026-03-01", "2026-03-02T01:00:00+05:00", "2026-03-02"]


@pytest.mark.parametrize(
    ("declared", "values", "rows"),
    [
        ("logicalType: timestamp", ISO, [4, 1]),
        ("logicalType: date", ISO, [4, 1]),
        ("logicalType: date, format: dd/MM/yyyy", ["01/03/2026", "02/03/2026", "2026-03-02", "03/01/2026"], [1, 2]),
        ("logicalType: date, format: YYYY-MM-DD", ["2026-03-01", "2026-03-02 10:00", "2026-03-03"], [1, 1]),
        ("logicalType: timestamp, format: 'd.M.yyyy HH:mm Z'", ["2.3.2026 00:30 +01:00", "2.3.2026 09:00 Z"], [1, 1]),
    ],
)
def test_a_partition_column_is_read_as_the_contract_declares_it(checker, declared, values, rows):
    plan = checker.plan(
        f"- {{name: t, properties: [{{name: d, partitioned: true, physicalType: string, {declared}}}]}}"
    )
    days = partitions_between((date(2026, 3, 1), date(2026, 3, 2)), Partitioning())
    assert [result.rows for result in checker.run(plan, {"t": {"d": values}}, partitions=days).results] == rows


@pytest.mark.parametrize(
    "declared", ["logicalType: timestamp", "logicalType: date", "logicalType: date, format: d.M.yyyy"]
)
def test_a_partition_column_that_cannot_be_read_is_not_taken_for_an_empty_day(checker, declared):
    plan = checker.plan(
        f"- {{name: t, properties: [{{name: d, partitioned: true, physicalType: string, {declared}}}]}}"
    )
    report = checker.run(
        plan, {"t": {"d": ["03/01/2026 10:00"]}}, partitions=("2026-03-01",), policy=Policy(allow_empty=True)
    )
    assert (report.verdict, "No partition of t is written like" in report.results[0].reason) == ("broken", True)


@pytest.mark.parametrize(("rows", "status"), [("100,20", "broken"), ("b,a", "failed"), ("10,20", "passed")])
def test_a_shape_does_not_order_the_untyped_numbers_of_a_csv_file_as_text(checker, rows, status):
    shape = ":S sh:targetClass :T ; sh:property [ sh:path :a ; sh:lessThanOrEquals :b ] ."
    plan = compile_shapes(checker.folder, shape, [schema("t", "T", {"a": "int", "b": "int"}, typed=False)])
    check = by_name(checker.run(plan, {"t": checker.file("t.csv", f"a,b\n{rows}\n")}).results[0])[
        "t.a.lessThanOrEquals"
    ]
    assert (check.status, "Give them a logicalType" in check.detail) == (status, status == "broken")
