from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.history.contents import entry_path
from airflow_provider_ontos_dq.history.entry import Entry, TaskRef
from airflow_provider_ontos_dq.history.index import History
from airflow_provider_ontos_dq.history.series import HistoryFilter
from airflow_provider_ontos_dq.history.summary import Summary
from airflow_provider_ontos_dq.store.folder import FolderStore
from airflow_provider_ontos_dq.store.layout import HISTORY_CONTENTS
from airflow_provider_ontos_dq.workflow.record import record_run
from tests.history.recording import Recorder
from tests.history.years import CountingStore, daily_run, plan_of, write_entries
from tests.reporting.made_up import EMAIL, START, days, large_plan, report_of, sales_plan


def test_concurrent_and_repeated_recording_keeps_each_run_once(store):
    plan, task = sales_plan(), TaskRef("sales", "manual__2026-01-01T00:00:00+00:00", "dq.run", 3)
    entries = [Entry.of(plan, report_of(plan, run=f"r{n}"), task, {"Run": "https://example.com/1"}) for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda entry: History(store).record(entry), entries * 2))
    assert History(store).entries() == History(store).recent(HistoryFilter()) == entries


def test_entries_are_chosen_by_dag_dag_run_and_time(store):
    recorder = Recorder(store)
    for run, dag, dag_run in [("a", "one", "x"), ("b", "two", "x"), ("c", "one", "y"), ("d", None, None)]:
        recorder.add(run=run, dag=dag, dag_run=dag_run)
    assert set(recorder.history.dag_ids()) == {"one", "two", None}
    assert recorder.runs() == ["a", "b", "c", "d"]
    assert (recorder.runs("one"), recorder.runs(None), recorder.runs("../cli")) == (["a", "c"], ["d"], [])
    assert recorder.runs("one", run_id="x") == ["a"]
    assert recorder.runs(since=START + timedelta(1), before=START + timedelta(3)) == ["b", "c"]
    assert recorder.runs(limit=1) == ["b", "c", "d"]
    assert recorder.history.entries([]) == []


def test_the_limit_counts_only_the_entries_that_are_wanted(recorder):
    recorder.add(run="wanted", plan=sales_plan("dev"))
    for _ in range(20):
        recorder.add()
    assert recorder.runs(limit=1, where=HistoryFilter(environment="dev").covers) == ["wanted"]


@pytest.mark.parametrize("day_of_stand_in", [0, 2])
def test_a_broken_stand_in_hides_the_report_it_replaces(recorder, day_of_stand_in):
    recorder.add(run="job", day=1)
    recorder.add(run="job-broken", day=day_of_stand_in, error="The report is stale.")
    assert recorder.runs() == ["job-broken"]
    assert {line.state.verdict for line in recorder.history.lines(HistoryFilter())} == {"broken"}


def test_a_damaged_entry_is_named_and_not_skipped(recorder):
    recorder.add()
    path = entry_path(Entry.of(sales_plan(), recorder.add({EMAIL: 1}, dag=None)))
    recorder.store.write(path, b'{"format": 1, "run"')
    with pytest.raises(InputError, match=f"{path}: the entry is cut off"):
        History(recorder.store).entries()


def test_an_entry_is_small_and_holds_no_rows():
    plan = large_plan(tables=2, checks=50)
    failing = {check.name: 3 for check in plan.tables[0].checks[:10]}
    report = report_of(plan, partitions=dict.fromkeys(days(60), failing))
    text = Entry.of(plan, report).to_json()
    assert len(text) < 5000
    assert "secret" in report.to_json()
    assert "secret" not in text


def test_a_report_that_lacks_a_table_is_not_recorded_as_passed():
    report = report_of(sales_plan())
    entry = Entry.of(sales_plan(), replace(report, results=report.results[:1]))
    assert (entry.verdict, [table.verdict for table in entry.tables]) == ("broken", ["passed", "broken"])


def test_the_calls_to_the_store_do_not_grow_with_the_runs(tmp_path):
    """On a volume each call is an HTTP request."""

    def calls(runs):
        store = CountingStore(tmp_path / str(runs))
        write_entries(store, 3, runs)
        for dag in range(3):
            History(store).summarise(f"dag{dag}")
        store.calls.clear()
        assert len(History(store).lines(HistoryFilter())) == 6
        assert len(History(store).trend(HistoryFilter(contract="Customers1"), 200)) == min(runs, 200)
        report, task = daily_run(plan_of(1), 1, runs)
        assert record_run(store, report, task=task)
        return len(store.calls)

    assert calls(230) <= calls(25) < 35  # By then every DAG has a failure.


def _record_contracts(store, dag, contracts, day, history=None):
    plan = plan_of(contracts)
    assert (history or History(store)).record(Entry.of(plan, *daily_run(plan, dag, day)))


def _dags_with(store, contracts):
    return History(store).other_dag_ids([], [plan_of(contracts).contracts[0].id])


def test_a_dag_is_found_by_the_contract_of_a_run_that_was_killed_after_its_entry(store):
    _record_contracts(store, 0, 1, 0)
    killed = Entry.of(plan_of(2), *daily_run(plan_of(2), 0, 1))
    store.write(entry_path(killed), killed.to_json().encode())
    history = History(store)
    assert len(history.of_dag("dag0").recent) == 2
    _record_contracts(store, 0, 1, 2, history)
    assert (_dags_with(store, 2), _dags_with(store, 3)) == (["dag0"], [])


def test_dags_that_start_together_leave_one_list_of_their_contracts(tmp_path):
    class Overtaken(FolderStore):
        def write(self, path, data):
            if path.startswith(HISTORY_CONTENTS) and not self.names(HISTORY_CONTENTS):
                _record_contracts(FolderStore(tmp_path), 1, 1, 0)
            super().write(path, data)

    _record_contracts(store := Overtaken(tmp_path), 0, 0, 0)
    assert (len(store.names(HISTORY_CONTENTS)), _dags_with(store, 0), _dags_with(store, 1)) == (1, ["dag0"], ["dag1"])


def test_a_run_that_is_recorded_while_a_job_waits_is_in_its_summary_and_on_its_page(store):
    _record_contracts(store, 0, 0, 0)
    history = History(store)
    history.of_dag("dag0")
    for day in (1, 2):
        _record_contracts(store, 0, 0, day)
    _record_contracts(store, 0, 0, 3, history)
    entries = list(Summary.load(store, "dag0").entries.values())
    assert len(entries) == len(history.context(entries[-1], as_recorded=True).points) == 4
