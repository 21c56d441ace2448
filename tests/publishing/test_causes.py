"""An alert and a catalog get a cause's column, and neither its value nor the query for the failing rows."""

import json
from dataclasses import replace

from airflow_provider_ontos_dq.model.causes import Cause
from airflow_provider_ontos_dq.openlineage import checked_datasets
from airflow_provider_ontos_dq.workflow.alerts import alert_for
from tests.doubles.ontos.fixtures import client, ontos
from tests.publishing.datahub import runs
from tests.publishing.datahub.conftest import datahub
from tests.publishing.datahub.test_slices import bad_email
from tests.publishing.ontos_runs import plan_of, report_of
from tests.publishing.slices import with_findings
from tests.publishing.test_ontos import scene

__all__ = ["client", "datahub", "ontos", "scene"]


def with_cause(report):
    found = {"causes": (Cause("origin", "b7.json", 3, 4),), "query": "SELECT * FROM failing"}
    return with_findings(report, lambda check: replace(check, **found))


def assert_names_only_the_column(text):
    assert "Likely cause: see origin." in text
    assert "b7.json" not in text
    assert "FROM failing" not in text


def test_an_alert():
    plan = plan_of("sales")
    alert = alert_for("daily", plan, with_cause(report_of(plan, failing=["email"])), {}, "")
    for text in (alert.summary, alert.html, repr(alert)):
        assert_names_only_the_column(text)


def test_ontos(scene, ontos, tmp_path):
    scene.publish(with_cause(report_of(scene.plan, failing=["email"])))
    kept = [file.read_text() for file in tmp_path.glob("ontos/*/*.json")]
    assert_names_only_the_column(scene.note)
    assert_names_only_the_column(repr([scene.note, scene.items, ontos.knowledge.graph().serialize(), kept]))


def test_datahub(datahub):
    plan = runs.customers()
    runs.publish(datahub, plan, with_cause(runs.report_of(plan, bad_email)))
    assert_names_only_the_column(json.dumps(datahub.sent))


def test_openlineage():
    plan = plan_of("sales")
    assert_names_only_the_column(repr(checked_datasets(plan, with_cause(report_of(plan, failing=["email"])), {}, None)))
