"""What a budget lets through, and where each row goes."""

from dataclasses import replace
from datetime import datetime

import pytest
from deltalake import DeltaTable

from airflow_provider_ontos_dq.decisions.ledger import Ledger
from airflow_provider_ontos_dq.history.entry import TableEntry
from airflow_provider_ontos_dq.model.decision import FailOn, GateSettings
from airflow_provider_ontos_dq.model.overrides import Override
from airflow_provider_ontos_dq.model.spec import Partitioning, Policy, Quarantine
from airflow_provider_ontos_dq.reporting.junit import render_junit
from airflow_provider_ontos_dq.workflow.row_choice import read_changed_since, row_filters
from tests.checking import ALWAYS_OPEN, by_name

from .shop import PARENTS, row

GOOD = [row("a", number) for number in range(1, 5)]


def test_within_the_budget_the_good_rows_go_on_and_the_report_says_where_each_went(shop):
    shop.budget = 20
    shop.holds(orders=[*GOOD, row("a", 5, -1)])
    result = shop.check("a")["orders"]
    assert (result.verdict, result.rows, result.quarantined, shop.decision.is_open) == ("warned", 5, 1, True)
    assert "orders" not in shop.decision.versions, "That version still has the bad row."
    assert "1 of 5 rows, which is within its budget of 20%" in result.reason
    assert result.notes[-1].endswith(f"orders_failing: 1. Passing rows in {result.passing.table}: 4.")
    assert shop.read("orders", "passing", version=result.passing.version) == GOOD
    assert {each.name for each in DeltaTable(result.passing.table).schema().fields} == {"day", "id", "amount", "parent"}
    ((run, at, state, checks),) = shop.read(
        "orders", "failing", "dq_run", "dq_checked_at", "dq_state", "dq_failed_checks"
    )
    assert (run, at, state) == (shop.report.run, datetime.fromisoformat(shop.report.started_at), "waiting")
    check = by_name(result)[checks[0]]
    assert (check.status, check.verdict, check.violations, check.is_waived) == ("failed", "warned", 1, False)
    assert b'failures="0"' in render_junit(shop.plan, shop.report)
    # The rule still keeps rows out, so it must not vanish from a contract unnoticed.
    assert TableEntry.of(shop.plan.tables[0], shop.report, ("a",)).waived == (check.name,)


def test_a_gate_that_never_closes_offers_only_the_good_rows_of_a_slice_over_its_budget(shop):
    shop.settings = GateSettings(FailOn.NEVER)
    shop.holds(orders=[row("a", 1), row("a", 2, -1), row("a", 3, -1)])
    assert (shop.check("a")["orders"].verdict, shop.decision.is_open, shop.ids()) == ("failed", True, ([1], [2, 3]))


def test_one_budget_holds_for_all_checks_whatever_their_tolerances(shop):
    shop.holds(orders=[*GOOD[:2], *(row("a", n, -1) for n in range(5, 9)), *(row("a", 9, n) for n in range(4))])
    result = shop.check("a", overrides=(Override("orders.*", tolerance="50", reason="Each is tolerated"),))["orders"]
    assert (result.verdict, result.quarantined, result.passing.committed) == ("failed", 8, False)
    assert "over its budget of 50%" in result.reason
    assert (shop.ids(), shop.decision.is_open) == (([], [5, 6, 7, 8, 9, 9, 9, 9]), False)


@pytest.mark.parametrize("budget", [50, None])
def test_a_slice_that_fails_a_table_rule_leaves_the_passing_table_as_it_is(shop, budget):
    shop.budget = budget
    shop.has({"orders": None}, "{metric: rowCount, mustBeGreaterThan: 2}")
    shop.holds(orders=GOOD)
    shop.check("a")
    shop.holds(orders=[row("a", 7), row("a", 8, -1)])
    assert shop.check("a")["orders"].verdict == "failed"
    assert shop.ids() == ([1, 2, 3, 4], [8])


def test_a_held_rerun_erases_no_failing_row_of_the_loaded_slice(shop):
    shop.holds(orders=[*GOOD, row("a", 5, -1), row("a", 6, -1)])
    shop.check("a")
    shop.holds(orders=[row("a", 6, -1), row("a", 7, -1)])
    for _ in range(2):
        shop.check("a")
        assert shop.read("orders", "failing", "id", "dq_state") == [(5, "waiting"), (6, "waiting"), (7, "held")]
    shop.holds(orders=GOOD)
    shop.check("a")
    assert shop.ids() == ([1, 2, 3, 4], [])


def test_of_equal_copies_one_passes_and_rows_that_differ_all_fail(shop):
    shop.budget = 100
    shop.holds(orders=[*[row("a", 1)] * 3, *[row("a", 2)] * 2, row("a", 2, 5), *[row("a", 3, -1)] * 2, row("a", 4)])
    assert shop.check("a")["orders"].quarantined == 7
    assert shop.ids()[0] == [1, 4]
    marks = [(1, True), (1, True), (2, False), (2, False), (2, True), (3, False), (3, True)]
    assert shop.read("orders", "failing", "id", "dq_is_copy") == marks


