"""What is current, for the cases that users meet, and for generated ones against a simple model."""

import functools
import os
import random
from dataclasses import dataclass, replace
from datetime import timedelta

import pytest

from airflow_provider_ontos_dq.history import summary
from airflow_provider_ontos_dq.history.attempts import in_force
from airflow_provider_ontos_dq.history.contents import entry_path
from airflow_provider_ontos_dq.history.current import Timeline, deciding_runs
from airflow_provider_ontos_dq.history.entry import Entry, TaskRef
from airflow_provider_ontos_dq.history.index import History
from airflow_provider_ontos_dq.history.series import HistoryFilter
from airflow_provider_ontos_dq.model.changes import Changes
from airflow_provider_ontos_dq.model.measures import Expected
from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.model.verdicts import Status, Verdict
from airflow_provider_ontos_dq.store.folder import FolderStore
from airflow_provider_ontos_dq.store.layout import plan_path
from tests.reporting.made_up import EMAIL, START, TIER, days, report_of, sales_plan

BAD, GOOD, EMPTY = {EMAIL: 1}, {}, {"rows": 0}
JAN, FEB = "2026-01-02", "2026-02-02"
SEEDS = int(os.environ.get("HISTORY_SEEDS", "12"))


@functools.cache
def customers(name="customers", schema="customers"):
    plan = sales_plan()
    contract = replace(plan.contract("customers"), document={"schema": [{"name": schema}]})
    return replace(plan, contracts=(contract,), tables=(replace(plan.tables[0], table=name, schema=schema),))


class Gate:
    """Makes the entries of one DAG, a day apart and long after their partitions."""

    def __init__(self, store=None):
        self.entries, self.store = [], store
        self.history = store and History(store)

    def add(self, plan, report, dag_run, task, index=-1):
        report = replace(report, started_at=(START + timedelta(400 + len(self.entries))).isoformat())
        task = TaskRef("sales", dag_run or report.run, task, index)
        self.entries.append(Entry.of(plan, report, task, upstream=["dq.compile"]))
        if self.store:
            self.store.write(plan_path(plan.id), plan.to_json().encode())
            self.history.record(self.entries[-1])
        return self.entries[-1]

    def run(self, partitions, dag_run=None, *, plan=None, task="dq.run", index=-1, **fields):
        """``partitions`` maps a name, None, or a name and a region, to what is found there."""
        plan, results = plan or customers(), []
        for key, found in partitions.items():
            name, region = key if isinstance(key, tuple) else (key, None)
            report = report_of(plan, found)
            segment = region and {"region": region}
            results += [replace(each, partition=name, segment=segment, **fields) for each in report.results]
        names = tuple(dict.fromkeys(each.partition for each in results if each.partition))
        return self.add(plan, replace(report, results=tuple(results), partitions=names), dag_run, task, index)

    def breaks(self, partitions=(), dag_run=None, *, plan=None, task="dq.compile", error="A slip."):
        plan = plan or customers()
        return self.add(plan, Report.broken(plan, f"broken-{len(self.entries)}", partitions, error), dag_run, task)

    def shown(self):
        return shown(Timeline(self.entries).states())


def shown(states):
    return {
        state.place[2]: [f"{each.description}: {each.verdict}" for each in (state.newest, *state.bad)]
        for state in states
    }


@pytest.fixture
def gate(tmp_path):
    return Gate(FolderStore(tmp_path))


def test_a_slip_with_a_rename_leaves_nothing_behind_once_it_is_cleared(gate):
    gate.run({JAN: BAD}, plan=customers("old", "old"))
    slip = gate.breaks([FEB], "feb", plan=customers("old", "old"))
    assert gate.shown() == {"old": [f"{FEB}: broken", f"{JAN}: failed"]}
    fixed = gate.run({FEB: GOOD}, "feb", plan=customers("new", "new"))
    assert gate.shown() == {"new": [f"{FEB}: passed"]}
    assert in_force([slip, fixed]) == [fixed]
    assert gate.history.context(slip).replaced_by == fixed
    assert gate.history.previous_verdicts("sales", fixed.run) == {"customers/new": "broken"}


