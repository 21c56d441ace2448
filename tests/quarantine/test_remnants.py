"""A few rows that a staging table has of an old day do not replace that day."""

from dataclasses import replace

import pytest

from airflow_provider_ontos_dq.decisions.ledger import Ledger
from airflow_provider_ontos_dq.model.decision import Gate, GateSettings
from airflow_provider_ontos_dq.model.spec import Partitioning
from airflow_provider_ontos_dq.runner.main import run
from airflow_provider_ontos_dq.state.marks import Marks
from airflow_provider_ontos_dq.workflow.deciding import decide_and_record, with_gates, with_held
from airflow_provider_ontos_dq.workflow.row_choice import read_changed_since

from .shop import row

DAY = [row("a", 1, 1, 7), row("a", 2, 1, 7), row("a", 3, -1, 7), row("a", 4, -1, 7)]


@pytest.mark.parametrize("split_by", [(), ("parent",)])
def test_a_replay_beside_a_stray_row_is_held_until_it_is_released(shop, split_by):
    split, ledger = {"partitioning": Partitioning(split_by=split_by)}, Ledger(shop.store)
    shop.holds(orders=DAY)
    shop.check("a", **split)
    shop.holds(orders=[row("b", 5, 1, 7), row("a", 6, 1, 8)])
    shop.mend("orders", "id = 3", amount=30)
    shop.check("a", **split)
    assert (shop.decision.is_open, shop.ids()) == (False, ([1, 2], [3, 4]))
    assert "would replace the 4 in quarantine" in shop.decision.held[0].why

    ledger.release([each for each in ledger.held() if each.at_fault], "ada", "The day was restated")
    shop.check("a", **split)
    assert (shop.decision.is_open, shop.ids()[0]) == (True, [3, 6])


@pytest.mark.parametrize("left", [[], [row("a", 6)]])
def test_a_plain_rerun_does_not_replace_a_day_with_what_staging_has_left_of_it(shop, left):
    shop.holds(orders=DAY)
    shop.check("a")
    shop.holds(orders=[row("b", 5), *left])
    shop.check("a")
    assert (shop.decision.is_open, shop.read("orders", "passing")) == (False, DAY[:2])
    assert shop.ids()[1] == [3, 4]


def test_the_release_of_a_day_that_shrank_lapses_if_it_shrinks_further(shop):
    ledger = Ledger(shop.store)
    shop.holds(orders=[row("a", number) for number in range(10)])
    shop.check("a")
    shop.holds(orders=[row("a", number) for number in range(4)])
    shop.check("a")
    ledger.release(ledger.held(), "ada", "Six were entered twice")
    shop.holds(orders=[row("a", 11)])
    shop.check("a")
    assert (shop.decision.is_open, shop.ids()[0]) == (False, list(range(10)))


def test_a_run_on_an_older_and_smaller_version_replaces_nothing_and_so_passes(shop):
    shop.holds(orders=DAY[:1])
    shop.holds(orders=DAY)
    shop.check("a")
    shop.check("a", versions={"orders": 0})
    assert (shop.decision.is_open, shop.ids()) == (True, ([1, 2], [3, 4]))


def test_a_plain_rerun_replaces_a_day_that_was_restated_with_other_and_fewer_rows(shop):
    shop.holds(orders=DAY)
    shop.check("a")
    shop.holds(orders=[row("a", 6), row("a", 7)])
    shop.check("a")
    assert (shop.decision.is_open, shop.ids()) == (True, ([6, 7], []))


def test_a_source_that_has_only_lost_some_rows_is_replayed(shop):
    shop.holds(orders=DAY)
    shop.check("a")
    shop.holds(orders=DAY[1:3])
    shop.mend("orders", "id = 4", amount=40)
    shop.check("a")
    assert (shop.decision.is_open, shop.ids()[0]) == (True, [2, 4])


def test_a_late_row_in_staging_holds_its_day_also_when_that_is_rechecked(shop):
    settings = GateSettings(recheck=True)

    def check(day, held=()):
        spec = with_held(shop.spec(day, changed_since=read_changed_since("last_good")), held)
        spec = with_gates(replace(spec, gates=()), shop.store, [(Gate(), settings)], spec.run, held)
        marks = Marks(shop.store, spec)
        report = run(shop.plan, spec, shop.checker.spark, marks)[0]
        marks.keep_if_good(report)
        decision = decide_and_record(shop.store, shop.plan, report, settings, Gate(), spec.run, held)
        return decision.partitions, decision.blocked

    shop.holds(orders=DAY)
    check("a")
    shop.holds(orders=[row("b", 5), row("a", 6)])
    assert [check("b"), check("b", ("a",))] == [(("b",), ("a",))] * 2
    assert shop.ids() == ([1, 2, 5], [3, 4])
    shop.holds(orders=[*DAY, row("a", 6), row("c", 7)])
    assert (check("c", ("a",)), shop.ids()[0]) == ((("a", "c"), ()), [1, 2, 5, 6, 7])
