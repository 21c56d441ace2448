"""Runs from the last good one: where they start, and the ways in which an unchanged row could slip through."""

import json
import shutil
import time

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from airflow_provider_ontos_dq.model.overrides import Override
from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.model.spec import EngineKind, Partitioning, Policy, Quarantine, RunSpec
from airflow_provider_ontos_dq.runner.engine.sail.delta import LocalLog
from airflow_provider_ontos_dq.runner.rows.changes.scope import depends_on_row_alone
from airflow_provider_ontos_dq.state.files import MountedFiles
from airflow_provider_ontos_dq.state.marks import KEPT, Mark, Marks
from airflow_provider_ontos_dq.workflow.row_choice import row_filters
from tests.changes.gate import Gate
from tests.changes.tables import FEED, write_look_alikes
from tests.checking import by_name

REQUIRED = "- {name: t, properties: [{name: id}, {name: v, required: true}]}\n"
LENIENT = Policy(allow_empty=True)


@pytest.fixture
def add(tmp_path):
    """Append rows ``(id, v)`` to a table with a change data feed."""

    def append(*rows, to="t", **options):
        table = pa.table([[row[0] for row in rows], pa.array([row[1] for row in rows], pa.int64())], ["id", "v"])
        settings = None if (tmp_path / to).exists() else FEED
        write_deltalake(tmp_path / to, table, **{"mode": "append", "configuration": settings, **options})

    return append


def seen(result):
    return result.verdict, result.rows, result.changes.full_check or result.changes.since


def test_a_run_in_which_no_table_changed_warns(checker, add, tmp_path):
    gate = Gate(checker, REQUIRED)
    add((1, 1), (2, 2))
    add((3, 3))
    assert seen(gate.check()) == ("passed", 3, "no good run")
    same = gate.check()
    assert (seen(same), same.changes.text) == (("warned", 0, 1), "The table is still at version 1, the last good run.")
    assert same.reason.startswith("No row was inserted or updated. No table has changed since the last good run.")
    assert by_name(same)["t.v.required"].status == "passed"
    DeltaTable(tmp_path / "t").optimize.compact()
    assert seen(gate.check()) == ("warned", 0, 1)
    allowed = gate.check(policy=LENIENT)
    assert (seen(allowed), allowed.reason) == (("passed", 0, 2), "No row was inserted or updated.")


def test_an_unchanged_table_or_segment_passes_beside_one_that_changed(checker, add):
    gate = Gate(checker, REQUIRED + REQUIRED.replace("name: t", "name: u"))
    add(("a", 1), ("b", 1))
    add(("a", 1), ("b", 1), to="u")
    gate.run()
    add(("a", 2))
    report = gate.run(partitioning=Partitioning(split_by={"id": ["a", "b"]}))
    assert ([each.rows for each in report.results], report.verdict, report.score) == ([1, 0, 0, 0], "passed", 100)


def test_deleting_the_bad_row_mends_the_table_and_deleting_all_rows_does_not(checker, add, tmp_path):
    gate = Gate(checker, REQUIRED)
    add((1, 1))
    gate.check()
    add((2, None))
    assert gate.check().verdict == "failed"
    DeltaTable(tmp_path / "t").delete("id = 2")
    assert seen(gate.check()) == ("passed", 0, 0)
    DeltaTable(tmp_path / "t").delete()
    assert gate.check().verdict == "failed"


@pytest.mark.parametrize(
    "lenient",
    [
        {"overrides": (Override("t.v.*", reason="Known", tolerance=100),)},
        {"overrides": (Override("*", reason="Known", severity="info"),)},
        {"where": row_filters({"t": "id > 1"})},
    ],
)
def test_a_mark_of_a_lenient_run_hides_no_row_from_a_strict_one(checker, add, lenient):
    gate = Gate(checker, REQUIRED)
    add((1, None), (2, 2))
    assert gate.check(**lenient).verdict.good
    assert gate.check(**lenient).verdict.good
    assert gate.check().verdict == "failed"


