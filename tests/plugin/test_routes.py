import re
from dataclasses import replace

import pytest

from airflow_provider_ontos_dq.history.contents import entry_path
from airflow_provider_ontos_dq.history.entry import TaskRef
from airflow_provider_ontos_dq.history.index import History
from airflow_provider_ontos_dq.store.layout import page_path, report_path

from .conftest import ODD_RUN_ID

CUSTOMER = "https://example.com/sales#Customer"
PAGES = ["", "history", "report", "api/latest", "api/history"]
HELD = ["held", "api/held"]
RULES = ["rules", "run", "models", "model", "model/before"]
PAYROLL = {"dag_id": "payroll", "run_id": ODD_RUN_ID}
GOOD = {"dag_id": "sales", "run_id": "manual__2026-01-01"}
BAD = {"dag_id": "sales", "run_id": "manual__2026-01-02"}


def verdict_of(answer):
    assert answer.status_code == 200, answer.text
    return re.search("<title>(\\w+)", answer.text)[1].lower()


def run_of(site, name):
    return site.runs[name].xcom("dq.run")["run"]


class TestAccess:
    def test_these_are_all_the_routes(self, airflow):
        from airflow_provider_ontos_dq.plugin.app import app

        assert {(route.path, *route.methods) for route in app.routes} == {
            (f"/{page}", "GET") for page in (*PAGES, *HELD, *RULES, "report/version")
        } | {(f"/api/{action}", "POST") for action in ("release", "model/review", "model/save", "model/undo")}

    def test_a_tab_learns_only_of_a_dag_run_that_its_reader_may_see(self, site):
        answers = [site.server.get("report/version", user, **PAYROLL) for user in (None, "sales", "lister", "admin")]
        assert [answer.status_code for answer in answers] == [401, 403, 403, 200]

    @pytest.mark.parametrize("page", PAGES)
    def test_a_route_needs_a_login_and_the_right_to_read_the_dags_runs(self, site, page):
        answers = {user: site.server.get(page, user, **PAYROLL) for user in (None, "sales", "lister", "admin")}
        assert [answer.status_code for answer in answers.values()] == [401, 403, 403, 200]
        assert ["payroll" in answer.text for answer in answers.values()] == [False, False, False, True]
        assert answers["admin"].headers["Cache-Control"] == "no-store"
        assert site.server.get(page, None).status_code == 401
        assert site.server.get(page, "sales", **GOOD).status_code == 200

    @pytest.mark.parametrize("page", [page for page in (*PAGES, *HELD) if page != "report"])
    def test_a_list_has_only_the_callers_dags(self, site, page):
        def dags(user):
            text = site.server.get(page, user).text
            return set(re.findall(r'dag_id(?:=|": ")(\w+)', text))

        assert [dags(user) for user in ("admin", "sales", "lister")] == [{"sales", "payroll"}, {"sales"}, set()]

    @pytest.mark.parametrize("dag_id", ["~", "", "unknown", "sales/../dag-payroll"])
    def test_only_a_dag_that_airflow_knows_can_be_named(self, site, dag_id):
        assert site.server.get("api/latest", dag_id=dag_id).status_code == 403

    def test_a_report_is_served_only_under_its_own_dag_run(self, site):
        for run in (run_of(site, "payroll"), run_of(site, "bad"), f"../runs/{run_of(site, 'payroll')}"):
            assert site.server.get("report", "sales", run=run, **GOOD).status_code == 404
        assert "No result for this DAG run" in site.server.get("report", "sales", **PAYROLL | {"dag_id": "sales"}).text

    def test_runs_of_the_command_line_and_of_deleted_dags_are_shown_to_nobody(self, site):
        history = History(site.world.store)
        (entry,) = history.entries(["payroll"])
        strays = [replace(entry, run="cli", task=None), replace(entry, run="old", task=TaskRef("deleted", "1", "run"))]
        for stray in strays:
            history.record(stray)
        runs = {each["run"] for each in site.server.get("api/history").json()["runs"]}
        assert (entry.run in runs, runs & {"cli", "old"}) == (True, set())


