import itertools
import re

import pytest
from fastapi.testclient import TestClient

from airflow_provider_ontos_dq.history.entry import Entry, TableEntry, TaskRef
from airflow_provider_ontos_dq.history.index import History
from airflow_provider_ontos_dq.history.series import HistoryFilter
from airflow_provider_ontos_dq.model.decision import Gate, GateSettings
from airflow_provider_ontos_dq.model.measures import Expected, Unit
from airflow_provider_ontos_dq.model.verdicts import Status, Verdict
from airflow_provider_ontos_dq.plugin.app import nearest
from airflow_provider_ontos_dq.plugin.reader import lines_among
from airflow_provider_ontos_dq.store.folder import FolderStore
from airflow_provider_ontos_dq.workflow.deciding import decide_and_record
from tests.history.recording import Recorder
from tests.reporting.made_up import AMOUNT, EMAIL, TIER, sales_plan

_seconds = itertools.count()


def entry(verdict, task="dq.run", *, dag="daily", run="run", index=-1, day="2026-01-01"):
    verdict, second = Verdict(verdict), next(_seconds)
    table = TableEntry("c", "C", "orders", "main.orders", (), "rules", verdict, checks=1, rows=1)
    started, task = f"2026-01-05T00:00:{second:02}+00:00", TaskRef(dag, run, task, index)
    return Entry(f"r{second}", "plan", started, verdict, 100, (table,), partitions={day: verdict}, task=task)


def test_a_dag_runs_own_results_keep_dags_apart_and_name_what_is_held_back(tmp_path):
    entries = [entry("failed", index=0), entry("warned", index=1, day="2026-01-02"), entry("passed", dag="on_demand")]
    history = History(FolderStore(tmp_path))
    for each in entries:
        history.record(each)
    found = [line.to_json() for line in lines_among(history, entries, HistoryFilter())]
    assert [(each["verdict"], [held["partition"] for held in each["held_back"]]) for each in found] == [
        ("warned", ["2026-01-01"]),
        ("passed", []),
    ]


def test_a_tasks_button_opens_the_report_of_its_own_group():
    current = [entry("failed"), entry("warned", "other.run"), entry("passed", index=1), entry("passed", "run")]
    assert nearest(current, "other.gate", -1) is current[1]
    assert nearest(current, "dq.gate", 1) is current[2]
    assert nearest(current, "gate", -1) is current[3]
    assert nearest(current, "elsewhere.gate", -1) is nearest(current, "", -1) is current[0]


class Anybody:
    def readable(self, dag_ids):
        return list(dag_ids)

    editable = readable


@pytest.mark.parametrize("page", ["", "history", "held", "api/latest", "api/history", "report?dag_id=a&run_id=b"])
def test_a_store_that_does_not_exist_is_not_taken_for_an_empty_one(airflow, monkeypatch, tmp_path, page):
    from airflow_provider_ontos_dq.plugin.app import Caller, app

    monkeypatch.setenv("AIRFLOW__ONTOS_DQ__STORE", str(tmp_path / "store"))
    monkeypatch.setitem(app.dependency_overrides, Caller, Anybody)
    answer = TestClient(app).get(f"/{page}")
    assert (answer.status_code, "does not exist" in answer.text) == (503, True)
    (tmp_path / "store").mkdir()
    assert TestClient(app).get(f"/{page}").status_code == 200


@pytest.fixture
def client(airflow, monkeypatch):
    from airflow_provider_ontos_dq.plugin.app import Caller, app

    monkeypatch.setitem(app.dependency_overrides, Caller, Anybody)
    return TestClient(app, headers={"Accept": "text/html"})


def test_several_stores_are_shown_together(client, monkeypatch, tmp_path):
    roots = [tmp_path / "one, with a comma", tmp_path / "two", tmp_path / "unused"]
    Recorder(roots[0]).add(dag="first", dag_run="a", page=True)
    Recorder(roots[1]).add(OSError("Gone"), dag="second", dag_run="b", page=True)
    monkeypatch.setenv("AIRFLOW__ONTOS_DQ__STORE", ", ".join(map(str, roots)))
    results = client.get("/api/latest", params={"schema": "orders"}).json()["results"]
    assert [(each["dag_id"], each["verdict"]) for each in results] == [("second", "broken"), ("first", "passed")]
    assert len(client.get("/api/history").json()["runs"]) == 2
    assert "<title>Passed" in client.get("/report?dag_id=first&run_id=a").text
    assert "<title>Broken" in client.get("/report?dag_id=second&run_id=b").text
    assert f"The store {roots[2]} does not exist" in client.get("/").text

    monkeypatch.setenv("AIRFLOW__ONTOS_DQ__STORE_CONN_ID", "a,b")
    assert "store_conn_id has 2 entries and store has 3" in client.get("/").text


def test_a_reports_address_with_no_run_gets_a_page(client):
    answer = client.get("/report?dag_id=sales")
    assert (answer.status_code, "run_id: Field required. To see a report" in answer.text) == (422, True)


def first_row(answer):
    assert answer.status_code == 200, answer.text
    return " ".join(re.sub("<[^>]+>", " ", answer.text.split("<tbody>")[1].split("</tr>")[0]).split())


def test_each_row_is_about_what_was_asked_for(client, monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW__ONTOS_DQ__STORE", str(tmp_path))
    recorder = Recorder(tmp_path)
    recorder.add(partitions={"2025-12-01": {EMAIL: 2}, "2025-12-02": {}}, dag="range")
    row = first_row(client.get("/?dag_id=range&schema=customers"))
    assert re.fullmatch("passed .* 2025-12-02 .* The run of 2 partitions: failed 9.*", row), row

    recorder.add({EMAIL: 2}, dag="daily")
    other, own = (first_row(client.get(f"/history?dag_id=daily&check={name}")) for name in (TIER, EMAIL))
    assert (other.split()[0], "It passed" in other, EMAIL in other) == ("passed", True, False)
    assert (own.split()[0], f"{EMAIL} 2 rows" in own) == ("failed", True)

    measured = {"status": Status.FAILED, "measured": 72_000, "expected": Expected(0, 43_200, unit=Unit.SECONDS)}
    recorder.add({EMAIL: measured}, dag="late")
    assert "20 h (expected at most 12 h)" in first_row(client.get("/?dag_id=late&schema=customers"))


def test_a_table_that_is_held_for_another_says_so_and_those_let_through_are_named(client, monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW__ONTOS_DQ__STORE", str(tmp_path))
    recorder = Recorder(tmp_path)
    for dag_id, per_table in (("together", False), ("apart", True)):
        report, settings = (
            recorder.add({AMOUNT: 2}, dag=dag_id, dag_run="a", page=True),
            GateSettings(per_table=per_table),
        )
        decide_and_record(recorder.store, sales_plan(), report, settings, Gate(dag_id, "dq.gate"), "a")
    row = first_row(client.get("/?dag_id=together&schema=customers"))
    assert re.match("passed .* Held back. It is held with orders.", row), row
    assert "Held back" not in first_row(client.get("/?dag_id=apart&schema=customers"))
    assert "<b>dq.gate</b>: main.sales.customers</p>" in client.get("/report?dag_id=apart&run_id=a").text
