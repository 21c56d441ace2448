"""Stored plans and reports must open in every later release. Add a folder for a new format, and change none."""

import json
from pathlib import Path

import pytest

from airflow_provider_ontos_dq.runner.codec import FormatError, Tagged, encode
from airflow_provider_ontos_dq.runner.plan import Plan
from airflow_provider_ontos_dq.runner.report import Report

STORED = Path(__file__).parent / "stored/format-1"


def test_a_stored_plan_opens_whole_under_its_id():
    text = (STORED / "plan.json").read_text()
    assert json.loads(Plan.from_json(text).to_json()) == json.loads(text)


def test_the_stored_plan_has_every_kind_of_constraint():
    text = json.dumps(encode(Plan.from_json((STORED / "plan.json").read_text())))
    unused = {name for name in Tagged.by_tag if f'"is": "{name}"' not in text}
    assert unused == {"Constraint", "Test", "TableTest", "Pair"}


def test_a_stored_report_opens_whole():
    text = (STORED / "report.json").read_text()
    assert json.loads(Report.from_json(text).to_json()) == json.loads(text)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ((STORED / "report.json").read_text()[:-40], "cut off"),
        ('{"format": 2}', "upgrade"),
        ("[]", "no format number"),
        ((STORED / "plan.json").read_text(), "not a valid report"),
    ],
    ids=range(4),
)
def test_anything_else_is_refused(text, complaint):
    with pytest.raises(FormatError, match=complaint):
        Report.from_json(text)


def test_the_verdict_is_derived_and_not_trusted():
    stored = json.loads((STORED / "report.json").read_text())
    assert Report.from_json(json.dumps({**stored, "verdict": "passed"})).verdict == "broken"
    assert Report.from_json(json.dumps({**stored, "verdict": "passed", "results": []})).verdict == "broken"
