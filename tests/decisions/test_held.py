import gzip
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.history.entry import Entry, TaskRef
from airflow_provider_ontos_dq.history.index import History
from airflow_provider_ontos_dq.model import constraints
from airflow_provider_ontos_dq.model.changes import Changes
from airflow_provider_ontos_dq.model.decision import FailOn, Gate, GateSettings
from airflow_provider_ontos_dq.model.periods import Grain, Period
from airflow_provider_ontos_dq.model.verdicts import Verdict
from airflow_provider_ontos_dq.runner.masking.columns import MASK
from airflow_provider_ontos_dq.store.folder import FolderStore
from airflow_provider_ontos_dq.workflow.deciding import MAX_RECHECKED, decide, decide_and_record, of_table
from tests.history.years import CountingStore

from .gates import PLAN, OneGate, broken, report, result

ONE, TWO, THREE = "2026-01-01", "2026-01-02", "2026-01-03"
EMEA, APAC = {"region": "emea"}, {"region": "apac"}


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path)


def hours(count):
    period = Period.containing(datetime(2025, 1, 1, tzinfo=timezone.utc), Grain.HOUR)
    for _ in range(count):
        yield period.name
        period = period.next()


def test_a_warning_is_held_under_warn_after_the_next_day_passes(store):
    gate = OneGate(store, fail_on=FailOn.WARN)
    gate.decide("1", result(ONE, bad=1, verdict=Verdict.WARNED))
    gate.decide("2", result(TWO))
    OneGate(store, "lenient").decide("1", result(ONE, bad=1, verdict=Verdict.WARNED))
    assert gate.states() == {f"orders, {ONE}": "waiting"}
    assert 'fail_on="warn"' in gate.held()[0].why


def test_what_never_lets_through_says_so_and_is_not_held(store):
    gate = OneGate(store, fail_on=FailOn.NEVER)
    decision = gate.decide("1", result(ONE, bad=1))
    assert (decision.partitions, gate.held()) == ((ONE,), [])
    assert 'fail_on="never"' in decision.rulings[0].why
    assert gate.ledger.decisions(decision.run) == [decision]


@pytest.fixture
def plan():
    """A plan in which the check of orders reads customers."""
    customers, orders = PLAN.tables
    reads = replace(orders.checks[0], test=constraints.Query("SELECT 1", {"c": customers.key}))
    return replace(PLAN, tables=(customers, replace(orders, checks=(reads,))))


def test_a_table_that_is_broken_on_an_old_day_does_not_hold_today_in_one_that_reads_it(plan):
    found = report(broken(ONE, "customers"), result(TWO, schema="customers"), result(ONE), result(TWO))
    decision = decide(plan, found, GateSettings(per_table=True, recheck=True), rechecked=[ONE])
    assert (decision.tables, decision.partitions) == (("customers", "orders"), (TWO,))


def test_a_table_that_reads_a_broken_one_is_held_with_the_reason(plan):
    decision = decide(plan, report(broken(None, "customers"), result(None)), GateSettings(per_table=True))
    assert not decision.is_open
    assert "read main.sales.customers, whose verdict is broken" in decision.held[1].why


def test_a_release_opens_its_own_gate_with_all_outputs_and_covers_no_other_report(store):
    gate, first = OneGate(store), report(result(ONE, bad=1), result(ONE, schema="customers"))
    gate.decide("1", first)
    assert gate.states() == {f"orders, {ONE}": "waiting", f"customers, {ONE}": "good"}
    gate.release(f"orders, {ONE}")
    assert not gate.decide("2", *first.results).is_open
    for _ in range(2):
        decision = gate.decide("1", first)
        assert (decision.partitions, decision.versions, gate.held()) == ((ONE,), {"orders": 7, "customers": 7}, [])
        assert decision.rulings[0].why.startswith("Released by ann on ")


def test_a_release_lapses_when_the_findings_change(store):
    gate = OneGate(store, recheck=True)
    gate.decide("1", result(ONE, bad=1))
    seen = gate.held()
    gate.release(f"orders, {ONE}")
    assert gate.decide("2", result(ONE, bad=2), result(TWO), rechecked=[ONE]).partitions == (TWO,)
    assert gate.states() == {f"orders, {ONE}": "waiting"}
    with pytest.raises(InputError, match="checked again just now"):
        gate.ledger.release(seen, "ann", "late")


def test_a_broken_slice_is_not_released_and_a_reason_is_needed(store):
    gate = OneGate(store)
    gate.decide("1", broken(ONE))
    with pytest.raises(InputError, match="its run is broken"):
        gate.release(f"orders, {ONE}")
    with pytest.raises(InputError, match="Give a reason"):
        gate.ledger.release(gate.held(), "ann", " ", dismiss=True)


