"""What DataHub gets for segments, filters, changed rows, overrides and long backfills."""

from airflow_provider_ontos_dq.datahub import events
from airflow_provider_ontos_dq.model.changes import Changes
from tests.publishing.slices import split, undecided, waived, with_fields
from tests.reporting.made_up import EMAIL, days

from .runs import customers, publish, report_of

DAY = "2026-01-02"


def bad_email(check, _):
    return "failed" if check.name == EMAIL else "passed"


def events_with(datahub, key, value=None):
    found = (event for event in datahub.events() if key in event["result"]["nativeResults"])
    return [event for event in found if value in (None, event["result"]["nativeResults"][key])]


def test_each_segment_has_its_event_and_the_bad_one_is_shown(datahub, oracle):
    plan = customers()
    publish(datahub, plan, split(apac=report_of(plan, bad_email, (DAY,)), emea=report_of(plan, partitions=(DAY,))))
    for found in (events_with(datahub, "check", EMAIL), events_with(datahub, "verdict")):
        assert [(event["partitionSpec"], event["result"]["type"]) for event in found] == [
            ({"type": "QUERY", "partition": f"{DAY}, region=emea"}, "SUCCESS"),
            ({"type": "QUERY", "partition": f"{DAY}, region=apac"}, "FAILURE"),
        ]
    assert oracle.faults(datahub.sent) == []


def test_a_result_on_some_rows_is_not_called_that_of_the_table(datahub):
    plan, changes = customers(), Changes(since=4, until=7, total_rows=9000)
    publish(datahub, plan, with_fields(report_of(plan), where="NOT deleted", left_out=3, changes=changes))
    label = "rows changed since version 4 where NOT deleted"
    assert {(*event["partitionSpec"].values(),) for event in datahub.events()} == {("QUERY", label)}
    facts = events_with(datahub, "verdict")[0]["result"]["nativeResults"]
    assert (facts["rows left out"], facts["rows, changed or not"]) == ("3", "9000")


def test_a_waived_failure_shows_its_override_and_the_result_without_it(datahub, oracle):
    plan = customers()
    publish(datahub, plan, waived(report_of(plan, bad_email)))
    (check,), (verdict,) = events_with(datahub, "check", EMAIL), events_with(datahub, "verdict")
    assert (check["result"]["type"], check["result"]["severity"]) == ("FAILURE", "MEDIUM")
    assert check["result"]["nativeResults"]["override"].startswith("Without its override: failed. Overridden with")
    facts = verdict["result"]["nativeResults"]
    assert (facts["verdict"], facts["verdict without overrides"], facts["waived"]) == ("warned", "failed", EMAIL)
    assert "old.check has expired" in facts["overrides"]
    assert oracle.faults(datahub.sent) == []


def test_a_check_with_nothing_to_judge_by_gets_no_result(datahub):
    plan = customers()
    publish(datahub, plan, undecided(report_of(plan, bad_email)))
    assert events_with(datahub, "check", EMAIL) == []
    assert events_with(datahub, "verdict")[0]["result"]["nativeResults"]["not checked"] == EMAIL


def test_a_long_backfill_sends_every_verdict_and_failure_but_only_the_newest_passes(datahub, monkeypatch):
    monkeypatch.setattr(events, "_MOST_SLICES", 2)
    plan, names = customers(), tuple(days(5))
    publish(datahub, plan, report_of(plan, lambda check, day: bad_email(check, day) if day == DAY else "passed", names))
    assert len(events_with(datahub, "verdict")) == 5
    assert [each["partitionSpec"]["partition"] for each in events_with(datahub, "check", EMAIL)] == [*names[3:], DAY]
