"""A failing check that vanishes from a contract in Ontos closes the gate. Any other removed check is named once."""

import itertools
import json
import shutil
from collections import Counter
from dataclasses import replace
from datetime import date, datetime, timezone
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.history import pruning, summary
from airflow_provider_ontos_dq.history.entry import Entry, TaskRef
from airflow_provider_ontos_dq.history.index import History
from airflow_provider_ontos_dq.model.overrides import Override
from airflow_provider_ontos_dq.model.plan import NoteKind
from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.model.spec import EngineKind, Policy, RunSpec
from airflow_provider_ontos_dq.store.folder import FolderStore
from airflow_provider_ontos_dq.workflow.alerts import alert_for, is_due
from airflow_provider_ontos_dq.workflow.removed_checks import with_removed_checks
from tests.ontos.parcels import POST, SHAPES, compiled, parcels

LIGHT, SHORT = "parcels.grams.light", "parcels.recipient.minLength"
GOOD, BAD = "2026-01-02", "2026-01-01"
ROWS = {
    "parcel_id": ["p1", "p2"],
    "recipient": ["Ann", "Bob"],
    "size": ["S", "M"],
    "grams": [900, 100],
    "sent_on": [date(2026, 1, 1), date(2026, 1, 2)],
}
SCANS = {"parcel_id": ["p1"], "depot": ["north"]}
WAIVER = Override(LIGHT, severity="warning", reason="Heavy parcels are allowed")


class Gate:
    """Compiles the contract, asks the history, checks the rows and records the run, as a task does."""

    def __init__(self, ontos, client, checker):
        self.ontos, self.client, self.checker = ontos, client, checker
        self.store, self.numbers, self.rows = FolderStore(checker.folder / "store"), itertools.count(), ROWS
        self.key = ontos.add_contract(parcels(sent_on={"partitioned": True, "partitionKeyPosition": 1}))
        self.add_rule()

    def add_rule(self, **rule):
        self.ontos.add_rule_in_the_form(self.key, **{"name": "light", "rule": "grams < 600", **rule})

    def erase(self):
        self.ontos.contracts.save_rules(self.key, [])

    def run(self, *days, dag="daily", dag_run=None, task="run", breaks=False, request=None, **options):
        name = f"run-{next(self.numbers)}"
        self.plan = plan = compiled(self.client, **{"contracts": [self.key], "schema": "parcels", **(request or {})})
        self.store.save_plan(plan)
        ref = TaskRef(dag, dag_run or name, task)
        spec = with_removed_checks(RunSpec(name, plan.id, EngineKind.LOCAL), plan, History(self.store), ref)
        if breaks:
            report = Report.broken(plan, name, days, "The job died.")
        else:
            tables = {table.schema: SCANS if table.schema == "scans" else self.rows for table in plan.tables}
            options |= {"partitions": days, "unchecked": spec.unchecked, "notes": spec.notes}
            report = replace(self.checker.run(plan, tables, **options), run=name)
        History(self.store).record(Entry.of(plan, report, replace(ref, task_id=f"{task}_sensor"), upstream=[task]))
        return report


@pytest.fixture
def gate(ontos, client, checker):
    return Gate(ontos, client, checker)


def outcome(report):
    """The verdict, the blocking rules that did not run, and the checks that are named as removed."""
    removed = [note.source for note in report.notes if note.kind is NoteKind.REMOVED]
    return report.verdict.value, [entry.check for entry in report.unchecked if entry.blocks], removed


CLOSED, OPEN, NAMED = ("failed", [LIGHT], []), ("passed", [], []), ("passed", [], [LIGHT])


def test_it_stays_closed_until_one_run_waives_it(gate):
    assert gate.run().verdict == "failed"
    gate.erase()
    assert [outcome(gate.run()) for _ in range(3)] == [CLOSED] * 3
    assert outcome(gate.run(overrides=(WAIVER,))) == ("warned", [], [])
    assert outcome(gate.run()) == OPEN


def test_a_new_version_opens_it(gate, ontos):
    gate.run()
    gate.erase()
    assert outcome(gate.run()) == CLOSED
    ontos.contract(gate.key)["version"] = "1.1.0"
    assert [outcome(gate.run()) for _ in range(2)] == [OPEN] * 2


def test_a_rule_that_is_put_back_judges_again_and_can_vanish_again(gate):
    gate.run()
    gate.erase()
    gate.run(overrides=(WAIVER,))
    gate.add_rule()
    assert outcome(gate.run()) == ("failed", [], [])
    gate.erase()
    assert outcome(gate.run()) == CLOSED
    gate.add_rule(rule="grams < 1000")
    assert outcome(gate.run()) == OPEN
    gate.erase()
    assert outcome(gate.run()) == NAMED