@pytest.mark.parametrize("old", [result(ONE, bad=1), broken(ONE)])
def test_a_bad_old_day_does_not_hold_today(store, old):
    gate = OneGate(store, recheck=True)
    gate.decide("1", result(ONE, bad=1))
    decision = gate.decide("2", old, result(TWO), rechecked=[ONE])
    assert (decision.partitions, decision.blocked, decision.tables) == ((TWO,), (ONE,), ("orders",))
    assert gate.held()[0].can_be_released


@pytest.mark.parametrize(("per_partition", "offered"), [(False, ()), (True, (ONE,))])
def test_a_bad_today_keeps_a_mended_day_for_later_unless_partitions_are_told_apart(store, per_partition, offered):
    gate = OneGate(store, recheck=True, per_partition=per_partition)
    gate.decide("1", result(ONE, bad=1))
    assert gate.decide("2", result(ONE), result(TWO, bad=1), rechecked=[ONE]).partitions == offered
    assert gate.to_recheck("3", THREE) == ((TWO,) if offered else (ONE, TWO))


def test_a_table_that_is_checked_whole_holds_every_day_and_its_release_counts_once(store):
    gate, whole = OneGate(store, recheck=True, per_partition=True), result(None, bad=1, schema="customers")
    assert not gate.decide("1", whole, result(ONE)).is_open
    gate.release("customers")
    assert gate.decide("2", whole, result(ONE), result(TWO), rechecked=[ONE]).partitions == (ONE, TWO)
    assert not gate.decide("3", whole, result(THREE)).is_open
    assert gate.states() == {"customers": "waiting", f"orders, {THREE}": "good"}


def test_only_the_table_that_was_held_is_offered_again(store):
    gate = OneGate(store, recheck=True, per_table=True)
    gate.decide("1", result(ONE, bad=1), result(ONE, schema="customers"))
    second = report(*(result(day, schema=schema) for day in (ONE, TWO) for schema in ("orders", "customers")))
    decision = gate.decide("2", second, rechecked=[ONE])
    offered = {name: of_table(decision, PLAN, second, name).partitions for name in ("orders", "customers", None)}
    assert offered == {"orders": (ONE, TWO), "customers": (TWO,), None: (ONE, TWO)}


def test_only_the_segment_that_was_held_is_offered_again(store):
    gate = OneGate(store, recheck=True, per_partition=True)
    gate.decide("1", result(ONE, bad=1, segment=EMEA), result(ONE, segment=APAC))
    assert (gate.to_recheck("2", TWO), gate.to_recheck("2", TWO, split_by=["region"])) == ((), (ONE,))
    decision = gate.decide("2", *(result(d, segment=s) for d in (ONE, TWO) for s in (EMEA, APAC)), rechecked=[ONE])
    assert [each.label for each in decision.slices if each.partition == ONE] == [f"{ONE}, region=emea"]


def test_the_day_of_a_broken_run_comes_back_with_all_its_segments(store):
    gate = OneGate(store, recheck=True, per_partition=True)
    gate.decide("1", broken(ONE), broken(ONE, "customers"))
    results = result(ONE, segment=EMEA), result(ONE, bad=1, segment=APAC), result(None, schema="customers")
    decision = gate.decide("2", *results, result(TWO, segment=EMEA), rechecked=[ONE])
    assert [each.label for each in decision.slices] == [f"{ONE}, region=emea", f"{TWO}, region=emea"]
    assert gate.states() == {f"orders, {ONE}, region=apac": "waiting"}


def test_a_check_of_some_rows_does_not_settle_a_slice(store):
    gate = OneGate(store)
    gate.decide("1", result(ONE, bad=1))
    gate.decide("2", result(ONE, where="id > 5"))
    changed = result(ONE, changes=Changes(since=3))
    assert gate.decide("3", changed, result(TWO), rechecked=[ONE]).partitions == (TWO,)
    assert gate.states() == {f"orders, {ONE}": "waiting"}


def test_a_held_day_is_not_offered_under_another_filter(store):
    gate = OneGate(store, recheck=True)
    gate.decide("1", result(ONE, bad=1, where="batch = 1"))
    for dag_run, bad in (("2", 0), ("3", 2), ("4", 0)):
        results = result(ONE, bad, where="batch = 2"), result(TWO, where="batch = 2")
        assert gate.decide(dag_run, *results, rechecked=[ONE]).partitions == (TWO,)
    assert gate.states() == {f"orders, {ONE}": "waiting"}
    results = result(ONE, where="batch = 1"), result(THREE, where="batch = 1")
    assert gate.decide("5", *results, rechecked=[ONE]).partitions == (ONE, THREE)


