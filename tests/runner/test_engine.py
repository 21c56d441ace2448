"""The engine's interface, and that nothing outside it asks which engine runs."""

import ast
from datetime import datetime, timezone
from pathlib import Path

import pytest

from airflow_provider_ontos_dq import runner
from airflow_provider_ontos_dq.errors import BrokenCheck
from airflow_provider_ontos_dq.model.spec import EngineKind
from airflow_provider_ontos_dq.runner.engine.session import open_engine

RUNNER = Path(runner.__file__).parent
CONTRACT = "- {name: t, properties: [{name: v, required: true}]}"


def engine_questions(source):
    """The lines that use the engine's kind, other than to declare a field or to hand it to the chooser."""
    nodes, allowed = list(ast.walk(ast.parse(source))), set()
    for node in nodes:
        if isinstance(node, ast.AnnAssign):
            allowed |= {node.annotation, node.target}
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("spark_session", "open_engine"):
            allowed.add(node.args[0])
    named = ((node, getattr(node, "id", None) or getattr(node, "attr", None)) for node in nodes if node not in allowed)
    return {node.lineno for node, name in named if name in ("EngineKind", "engine_kind")}


def test_only_the_session_asks_which_engine_runs():
    asking = {file.relative_to(RUNNER) for file in RUNNER.rglob("*.py") if engine_questions(file.read_text())}
    assert asking == {Path("engine/session.py")}


def test_a_run_leaves_no_view_in_the_session(checker):
    before = checker.spark.catalog.listTables()
    report = checker.run(checker.plan(CONTRACT), {"t": {"v": [1, None]}})
    assert [check.violations for check in report.results[0].checks if check.violations] == [1]
    assert checker.spark.catalog.listTables() == before


def test_a_view_and_the_scratch_folder_last_until_the_run_ends_even_with_an_error(checker):
    with pytest.raises(BrokenCheck, match="Unknown column: nothing"):  # noqa: PT012, SIM117
        with open_engine(EngineKind.LOCAL, checker.spark) as engine:
            view = engine.view(checker.spark.range(4))
            assert engine.sql(f"SELECT sum(id) FROM {view}").collect()[0][0] == 6
            engine.analysed(f"SELECT nothing FROM {view}")
    assert not engine.scratch.exists()
    assert view not in [table.name for table in checker.spark.catalog.listTables()]


def test_a_users_query_reads_the_runs_clock(checker):
    with open_engine(EngineKind.LOCAL, checker.spark) as engine:
        query = engine.users_query("SELECT year(current_date())", {}, datetime(2001, 2, 3, tzinfo=timezone.utc))
        assert engine.sql(query).collect()[0][0] == 2001