class TestJson:
    def test_latest_results_by_contract_class_and_dag_run(self, site):
        def latest(**query):
            results = site.server.get("api/latest", **query).json()["results"]
            return [(each["table"], each["verdict"]) for each in results]

        assert latest(contract="Orders") == [("main.sales.orders", "failed")]
        assert latest(**{"class": CUSTOMER}) == [("main.sales.customers", "failed")]
        assert latest(schema="orders", **GOOD) == [("main.sales.orders", "passed")]
        assert latest(environment="dev") == []

    def test_a_result_says_what_failed_and_holds_no_sample(self, site):
        answer = site.server.get("api/latest", contract="hr")
        (result,) = answer.json()["results"]
        assert (result["rows"], result["violations"], result["task"]["run_id"]) == (2, 1, ODD_RUN_ID)
        assert [each["name"].rpartition(".")[2] for each in result["not_passed"]] == ["maxLength"]
        assert "Sample" not in answer.text

    def test_the_history_of_a_class(self, site):
        runs = site.server.get("api/history", **{"class": "Customer"}).json()["runs"]
        assert [(run["verdict"], len(run["newly_failing"])) for run in runs] == [("passed", 0)] * 2 + [("failed", 1)]
        (latest,) = site.server.get("api/latest", contract="Customers").json()["results"]
        assert latest["since"] == runs[-1]["started_at"]

    def test_the_oldest_run_of_an_answer_is_compared_with_the_one_before_it(self, site):
        (run,) = site.server.get("api/history", limit=1, **{"class": "Customer"}).json()["runs"]
        assert len(run["newly_failing"]) == 1

    def test_an_answer_says_where_the_limit_cut_it_short(self, site):
        answers = [site.server.get("api/history", limit=limit).json() for limit in (2, 4)]
        assert [answer["cut_short"] for answer in answers] == [["sales"], []]

    @pytest.mark.parametrize("query", [{"contarct": "Orders"}, {"store": "elsewhere"}, {"limit": 0}])
    def test_an_unknown_parameter_is_refused(self, site, query):
        assert site.server.get("api/latest", **query).status_code == 422


class TestReport:
    def test_a_cleared_run_shows_its_new_verdict_and_marks_the_old_one(self, site):
        assert verdict_of(site.server.get("report", **BAD)) == "failed"
        old = site.server.get("api/history", **BAD).json()["runs"][0]["run"]
        answer = site.server.get("report", run=old, **BAD)
        assert (verdict_of(answer), "no longer counts" in answer.text) == ("passed", True)

    def test_a_run_with_no_result_does_not_look_good(self, site):
        assert "does not mean that the data is good" in site.server.get("report", **BAD | {"run_id": "other"}).text

    def test_html_in_the_store_is_never_served(self, site):
        site.world.store.write(page_path(run_of(site, "good")), b"<title>Planted</title>")
        assert verdict_of(site.server.get("report", **GOOD)) == "passed"

    def test_a_missing_report_and_a_damaged_index_are_errors(self, site):
        store, path = site.world.store, report_path(run_of(site, "bad"))
        kept = store.read(path)
        damaged = entry_path(History(store).entries(["sales"])[-1]).replace(".json", "0.json")
        try:
            store.delete(path)
            answer = site.server.get("report", **BAD)
            assert (answer.status_code, "The verdict was failed" in answer.text) == (404, True)
            store.write(damaged, b"{")
            answer = site.server.get("api/latest")
            assert (answer.status_code, "no verdict is known" in answer.text) == (503, True)
        finally:
            store.write(path, kept)
            store.delete(damaged)

    def test_the_failed_gate_links_to_its_report(self, site):
        assert site.runs["payroll"].states["dq.gate"] == "failed"
        links = site.server.call(f"/api/v2/dags/payroll/dagRuns/{ODD_RUN_ID}/taskInstances/dq.gate/links").json()
        path = links["extra_links"]["Data quality report"].removeprefix("/airflow")
        assert verdict_of(site.server.call(path)) == "failed"


def test_the_rest_api_checks_the_on_demand_form(site):
    def trigger(**form):
        body = {"logical_date": None, "conf": {"contract": "Orders", **form}}
        return site.server.call("/api/v2/dags/ontos_dq_on_demand/dagRuns", method="POST", json=body).status_code

    assert trigger(partition="2026-01-01") == 200
    assert [trigger(environment="test"), trigger(whole_tables="yes"), trigger(first_day="soon")] == [400] * 3