def test_mending_an_old_day_does_not_clear_a_newer_one(gate):
    gate.run({"2026-01-01": GOOD})
    first = gate.run({JAN: BAD}, "jan")
    gate.run({FEB: BAD}, "feb")
    mended = gate.run({JAN: GOOD}, "jan")
    assert gate.shown() == {"customers": [f"{FEB}: failed"]}
    assert gate.history.previous_verdicts("sales", mended.run) == {"customers/customers": "failed"}

    context = gate.history.context(gate.run({FEB: BAD}, "feb"))
    ((streak,),) = (streaks.values() for streaks in context.streaks.values())
    assert (streak.since, streak.runs, streak.start_known) == (first.time, 3, True)
    assert [point.replaced for point in context.points] == [False, True, True, False, False]
    assert [len(point.newly_failing) for point in context.points] == [0, 1, 0, 0, 0]
    assert not any(point.recovered for point in context.points)
    (line,) = gate.history.lines(HistoryFilter())
    assert line.state.since == first.time


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("2026-03-03T09", "2026-03-03T10"),
        ("2026-03-03T09", "2026-03-03"),
        ("2026-03-30", "2026-03"),
        ("2026-03", "2026-04-01T00"),
        ("2026-03-03T00:00:00Z/2026-03-03T06:00:00Z", "2026-03-03T06:00:00Z/2026-03-03T06:30:00Z"),
        ("20260309", "20260310"),
        ("9", "10"),
    ],
)
def test_the_newest_slice_is_the_state_in_whatever_order_they_ran(older, newer):
    for order in ([(older, BAD), (newer, GOOD)], [(newer, GOOD), (older, BAD)]):
        gate = Gate()
        for name, found in order:
            gate.run({name: found})
        assert gate.shown() == {"customers": [f"{newer}: passed", f"{older}: failed"]}


def test_a_good_segment_does_not_hide_a_bad_one():
    gate = Gate()
    gate.run({(JAN, "apac"): EMPTY, (JAN, "emea"): GOOD, (FEB, "apac"): GOOD, (FEB, "emea"): BAD})
    assert gate.shown() == {"customers": [f"{FEB} (region=emea): failed", f"{JAN} (region=apac): failed"]}
    gate.run({(JAN, "apac"): GOOD, (JAN, "emea"): GOOD})
    assert gate.shown() == {"customers": [f"{FEB} (region=emea): failed"]}


@pytest.mark.parametrize(
    ("fields", "label"),
    [
        ({"where": "NOT deleted"}, "rows where NOT deleted"),
        ({"changes": Changes(since=4)}, "rows changed since version 4"),
    ],
)
def test_a_pass_on_some_rows_does_not_mend_the_whole_table(gate, fields, label):
    gate.run({None: BAD}, "first")
    gate.run({None: GOOD}, task="other.run", **fields)
    assert gate.shown() == {"customers": ["whole table: failed"]}
    assert gate.history.context(gate.run({None: GOOD}, **fields)).points[-1].recovered == ()
    assert gate.shown() == {"customers": [f"{label}: passed", "whole table: failed"]}
    assert gate.entries[-1].extent == label
    gate.run({None: GOOD}, "first", **fields)
    assert gate.shown() == {"customers": [f"{label}: passed"]}


def test_changed_rows_are_mended_by_a_run_that_starts_no_later():
    gate = Gate()
    gate.run({None: BAD}, changes=Changes(since=4))
    gate.run({None: GOOD}, changes=Changes(since=5))
    assert gate.shown()["customers"][1:] == ["rows changed since version 4: failed"]
    gate.run({None: GOOD}, changes=Changes(since=4, last_good=True))
    assert gate.shown() == {"customers": ["rows changed since version 4: passed"]}


def test_gates_of_one_dag_run_stand_side_by_side():
    gate = Gate()
    strict = gate.run({JAN: BAD}, "jan", task="strict")
    lenient = gate.run({JAN: GOOD}, "jan", task="lenient")
    assert (gate.shown(), in_force(gate.entries)) == ({"customers": [f"{JAN}: failed"]}, [strict, lenient])

    gate = Gate()
    gate.breaks([], "mapped")
    mapped = [gate.run({name: found}, "mapped", index=n) for n, (name, found) in enumerate([("a", BAD), ("b", GOOD)])]
    assert (gate.shown(), in_force(gate.entries)) == ({"customers": ["a: failed"]}, mapped)


