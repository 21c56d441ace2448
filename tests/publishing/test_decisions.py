"""History, alerts and catalogs say what the gate decided, which the verdict alone does not tell."""

from dataclasses import replace

import pytest

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.datahub.publish import publish_to_datahub
from airflow_provider_ontos_dq.decisions.ledger import Ledger
from airflow_provider_ontos_dq.history.entry import Entry, TaskRef
from airflow_provider_ontos_dq.history.index import History
from airflow_provider_ontos_dq.history.series import HistoryFilter
from airflow_provider_ontos_dq.model.decision import FailOn, Gate, GateSettings
from airflow_provider_ontos_dq.model.report import now
from airflow_provider_ontos_dq.openlineage import checked_datasets
from airflow_provider_ontos_dq.store.folder import FolderStore
from airflow_provider_ontos_dq.store.layout import run_folder
from airflow_provider_ontos_dq.workflow.alerts import alert_for, is_due, with_decisions
from airflow_provider_ontos_dq.workflow.deciding import decide, decide_and_record
from tests.doubles.ontos.fixtures import client, ontos
from tests.publishing.datahub import runs
from tests.publishing.datahub.conftest import datahub, oracle
from tests.publishing.datahub.test_slices import events_with
from tests.publishing.ontos_runs import report_of
from tests.publishing.slices import split, waived
from tests.publishing.test_ontos import GREEN, scene
from tests.publishing.test_openlineage import assertions_of

__all__ = ["client", "datahub", "ontos", "oracle", "scene"]

ONE, TWO, THREE = "2026-01-01", "2026-01-02", "2026-01-03"


class Dag:
    """Records, publishes and gates runs in the order of a DAG's tasks."""

    def __init__(self, scene, name="daily", **settings):
        self.scene, self.name, self.settings = scene, name, GateSettings(**settings)
        self.history, self.ledger = History(scene.store), Ledger(scene.store)
        scene.store.save_plan(scene.plan)

    def report(self, *days, bad=()):
        return report_of(self.scene.plan, *days, failing=[(day, "email") for day in bad])

    def check(self, report, rechecked=()):
        """Record and publish a report, as the tasks before the gate do."""
        self.last, self.rechecked = replace(report, started_at=now(), finished_at=now()), rechecked
        self.task = TaskRef(self.name, report.run, "dq.run")
        self.history.record(Entry.of(self.scene.plan, self.last, self.task, rechecked=rechecked))
        self.publish()

    def publish(self):
        self.scene.publish(self.last, task=self.task, rechecked=self.rechecked)

    def gate(self):
        """Decide on the last report, and return the alert."""
        store, plan, gate = self.scene.store, self.scene.plan, Gate(self.name, "dq.gate")
        decision = decide_and_record(store, plan, self.last, self.settings, gate, self.task.run_id, self.rechecked)
        self.publish()
        previous = self.history.previous_verdicts(self.name, self.last.run)
        return with_decisions(alert_for(self.name, plan, self.last, previous, "", self.rechecked), [decision])

    def run(self, *days, bad=(), rechecked=()):
        self.check(self.report(*rechecked, *days, bad=bad), rechecked)
        return self.gate()

    def release(self, reason="Known *gap*", **how):
        self.ledger.release(self.history.held_slices([self.name]), "ann", reason, **how)

    @property
    def line(self):
        (line,) = self.history.lines(HistoryFilter(), [self.name])
        return line

    @property
    def held(self):
        return [each.description for each in self.line.state.held]

    @property
    def loads(self):
        points, _ = self.history.trend_and_states(HistoryFilter(), 30, [self.name])
        return [[text for load in point.loads for text in load.sentences] for point in points]


def test_a_closed_gate_then_a_release_then_a_cleared_gate(scene):
    dag = Dag(scene)
    assert dag.run(ONE, bad=[ONE]).title == "Data quality in daily: failed; the load is held back"
    assert f"partition {ONE}; held back**" in scene.note
    assert (dag.held, dag.loads) == ([ONE], [["the load is held back"]])
    assert [each["state"] for each in dag.line.to_json()["held"]] == ["waiting"]

    dag.release()
    assert dag.held == [f"{ONE} (released by ann)"]
    assert dag.loads[0][1].startswith(f"customers, {ONE}: Released by ann on ")

    alert = dag.gate()
    said = f"the load may run, as customers, {ONE} was released by ann: Known *gap*"
    assert alert.title == f"Data quality in daily: failed; {said}"
    assert is_due(replace(alert, changes={}), "change")
    assert (dag.held, dag.loads) == ([], [[said]])
    (decision,) = dag.line.to_json()["decisions"]
    assert (decision["partitions"], decision["releases"][0]["who"]) == ([ONE], "ann")
    assert scene.note.startswith(f"**FAILED: 1 of 2 checks passed; partition {ONE}; slices released: 1**")
    assert f"{ONE}: Released by ann on " in scene.note
    assert "UTC: Known \\*gap\\*" in scene.note

    dag.run(TWO)
    assert "held back" not in scene.note


