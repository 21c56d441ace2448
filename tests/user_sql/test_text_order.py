"""A CSV file has only text, in which 9 comes after 10. SQL on it gives what typed columns would, or is broken."""

import json

import pytest

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.model.constraints import Ordering
from tests.user_sql.test_rules import expression, run

UNDERPAID = "paid,total\n9,10\n20,20\n"
NONE_OF = "SELECT count(*) FROM orders WHERE "


def status(checker, rule, text=UNDERPAID, **declared):
    properties = [{"name": name, **declared} for name in ("paid", "total")]
    check, _ = run(checker, rule, checker.file("t.csv", text), properties)
    assert check.status != "broken" or " as text, in which" in check.detail, check.detail
    return check.status


def query(text):
    return {"query": text, "mustBe": 0}


@pytest.mark.parametrize(
    "rule",
    [
        expression("paid >= total"),
        expression("greatest(paid, total) = paid"),
        expression("trim(paid) BETWEEN (total) AND total || '0'"),
        query(NONE_OF + "paid < total"),
        query(NONE_OF + "paid < (SELECT min(total) FROM orders)"),
        query(NONE_OF + "CASE WHEN total IS NULL THEN '0' ELSE paid END < coalesce(total, paid)"),
        query("SELECT count(*) FROM (SELECT paid AS p, total AS t FROM orders) WHERE p < t"),
        query("WITH o AS (SELECT * FROM orders UNION ALL SELECT * FROM orders) SELECT count_if(O.Paid < total) FROM o"),
        query("SELECT count(*) FROM (SELECT CAST(paid AS INT) AS paid FROM orders WHERE paid < total)"),
        query("SELECT CAST(max(paid) AS INT) - 9 FROM orders"),
        query("SELECT CAST(max_by(total, paid) AS INT) - 10 FROM orders"),
        query("SELECT CAST(p AS INT) - 9 FROM (SELECT paid AS p FROM orders ORDER BY p DESC LIMIT 1)"),
        query("SELECT CAST(paid AS INT) - 9 FROM (SELECT paid FROM orders ORDER BY 1 DESC LIMIT 1)"),
    ],
    ids=lambda rule: rule.get("query") or rule["implementation"]["expression"],
)
def test_numbers_are_not_ordered_as_text(checker, rule):
    assert status(checker, rule) == "broken"
    if "trim" not in json.dumps(rule) and "'0'" not in json.dumps(rule):  # These two need text.
        assert status(checker, rule, logicalType="integer") == "failed"


@pytest.mark.parametrize(
    ("condition", "text", "declared", "expected"),
    [
        ("paid < 10", UNDERPAID, {}, "failed"),
        ("CAST(paid AS INT) < total", UNDERPAID, {}, "failed"),
        ("paid < total", UNDERPAID, {"logicalType": "string"}, "passed"),
        ("paid < total", "paid,total\n10,11\n", {}, "failed"),
        ("paid < total", "paid,total\na,b\n", {}, "failed"),
        ("paid < total", "paid,total\n2026-01-09,2026-01-10\n,\n", {}, "failed"),
        ("paid < total", "paid,total\n2026-01-01 10:00:00+02:00,2026-01-01 09:00:00Z\n", {}, "broken"),
        (
            "paid < total",
            "paid,total\n2026-01-01T08:00:00,2026-01-01 09:00:00\n",
            {"logicalType": "timestamp"},
            "broken",
        ),
        ("paid < total", "paid,total\n31.01.2026,01.02.2026\n", {}, "broken"),
        ("paid < total", "paid,total\n-2,-1\n", {}, "broken"),
        ("paid < total", "paid,total\n9,10\nn/a,n/a\n", {}, "broken"),
        ("total > '9'", UNDERPAID, {}, "broken"),
    ],
)
def test_only_values_that_have_another_order_as_text_break_a_rule(checker, condition, text, declared, expected):
    assert status(checker, query(NONE_OF + condition), text, **declared) == expected