def test_a_rule_that_was_unchecked_reads_all_rows_once_it_is_mended(checker, add):
    foreign = "{name: v, quality: [{type: custom, engine: soda, implementation: x}]}"
    gate = Gate(checker, f"- {{name: t, properties: [{{name: id, required: true}}, {foreign}]}}")
    add((1, None))
    assert gate.check(policy=Policy(fail_on_unchecked=False)).verdict == "warned"
    gate.plan = checker.plan(REQUIRED)
    assert seen(gate.check()) == ("failed", 1, "plan changed")


def test_a_waived_failure_is_found_again_when_the_waiver_ends(checker, add):
    gate = Gate(checker, REQUIRED)
    add((1, None))
    assert gate.check(overrides=(Override("t.v.*", reason="Known", severity="warning"),)).verdict == "warned"
    add((2, 2))
    result = gate.check()
    assert (seen(result), by_name(result)["t.v.required"].rows) == (("failed", 1, 0), 2)


def test_a_tolerance_and_a_row_count_are_of_all_rows(checker, add, tmp_path):
    rules = "[{id: few, metric: nullValues, mustBeLessThan: 30, unit: percent}]"
    count = "[{id: size, metric: rowCount, mustBeGreaterThan: 3}]"
    gate = Gate(checker, f"- {{name: t, quality: {count}, properties: [{{name: v, quality: {rules}}}]}}")
    add((1, 1), (2, 2), (3, 3), (4, 4))
    gate.check()
    add((5, None))
    assert seen(gate.check()) == ("passed", 1, 0)
    DeltaTable(tmp_path / "t").delete("id < 4")
    add((6, 6))
    assert {check.name for check in gate.check().checks if check.status == "failed"} == {"t.v.few", "t.size"}


def test_a_delete_in_a_referenced_table_fails_rows_that_did_not_change(checker, add, tmp_path):
    reference = "{name: v, relationships: [{to: parent.id}]}"
    gate = Gate(checker, f"- {{name: t, properties: [{reference}]}}\n- {{name: parent, properties: [{{name: id}}]}}")
    add((1, 1), (2, 2))
    add((1, 0), (2, 0), to="parent")
    assert gate.run({"t": "last_good"}).verdict == "passed"
    DeltaTable(tmp_path / "parent").delete("id = 1")
    add((3, 2))
    child, parent = gate.run({"t": "last_good"}).results
    assert (seen(child), parent.changes) == (("failed", 1, 0), None)


def test_no_mark_moves_while_another_table_fails(checker, add):
    gate = Gate(checker, REQUIRED + REQUIRED.replace("name: t", "name: u"))
    add((1, 1))
    add((1, None), to="u")
    assert gate.run().verdict == "failed"
    add((1, 1), to="u", mode="overwrite")
    assert gate.run().verdict == "passed"


def recreated(folder, add, gate):
    shutil.rmtree(folder)
    for row in ((1, None), (2, 2), (3, 3)):
        add(row)


def put_back_from_a_copy(folder, add, gate):
    (folder / f"_delta_log/{1:020}.json").unlink()
    add((2, 2))
    add((3, 3))


def restored(folder, add, gate):
    DeltaTable(folder).restore(0)


def new_plan(folder, add, gate):
    gate.plan = gate.checker.plan(REQUIRED.replace("{name: id}", "{name: id, logicalTypeOptions: {minimum: 5}}"))


def new_filter(folder, add, gate):
    gate.options["where"] = row_filters({"t": "id > 0"})


def filter_on_the_clock(folder, add, gate):
    gate.options["where"] = row_filters({"t": "id < year(current_date())"})
    gate.check()


def new_column(folder, add, gate):
    write_deltalake(folder, pa.table({"id": [3], "v": [3], "more": [1]}), mode="append", schema_mode="merge")


def earlier_version(folder, add, gate):
    gate.options["versions"] = {"t": 0}


def feed_off(folder, add, gate):
    for value in ("false", "true"):
        DeltaTable(folder).alter.set_table_properties({"delta.enableChangeDataFeed": value})


def vacuumed(folder, add, gate):
    DeltaTable(folder).update({"v": "7"})
    shutil.rmtree(folder / "_change_data")


