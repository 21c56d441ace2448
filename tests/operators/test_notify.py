"""Alerts through Airflow's own SMTP and Slack notifiers, to servers on loopback."""

import re

import pytest
import yaml
from airflow.providers.slack.notifications.slack import SlackNotifier
from airflow.providers.smtp.notifications.smtp import SmtpNotifier

from airflow_provider_ontos_dq import Partitioning
from tests.doubles.messaging import mails, slack
from tests.world import BAD_DAY, GOOD_DAY, SALES, Step, new_dag

__all__ = ["mails", "slack"]

TEAM = [
    {"username": "ann@example.com", "role": "Data Owner"},
    {"username": "left@example.com", "role": "owner", "dateOut": "2020-01-01"},
    {"username": "bob@example.com", "role": "Analyst"},
]


def to_slack(channel="#dq"):
    return SlackNotifier(channel=channel, text="{{ dq.summary }}")


def test_an_alert_names_checks_counts_owners_and_the_report_but_no_row(world, slack, mails, tmp_path):
    contract = yaml.safe_load((SALES / "customers.odcs.yaml").read_text()) | {"team": TEAM}
    (tmp_path / "owned.yaml").write_text(yaml.safe_dump(contract))
    mail = SmtpNotifier(
        from_email="a@example.com", to="b@example.com", subject="{{ dq.title }}", html_content="{{ dq.html }}"
    )
    odd = "<!channel> {{ 7 * 7 }} <script>"
    world.findings = {odd: "failed"}
    choice = {"contract_files": [tmp_path / "owned.yaml"], "partition": "{% raw %}" + odd + "{% endraw %}"}
    run = world.run(files=True, notify=[to_slack(), mail], partitioning=Partitioning(("tier",)), **choice)

    (failed,) = [check for check in world.report(run).results[0].checks if check.samples]
    ((text,), (message,)) = slack, mails
    assert message["subject"] == f"Data quality in {run.dag.dag_id}, dq: failed; the load is held back"
    assert message["subject"] == text.splitlines()[0]
    page = message.get_body().get_content()
    for body in (text, page):
        assert f"{failed.name} failed on 3 of 40 rows" in body
        assert "Owners: ann@example.com" in body
        assert "{{ 7 * 7 }}" in body
        assert f"/dags/{run.dag.dag_id}/runs/" in body
        assert not [word for word in ("A sampled value", "left@", "bob@", "<!channel", "<script") if word in body]
    assert (run.state, run.states["load"], run.states["dq.notify"]) == ("failed", "upstream_failed", "success")


def test_a_failing_notifier_stops_neither_the_load_nor_the_other_notifiers(world, slack):
    world.findings = {GOOD_DAY: "warned"}
    run = world.run(files=True, notify=[to_slack("#absent"), to_slack()])
    assert (run.state, run.states["load"], len(slack)) == ("success", "success", 1)
    assert "not sent by SlackNotifier" in run.errors["dq.notify"]


def test_on_change_tells_the_first_failure_and_the_recovery(world, slack):
    world.findings = dict.fromkeys([BAD_DAY, "2026-01-03"], "failed")
    dag, counts = world.gated(files=True, notify=to_slack(), notify_on="change"), []
    for day in (GOOD_DAY, BAD_DAY, "2026-01-03"):
        run = world.airflow.run(dag, day)
        counts.append(len(slack))
    world.findings = {}
    run.clear("dq.run").finish()
    assert counts == [0, 1, 1]
    assert [re.search("Changed: (.*)", text)[1] for text in slack] == [
        "customers from passed to failed",
        "customers from failed to passed",
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"contracts": ["Absent"]}, "broken; the load is held back\n- The task dq.compile failed"),
        ({"overrides": "absent.yaml"}, "broken; the load is held back\n- Cannot read absent.yaml"),
        ({"datahub_conn_id": "absent"}, "passed; the load is held back\n- The load is held"),
        ({"ingest": RuntimeError("no files")}, None),
    ],
    ids=["compile", "run", "publisher", "ingest"],
)
def test_a_run_that_breaks_before_the_gate_is_told(world, slack, arguments, words):
    run = world.run(notify=to_slack(), notify_on=["broken"], publish=False, **arguments)
    assert (run.state, run.states["load"]) == ("failed", "upstream_failed")
    assert [words in text for text in slack] == ([True] if words else []), slack


@pytest.mark.parametrize(
    "arguments", [{"notify_on": "change"}, {"notify": [SlackNotifier]}, {"notify": to_slack(), "notify_on": ["error"]}]
)
def test_wrong_settings_are_refused_when_the_dag_is_parsed(world, arguments):
    with pytest.raises(ValueError, match="notify"):
        world.gated(**arguments)


def note_of(world):
    (note,) = world.ontos.notes(world.customers)
    return note["content_markdown"]


def test_alerts_and_ontos_follow_a_closed_gate_and_its_release(world, slack):
    dag = world.gated(notify=to_slack(), notify_on="change")
    run = world.airflow.run(dag, BAD_DAY)
    assert f"partition {BAD_DAY}; held back**" in note_of(world)
    world.release(dag, BAD_DAY)
    run.clear("dq.gate").finish()

    assert (run.states["load"], run.tries("dq.publish")) == ("success", 1)
    assert [text.splitlines()[0].partition(": failed; ")[2] for text in slack] == [
        "the load is held back",
        f"the load may run, as customers, {BAD_DAY} was released by ana: Known test rows.",
    ]
    assert f"{BAD_DAY}: Released by ana" in note_of(world)
    assert "held back" not in note_of(world)


def test_ontos_drops_a_day_once_a_later_run_has_offered_it(world):
    with new_dag() as dag:
        Step(task_id="load", value=world.group(recheck=True).partitions)
    world.airflow.run(dag, BAD_DAY)
    world.airflow.run(dag, "2026-01-03")
    assert note_of(world).startswith("**PASSED")
    assert f"Still held back: {BAD_DAY}" in note_of(world)
    world.findings = {}
    assert world.airflow.run(dag, "2026-01-04").xcom("load") == [BAD_DAY, "2026-01-04"]
    assert "held back" not in note_of(world)


def test_an_alert_says_so_when_a_closed_gate_was_marked_successful(world, slack):
    run = world.run(BAD_DAY, files=True, notify=to_slack())
    run.mark("dq.gate", "success")
    run.clear("dq.notify").finish()
    assert slack[-1].splitlines()[0].endswith("failed; the load may run, as its gate was marked successful")
