"""Gets conditions from DQX's check functions. This is the only module that imports DQX.

It builds no DQX engine, so it needs no workspace client and reports no usage.
"""

from __future__ import annotations

import copy
import functools
import importlib.util
import itertools
import operator
from collections.abc import Mapping
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ...errors import BrokenCheck
from ...sql.rows import opaque_rows
from ...sql.users_text import at_clock
from ..engine.errors import describe, without_data
from ..rows.checked_rows import CheckedRows

_SQL_KEYS = (
    *("filter", "row_filter", "ref_row_filter", "expression", "query", "column", "column1", "column2"),
    *("value", "limit", "min_limit", "max_limit", "base_timestamp"),
)
_CLOCK_ARGUMENTS = {
    "is_older_than_n_days": "curr_date",
    "is_not_in_future": "curr_timestamp",
    "is_not_in_near_future": "curr_timestamp",
    "is_data_fresh": "base_timestamp",
    "is_data_fresh_per_time_window": "curr_timestamp",
    "has_no_gaps_per_time_window": "curr_timestamp",
}
"""DQX's functions that read the clock, each with the argument that sets it."""


def require_dqx() -> None:
    try:
        found = importlib.util.find_spec("databricks.labs.dqx")
    except ModuleNotFoundError:
        found = None
    if found is None:
        raise BrokenCheck("This rule needs DQX. Run it on Databricks, or install airflow-provider-ontos-dq[dqx].")


def _rules(metadata: Mapping[str, Any], checked: CheckedRows) -> list[Any]:
    """Return DQX's rule objects for one check, on the run's clock. With ``for_each_column`` there are several."""
    from databricks.labs.dqx.checks_serializer import deserialize_checks

    body, clock = copy.deepcopy(dict(metadata)), checked.tables.spec.clock
    function, arguments = body["check"]["function"], body["check"].setdefault("arguments", {})
    columns = [name for name, _ in checked.opened.row.fields]
    for holder, key in itertools.product((body, arguments), _SQL_KEYS):
        if isinstance(holder.get(key), str):
            holder[key] = at_clock(holder[key], clock, columns)
    if function in _CLOCK_ARGUMENTS and (function != "has_no_gaps_per_time_window" or arguments.get("trailing_gap")):
        name = _CLOCK_ARGUMENTS[function]
        arguments.setdefault(name, F.expr(at_clock("curdate()" if name == "curr_date" else "now()", clock, ())))
    rules: list[Any] = deserialize_checks([body])
    return rules


def _fails(rule: Any, message: Column) -> Column:
    failing = message.isNotNull()
    return F.coalesce(F.expr(rule.filter) & failing, F.lit(False)) if rule.filter else failing


def own_message(call: Mapping[str, Any]) -> Column:
    """Return a column that is not NULL for a failing row. The compiler wrote the call, so it is not validated."""
    from databricks.labs.dqx import check_funcs

    message: Column = getattr(check_funcs, call["function"])(**call["arguments"])
    return message


def users_message(metadata: Mapping[str, Any], checked: CheckedRows) -> Column:
    """Return the same for a contract's DQX rule that judges one row."""
    from databricks.labs.dqx.rule import DQRowRule

    rules = _rules(metadata, checked)
    if not all(isinstance(rule, DQRowRule) for rule in rules):
        raise BrokenCheck("This function compares rows, unlike in the supported version of DQX. Install that one.")
    return F.when(functools.reduce(operator.or_, (_fails(rule, rule.get_check_condition()) for rule in rules)), "fails")


def failing_rows(metadata: Mapping[str, Any], relation: str, checked: CheckedRows) -> DataFrame:
    """Return the rows of a relation that fail a contract's DQX rule which compares rows with each other."""
    from databricks.labs.dqx.errors import DQXError
    from databricks.labs.dqx.executor import DQRuleExecutorFactory

    rows, conditions = checked.frame(opaque_rows(relation)), []
    for rule in _rules(metadata, checked):
        try:
            result = DQRuleExecutorFactory.create(rule).apply(rows, checked.tables.engine.spark, {})
        except (AnalysisException, DQXError):
            raise
        except Exception as error:  # Some of DQX's functions read rows while they build their condition.
            raise BrokenCheck(without_data(describe(error))) from None
        rows = result.check_df
        conditions.append(_fails(rule, result.condition))
    failing = rows.where(functools.reduce(operator.or_, conditions))
    _ = failing.schema  # An error at this stage is about the rule, and holds no data.
    return failing