def log_expired(folder, add, gate):
    add((3, 3))
    DeltaTable(folder).create_checkpoint()
    for version in (0, 1):
        (folder / f"_delta_log/{version:020}.json").unlink()


def no_delta(folder, add, gate):
    shutil.rmtree(folder / "_delta_log")


def marks_cut_off(folder, add, gate):
    for mark in folder.parent.glob("store/marks/*/*"):
        mark.write_bytes(mark.read_bytes()[:50])


@pytest.mark.parametrize(
    ("event", "why", "verdict", "rows"),
    [
        (recreated, "table recreated", "failed", 3),
        (put_back_from_a_copy, "table recreated", "failed", 3),
        (restored, "untracked operation", "failed", 1),
        (new_plan, "plan changed", "failed", 1),
        (new_filter, "filter changed", "passed", 1),
        (filter_on_the_clock, "filter changed", "passed", 1),
        (new_column, "schema changed", "passed", 2),
        (earlier_version, "older version", "failed", 1),
        (feed_off, "no feed", "passed", 1),
        (vacuumed, "no feed", "passed", 1),
        (log_expired, "no feed", "passed", 2),
        (no_delta, "no version", "failed", 2),
        (marks_cut_off, "no good run", "passed", 1),
    ],
)
def test_all_rows_are_checked_when_the_mark_cannot_vouch_for_them(checker, add, tmp_path, event, why, verdict, rows):
    gate = Gate(checker, REQUIRED)
    add((1, None))
    add((1, 1), mode="overwrite")
    assert gate.check().verdict == "passed"
    event(tmp_path / "t", add, gate)
    result = gate.check()
    assert seen(result) == (verdict, rows, why), result.changes.text
    assert result.changes.text.startswith("All rows were checked, because ")


@pytest.mark.parametrize(
    ("operation", "found"),
    [
        *((name, 0) for name in ("CHANGE COLUMNS", "OPTIMIZE CHECKPOINT", "DOMAIN METADATA CLEANUP", "DLT SETUP")),
        ("DLT REFRESH", "untracked operation"),
    ],
)
def test_a_commit_that_changes_no_row_needs_no_full_check(checker, add, tmp_path, operation, found):
    gate = Gate(checker, REQUIRED)
    add((1, 1))
    gate.check()
    commit = {"commitInfo": {"timestamp": int(time.time() * 1000), "operation": operation}}
    (tmp_path / f"t/_delta_log/{1:020}.json").write_text(json.dumps(commit))
    add((2, 2))
    assert seen(gate.check())[::2] == ("passed", found)


def test_each_task_has_its_own_mark_and_a_late_run_does_not_set_it_back(checker, add):
    gate = Gate(checker, REQUIRED)
    add((1, 1))
    gate.check(task="a")
    add((2, 2))
    assert seen(gate.check(task="b")) == ("passed", 1, 0), "Without marks of its own, it starts from another's"
    add((3, 3))
    assert seen(gate.check(task="a")) == ("passed", 2, 0)
    assert seen(gate.check(task="a", versions={"t": 1})) == ("passed", 1, 0)
    add((4, 4))
    assert seen(gate.check(task="a")) == ("passed", 1, 2)


def test_only_the_newest_marks_are_kept(checker, tmp_path):
    plan = checker.plan(REQUIRED)
    marks = Marks(MountedFiles(tmp_path), RunSpec("run", plan.id, EngineKind.LOCAL))
    good = checker.run(plan, {"t": {"id": [1], "v": [1]}})
    for version, report in enumerate([good] * (KEPT + 2) + [Report.broken(plan, "run", (), "Lost")]):
        mark = Mark(plan=plan.id, where=None, table_id="t", version=version, commit="", columns="", clean=())
        marks.offer(plan.tables[0], mark)
        marks.keep_if_good(report)
    assert [mark.version for mark in marks.earlier(plan.tables[0])] == list(range(2, KEPT + 2))


