"""A run that fails only because a blocking rule did not run looks failed everywhere, and the rule is named."""

from dataclasses import replace

import pytest

from airflow_provider_ontos_dq.history.entry import Entry
from airflow_provider_ontos_dq.history.series import HistoryFilter, series
from airflow_provider_ontos_dq.judging.checks import judge
from airflow_provider_ontos_dq.model.plan import Severity, Unchecked
from airflow_provider_ontos_dq.model.report import CheckResult
from airflow_provider_ontos_dq.model.spec import Policy
from airflow_provider_ontos_dq.model.verdicts import Status
from airflow_provider_ontos_dq.ontos.publishing.promotion import PromotionRefused, promote
from airflow_provider_ontos_dq.ontos.publishing.publish import publish_to_ontos
from airflow_provider_ontos_dq.openlineage import checked_datasets
from airflow_provider_ontos_dq.store.folder import FolderStore
from airflow_provider_ontos_dq.workflow.alerts import alert_for
from tests.doubles.datahub import DataHubDouble
from tests.doubles.ontos.fixtures import client, ontos
from tests.publishing.datahub.runs import publish
from tests.publishing.ontos_runs import EX, odcs, plan_of, report_of

__all__ = ["client", "ontos"]


def never_compiled(key):
    name = "customers.email.sparql.unchecked"
    entry = Unchecked("sh:sparql", "Shape", "Mend it.", key, "customers", f"{EX}email")
    plan = plan_of(key, unchecked=[replace(entry, severity=Severity.ERROR, check=name)])
    return plan, report_of(plan), name


def not_judged(key):
    plan = plan_of(key)
    report, (table,) = report_of(plan), plan.tables
    checks = report.results[0].checks[0], replace(CheckResult.of(table.checks[1], Status.UNCHECKED), blocks=True)
    verdict, reason = judge(table, 100, checks, (), Policy())
    result = replace(report.results[0], checks=checks, verdict=verdict, reason=reason)
    return plan, replace(report, results=(result,)), "customers.email"


@pytest.fixture(params=[never_compiled, not_judged])
def run(request, ontos):
    return request.param(ontos.add_contract(odcs(status="approved")))


def test_in_ontos(ontos, client, run, tmp_path):
    plan, report, name = run
    key = plan.contracts[0].id
    publish_to_ontos(client, FolderStore(tmp_path), plan, report, links={})
    (note,) = ontos.notes(key)
    assert note["short_description"].startswith("FAILED")
    assert name in note["content_markdown"]
    assert {item["score_percent"] for item in ontos.quality_items(key)} == {0}
    assert ["Failed" in str(ontos.verdicts(EX + each)) for each in ("Customer", "email", "id")] == [True, True, False]


def test_in_promotion(client, run):
    plan, report, name = run
    with pytest.raises(PromotionRefused, match=f"is failed.*{name}"):
        promote(client, plan, report)


def test_in_datahub(run):
    plan, report, name = run
    with DataHubDouble() as datahub:
        publish(datahub, plan, report)
    (verdict,) = [event["result"] for event in datahub.events() if "verdict" in event["result"]["nativeResults"]]
    assert (verdict["type"], verdict["nativeResults"]["blocking rules that did not run"]) == ("FAILURE", name)
    assert not datahub.is_healthy()


def test_in_openlineage(run):
    plan, report, name = run
    (dataset,) = checked_datasets(plan, report, {}, None)
    found = dataset.inputFacets["dataQualityAssertions"].assertions
    bad = {each.name: (each.status, each.severity) for each in found if not each.success}
    assert bad == {"customers.verdict": ("fail", "error"), name: ("error", "error")}


def test_in_the_history(run):
    plan, report, name = run
    entry = Entry.of(plan, report)
    scopes = (HistoryFilter(property_iri=iri) for iri in (None, f"{EX}email", f"{EX}id"))
    assert [series([entry], scope, lambda _: plan)[0].verdict for scope in scopes] == ["failed", "failed", "passed"]
    assert name in entry.tables[0].reason


def test_in_the_alert(run):
    plan, report, name = run
    alert = alert_for("daily", plan, report, {}, "")
    assert (alert.verdict, name in alert.summary, "warning" in alert.summary) == ("failed", True, False)
