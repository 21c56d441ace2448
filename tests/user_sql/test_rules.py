"""SQL rules and row expressions on the local engine."""

import json
from decimal import Decimal

import pytest

from airflow_provider_ontos_dq.model.spec import Quarantine
from tests.checking import by_name

ORDERS = {"day": ["2026-01-01"] * 4 + ["2026-01-02"], "amt": [5, -1, -2, None, 9], "id": [1, 2, 3, 4, 5]}
PROPERTIES = [
    {"name": "day", "partitioned": True},
    {"name": "amount", "physicalName": "amt", "logicalType": "integer"},
    {"name": "id", "primaryKey": True},
]


def run(checker, rule, rows=ORDERS, properties=PROPERTIES, **options):
    table = {"name": "orders", "physicalName": "main.sales.orders", "properties": properties}
    plan = checker.plan(f"- {json.dumps({**table, 'quality': [{'id': 'r', **rule}]})}")
    report = checker.run(plan, {"orders": rows}, **options)
    checks = by_name(report.results[0])  # A rule that is refused while compiling has another name.
    return checks.get("orders.r") or next(check for check in checks.values() if check.status == "broken"), report


def one_column(checker, query, values, **threshold):
    return run(checker, {"query": query, **threshold}, {"x": values}, [{"name": "x"}])[0]


def expression(text, **keys):
    return {"type": "custom", "engine": "ontos-dq", "implementation": {"expression": text}, **keys}


@pytest.mark.parametrize(
    ("query", "measured"),
    [
        (
            "WITH orders AS (SELECT * FROM main.sales.orders WHERE amt > 0) "
            "SELECT 100.0 * (SELECT count(*) FROM orders) / (SELECT count(*) FROM main.sales.orders)",
            25,
        ),
        ("WITH Orders AS (SELECT * FROM ORDERS WHERE amt < 0) SELECT count(*) FROM Orders", 2),
        ("SELECT (WITH orders AS (SELECT 1) SELECT count(*) FROM orders) + (SELECT count(*) FROM orders)", 5),
        ("SELECT count(sales.orders.amt) FROM sales.orders", 3),
        ("SELECT count(main.sales.orders.amt) FROM {object}", 3),
        ("SELECT count(*) /* a /* it's */ b */ FROM {object}", 4),
        ("SELECT max(extract(year FROM CAST(day AS DATE)) - 2000) FROM orders", 26),
        ("SELECT sum(s.x + 1) FROM (SELECT named_struct('x', id) AS s FROM orders)", 14),
        ("SELECT count(*) FROM {whole_table}", 5),
        ("SELECT count(*) FROM {whole_table} w WHERE w.day > {partition}", 1),
        ("SELECT count(*) FROM {whole_table} WHERE day LIKE concat('{partition}', '%')", 4),
        ("SELECT count(*) FROM {object} WHERE day NOT LIKE '{%}'", 4),
    ],
)
def test_names_are_resolved_by_scope(checker, query, measured):
    check, _ = run(checker, {"query": query, "mustBe": measured}, partitions=("2026-01-01",))
    assert (check.status, check.measured) == ("passed", measured), check.detail


def test_a_partition_is_a_value_and_never_sql(checker):
    rule = {"query": "SELECT length({partition}) + count(*) FROM {object}", "mustBe": 0}
    assert run(checker, rule, partitions=("') --",))[0].measured == 5
    assert "--partition" in run(checker, rule)[0].detail


@pytest.mark.parametrize(
    ("query", "measured", "note"),
    [
        ("SELECT count(*) FROM {object} WHERE x < 5", 0.5, "share of the checked rows"),
        ("SELECT coalesce(sum(CASE WHEN x < 5 THEN 1 ELSE 0 END), 0) n FROM {object}", 0.5, "share of the checked"),
        ("SELECT 100.0 * count_if(x < 5) / count(*) FROM {object}", 0.5, "a percentage already"),
    ],
)
def test_a_bare_count_in_percent_is_a_share_of_the_checked_rows(checker, query, measured, note):
    rule = {"query": query, "unit": "percent", "mustBeLessThan": 1}
    check, report = run(checker, rule, {"x": list(range(1000))}, [{"name": "x"}])
    assert (check.status, check.measured) == ("passed", measured)
    assert [note in each.text for each in report.notes] == [True]


def test_results_are_compared_exactly(checker):
    check = one_column(checker, "SELECT max(x) FROM orders", [Decimal("1.000000000000000001")], mustBeLessOrEqualTo=1)
    assert (check.status, check.detail) == ("failed", "The exact value is 1.000000000000000001.")


@pytest.mark.parametrize(
    ("query", "values"),
    [
        ("SELECT sum(x) FROM orders", [2**62, 2**62 + 1]),
        ("SELECT max(total) FROM (SELECT sum(x) OVER () AS total FROM orders)", [2**62, 2**62 + 1]),
        ("SELECT count(*) * 100 FROM orders WHERE x * 4 > 100", [2**62]),
        ("SELECT sum(x) FROM orders", [Decimal("9" * 38)] * 2),
        ("SELECT 1e9 * count(*) / 3 FROM orders WHERE CAST(x AS INT) + 1 > 0", [2**31 - 1]),
    ],
)
def test_a_number_that_overflows_never_passes(checker, query, values):
    assert one_column(checker, query, values, mustBeLessThan=100).status == "broken"