@pytest.mark.parametrize(
    ("before", "after", "rows", "is_offered"),
    [
        (["1", "2"], ["2", "1"], 11, True),
        (["1", "2"], ["1", "3"], 10, False),
        (["1"], ["2"], 10, True),
        (["1"], ["1"], 11, False),
        ([MASK, MASK], [MASK, MASK], 11, False),
    ],
    ids=["the same rows", "other rows", "other samples of them", "some samples, more rows", "masked keys, more rows"],
)
def test_a_release_does_not_cover_as_many_other_bad_rows(store, before, after, rows, is_offered):
    def sampled(keys, **fields):
        found = result(ONE, bad=2, **fields)
        samples = tuple({"key": {"id": key}, "values": {}} for key in keys)
        return replace(found, checks=(replace(found.checks[0], samples=samples),))

    gate = OneGate(store, recheck=True)
    gate.decide("1", sampled(before))
    gate.release(f"orders, {ONE}")
    assert (ONE in gate.decide("2", sampled(after, rows=rows), result(TWO), rechecked=[ONE]).partitions) == is_offered
    assert gate.states() == ({} if is_offered else {f"orders, {ONE}": "waiting"})


def test_with_no_recheck_a_release_lapses_when_its_dag_run_checks_again(store):
    gate = OneGate(store)
    gate.decide("1", result(ONE, bad=1))
    gate.release(f"orders, {ONE}")
    assert not gate.decide("1", result(ONE, bad=1)).is_open
    assert [(each.state, "An earlier release" in each.why) for each in gate.held()] == [("waiting", True)]


def test_an_old_report_does_not_offer_what_a_later_one_found_bad(store):
    gate, old = OneGate(store), report(result(ONE))
    gate.decide("2", result(ONE, bad=1))
    assert not gate.decide("1", old).is_open
    assert gate.states() == {f"orders, {ONE}": "waiting"}


@pytest.mark.parametrize("dag_id", ["daily", "another"])
@pytest.mark.parametrize("later", [ONE, "2026-01", None])
def test_hours_that_pass_as_a_larger_slice_are_mended_and_can_be_released_or_dismissed(store, dag_id, later):
    gate, bad = OneGate(store), [f"{ONE}T03", f"{ONE}T23", "2026-02-01T00"]
    OneGate(store, dag_id).decide("before", result(later))
    gate.decide("1", *(result(hour, bad=1) for hour in bad))
    assert set(gate.states().values()) == {"waiting"}
    OneGate(store, dag_id).decide("2", result(later))
    assert list(gate.states().values()) == ["mended", "mended", "waiting" if later else "mended"]
    assert gate.to_recheck("3", TWO) == ()
    gate.release(f"orders, {bad[0]}")
    gate.release(f"orders, {bad[1]}", dismiss=True)
    assert [each.state for each in gate.ledger.held(ended=True)][:2] == ["released", "dismissed"]


def test_a_day_is_mended_once_all_its_hours_have_passed(store):
    gate, (*first, last) = OneGate(store), hours(24)
    gate.decide("1", result("2025-01-01", bad=1))
    OneGate(store, "hourly").decide("1", *map(result, first))
    assert gate.held()[0].state == "waiting"
    OneGate(store, "hourly").decide("2", result(last))
    assert gate.held()[0].state == "mended"


def test_a_bad_segment_whose_rows_are_gone_leaves_the_list_when_its_day_is_offered(store):
    gate = OneGate(store, recheck=True)
    gate.decide("1", result(ONE, segment=EMEA), result(ONE, bad=1, segment=APAC))
    mended = gate.decide("2", result(ONE, segment=EMEA), result(TWO, segment=EMEA), rechecked=[ONE])
    assert (mended.partitions, gate.held(), gate.to_recheck("3", THREE)) == ((ONE, TWO), [], ())


def test_a_missing_segment_stays_when_its_hour_passes_unsplit(store):
    gate, hour = OneGate(store), f"{ONE}T03"
    gate.decide("1", result(hour, segment=APAC, rows=0, verdict=Verdict.FAILED))
    gate.decide("2", result(hour))
    assert gate.states() == {f"orders, {hour}, region=apac": "waiting"}


def test_a_future_day_with_no_rows_is_no_lasting_entry(store):
    gate = OneGate(store)
    assert not gate.decide("1", *(result(day, rows=0, verdict=Verdict.FAILED) for day in (ONE, "2999-01-01"))).is_open
    assert gate.states() == {f"orders, {ONE}": "waiting"}


