"""The work of a check grows with its depth, and does not multiply at each level."""

from decimal import Decimal

import pytest

from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec
from airflow_provider_ontos_dq.runner.engine.sail.engine import SailEngine
from airflow_provider_ontos_dq.runner.rows.checked_rows import CheckedRows
from airflow_provider_ontos_dq.runner.rows.tables import Tables
from airflow_provider_ontos_dq.sql.checks import lower
from airflow_provider_ontos_dq.sql.context import Target
from tests.proof.examples import on, query
from tests.proof.project import EX, compile_shapes, run_on_sail, schema, write_table

COLUMNS = {"id": "int", "next": "array<int>", "size": "decimal(38,2)"}
ROWS = [{"id": 1, "next": [2], "size": Decimal(5)}, {"id": 2, "next": [1, 9]}, {"id": 3, "next": None}]
ROWS += [{"id": key, "next": [5, 6], "size": Decimal(1)} for key in (5, 6)]
"""After an even number of steps, only row 1 finds a size above 4. Only rows 5 and 6 lead to two rows at each step."""
HEAD = f""":Keys a sh:NodeShape ; sh:property [ sh:path :next ; sh:class :Thing ] .
:prefixes sh:declare [ sh:prefix "" ; sh:namespace "{EX}" ] . :S sh:targetClass :Thing ; """
SMALL = "sh:maxInclusive 4"


def nested(around, depth, inner):
    return around.replace("X", nested(around, depth - 1, inner)) if depth else inner


def chain(depth):
    steps = " ".join(f"?v{number} . ?v{number} :next" for number in range(1, depth))
    return query(f"$this :next {steps} ?last . ?last :size ?size FILTER (?size > 4)")


SHAPES = {
    "path": lambda depth: on(f"( {':next ' * depth} :size )", SMALL),
    "node": lambda depth: nested(on(":next", "sh:node [ X ]"), depth, on(":size", SMALL)),
    "count": lambda depth: "sh:not [ {} ]".format(
        nested(
            on(":next", "sh:qualifiedValueShape [ X ] ; sh:qualifiedMinCount 2"),
            depth,
            on(":size", "sh:minCount 1"),
        )
    ),
    "query": chain,
    "sum": lambda depth: query(f"$this :size ?s FILTER ({' + '.join(['?s'] * depth)} > {4 * depth})"),
}


def compiled(folder, body):
    return compile_shapes(folder, f"{HEAD}{body} .", [schema("t", "Thing", COLUMNS, key="id", assigned={"id": []})])


def build(folder, body):
    plan = compiled(folder, body)
    assert not plan.unchecked
    (check,) = [check for check in plan.tables[0].checks if any(source.id == f"{EX}S" for source in check.sources)]
    return plan, check, {"t": write_table(folder / "t.parquet", COLUMNS, ROWS)}


def planned_size(sail, folder, body):
    """The characters in which Sail describes its plan for the check's condition, beyond those of the joins."""
    plan, check, paths = build(folder, body)
    tables = Tables(SailEngine(sail, folder), plan, RunSpec("test", plan.id, EngineKind.LOCAL, tables=paths))
    checked = CheckedRows.of(tables, plan.tables[0].key, tables.spec.slices)
    rule = lower(check, Target(checked.opened.row, java=False, row_of=lambda key: tables.open(key).row))
    columns = checked.with_helpers(rule.helpers).schema
    return len(sail.createDataFrame([], columns).selectExpr(f"{rule.passes} AS ok")._explain_string(extended=True))


def result_of(sail, folder, body):
    plan, check, paths = build(folder, body)
    return next(found for found in run_on_sail(sail, plan, paths).results[0].checks if found.name == check.name)


@pytest.mark.parametrize("name", SHAPES)
def test_a_deep_rule_has_a_small_plan_and_the_right_answer(name, sail, tmp_path):
    shallow, deep = (planned_size(sail, tmp_path, SHAPES[name](depth)) for depth in (2, 6))
    assert deep < 15 * shallow
    found = result_of(sail, tmp_path, SHAPES[name](8))
    assert found.violations == (2 if name == "count" else 1), found.detail


def test_a_chain_of_divisions_that_would_double_without_end_is_unchecked(tmp_path):
    (entry,) = compiled(tmp_path, query(f"$this :size ?s FILTER (?s {'/ 2e0 ' * 40} > 4)")).unchecked
    assert "too intricate" in entry.reason
