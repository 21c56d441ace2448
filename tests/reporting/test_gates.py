"""The page says what the gate did, from its decision, whatever the verdict suggests."""

from dataclasses import replace

import pytest

from airflow_provider_ontos_dq.decisions.ledger import Ledger
from airflow_provider_ontos_dq.model.decision import FailOn, Gate, GateSettings
from airflow_provider_ontos_dq.reporting.page import stored_page
from airflow_provider_ontos_dq.workflow.deciding import decide_and_record
from tests.reporting.looking import MARKUP, go, texts
from tests.reporting.made_up import EMAIL, TIER, days, large_plan

GATE = Gate("sales", "dq.gate")
FIRST, SECOND, THIRD, FOURTH, FIFTH = days(5)
CUSTOMERS = "main.sales.customers"


class Scene:
    def __init__(self, recorder, show):
        self.recorder, self.store, self.show = recorder, recorder.store, show

    def run(self, found=None, partitions=None, plan=None, rechecked=(), **settings):
        report = self.recorder.add(found, partitions=partitions, plan=plan, page=True)
        self.decide(report, GATE, rechecked, **settings)
        return report

    def decide(self, report, gate, rechecked=(), **settings):
        plan = self.store.load_plan(report.plan)
        decide_and_record(self.store, plan, report, GateSettings(**settings), gate, f"for {report.run}", rechecked)

    def release(self, day, reason, dismiss=False):
        ledger = Ledger(self.store)
        held = [each for each in ledger.held() if each.slice.partition == day and each.at_fault]
        return ledger.release(held, "ada", reason, dismiss=dismiss)[0].release.label

    def served(self, report, marked=(), **options):
        (entry,) = [each for each in self.recorder.history.entries() if each.run == report.run]
        plan = self.store.load_plan(report.plan)
        return self.show(
            stored_page(self.store, plan, report, entry, None, lambda e: f"/report/{e.run}", marked), **options
        )

    def stored(self, report):
        return self.show(self.store.read(f"runs/{report.run}/report.html").decode())


@pytest.fixture
def scene(recorder, show):
    return Scene(recorder, show)


def test_a_day_that_only_warned_is_held_back_and_later_runs_say_so(scene):
    warned = scene.run(partitions={FIRST: {TIER: 1}}, fail_on=FailOn.WARN)
    page = scene.served(warned)
    assert texts(page, "h1, .gate p")[:2] == ["Warned", "At the gate 2 tables held back"]
    assert 'fail_on="warn" holds it for its warnings.' in texts(page, ".remark")[0]

    passed = scene.run(partitions={SECOND: {}}, fail_on=FailOn.WARN)
    for page in (scene.stored(passed), scene.served(passed)):
        assert texts(page, ".held p") == [f"{CUSTOMERS}: {FIRST}", f"main.sales.orders: {FIRST}"]
    assert page.locator(".held a").first.get_attribute("href") == f"/report/{warned.run}"
    label = scene.release(FIRST, "Tiers do not matter")
    assert f"released and waiting {label}" in texts(scene.served(passed), ".held div")


def test_a_failed_day_that_was_let_through_is_not_called_held(scene):
    failed = scene.run(partitions={FIRST: {EMAIL: 1}}, fail_on=FailOn.NEVER)
    assert texts(scene.served(failed), "h1, .gate p") == [
        "Failed",
        "At the gate 2 tables let through",
        f'let through It failed, and was let through under fail_on="never". {CUSTOMERS}, {FIRST}',
    ]
    assert texts(scene.served(scene.run(partitions={SECOND: {}})), ".held") == []


def test_a_page_with_no_decision_claims_none(scene):
    report = scene.recorder.add({EMAIL: 1}, page=True)
    assert texts(scene.served(report), ".gate") == ["No gate has recorded a decision on this report."]
    scene.decide(report, GATE)
    page = scene.stored(report)
    assert "written before the gate decided" in texts(page, ".gate")[0]
    assert texts(page, ".standing, .held") == []