def test_collected_runs_are_no_attempts_at_one_another():
    gate = Gate()
    for number, (name, found) in enumerate([(JAN, EMPTY), (FEB, GOOD)]):
        gate.add(customers(), report_of(customers(), partitions={name: found}, run=f"scheduled-{number}"), "one", "c")
    assert (gate.shown(), len(in_force(gate.entries))) == ({"customers": [f"{FEB}: passed", f"{JAN}: failed"]}, 2)


def test_a_mistyped_partition_leaves_with_its_clear():
    gate = Gate()
    gate.run({FEB: GOOD})
    gate.run({"2062-01-02": EMPTY}, "typo")
    gate.run({JAN: GOOD}, "typo")
    assert gate.shown() == {"customers": [f"{FEB}: passed"]}


@pytest.mark.parametrize("checked", [FEB, None])
def test_a_future_day_with_no_rows_is_not_the_state(checked):
    gate = Gate()
    gate.run({checked: GOOD})
    gate.run({(START + timedelta(402)).date().isoformat(): EMPTY})
    (state,) = Timeline(gate.entries).states()
    assert (state.newest.partition, state.verdict, state.since) == (checked, "passed", None)

    today = (START + timedelta(402)).date().isoformat()
    gate.run({today: EMPTY})
    (state,) = Timeline(gate.entries).states()
    assert (state.newest.partition, state.verdict) == (today, "failed")


def test_a_failed_measure_keeps_its_value():
    report = report_of(customers(), BAD)
    late = {"measured": 31, "expected": Expected(0, 12)}
    checks = tuple(replace(c, **late) if c.name == EMAIL else c for c in report.results[0].checks)
    entry = Entry.of(customers(), replace(report, results=(replace(report.results[0], checks=checks),)))
    assert [c.value for c in Entry.from_json(entry.to_json()).tables[0].failed_checks] == ["31 (expected at most 12)"]


def test_a_table_that_was_only_not_selected_stays():
    both = replace(customers().contracts[0], document={"schema": [{"name": "a"}, {"name": "b"}]})
    gate = Gate()
    for name, found in (("a", BAD), ("b", GOOD)):
        gate.run({None: found}, plan=replace(customers(name, name), contracts=(both,)))
    assert gate.shown() == {"a": ["whole table: failed"], "b": ["whole table: passed"]}


def test_one_failure_that_two_tasks_record_has_one_previous_verdict(gate):
    gate.run({JAN: GOOD})
    twins = [gate.breaks([FEB], "feb", task="dq.run") for _ in range(2)]
    assert [gate.history.previous_verdicts("sales", each.run) for each in twins] == [
        {"customers/customers": "passed"}
    ] * 2


def test_a_check_with_nothing_to_judge_by_has_neither_passed_nor_recovered(gate):
    gate.run({None: BAD})
    report = report_of(customers())
    checks = [replace(c, status=Status.UNCHECKED) if c.name == EMAIL else c for c in report.results[0].checks]
    report = replace(report, results=(replace(report.results[0], checks=tuple(checks), verdict=Verdict.WARNED),))
    gate.add(customers(), report, None, "dq.run")
    gate.run({None: BAD})
    _, unjudged, again = gate.history.trend(HistoryFilter(check=EMAIL), 9)
    assert (unjudged.verdict, unjudged.score, unjudged.recovered, again.newly_failing) == ("warned", 0, (), ())


@dataclass
class Seen:
    verdict: str
    dag_run: str
    since: str | None
    """The first failure of EMAIL that this result goes on from."""


