"""Long integer formulas, and the extremes of a group, give Spark's answer on the local engine or are broken."""

from math import inf, nan

import pytest

from tests.user_sql.test_rules import expression, run

MOST = 2**63 - 1


def status(checker, text, **columns):
    return run(checker, expression(text), columns, [{"name": name} for name in columns])[0]


@pytest.mark.parametrize("terms", [3, 13, 14, 100])
def test_a_sum_is_exact_and_skips_a_row_with_null(checker, terms):
    text = f"{' + '.join(['big', *['x'] * (terms - 2)])} - (x * 2) = total"
    big = 2**62 + 1
    check = status(checker, text, big=[big] * 3, x=[1, 1, None], total=[big + terms - 4, big + terms - 3, 0])
    assert (check.status, check.violations) == ("failed", 1)


@pytest.mark.parametrize("terms", [3, 100])
@pytest.mark.parametrize("text", ["big + x - big {} > -9", "big * 2 * (x - 1) {} >= 0", "big + x {} + gone > 0"])
def test_an_overflow_on_the_way_breaks_the_check(checker, text, terms):
    check = status(checker, text.format("+ x" * terms), big=[MOST, 1], x=[1, 1], gone=[None, 1])
    assert check.status == "broken"


def test_a_long_formula_of_ints_overflows_where_an_int_does(checker):
    text = " + ".join(["CAST(x AS INT)"] * 20) + " <> 0"
    assert [status(checker, text, x=[x]).status for x in (10**8, 2 * 10**8)] == ["passed", "broken"]


def test_a_long_formula_works_inside_an_aggregate(checker):
    query = f"SELECT sum(coalesce({' + '.join(['x'] * 30)}, 0)) FROM orders"
    check, _ = run(checker, {"query": query, "mustBe": 90}, {"x": [1, 2, None]}, [{"name": "x"}])
    assert check.status == "passed"


GROUPS = [[1.0, nan, 2.0, None], [-inf, None], [nan, inf], [nan], [4.0, -1.0], [None], [inf, 1.0, 2.0]]
LEAST, MOST_OF = [1.0, -inf, inf, nan, -1.0, None, 1.0], [nan, -inf, nan, nan, 4.0, None, inf]
MIDDLE = [2.0, -inf, nan, nan, 1.5, None, 2.0]


def in_groups(checker, query, expected=MIDDLE):
    cells = [(g, i, x, expected[g]) for g, values in enumerate(GROUPS) for i, x in enumerate(values)]
    rows = dict(zip(("g", "i", "x", "expected"), map(list, zip(*cells, strict=True)), strict=True))
    return run(checker, {"query": query, "mustBe": len(GROUPS)}, rows, [{"name": "x"}])[0]


@pytest.mark.parametrize(
    ("aggregate", "expected"),
    [
        ("min(x)", LEAST),
        ("max(o.x)", MOST_OF),
        ("max(DISTINCT x)", MOST_OF),
        ("min(x * 2) / 2", LEAST),
        ("max(CAST(x AS FLOAT))", MOST_OF),
        ("-min(-x)", [2.0, -inf, inf, nan, 4.0, None, inf]),
        ("max(x) FILTER (WHERE i + 1 < 3)", MOST_OF),
        ("min(x) FILTER (WHERE i > 0)", [2.0, None, inf, None, -1.0, None, 1.0]),
        ("max(sqrt(x))", [nan, nan, nan, nan, nan, None, inf]),
        ("median(x)", MIDDLE),
        ("percentile_cont(0.5) WITHIN GROUP (ORDER BY x)", MIDDLE),
        ("percentile(x, 0)", LEAST),
        ("percentile(x, 1)", MOST_OF),
        ("count_if(x - x > 0)", [1.0, 1.0, 2.0, 1.0, 0.0, 0.0, 1.0]),
        ("max_by(x, -x)", [nan, -inf, nan, nan, -1.0, None, 1.0]),
    ],
)
def test_in_a_group_nan_is_the_greatest_value_and_infinity_stays_infinite(checker, aggregate, expected):
    query = f"SELECT count(*) FROM (SELECT g FROM orders o GROUP BY g HAVING {aggregate} <=> first(expected))"
    check = in_groups(checker, query, expected)
    assert (check.status, check.measured) == ("passed", len(GROUPS)), check.detail


def test_a_computed_nan_is_the_greatest_value_of_a_window_and_of_a_comparison(checker):
    windows = "SELECT g, expected, max(-x) OVER (PARTITION BY g) AS found FROM orders"
    query = f"SELECT count(DISTINCT g) FROM ({windows}) WHERE found <=> expected"
    assert in_groups(checker, query, [nan, inf, nan, nan, 1.0, None, -1.0]).status == "passed"
    assert status(checker, "sqrt(x) < 10 AND -x < 10", x=[-1.0, nan, 4.0]).violations == 2


@pytest.mark.parametrize(
    "value",
    [
        *(f"any({each} > 1e9)" for each in ("pmod(x, 2)", "pmod(x, 2) + 1", "sec(x)", "csc(x)", "log(x, x)")),
        *(f"{each} > 1e9" for each in ("mean(x)", "std(x)", "try_sum(x)", "try_avg(x)", "regr_avgx(x, x)")),
        "negative(sum(x)) > 1e9",
    ],
)
def test_the_nan_that_a_function_makes_of_infinity_is_above_every_number(checker, value):
    rule = {"query": f"SELECT {value} FROM orders", "mustBe": 1}
    check, _ = run(checker, rule, {"x": [inf, -inf, 2.0]}, [{"name": "x"}])
    assert (check.status, check.measured) == ("passed", 1), check.detail


OF_ONE_NUMBER = "acos asinh atan cbrt cosh degrees exp expm1 ln log10 log1p log2 radians rint sign sinh tanh"


@pytest.mark.parametrize("call", [*(f"{name}(x)" for name in OF_ONE_NUMBER.split()), "hypot(x, 1)", "atan2(x, 1)"])
def test_a_functions_nan_stays_above_every_number_when_it_is_negated(checker, call):
    assert status(checker, f"-{call} < 1e9", x=[nan, 0.5]).violations == 1


def test_a_query_may_compute_with_the_formula_that_it_groups_by(checker):
    assert in_groups(checker, "SELECT count(y) FROM (SELECT x * 2 + 1 AS y FROM orders GROUP BY x * 2)").measured == 7


@pytest.mark.parametrize(
    "call",
    [
        "corr(x, i)",
        "percentile_approx(x, 0.5)",
        "sum(x) OVER (ORDER BY g, i ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)",
        "avg(x) OVER (ORDER BY g, i ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)",
    ],
)
def test_what_would_mistake_nan_is_broken_only_if_it_meets_one(checker, call):
    query = f"SELECT count(y) FROM (SELECT {call} AS y FROM orders WHERE g = %d)"
    with_nan, without = (in_groups(checker, query % group) for group in (0, 4))
    assert (with_nan.status, "some value is NaN or infinite" in with_nan.detail) == ("broken", True)
    assert without.measured >= 1


def test_a_sum_that_overflows_in_having_breaks_the_check(checker):
    query = "SELECT count(*) FROM (SELECT g FROM orders GROUP BY g HAVING sum(x) > 100)"
    check, _ = run(checker, {"query": query, "mustBe": 0}, {"g": [1, 1], "x": [MOST, 1]}, [{"name": "x"}])
    assert check.status == "broken"
