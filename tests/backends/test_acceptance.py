import time
from dataclasses import replace

import pytest

from airflow_provider_ontos_dq.backends.base import JobHandle, JobState, Phase
from airflow_provider_ontos_dq.backends.engines import Local
from airflow_provider_ontos_dq.backends.local import LocalBackend
from airflow_provider_ontos_dq.model.plan import Unchecked
from airflow_provider_ontos_dq.model.verdicts import Status, Verdict
from airflow_provider_ontos_dq.store.folder import FolderStore
from tests.backends.sample import BAD_DAY, GOOD_DAY, PLAN, green_report, put_plan

DAYS = (GOOD_DAY, BAD_DAY)
STARTED = time.time()
GREEN = green_report("run-1", DAYS)
FIRST, SECOND = GREEN.results


def collect(folder, text, phase=Phase.SUCCEEDED, plan=PLAN):
    store = FolderStore(folder)
    put_plan(store, plan)
    if text is not None:
        store.write("runs/run-1/report.json", text.encode())
    handle = JobHandle("run-1", "host", plan.id, DAYS, deadline=0)
    return LocalBackend(Local(), store).collect(handle, JobState(phase, started=STARTED))


def green(**changes):
    return replace(GREEN, **changes).to_json()


def with_second(**changes):
    return green(results=(FIRST, replace(SECOND, **changes)))


@pytest.mark.parametrize("results", [GREEN.results, (replace(FIRST, partition=None),)], ids=["by day", "whole"])
def test_a_whole_report_is_accepted(tmp_path, results):
    assert collect(tmp_path, green(results=results)) == replace(GREEN, results=results)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (None, "There is no file"),
        ("", "cut off"),
        (green()[:-20], "cut off"),
        ('{"verdict": "passed"}', "not a report"),
        (green().replace('"format": 1', '"format": 2'), "upgrade"),
        (green(run="run-2"), "another run"),
        (green(plan="other"), "another plan"),
        (green(finished_at="2001-01-01T00:00:00+00:00"), "stale"),
        (green(finished_at="soon"), "stale"),
        (green_report("run-1").to_json(), "other partitions"),
        (green_report("run-1", (GOOD_DAY,)).to_json(), "other partitions"),
        (green(results=()), "no result for the table main.sales.customers"),
        (green(results=(FIRST,)), "each partition"),
        (with_second(partition=None), "each partition"),
        (with_second(checks=SECOND.checks[:1]), "no result for the checks customers.id.unique"),
        (with_second(checks=tuple(replace(c, status=Status.FAILED) for c in SECOND.checks)), "do not bear out"),
        (green(results=(FIRST, SECOND, replace(FIRST, schema="orders"))), "sales/orders, which is not in the plan"),
    ],
    ids=lambda value: value if value and len(value) < 50 else "",
)
def test_any_other_report_is_broken_and_kept(tmp_path, text, reason):
    report = collect(tmp_path, text)
    assert report.partition_verdicts == dict.fromkeys(DAYS, Verdict.BROKEN)
    assert reason in report.error
    assert FolderStore(tmp_path).load_report(report.run) == report
    assert text is None or (tmp_path / "runs/run-1/report.json").read_text() == text


def test_a_report_may_not_drop_what_was_unchecked(tmp_path):
    plan = replace(PLAN, unchecked=(Unchecked("sh:sparql", "shape", "SPARQL", "sales", "customers"),))
    assert "unchecked" in collect(tmp_path, green(plan=plan.id), plan=plan).error


@pytest.mark.parametrize("phase", [phase for phase in Phase if phase is not Phase.SUCCEEDED])
def test_a_green_report_counts_only_after_success(tmp_path, phase):
    assert collect(tmp_path, green(), phase).verdict is Verdict.BROKEN