class Model:
    """Remembers the last result of every day, and the last break of a day that no run has read since."""

    def __init__(self):
        self.name, self.read, self.broken = None, {}, {}

    def newest(self):
        day = max({*self.read, *self.broken}, default=None)
        return day, self.broken.get(day) or self.read.get(day)

    def run(self, name, found, dag_run, time):
        if name != self.name:
            self.name, self.read, self.broken = name, {}, {}
        top, state = self.newest()
        replaced = [seen for day in found for seen in (self.read.get(day), self.broken.pop(day, None)) if seen]
        ongoing = min((seen.since for seen in (*replaced, state) if seen and seen.since), default=None)
        becomes_state = top is None or max(found) >= top
        carried = min((s.since for s in (*replaced, *[state] * becomes_state) if s and s.since), default=None)
        since = (ongoing or time) if BAD in found.values() else carried
        for day, what in found.items():
            verdict = "failed" if what in (BAD, EMPTY) else "warned" if what else "passed"
            self.read[day] = Seen(verdict, dag_run, since if what in (BAD, EMPTY) else None)
        return since

    def breaks(self, name, day, dag_run):
        self.name = name
        top, state = self.newest()
        before = [self.broken.get(day), state if top is None or day >= top else None]
        self.broken[day] = Seen("broken", dag_run, min((s.since for s in before if s and s.since), default=None))

    def shown(self):
        days_ = sorted((self.read | self.broken).items(), reverse=True)
        bad = [(day, seen) for day, seen in days_[1:] if seen.verdict in ("failed", "broken")]
        return {self.name: [f"{day}: {seen.verdict}" for day, seen in (days_[0], *bad)]}


def generated(chance, gate, model):
    """Play runs, backfills, failed compiles, renames and clears, and yield after each."""
    calendar, dag_runs, name, compiled = days(12), {}, "t0", "t0"
    for number in range(45):
        if dag_runs and chance.random() < 0.4:
            dag_run = chance.choice(list(dag_runs))
        else:
            dag_run, first = f"run {number}", chance.randrange(min(len(calendar), number // 2 + 1))
            dag_runs[dag_run] = calendar[first : first + chance.choice([1, 1, 1, 3])]
        if chance.random() < 0.05:
            name = f"t{number}"
        if chance.random() < 0.15:
            day = dag_runs[dag_run][-1]
            gate.breaks([day], dag_run, plan=customers(compiled, compiled))
            model.breaks(compiled, day, dag_run)
        else:
            found = {day: chance.choice([GOOD, GOOD, GOOD, BAD, BAD, EMPTY, {TIER: 1}]) for day in dag_runs[dag_run]}
            entry, compiled = gate.run(found, dag_run, plan=customers(name, name)), name
            since = model.run(name, found, dag_run, entry.time.isoformat())
            if BAD in found.values():
                (step,) = (step for (run, _), step in Timeline(gate.entries).steps.items() if run == entry.run)
                assert step.streaks[EMAIL].started_at == since
        yield


@pytest.mark.parametrize("seed", range(SEEDS))
def test_generated_runs_agree_with_the_model(seed):
    gate, model = Gate(), Model()
    for _ in generated(random.Random(seed), gate, model):
        assert gate.shown() == model.shown()
    needed = deciding_runs(gate.entries)
    assert len(needed) < len(gate.entries)
    assert shown(Timeline(entry for entry in gate.entries if entry.run in needed).states()) == model.shown()


@pytest.mark.parametrize("seed", range(SEEDS // 4))
def test_a_summary_says_what_the_entries_say_however_they_arrive(seed, tmp_path, monkeypatch):
    """Entries come late, come from a worker that writes no summary, and are deleted. Old summaries come back."""
    monkeypatch.setattr(summary, "RECENT", 4)
    chance, gate, store = random.Random(seed), Gate(), FolderStore(tmp_path)
    list(generated(chance, gate, Model()))
    arrivals = sorted(gate.entries, key=lambda entry: gate.entries.index(entry) + chance.choice([0, 0, 0, 2, 12]))
    reader, stored, summaries = History(store), [], [b"damaged"]
    for entry in arrivals:
        stored.append(entry)
        if chance.random() < 0.3:
            store.write(entry_path(entry), entry.to_json().encode())
        else:
            History(store).record(entry)
            summaries.append(store.read("summaries/dag-sales.json.gz"))
        if chance.random() < 0.15:
            store.write("summaries/dag-sales.json.gz", chance.choice(summaries))
        if chance.random() < 0.05:
            store.delete(entry_path(stored.pop(chance.randrange(len(stored)))))
        expected = Timeline(sorted(stored, key=lambda each: each.time)).states()
        for history in (reader, History(store)):
            states = history.of_dag("sales").states
            assert {s.place: (s.to_json(), s.newest.streaks) for s in states} == {
                s.place: (s.to_json(), s.newest.streaks) for s in expected
            }
    assert reader.of_dag("sales").summary.horizon