def test_a_failing_day_counts_although_a_later_one_passed_and_runs_broke(gate):
    gate.run(BAD, GOOD)
    gate.run(GOOD)
    gate.run(BAD, breaks=True)
    gate.erase()
    gate.run(GOOD, breaks=True)
    assert outcome(gate.run(BAD)) == CLOSED
    gate.run(GOOD, breaks=True)
    assert outcome(gate.run(GOOD)) == CLOSED


def test_clearing_the_failed_run_does_not_open_it(gate):
    gate.run(BAD, dag_run="monday")
    gate.erase()
    assert [outcome(gate.run(BAD, dag_run="monday")) for _ in range(2)] == [CLOSED] * 2


def test_a_failure_that_is_recorded_after_the_removal_was_named_still_closes_it(gate):
    gate.run(GOOD)
    plan = gate.plan
    slow = replace(gate.checker.run(plan, {"parcels": ROWS}, partitions=(BAD,)), run="slow")
    gate.erase()
    assert outcome(gate.run(GOOD)) == NAMED
    History(gate.store).record(Entry.of(plan, slow, TaskRef("daily", "slow", "run")))
    assert outcome(gate.run(BAD)) == CLOSED


def test_all_dags_of_an_environment_are_closed_and_opened_together(gate):
    gate.run(BAD)
    gate.erase()
    assert outcome(gate.run(BAD, dag="backfill", request={"schema": None})) == CLOSED
    assert outcome(gate.run(dag="scans", request={"schema": "scans"})) == OPEN
    assert outcome(gate.run(BAD, request={"environment": "dev"})) == OPEN
    gate.run(GOOD, dag="on_demand", overrides=(WAIVER,))
    assert [outcome(gate.run(BAD, dag=dag))[:2] for dag in ("daily", "backfill")] == [("passed", [])] * 2


@pytest.mark.parametrize(
    "lenient",
    [
        {"overrides": (Override("*", severity="warning", reason="This DAG only monitors"),)},
        {"policy": Policy(fail_on_unchecked=False)},
    ],
)
def test_a_lenient_dag_waives_it_for_no_other(gate, lenient):
    gate.run()
    gate.erase()
    assert gate.run(dag="monitor", **lenient).verdict == "warned"
    assert outcome(gate.run()) == CLOSED


def test_a_waiver_outlasts_the_summary_and_pruning(gate, monkeypatch):
    monkeypatch.setattr(summary, "RECENT", 1)
    monkeypatch.setattr(summary, "_MOST_UNSETTLED", 1)
    gate.run(BAD)
    gate.erase()
    gate.run(GOOD, overrides=(WAIVER,))
    assert [outcome(gate.run(GOOD)) for _ in range(4)] == [OPEN] * 4
    history = History(gate.store)
    pruning.forget(history, pruning.old_entries(history, datetime.now(timezone.utc), ()))
    assert (len(history.names("daily")), outcome(gate.run(GOOD))) == (3, OPEN)


def test_a_failure_that_a_tolerance_let_through_counts(gate):
    tolerant = (Override(LIGHT, tolerance=60, reason="Some are heavy"),)
    assert gate.run(overrides=tolerant).verdict == "warned"
    gate.erase()
    assert outcome(gate.run(overrides=tolerant)) == CLOSED


@pytest.mark.parametrize("is_failing", [False, True])
def test_any_other_removal_is_named_once_and_to_each_try_of_that_run(gate, is_failing):
    if is_failing:
        gate.erase()
        gate.add_rule(severity="warning")
    gate.run(BAD if is_failing else GOOD)
    gate.erase()
    gate.run(GOOD, breaks=True)
    first, again, later = gate.run(GOOD, dag_run="tuesday"), gate.run(GOOD, dag_run="tuesday"), gate.run(GOOD)
    assert [*map(outcome, (first, again, later))] == [NAMED, NAMED, OPEN]
    told, quiet = (alert_for("daily", gate.plan, report, {}, "") for report in (first, later))
    assert LIGHT in told.summary
    for wanted in ("change", ("warned", "failed", "broken"), ("failed",)):
        assert (is_due(told, wanted), is_due(quiet, wanted)) == (True, False)
    assert not is_due(told, ("broken",))


