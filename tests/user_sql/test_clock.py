"""Users' SQL reads the run's clock, whenever it runs."""

from datetime import UTC, datetime

import pytest

from airflow_provider_ontos_dq.workflow.row_choice import row_filters
from tests.user_sql.test_rules import expression, run

AS_OF = "2020-03-01T10:00:00Z"
ROWS = {"ts": [datetime(2020, 3, 1, 10, tzinfo=UTC), datetime(2020, 9, 1, tzinfo=UTC)], "note": ["now()", "today"]}
NOT_IN_THE_FUTURE = [
    "ts <= current_timestamp()",
    "ts <= CURRENT_TIMESTAMP",
    "ts <= now( /* it's */ )",
    "ts <= getdate()",
    "ts <= localtimestamp()",
    "ts < current_date + INTERVAL 1 DAY",
    "datediff(current_date(), ts) >= 0",
    "to_date(ts) <= curdate()",
    "unix_timestamp(ts) <= unix_timestamp()",
    "ts <= TIMESTAMP 'now'",
    "ts < DATE'Tomorrow'",
    "to_date(ts) <= CAST('today' AS DATE)",
]


def checked(checker, rule, rows=ROWS, **options):
    return run(checker, rule, rows, [{"name": name} for name in rows], as_of=AS_OF, **options)


@pytest.mark.parametrize("condition", NOT_IN_THE_FUTURE)
def test_expressions_queries_and_filters_read_it(checker, condition):
    check, _ = checked(checker, expression(condition))
    assert (check.status, check.violations) == ("failed", 1), check.detail
    counting = {"query": f"SELECT count(*) FROM orders WHERE {condition}", "mustBe": 1}
    assert checked(checker, counting)[0].status == "passed"
    (result,) = checked(checker, counting, where=row_filters({"orders": condition}))[1].results
    assert (result.rows, result.left_out, result.where) == (1, 1, condition)


def test_strings_and_names_are_left_as_they_are(checker):
    assert checked(checker, expression("note IN ('now()', 'today') -- now()"))[0].status == "passed"
    for text in (
        "SELECT count(*) FROM orders WHERE current_date = 7",
        "SELECT max(o.current_date) - 6 AS current_timestamp FROM orders o",
    ):
        check, _ = checked(checker, {"query": text, "mustBe": 1}, {"current_date": [7]})
        assert check.status == "passed", check.detail