@pytest.mark.parametrize(
    "rule",
    [
        expression("paid <> total"),
        expression("paid IS DISTINCT FROM total"),
        expression("paid NOT IN (total)"),
        expression("CASE paid WHEN total THEN false ELSE true END"),
        query(NONE_OF + "paid = total"),
        query(NONE_OF + "paid IN (SELECT total FROM orders)"),
    ],
    ids=lambda rule: rule.get("query") or rule["implementation"]["expression"],
)
def test_two_spellings_of_a_number_are_not_told_apart(checker, rule):
    spellings = "paid,total\n7,7.0\n"
    assert status(checker, rule, spellings) == "broken"
    assert status(checker, rule, spellings, logicalType="number", physicalType="STRING") == "broken"
    assert status(checker, rule, spellings, logicalType="number") == "failed"
    assert status(checker, rule, spellings, logicalType="string") == "passed"
    assert status(checker, rule, "paid,total\n9,10\n0.12345678901,0.12345678902\na,b\n") == "passed"


def test_a_string_in_the_sql_is_compared_as_it_is_spelled(checker):
    assert status(checker, expression("paid <> '07'"), "paid,total\n7,1\n7.0,1\n") == "passed"


def test_a_column_that_a_subquery_converts_is_ordered_as_a_number(checker):
    assert status(checker, query("SELECT max(paid) - 20 FROM (SELECT CAST(paid AS INT) paid FROM orders)")) == "passed"


def test_a_measure_is_not_ordered_as_text(checker):
    compared = {"reconcile": "source", "measure": "count_if(paid < total)"}
    rule = {"id": "r", "type": "custom", "engine": "ontos-dq", "implementation": compared}
    columns = [{"name": "paid"}, {"name": "total"}]
    schemas = [{"name": "t", "properties": columns, "quality": [rule]}, {"name": "source", "properties": columns}]
    plan = checker.plan("".join(f"- {json.dumps(each)}\n" for each in schemas))
    report = checker.run(plan, {"t": checker.file("t.csv", UNDERPAID), "source": {"paid": [1], "total": [1]}})
    (check,) = [check for result in report.results for check in result.checks if check.name == "t.r"]
    assert (check.status, "paid and total would be ordered as text" in check.detail) == ("broken", True)


def test_a_filter_is_not_ordered_as_text(checker, capsys):
    checker.plan("- {name: t, properties: [{name: paid, required: true}, {name: total}]}")
    files = [f"--contract={checker.folder}/shop.yaml", f"--table=t={checker.file('t.csv', UNDERPAID)}"]
    assert main(["check", *files, "--where=t=paid <= total"]) == 2
    assert "paid and total would be ordered as text" in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("sql_expression", {"expression": "paid >= total -- in full"}),
        ("sql_query", {"query": "SELECT paid < total AS condition FROM {{ input_view }};"}),
        ("is_not_less_than", {"column": "paid", "limit": "total"}),
    ],
)
def test_a_dqx_rule_gets_text_whatever_is_declared(checker, function, arguments):
    rule = {"type": "custom", "engine": "dqx", "implementation": {"function": function, "arguments": arguments}}
    assert status(checker, rule, logicalType="integer") == "broken"


def test_the_plan_names_physical_columns(checker):
    rule = json.dumps(expression("Paid >= total"))
    plan = checker.plan(f"- {{name: t, properties: [{{name: paid, physicalName: P}}], quality: [{rule}]}}")
    (test,) = [check.test for check in plan.tables[0].checks if check.name != "t.schema"]
    assert test.orderings == (Ordering(("p", "total")),)


def test_rules_keep_the_names_that_the_first_release_gave_them(checker):
    rules = [query(f"SELECT {function}(a) FROM t") for function in ("max", "min")]
    plan = checker.plan(f"- {json.dumps({'name': 't', 'properties': [{'name': 'a'}], 'quality': rules})}")
    assert [check.name for check in plan.tables[0].checks] == ["t.schema", "t.sql.5412e184", "t.sql.b6b0305d"]
