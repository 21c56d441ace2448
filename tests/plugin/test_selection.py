import itertools

import pytest
from fastapi.testclient import TestClient

from airflow_provider_ontos_dq.history.entry import Entry, TableEntry, TaskRef
from airflow_provider_ontos_dq.history.index import History
from airflow_provider_ontos_dq.history.series import HistoryFilter
from airflow_provider_ontos_dq.model.verdicts import Verdict
from airflow_provider_ontos_dq.plugin.app import lines_among, nearest
from airflow_provider_ontos_dq.store.folder import FolderStore

_seconds = itertools.count()


def entry(verdict, task="dq.run", *, dag="daily", run="run", index=-1, day="2026-01-01"):
    verdict, second = Verdict(verdict), next(_seconds)
    table = TableEntry("c", "C", "orders", "main.orders", (), "rules", verdict, checks=1, rows=1)
    started, task = f"2026-01-05T00:00:{second:02}+00:00", TaskRef(dag, run, task, index)
    return Entry(f"r{second}", "plan", started, verdict, 100, (table,), partitions={day: verdict}, task=task)


def test_a_dag_runs_own_results_keep_dags_apart_and_name_what_is_held_back(tmp_path):
    entries = [entry("failed", index=0), entry("warned", index=1, day="2026-01-02"), entry("passed", dag="on_demand")]
    found = [line.to_json() for line in lines_among(History(FolderStore(tmp_path)), entries, HistoryFilter())]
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


@pytest.mark.parametrize("page", ["", "history", "api/latest", "api/history", "report?dag_id=a&run_id=b"])
def test_a_store_that_does_not_exist_is_not_taken_for_an_empty_one(airflow, monkeypatch, tmp_path, page):
    from airflow_provider_ontos_dq.plugin.app import Caller, app

    monkeypatch.setenv("AIRFLOW__ONTOS_DQ__STORE", str(tmp_path / "store"))
    monkeypatch.setitem(app.dependency_overrides, Caller, Anybody)
    answer = TestClient(app).get(f"/{page}")
    assert (answer.status_code, "does not exist" in answer.text) == (503, True)
    (tmp_path / "store").mkdir()
    assert TestClient(app).get(f"/{page}").status_code == 200