def test_dependants_go_too_also_on_later_days_and_count_toward_their_own_budget(shop):
    shop.has(PARENTS)
    shop.holds(
        orders=[row("a", 1), row("a", 2, -1), row("b", 3), row("c", 4)],
        items=[row("a", 1, 1, 1), row("a", 2, 1, 2), row("b", 3, 1, 2), row("b", 4, 1, 3), row("c", 5, 1, 2)],
        returns=[row("a", 1, 1, 1), row("a", 2, 1, 2), row("b", 3, 1, 2), row("b", 4, 1, 1), row("c", 5, 1, 1)],
    )
    for day in "ab":
        results = shop.check(day)
        assert [results[name].quarantined for name in ("items", "returns")] == [1, 1]
    assert [shop.ids(name) for name in PARENTS] == [([1, 3], [2]), ([1, 4], [2, 3]), ([1, 4], [2, 3])]
    ((name,),) = {tuple(names) for (names,) in shop.read("returns", "failing", "dq_failed_checks")}
    assert (by_name(results["returns"])[name].violations, "parent" in name) == (1, True)
    assert [each.id for each in shop.checker.spark.sql(by_name(results["returns"])[name].query).collect()] == [3]
    assert [result.verdict for result in shop.check("c").values()] == ["passed", "failed", "passed"]
    assert shop.ids()[0] == [1, 3]


@pytest.mark.parametrize("has_tables", [False, True])
def test_a_table_with_no_budget_fails_for_a_row_whose_order_is_quarantined(shop, has_tables):
    shop.has({"orders": None, "items": "orders"})
    shop.holds(orders=[row("a", 1), row("a", 2, -1)], items=[row("a", 1, 1, 1), row("a", 2, 1, 2)])
    halves = shop.spec().quarantine
    halves["items"] = replace(halves["items"], budget=None) if has_tables else Quarantine()
    items = shop.check("a", quarantine=halves)["items"]
    assert (items.verdict, [each.violations for each in items.checks if each.violations]) == ("failed", [1])
    assert shop.ids()[0] == []


def test_a_chain_within_a_table_is_followed_to_its_end(shop):
    shop.budget = 100
    shop.has({"orders": "orders"})
    chain = [row("a", 10, -1), *(row("a", n + 1, 1, n) for n in range(10, 16))]
    shop.holds(orders=[*chain, row("a", 1, 1, 2), row("a", 2, 1, 1), *[row("a", 3, 1, 16)] * 2])
    shop.check("a")
    assert shop.ids() == ([1, 2], [3, 3, *range(10, 17)])


def test_tables_that_refer_to_each_other_lose_their_rows_together(shop):
    shop.budget = 100
    shop.has({"orders": "items", "items": "orders"})
    shop.holds(
        orders=[row("a", 1, 1, 1), row("a", 2, 1, 2), row("a", 3, 1, 3)],
        items=[row("a", 1, 1, 1), row("a", 2, -1, 2), row("a", 3, 1, 2), row("a", 4, 1, 3)],
    )
    shop.check("a")
    assert [shop.ids(name) for name in shop.names] == [([1], [2, 3]), ([1], [2, 3, 4])]


def test_a_rerun_that_takes_a_row_out_takes_its_dependants_of_other_days(shop):
    shop.has(PARENTS)
    orders = [row("a", 1), row("b", 3)]
    items = [row("a", 1, 1, 1), row("b", 2, 1, 2), row("b", 3, 1, 3)]
    shop.holds(orders=[*orders, row("a", 2)], items=items, returns=[row("a", 1, 1, 1), row("b", 2, 1, 2)])
    shop.check("a", "b")
    shop.holds(orders=[*orders, row("a", 2, -1)])
    items = shop.check("a")["items"]
    assert [shop.ids(name) for name in PARENTS] == [([1, 3], [2]), ([1, 3], [2]), ([1], [2])]
    assert (items.verdict, "Quarantine moved 1 row" in items.notes[-1]) == ("warned", True)


def test_a_row_does_not_pass_on_the_strength_of_a_day_that_is_held(shop):
    shop.has({"orders": None, "items": "orders"})
    shop.settings = GateSettings(per_partition=True)
    shop.holds(
        orders=[row("a", 1), row("a", 2, -1), row("a", 3, -1), row("b", 4)],
        items=[row("a", 1, 1, 1), row("b", 2, 1, 1), row("b", 3, 1, 4)],
    )
    results = shop.check("a", "b")
    assert (shop.decision.partitions, results["items", "a"].quarantined) == (("b",), 0)
    assert (shop.ids()[0], shop.ids("items")) == ([4], ([3], [2]))