def test_the_history_command_says_what_each_gate_did(scene, capsys):
    dag = Dag(scene)
    dag.run(ONE, bad=[ONE])
    dag.release("Known")
    dag.gate()
    dag.run(TWO, bad=[TWO])
    capsys.readouterr()
    assert main(["history", "--store", scene.store.root]) == 0
    first, second, _, _, state = capsys.readouterr().out.splitlines()[2:]
    assert first.endswith(f"the load may run, as customers, {ONE} was released by ann: Known")
    assert second.endswith("the load is held back")
    assert state.endswith(f"{TWO}, held back")


def test_a_warning_that_closes_the_gate_stays_held(scene):
    dag = Dag(scene, fail_on=FailOn.WARN)
    dag.check(waived(dag.report(ONE, bad=[ONE])))
    assert dag.gate().title == "Data quality in daily: warned; the load is held back"
    assert "Held back: customers.email failed." in scene.note
    dag.run(TWO)
    assert [each.label for each in dag.line.state.held_back] == [ONE]
    assert f"Still held back: {ONE}" in scene.note


def test_a_failure_that_was_let_through_is_not_held_even_once_its_run_is_pruned(scene):
    dag = Dag(scene, fail_on=FailOn.NEVER)
    assert dag.run(ONE, bad=[ONE]).title.endswith('failed; the load may run, under fail_on="never"')
    scene.store.delete_folder(run_folder(dag.last.run))
    dag.run(TWO)
    assert (dag.held, dag.history.held_slices()) == ([], [])
    assert "held back" not in scene.note


def test_a_range_and_its_segments_load_in_part(scene):
    dag = Dag(scene, per_partition=True)
    dag.check(split(emea=dag.report(ONE, TWO), apac=dag.report(ONE, TWO, bad=[ONE, TWO])))
    alert = dag.gate()
    assert alert.title.endswith("the load may run in part")
    assert f"Held back: customers, {ONE}, region=apac; customers, {TWO}, region=apac" in alert.summary
    assert dag.held == [f"{TWO} (region=apac)", f"{ONE} (region=apac)"]
    assert "Segments held back: region=apac" in scene.note
    assert f"Still held back: {ONE}, region=apac" in scene.note


def test_an_old_day_that_is_checked_again_does_not_speak_for_today(scene):
    dag = Dag(scene, recheck=True)
    dag.run(ONE, bad=[ONE])
    alert = dag.run(TWO, bad=[ONE], rechecked=[ONE])
    assert (alert.title, alert.checks) == ("Data quality in daily: passed; the load may run", ())
    assert scene.note.startswith(f"**PASSED: 2 of 2 checks passed; partition {TWO}; other slices held back: 1**")
    assert (scene.scores, dag.line.state.verdict, dag.held) == (GREEN, "passed", [ONE])
    (dataset,) = checked_datasets(scene.plan, dag.last, {}, None, dag.ledger.decisions(dag.last.run))
    assert assertions_of(dataset)["customers.verdict"].actual == "passed"

    assert dag.run(THREE, bad=[ONE, THREE], rechecked=[ONE]).changes == {"customers": "passed"}
    alert = dag.run("2026-01-04", rechecked=[ONE, THREE])
    assert alert.offered == (f"customers, {ONE}", f"customers, {THREE}")
    assert (dag.held, "held back" in scene.note) == ([], False)


def test_a_value_that_is_checked_again_does_not_speak_for_the_runs_own(scene):
    dag = Dag(scene, recheck=True)
    dag.run("apac", bad=["apac"])
    dag.run("emea", bad=["apac"], rechecked=["apac"])
    assert scene.note.startswith("**PASSED: 2 of 2 checks passed; partition emea; other slices held back: 1**")
    assert (dag.line.state.verdict, dag.held) == ("passed", ["apac"])


def test_datahub_shows_the_runs_own_partition_last(datahub):
    plan = runs.customers()
    report = runs.report_of(plan, lambda _, day: "failed" if day == ONE else "passed", (ONE, TWO))
    publish_to_datahub(runs.client_of(datahub), plan, report, links={}, rechecked=[ONE])
    events = sorted(events_with(datahub, "verdict"), key=lambda event: event["timestampMillis"])
    assert [event["result"]["type"] for event in events] == ["FAILURE", "SUCCESS"]


def warning_on(*days):
    return lambda check, day: "failed" if day in days and check.severity == "warning" else "passed"


def catalogs_show(datahub, plan, report, *decisions):
    """Return for each table whether its verdict is a success in DataHub, which OpenLineage has to agree with."""
    published = publish_to_datahub(runs.client_of(datahub), plan, report, links={}, decisions=decisions)
    verdicts = {urn for urn, info in datahub.assertions().items() if info["description"] == "Data quality verdict"}
    newest = {each["asserteeUrn"]: each["result"] for each in datahub.events() if each["assertionUrn"] in verdicts}
    shown = [newest[each.dataset]["type"] == "SUCCESS" for each in published]
    datasets = zip(plan.tables, checked_datasets(plan, report, {}, None, decisions), strict=True)
    assert [assertions_of(dataset)[f"{table.schema}.verdict"].success for table, dataset in datasets] == shown
    return shown


