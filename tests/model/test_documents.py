"""Stored plans and reports must open in every later release. Add a folder for a new format, and change none."""

import json
import subprocess
from pathlib import Path

import pytest

from airflow_provider_ontos_dq.model.codec import FormatError, Tagged, encode
from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.model.schedule import Schedule
from airflow_provider_ontos_dq.model.spec import RunSpec
from tests.environments import airflow_python

STORED = Path(__file__).parent / "stored/format-1"


def test_a_stored_plan_opens_whole_under_its_id():
    text = (STORED / "plan.json").read_text()
    assert json.loads(Plan.from_json(text).to_json()) == json.loads(text)


def test_the_stored_plan_has_every_released_kind_of_constraint():
    text = json.dumps(encode(Plan.from_json((STORED / "plan.json").read_text())))
    assert sum(f'"is": "{name}"' in text for name in Tagged.by_tag) == 29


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
    ids=["cut off", "newer", "no document", "another kind"],
)
def test_anything_else_is_refused(text, complaint):
    with pytest.raises(FormatError, match=complaint):
        Report.from_json(text)


def test_the_verdict_is_derived_and_not_trusted():
    stored = json.loads((STORED / "report.json").read_text())
    assert Report.from_json(json.dumps({**stored, "verdict": "passed"})).verdict == "broken"
    assert Report.from_json(json.dumps({**stored, "verdict": "passed", "results": []})).verdict == "broken"


@pytest.mark.parametrize(
    ("extra", "name"),
    [
        ({"every_nth_row": 10}, "every_nth_row"),
        ({"partitioning": {"calendar": "fiscal"}}, "partitioning.calendar"),
        ({"quarantine": {"orders": {"failing": "a", "mode": "append"}}}, "quarantine.orders.mode"),
    ],
    ids=["top", "nested", "in a mapping"],
)
def test_a_specification_with_an_unknown_field_is_refused(extra, name):
    spec = {"run": "r", "plan": "p", "route": "local", **extra}
    with pytest.raises(FormatError, match=f"field '{name}', which this release does not know"):
        RunSpec.from_json(json.dumps({"format": 1, **spec}))
    with pytest.raises(FormatError, match=f"field 'spec.{name}'"):
        Schedule.from_json(json.dumps({"format": 1, "spec": spec}))


def test_python_3_10_can_read_the_fields_of_every_stored_class():
    code = """
import dataclasses, importlib, pkgutil, typing
from airflow_provider_ontos_dq import history, model
for package in (history, model):
    for module in pkgutil.iter_modules(package.__path__, package.__name__ + "."):
        for value in vars(importlib.import_module(module.name)).values():
            if dataclasses.is_dataclass(value) and isinstance(value, type):
                print(value.__name__, len(typing.get_type_hints(value)))
"""
    done = subprocess.run([airflow_python("airflow211"), "-c", code], capture_output=True, text=True)
    assert (done.returncode, "Override 7" in done.stdout) == (0, True), done.stderr


@pytest.mark.parametrize(
    ("extra", "complaint"),
    [
        ({"policy": {"allow_empty": "false"}}, "policy.allow_empty holds text, where true or false is expected"),
        ({"policy": {"unique_in_table": {"t": 0}}}, "policy.unique_in_table holds an object"),
        ({"partitions": "2026-01-01"}, "partitions holds text, where a list is expected"),
        ({"versions": {"t": True}}, "versions holds true or false, where a whole number is expected"),
        ({"sampling": {"rows": None}}, "sampling.rows holds null"),
        ({"sampling": 5}, "sampling holds a whole number, where an object is expected"),
        ({"partitioning": {"grain": "week"}}, "partitioning.grain holds text, where one of hour, day, month"),
        ({"where": {"t": {"is": "RowCount"}}}, "where holds an object, where a kind of Expression is expected"),
    ],
)
def test_a_value_of_the_wrong_type_is_refused(extra, complaint):
    with pytest.raises(FormatError, match=complaint):
        RunSpec.from_json(json.dumps({"format": 3, "run": "r", "plan": "p", "route": "local", **extra}))


def test_a_report_whose_count_is_text_is_refused():
    text = (STORED / "report.json").read_text()
    report = Report.from_json(text).to_json().replace('"violations":0', '"violations":"0"')
    with pytest.raises(FormatError, match=r"results\.checks\.violations holds text"):
        Report.from_json(report)