def test_segments_partitions_and_a_filter_divide_the_changed_rows(checker, add):
    gate = Gate(checker, REQUIRED)
    add(("a", None), ("b", 1), ("c", 1), ("d", 1))
    add(("a", 1), ("a", 9), ("b", None))

    def results(**options):
        return {each.slice.label: (each.verdict, each.rows) for each in gate.run({"t": 0}, **options).results}

    split = Partitioning(split_by={"id": ["c"]})
    assert results(partitioning=split) == {"id=a": ("passed", 2), "id=b": ("failed", 1), "id=c": ("failed", 0)}
    by_id = {"partitioning": Partitioning(("id",)), "partitions": ("a", "d")}
    assert results(**by_id, where=row_filters({"t": "v IS NULL OR v < 9"})) == {"a": ("passed", 1), "d": ("failed", 0)}


@pytest.mark.parametrize("start", ["last_good", {"t": 0}])
def test_quarantine_holds_every_row_of_the_checked_version_once(checker, add, tmp_path, start):
    halves = [str(tmp_path / name) for name in ("failing", "passing")]
    gate = Gate(checker, REQUIRED, quarantine={"t": Quarantine(*halves, budget=50)})

    def stored():
        gate.check(start)
        return [sorted(row.id for row in checker.spark.read.format("delta").load(half).collect()) for half in halves]

    add((1, 1), (2, 2), *([] if start == "last_good" else [(0, None)]))
    old = stored()[0]
    assert old == ([] if start == "last_good" else [0])
    add((3, None), (4, 4))
    assert stored() == [[*old, 3], [1, 2, 4]]
    DeltaTable(tmp_path / "t").update({"v": "3"}, predicate="id = 3")
    assert stored() == [old, [1, 2, 3, 4]]


def test_a_deleted_row_hides_no_row_that_only_looks_like_it(checker, tmp_path):
    write_look_alikes(tmp_path / "t")
    result = Gate(checker, "- {name: t, properties: [{name: real, required: true}]}").check({"t": 0})
    assert (seen(result), by_name(result)["t.real.required"].violations) == (("failed", 6, 0), 5), result.changes.text


@pytest.mark.parametrize("is_stored", [True, False])
def test_copies_of_a_row_are_counted_as_they_come_and_go(checker, tmp_path, monkeypatch, is_stored):
    if not is_stored:  # As when Parquet cannot hold a column's type.
        monkeypatch.setattr(LocalLog, "_kept", lambda _, rows: rows)
    folder, row = tmp_path / "t", {"dq_1": 1, "dq_0": -1.5, "dq_steps": "a", "dq_copy": [1]}
    write_deltalake(folder, pa.Table.from_pylist([row] * 2), configuration=FEED)
    for copies, mode in ((2, "append"), (1, "overwrite"), (2, "append")):
        write_deltalake(folder, pa.Table.from_pylist([row] * copies + [row | {"dq_0": 2.5}]), mode=mode)
    result = Gate(checker, "- {name: t, properties: [{name: dq_0, logicalTypeOptions: {minimum: 0}}]}").check({"t": 0})
    check = by_name(result)["t.dq_0.minimum"]
    assert (seen(result), check.violations, len(check.samples)) == (("failed", 5, 0), 3, 3), result.changes.text


@pytest.mark.parametrize(
    ("condition", "alone"),
    [
        ("NOT deleted AND (abs(total - price) < 1 OR kind IN ('a'))", True),
        ("CAST(a AS DECIMAL(9, 2)) > unix_timestamp(b)", True),
        ("current_balance > 0", True),
        ("role = 'user'", True),
        ("`user` <> 'is_known(x)' AND a.user > today -- now()", True),
        ("owner = current_user()", False),
        ("due < `now`()", False),
        ("due > current_date", False),
        ("due > DATE 'today'", False),
        ("seen < NOW()", False),
        ("seen < unix_timestamp( )", False),
        ("shuffle(codes)[0] = 1", False),
        ("main.ref.length(code) > 0", False),
        ("is_known(code)", False),
    ],
)
def test_sql_that_may_change_its_answer_for_an_unchanged_row_is_recognised(condition, alone):
    assert depends_on_row_alone(row_filters({"t": condition})["t"]) is alone