def test_a_staging_table_is_judged_against_the_days_that_have_passed(shop):
    shop.has({"orders": None, "items": "orders"})
    shop.holds(orders=GOOD, items=[row("a", 1, 1, 1)])
    shop.check("a")
    shop.holds(orders=[row("b", 1), row("b", 5)], items=[row("b", 2, 1, 2)])
    assert [result.verdict for result in shop.check("b").values()] == ["warned", "passed"]
    assert (shop.read("orders", "failing"), shop.ids("items")) == ([row("b", 1)], ([1, 2], []))
    assert shop.check("b", policy=Policy(unique_in_table=False))["orders"].quarantined == 0


@pytest.mark.parametrize("budget", [10, None])
def test_after_a_release_the_next_job_commits_the_good_rows_unless_others_fail(shop, budget):
    shop.budget, ledger = budget, Ledger(shop.store)
    shop.holds(orders=[*GOOD, row("a", 5, -1)])
    shop.check("a")
    ledger.release(ledger.held(), "ada", "Known")
    shop.holds(orders=[*GOOD[1:], row("a", 1, -1), row("a", 5, -1)])
    assert (shop.check("a")["orders"].passing.committed, shop.ids()[0]) == (False, [])
    ledger.release(ledger.held(), "ada", "Known too")
    assert (shop.check("a")["orders"].verdict, shop.decision.is_open) == ("failed", True)
    assert shop.ids() == ([2, 3, 4], [1, 5])


def test_only_the_open_segments_are_committed(shop):
    shop.settings = GateSettings(per_partition=True)
    split = {"partitioning": Partitioning(split_by=["parent"])}
    shop.holds(orders=[row("a", 1, 1, 7), row("a", 2, 1, 8)])
    shop.check("a", **split)
    shop.holds(orders=[row("a", 3, 1, 7), row("a", 4, -1, 7), row("a", 5, -1, 8)])
    shop.check("a", **split)
    assert shop.ids() == ([2, 3], [4, 5])


def test_a_load_is_told_to_leave_out_a_segment_that_the_source_has_lost(shop):
    split = {"partitioning": Partitioning(split_by=["parent"])}
    shop.holds(orders=[row("a", 1, 1, 7), row("a", 2, 1, 8)])
    shop.check("a", **split)
    shop.holds(orders=[row("a", 3, 1, 7)])
    passing = shop.check("a", **split)["orders"].passing
    rows = shop.checker.spark.read.format("delta").load(passing.table)
    assert (shop.ids()[0], [each.id for each in rows.where(passing.where).collect()]) == ([2, 3], [3])


def test_a_load_is_told_to_leave_out_the_rows_of_another_filter(shop):
    shop.holds(orders=GOOD)
    shop.check("a", where=row_filters({"orders": "id > 2"}))
    passing = shop.check("a", where=row_filters({"orders": "id <= 2"}))["orders"].passing
    rows = shop.checker.spark.read.format("delta").load(passing.table)
    assert (rows.count(), sorted(each.id for each in rows.where(passing.where).collect())) == (4, [1, 2])


def test_after_a_check_of_changed_rows_the_budget_is_a_share_of_the_whole_slice(shop):
    shop.holds(orders=[*GOOD, row("a", 5, -1)])
    result = shop.check(changed_since=read_changed_since({"orders": 0}), policy=Policy(allow_empty=True))["orders"]
    assert (result.rows, result.quarantined, result.verdict, shop.ids()) == (0, 1, "warned", ([1, 2, 3, 4], [5]))


@pytest.mark.parametrize(("budget", "gates", "verdict"), [(50, (), "warned"), (None, ALWAYS_OPEN, "failed")])
def test_a_row_whose_text_is_not_of_its_declared_type_fails(checker, tmp_path, budget, gates, verdict):
    plan = checker.plan("- {name: t, properties: [{name: n, logicalType: integer}, {name: d, logicalType: date}]}")
    table = checker.file("t.csv", "n,d\nabc,46024\n1,2026-01-02\n2,\n")
    targets = {"t": Quarantine(str(tmp_path / "bad"), str(tmp_path / "good"), budget)}
    assert checker.run(plan, {"t": table}, quarantine=targets, gates=gates).verdict == verdict
    (bad,) = DeltaTable(tmp_path / "bad").to_pyarrow_table().to_pylist()
    assert (bad["n"], bad["dq_failed_checks"]) == ("abc", ["t.schema"])
    assert checker.run(plan, {"t": checker.file("t.csv", "n\nabc\n1\n2\n")}, quarantine=targets).verdict == "failed"


def test_a_rerun_changes_the_passing_table_in_one_commit_and_keeps_rows_with_no_partition(shop):
    shop.holds(orders=[row("a", 1), row("b", 2), row(None, 3)])
    shop.check()
    before = DeltaTable(shop.folder / "orders_passing").version()
    shop.holds(orders=[row("a", 4), row("b", 2)])
    assert (shop.check("a")["orders"].passing.version, shop.ids()[0]) == (before + 1, [2, 3, 4])