def test_a_dismissal_takes_along_the_tables_that_were_held_with_it(store):
    gate, first = OneGate(store, recheck=True), report(result(ONE, bad=1), result(ONE, schema="customers"))
    gate.decide("1", first)
    gate.release(f"orders, {ONE}", dismiss=True)
    decision = gate.decide("1", first)
    assert (decision.is_open, gate.held()) == (False, [])
    assert {each.state for each in gate.ledger.held_by(decision)} == {"dismissed"}


def test_rechecks_start_with_the_oldest_and_take_turns(store):
    gate, (*bad, own) = OneGate(store, recheck=True), hours(MAX_RECHECKED + 6)
    gate.decide("1", *(result(hour, bad=1) for hour in bad))
    gate.release(f"orders, {bad[-1]}")
    first = gate.to_recheck("2", own, grain="hour")
    assert first == (*bad[: MAX_RECHECKED - 1], bad[-1])
    gate.decide("2", *(result(hour, bad=1) for hour in first), result(own), rechecked=first)
    assert set(bad) - set(first) <= set(gate.to_recheck("3", own, grain="hour"))


def test_the_decision_on_a_year_of_hours_is_small_and_comes_back_whole(store, tmp_path):
    gate = OneGate(store, per_partition=True)
    year = [result(hour, bad=int(n % 100 == 0)) for n, hour in enumerate(hours(8760))]
    found = report(*year, result(None, schema="customers"))
    gate.decide("1", found)
    (stored,), wanted = gate.ledger.decisions(found.run), decide(PLAN, found, gate.settings, gate.gate, "1")
    assert stored == replace(wanted, at=stored.at)
    assert max(each.stat().st_size for each in tmp_path.rglob("*.gz")) < 150_000


def test_the_list_takes_as_few_reads_after_many_runs_and_outlives_pruning(store, tmp_path, monkeypatch):
    gate, (bad, *good) = OneGate(store), hours(30)
    gate.decide(bad, result(bad, bad=1))
    for hour in good:
        gate.decide(hour, result(hour))
    read, paths = store.read, []
    monkeypatch.setattr(store, "read", lambda path: paths.append(path) or read(path))
    before = gate.held()
    assert (len(before), len(paths)) == (1, 2)

    (summary,) = tmp_path.rglob("held.json.gz")
    summary.unlink()
    assert gate.held() == before
    gate.ledger.prune(datetime.now(timezone.utc) + timedelta(1))
    assert (len(list(summary.parent.iterdir())), gate.held()) == (2, before)
    assert gate.decide("again", result(bad)).is_open
    assert gate.held() == []


@pytest.mark.parametrize("damage", [b"\x1f\x8b", gzip.compress(b'{"format": 99}')])
def test_a_document_that_cannot_be_read_is_named_and_opens_no_gate(store, tmp_path, damage):
    gate = OneGate(store)
    gate.decide("1", result(ONE, bad=1))
    next(tmp_path.rglob("held.json.gz")).with_name("000000002.json.gz").write_bytes(damage)
    with pytest.raises(InputError, match="000000002"):
        gate.decide("2", result(TWO))


@pytest.mark.parametrize("is_lost", [False, True], ids=["behind", "lost"])
def test_a_gate_goes_by_the_decisions_that_its_summary_lacks(store, tmp_path, is_lost):
    gate = OneGate(store, recheck=True)
    gate.decide("1", result(ONE, bad=1))
    (summary,) = tmp_path.rglob("held.json.gz")
    before = summary.read_bytes()
    assert gate.decide("2", result(ONE), result(TWO), rechecked=[ONE]).partitions == (ONE, TWO)
    summary.unlink() if is_lost else summary.write_bytes(before)
    assert gate.decide("3", result(ONE), result(THREE), rechecked=[ONE]).partitions == (THREE,)


def test_a_waiting_slice_costs_no_reads_for_dags_of_other_contracts(tmp_path):
    store = CountingStore(tmp_path)

    def run(dag_id, plan, *results):
        found = replace(report(*results), plan=plan.id)
        History(store).record(Entry.of(plan, found, TaskRef(dag_id, "1", "run")))
        decide_and_record(store, plan, found, GateSettings(), Gate(dag_id, "gate"), "1")

    def states_and_calls(other_dags):
        for name in other_dags:
            plan = replace(PLAN, tables=(replace(PLAN.tables[1], contract=name, contract_name=name),))
            run(name, plan, replace(result(ONE), contract=name))
        store.calls.clear()
        return OneGate(store).states(), len(store.calls)

    run("daily", PLAN, result(ONE, bad=1), result(TWO, bad=1))
    run("by hand", PLAN, result(TWO))
    few = states_and_calls("a")
    assert few[0] == {f"orders, {ONE}": "waiting", f"orders, {TWO}": "mended"}
    assert states_and_calls("bcde") == few