def test_the_overflow_of_a_structs_field_is_found(checker):
    check = one_column(checker, "SELECT sum(x.n * 2) FROM orders", [{"n": 2**62}], mustBeLessThan=100)
    assert (check.status, "Cast error" in check.detail) == ("broken", True)


def test_a_small_share_is_not_cut_to_zero(checker):
    check = one_column(checker, "SELECT 1.0 * count(*) / 10000000 FROM orders", [1], mustBe=0)
    assert (check.status, check.measured) == ("failed", 1e-7)


def test_syntax_that_the_local_engine_lacks_is_named(checker):
    query = "SELECT count(*) FROM (SELECT x FROM orders QUALIFY row_number() OVER (ORDER BY x) = 1)"
    assert "The local engine does not" in one_column(checker, query, [1], mustBe=1).detail


def test_variables_are_filled_in_a_severity_and_a_threshold(checker, monkeypatch):
    monkeypatch.setenv("SEV", "warning")
    rule = {"metric": "rowCount", "severity": "${SEV:-error}", "mustBeLessThan": "${MAX_ROWS:-5}"}
    check, report = run(checker, rule)
    assert (check.message, report.verdict) == ("The number of rows in orders must be less than 5.", "warned")


class TestRowExpressions:
    def test_rows_are_counted_sampled_and_quarantined_and_null_passes(self, checker, tmp_path):
        from deltalake import DeltaTable

        quarantine = {"orders": Quarantine(failing=str(tmp_path / "bad"))}
        check, _ = run(checker, expression("orders.amount * 2 >= id -- a remark"), quarantine=quarantine)
        assert (check.status, check.violations) == ("failed", 2)
        assert check.message == "Each row must meet the condition amt * 2 >= id."
        assert sorted(sample["values"]["amt"] for sample in check.samples) == ["-1", "-2"]
        assert sorted(DeltaTable(tmp_path / "bad").to_pandas()["id"]) == [2, 3]

    def test_a_threshold_allows_some_rows(self, checker):
        check, _ = run(checker, expression("amt > 0", unit="percent", mustBeLessOrEqualTo=40))
        assert (check.status, check.measured) == ("passed", 40)

    def test_text_is_compared_as_its_declared_type(self, checker, tmp_path):
        (tmp_path / "orders.csv").write_text("day,amt,id\n2026-01-01,9,1\n2026-01-01,100,2\n")
        check, _ = run(checker, expression("amount < 50"), tmp_path / "orders.csv")
        assert [sample["values"]["amt"] for sample in check.samples] == ["100"]

    @pytest.mark.parametrize(
        ("text", "complaint"),
        [
            ("user = 'a'", "Column user is missing"),
            ("amt * 9223372036854775807 > 0", "failed while reading the rows"),
            ("CASE WHEN amt > 0 THEN raise_error(concat('on ', day)) ELSE true END", "failed while reading the rows"),
        ],
    )
    def test_one_that_cannot_run_is_broken_alone_and_shows_no_data(self, checker, text, complaint):
        check, report = run(checker, expression(text))
        assert (check.status, by_name(report.results[0])["orders.primaryKey"].status) == ("broken", "passed")
        assert complaint in check.detail
        assert "2026" not in check.detail


@pytest.mark.parametrize("text", ["'{partiton}'", "'{Partition}'", "'{partition}%'", "'{window-start}'", "'{asof}'"])
def test_a_placeholder_that_stays_text_breaks_its_rule(checker, text):
    check, _ = run(checker, {"query": f"SELECT count(*) FROM {{object}} WHERE day LIKE {text}", "mustBe": 0})
    assert (check.status, "as a string of its own" in check.detail) == ("broken", True)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("amount IN (5, NULL)", "broken"),
        ("amount <> NULL", "broken"),
        ("amount NOT IN (5, NULL)", "failed"),
        ("amount <=> NULL", "failed"),
        ("day NOT IN ('{part}', '{a}', '{position}')", "passed"),
    ],
)
def test_a_condition_that_null_keeps_from_failing_is_broken(checker, text, status):
    assert run(checker, expression(text))[0].status == status


@pytest.mark.parametrize(("terms", "status"), [(1000, "failed"), (5000, "broken")])
@pytest.mark.parametrize("kind", ["query", "expression"])
def test_a_long_chain_runs_or_is_refused_with_the_limit(checker, kind, terms, status):
    chain = " OR ".join(f"id = {number + 2}" for number in range(terms))
    rule = {"query": f"SELECT count(*) FROM orders WHERE {chain}", "mustBe": 5}
    check, _ = run(checker, rule if kind == "query" else expression(chain))
    assert check.status == status, check.detail
    assert ("limit of 2,000" in check.detail) == (status == "broken")


def test_a_long_sum_is_refused_with_the_limit(checker):
    check, _ = run(checker, expression(" + ".join(["id"] * 1000) + " > 0"))
    assert (check.status, "250 arithmetic" in check.detail) == ("broken", True)