def test_a_shape_closes_it_when_its_assignment_goes_and_not_when_it_is_left_out(gate, ontos, checker):
    gate.erase()
    gate.rows = ROWS | {"recipient": ["A", "Bob"]}
    shapes = {"shape_files": [checker.file("shapes.ttl", SHAPES)]}
    assert gate.run(request=shapes).verdict == "failed"
    assert outcome(gate.run(task="without_shapes")) == OPEN
    gate.run(request=shapes)
    ontos.unlink("data_contract_schema", f"{gate.key}#parcels", f"{POST}Parcel")
    assert outcome(gate.run(request=shapes)) == ("failed", [SHORT], [])


@pytest.mark.parametrize("new_name", ["packages", None])
def test_renaming_or_deleting_the_schema_does_not_open_it(gate, ontos, new_name):
    whole = {"schema": None}
    gate.run(request=whole)
    gate.erase()
    schemas = ontos.contract(gate.key)["schema"]
    if new_name:
        schemas[0]["name"] = new_name
    else:
        del schemas[0]
    for _ in range(2):
        verdict, blocking, _ = outcome(gate.run(request=whole))
        assert (verdict, set(blocking)) == ("failed", {LIGHT})


def test_a_failing_rule_that_leaves_the_contracts_file_is_only_named(gate, checker):
    def run(**grams):
        contract = parcels(grams=grams) | {"apiVersion": "v3.1.0", "id": gate.key}
        return gate.run(request={"contract_files": [checker.file("c.yaml", yaml.safe_dump(contract))]})

    gate.erase()
    assert run(logicalTypeOptions={"maximum": 600}).verdict == "failed"
    assert outcome(run()) == ("passed", [], ["parcels.grams.maximum"])


def test_it_is_closed_even_if_the_earlier_plan_is_gone(gate):
    gate.run()
    shutil.rmtree(gate.store.location(f"plans/{gate.plan.id}"))
    gate.erase()
    assert outcome(gate.run()) == CLOSED


def test_a_history_that_cannot_be_read_stops_only_a_contract_in_ontos(gate, checker):
    gate.store.write("history/cli/20260101T000000000000-a-b.json", b"{")
    spec, plan = RunSpec("", "", EngineKind.LOCAL), checker.plan("- {name: t, properties: [{name: v, required: true}]}")
    assert with_removed_checks(spec, plan, History(gate.store)) == spec
    with pytest.raises(InputError, match=r"a-b\.json"):
        gate.run()


def test_a_usual_run_reads_no_plan_and_no_entry(gate):
    for dag in ("daily", "daily", "hourly"):
        gate.run(dag=dag)
    calls = Counter()

    class Counting(FolderStore):
        def location(self, path):
            calls[path.partition("/")[0]] += 1
            return super().location(path)

    spec, history = RunSpec("", "", EngineKind.LOCAL), History(Counting(gate.store.root))
    assert with_removed_checks(spec, gate.plan, history, TaskRef("daily", "next", "run")) == spec
    assert calls == {"history": 3, "summaries": 4}


@pytest.mark.parametrize("root", sorted(Path(__file__).parents[1].glob("compatibility/releases/*/store")))
def test_a_failure_that_a_release_recorded_counts(root):
    store, task = FolderStore(root), TaskRef("upgrade_daily", "next", "dq.run")
    (failed,) = [entry for entry in History(store).entries([task.dag_id]) if entry.verdict == "failed"]
    plan, spec = store.load_plan(failed.plan), RunSpec("", "", EngineKind.LOCAL)
    assert with_removed_checks(spec, plan, History(store), task) == spec
    (table,) = plan.tables
    own_rules = tuple(check for check in table.checks if check.sources and check.sources[-1].pointer is not None)
    unassigned = replace(plan, tables=(replace(table, classes=(), checks=own_rules),))
    found = with_removed_checks(spec, unassigned, History(store), task)
    assert [entry.check for entry in found.unchecked] == ["customers.email.pattern"]


def test_on_the_command_line(gate, ontos, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ONTOS_TOKEN", ontos.token)
    pq.write_table(pa.table(ROWS), tmp_path / "rows.parquet")
    (tmp_path / "waiver.yaml").write_text(f"- {{check: {LIGHT}, severity: warning, reason: Agreed}}")

    def check(*more):
        source = ["--ontos", ontos.url, "--ontos-contract", gate.key, "--schema", "parcels", "--allow-unreached"]
        table = ["--table", f"parcels={tmp_path / 'rows.parquet'}", "--store", gate.store.root, "--format", "json"]
        return main(["check", *source, *table, *more]), json.loads(capsys.readouterr().out)["verdict"]

    assert check() == (1, "failed")
    gate.erase()
    waive = ("--overrides", str(tmp_path / "waiver.yaml"))
    assert [check(), check(*waive), check()] == [(1, "failed"), (0, "warned"), (0, "passed")]