def test_the_verdict_fails_in_the_catalogs_if_any_gate_holds_the_load(datahub):
    plan = runs.customers()
    report = runs.report_of(plan, warning_on(None))
    lenient, strict = (decide(plan, report, GateSettings(each)) for each in (FailOn.ERROR, FailOn.WARN))
    assert catalogs_show(datahub, plan, report, lenient) == [True]
    assert catalogs_show(datahub, plan, report, strict, lenient) == [False]
    (event,) = events_with(datahub, "verdict")
    assert event["result"]["nativeResults"]["gate"].endswith('fail_on="warn" holds it for its warnings.')


@pytest.mark.parametrize(("per_table", "shown"), [(False, [False, False]), (True, [False, True])])
def test_a_good_table_that_is_held_with_a_bad_one_is_no_success(datahub, per_table, shown):
    contracts = (runs.SALES / f"{name}.odcs.yaml" for name in ("customers", "orders"))
    plan = runs.plan_of(*contracts, shapes=[runs.SALES / "shapes.ttl"], environment="prod")
    report = runs.report_of(plan, lambda check, _: "failed" if check in plan.tables[0].checks else "passed")
    assert catalogs_show(datahub, plan, report, decide(plan, report, GateSettings(per_table=per_table))) == shown


@pytest.mark.parametrize("order", [(ONE, TWO), (TWO, ONE)])
def test_a_range_is_no_success_until_its_last_held_day_is_released(datahub, oracle, tmp_path, order):
    plan, store = runs.customers(), FolderStore(tmp_path)
    report, ledger = runs.report_of(plan, warning_on(ONE, TWO), (ONE, TWO, THREE)), Ledger(store)
    shown = catalogs_show(datahub, plan, report)
    for day in (None, *order):
        ledger.release([each for each in ledger.held() if each.slice.partition == day], "ann", "Known")
        decision = decide_and_record(store, plan, report, GateSettings(FailOn.WARN, True), Gate("daily"), "run")
        shown += catalogs_show(datahub, plan, report, decision)
    assert shown == [True, False, False, True]
    assert [event["result"]["type"] for event in events_with(datahub, "verdict")] == ["SUCCESS"] * 3
    assert oracle.faults(datahub.sent) == []


def test_bad_data_that_is_let_through_stays_a_failure_and_says_how(datahub):
    plan = runs.customers()
    report = runs.report_of(plan, lambda *_: "failed")
    assert catalogs_show(datahub, plan, report, decide(plan, report, GateSettings(FailOn.NEVER))) == [False]
    (event,) = events_with(datahub, "verdict")
    assert event["result"]["nativeResults"]["gate"].endswith('let through under fail_on="never".')


def test_a_held_load_past_500_assertions_raises_an_incident(datahub, monkeypatch):
    monkeypatch.setattr("airflow_provider_ontos_dq.datahub.health.MOST_ASSERTIONS", 0)
    datahub.most_assertions, plan, health = 0, runs.customers(), []
    report = runs.report_of(plan, warning_on(None))
    for fail_on in (FailOn.WARN, FailOn.ERROR):
        decisions = [decide(plan, report, GateSettings(fail_on))]
        publish_to_datahub(runs.client_of(datahub), plan, report, links={}, decisions=decisions, verdicts_only=True)
        health.append(datahub.is_healthy())
    assert health == [False, True]


def test_a_decision_that_is_published_during_another_run_is_not_undone_by_it(scene, ontos):
    """The gate's run is of an older day, so it adds no file to the status."""
    daily, backfill = Dag(scene), Dag(scene, "backfill", fail_on=FailOn.WARN)
    daily.run(TWO)
    backfill.check(waived(backfill.report(ONE, bad=[ONE])))
    ontos.before("PUT .*rich-texts", backfill.gate)
    daily.check(daily.report(THREE))
    assert f"partition {THREE}; other slices held back: 1" in scene.note


def test_a_day_that_passes_in_another_dag_is_shown_as_mended(scene):
    dag = Dag(scene)
    dag.run(ONE, bad=[ONE])
    Dag(scene, "backfill").run(ONE, TWO)
    assert dag.held == [f"{ONE} (mended)"]
    assert f"Still held back: {ONE} (mended)" in scene.note


@pytest.mark.parametrize("has_decision", [True, False])
def test_a_dismissal_shows_after_the_next_publish(scene, has_decision):
    dag = Dag(scene)
    dag.check(dag.report(ONE, bad=[ONE]))
    if has_decision:
        dag.gate()
    dag.run(TWO)
    assert (dag.held, f"Still held back: {ONE}" in scene.note) == ([ONE], True)
    assert [each.can_be_released for each in dag.history.held_slices()] == [has_decision]
    dag.release("Never coming", dismiss=True)
    dag.run(THREE)
    assert (dag.held, "held back" in scene.note) == ([], False)
    assert f"{ONE}: Dismissed by ann on " in scene.note