def test_the_calendar_follows_each_held_day_to_its_end(scene):
    bad = {EMAIL: 1}
    backfill = scene.run(partitions={FIRST: {}, **dict.fromkeys(days(5)[1:], bad)}, per_partition=True, recheck=True)
    page = scene.served(backfill)
    assert texts(page, ".gate p") == ["At the gate 4 partitions held back 1 partition let through"]
    assert texts(page, ".day.kept-out") == ["2", "3", "4", "5"]

    released, dismissed = scene.release(THIRD, MARKUP), scene.release(FOURTH, "Never to be sent", dismiss=True)
    assert f"released and waiting {THIRD}" in " ".join(texts(scene.served(backfill), ".shortcuts"))
    again = {"2026-01-06": {}, SECOND: {}, THIRD: bad, FIFTH: bad}
    later = scene.run(partitions=again, rechecked=[SECOND, THIRD, FIFTH], per_partition=True, recheck=True)
    page = scene.served(backfill, viewport={"width": 360, "height": 700})
    assert texts(page, ".shortcuts") == [
        f"held back {FIFTH}",
        f"dismissed {FOURTH}",
        f"released and let through {THIRD}",
        f"let through later {SECOND}",
    ]
    assert texts(page, ".day.kept-out") == ["4", "5"]
    assert [label in texts(page, ".gate")[0] for label in (released, dismissed)] == [True, True]
    page.get_by_label(f"{SECOND}: failed, let through later").click()
    assert f"The run for {later.run} has offered it." in texts(page, ".partition")[0]
    assert page.locator("img, #injected").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert texts(page, ".held") == texts(scene.stored(later), ".held") == []
    assert f"released and let through {released}" in texts(scene.served(later), ".gate")[0]


def test_many_tables_are_named_by_what_the_gate_did(scene):
    plan = large_plan(tables=7, checks=50)
    warning = next(check.name for check in plan.tables[4].checks if check.name.endswith(TIER))
    page = scene.served(scene.run({warning: 1}, plan=plan, per_table=True, fail_on=FailOn.WARN))
    assert texts(page, ".tables [open] summary") == ["1 table held back", "6 tables let through"]
    assert texts(page, ".tables [open] .chip") == [f"main.sales.t{n}" for n in (4, 0, 1, 2, 3, 5, 6)]


def test_a_good_table_that_is_held_with_another_says_why(scene):
    page = scene.served(scene.run({EMAIL: 1}))
    go(page, "By place")
    assert texts(page, "[id$=orders] > summary")[0].startswith("passed main.sales.orders 100 rows held back")
    assert texts(page, "[id$=orders] .remark") == ["held back It is held with customers. main.sales.orders"]


def test_a_stricter_gate_on_one_table_is_named(scene):
    report = scene.run({TIER: 1}, per_table=True)
    scene.decide(report, replace(GATE, task_id="strict"), fail_on=FailOn.WARN, table="customers")
    counts, remark = texts(scene.served(report), ".gate p")
    assert counts == "At the gate 1 table partly held back 1 table let through"
    assert remark.endswith(f"{CUSTOMERS} (at strict)")


def test_a_failed_day_of_a_run_with_no_decision_counts_as_held(scene):
    failed = scene.recorder.add(partitions={FIRST: {EMAIL: 1}}, page=True)
    assert texts(scene.served(failed), ".held") == []
    assert texts(scene.served(scene.run(partitions={SECOND: {}})), ".held p") == [f"{CUSTOMERS}: {FIRST}"]


def test_a_gate_that_was_marked_successful_has_let_the_data_through(scene):
    counts, remark = texts(scene.served(scene.run({EMAIL: 1}), marked=[GATE]), ".gate p")
    assert counts == "At the gate 2 tables let through"
    assert remark.startswith("let through Its gate was marked successful.")
