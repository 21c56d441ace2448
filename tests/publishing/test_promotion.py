from dataclasses import replace

import pytest

from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.model.changes import Changes
from airflow_provider_ontos_dq.model.overrides import Overridden, Override
from airflow_provider_ontos_dq.model.plan import Plan, Severity, Unchecked
from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.model.spec import Policy
from airflow_provider_ontos_dq.model.verdicts import Status, Verdict
from airflow_provider_ontos_dq.ontos.catalog import OntosCatalog
from airflow_provider_ontos_dq.ontos.errors import MissingPermission, OutcomeUnknown
from airflow_provider_ontos_dq.ontos.publishing.promotion import PromotionRefused, promote
from tests.doubles.ontos import SAMPLES
from tests.doubles.ontos.fixtures import client, ontos
from tests.publishing.ontos_runs import EX, odcs, plan_of, report_of

__all__ = ["client", "ontos"]


@pytest.fixture
def key(ontos):
    return ontos.add_contract(odcs(status="approved"))


@pytest.fixture
def plan(key):
    return plan_of(key)


def test_promotes_that_version_once(ontos, client, key, plan):
    other = ontos.clone_contract(key, "2.0.0", "approved")
    moves = [promote(client, plan, report_of(plan), status=status)[0] for status in ("active", "active", "approved")]
    assert [(move.previous, move.status) for move in moves] == [("approved", "active"), *[("active", "active")] * 2]
    assert (ontos.contract(key)["status"], ontos.contract(other)["status"]) == ("active", "approved")


@pytest.mark.parametrize(
    ("report", "words"),
    [
        (lambda plan: report_of(plan, failing=["email"]), "schema 'customers' is failed"),
        (lambda plan: report_of(plan, "1", "2", failing=[("1", "id")]), "partition 1, is failed"),
        (lambda plan: replace(report_of(plan, "1"), partitions=("1", "2")), "partition 2, is broken"),
        (lambda plan: report_of(plan, rows=0), "is failed"),
        (lambda plan: Report.broken(plan, "r", (), "Lost."), "is broken"),
        (lambda plan: replace(report_of(plan), results=()), "is broken"),
        (lambda plan: report_of(plan_of("other")), "checked plan"),
    ],
)
def test_refuses_a_run_that_did_not_pass(ontos, client, key, plan, report, words):
    with pytest.raises(PromotionRefused, match=words):
        promote(client, plan, report(plan))
    assert ontos.contract(key)["status"] == "approved"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda stored: stored.update(version="1.1.0"), "now holds it as version 1.1.0"),
        (lambda stored: stored["schema"].append({"name": "orders"}), "did not check its schema 'orders'"),
        (lambda stored: stored["schema"][0]["properties"].append({"name": "vat"}), "customers.vat was added"),
        (lambda stored: stored.update(status="deprecated"), "is deprecated"),
    ],
)
def test_refuses_a_contract_that_is_not_the_one_checked(ontos, client, key, plan, edit, words):
    edit(ontos.contract(key))
    with pytest.raises(PromotionRefused, match=words):
        promote(client, plan, report_of(plan))
    assert ontos.count("change-status") == 0


def test_refuses_a_draft_that_was_edited_after_it_was_compiled(ontos, client):
    ontos.add_model(SAMPLES / "sales-shapes.ttl")
    key = ontos.add_contract(SAMPLES / "customers.odcs.yaml", status="draft")
    request = CompileRequest(
        contracts=[key], environment="prod", column_names={"customers.Email Address": "email_addr"}
    )
    plan = Plan.from_json(compile_plan(request, OntosCatalog(client)).to_json())
    report = report_of(plan, policy=Policy(fail_on_unchecked=False))  # The import has left one rule incomplete.
    assert promote(client, plan, report, status="proposed")[0].status == "proposed"
    ontos.link("data_contract_property", f"{key}#customers#loyaltyTier", f"{EX}tier")
    with pytest.raises(PromotionRefused, match="assignments changed after the run"):
        promote(client, plan, report, status="approved")


def test_refuses_a_contract_that_is_not_in_ontos(ontos, client, key, plan):
    from_file = plan_of(key, in_ontos=False)
    with pytest.raises(PromotionRefused, match="no contract from Ontos"):
        promote(client, from_file, report_of(from_file))
    with pytest.raises(PromotionRefused, match="did not check the Ontos contract 'Orders'"):
        promote(client, plan, report_of(plan), contracts=["Orders"])
    ontos.delete_contract(key)
    with pytest.raises(PromotionRefused, match="deleted"):
        promote(client, plan, report_of(plan))


def test_warnings_pass_unless_the_user_says_otherwise(client, key):
    plan = plan_of(key, unchecked=[Unchecked("sh:sparql", "s", "No SPARQL.", key, "customers")])
    with pytest.raises(PromotionRefused, match="is warned"):
        promote(client, plan, report_of(plan), allow_warned=False)
    assert promote(client, plan, report_of(plan))[0].status == "active"


def test_one_bad_contract_holds_back_all_unless_left_out(ontos, client, key, plan):
    other = plan_of(ontos.add_contract(odcs(["customers", "unchecked"], status="approved")))
    both = replace(plan, contracts=plan.contracts + other.contracts, tables=plan.tables + other.tables)
    with pytest.raises(PromotionRefused):
        promote(client, both, report_of(both))
    assert ontos.count("change-status") == 0
    assert [move.contract for move in promote(client, both, report_of(both), contracts=[key])] == [key]


def test_skips_no_step_unasked_and_resumes_a_path(ontos, client, key, plan):
    ontos.contract(key)["status"] = "draft"
    with pytest.raises(PromotionRefused, match="does not move it from draft to active"):
        promote(client, plan, report_of(plan))
    promote(client, plan, report_of(plan), status="proposed")
    (move,) = promote(client, plan, report_of(plan), via=["proposed", "approved"])
    assert (move.previous, ontos.contract(key)["status"]) == ("proposed", "active")


@pytest.mark.parametrize("steps", [{"status": "retired"}, {"status": "live"}, {"via": ["approved", "proposed"]}])
def test_refuses_a_path_that_is_no_promotion(client, plan, steps):
    with pytest.raises(InputError, match="Choose, in order"):
        promote(client, plan, report_of(plan), **steps)


def test_a_lost_answer_is_settled_by_looking(ontos, client, plan):
    ontos.fail("change-status", 502)
    with pytest.raises(OutcomeUnknown):
        promote(client, plan, report_of(plan))
    ontos.fail("change-status", 502, applied=True)
    assert promote(client, plan, report_of(plan))[0].status == "active"


def test_another_run_may_get_there_first(ontos, client, key, plan):
    ontos.before("change-status", lambda: ontos.contract(key).update(status="active"))
    assert promote(client, plan, report_of(plan))[0].status == "active"


def test_names_the_missing_permission(ontos, client, plan):
    ontos.use_role("publisher")
    with pytest.raises(MissingPermission, match="Read/Write on the feature 'data-contracts'"):
        promote(client, plan, report_of(plan))


def test_promotes_through_the_stages_of_a_custom_lifecycle(ontos, client):
    ontos.contracts.stages = {"intake": "draft", "vetting": "review", "live": "active", "sunset": "retired"}
    key = ontos.add_contract(odcs(status="intake"))
    plan = plan_of(key)
    moves = [promote(client, plan, report_of(plan), status="live", via=["vetting"])[0] for _ in range(2)]
    assert [(move.previous, move.status) for move in moves] == [("intake", "live"), ("live", "live")]
    ontos.contract(key)["status"] = "sunset"
    with pytest.raises(PromotionRefused, match="is sunset, and a run does not bring it back"):
        promote(client, plan, report_of(plan), status="live")


def waived(result):
    without = Overridden(Override("*", severity="warning", reason="Known"), Severity.ERROR, Status.FAILED)
    check = replace(result.checks[0], status=Status.FAILED, severity=Severity.WARNING, override=without)
    return replace(result, verdict=Verdict.WARNED, checks=(check, *result.checks[1:]))


@pytest.mark.parametrize(
    ("change", "way_out"),
    [
        (waived, "allow_waived"),
        (
            lambda result: replace(result, segment={"region": "emea"}, where="region = 'emea'", left_out=0),
            "allow_filtered",
        ),
        (lambda result: replace(result, changes=Changes(since=4, until=5)), "allow_filtered"),
    ],
)
def test_a_waiver_or_a_part_of_the_rows_counts_only_when_asked(ontos, client, key, plan, change, way_out):
    report = report_of(plan)
    report = replace(report, results=tuple(map(change, report.results)))
    with pytest.raises(PromotionRefused, match=f"{way_out}=True"):
        promote(client, plan, report)
    assert ontos.contract(key)["status"] == "approved"
    assert promote(client, plan, report, **{way_out: True})[0].status == "active"


def test_every_segment_must_pass_and_changes_since_a_good_run_are_enough(client, plan):
    (good,), (bad,) = report_of(plan).results, report_of(plan, failing=["email"]).results
    segments = (replace(good, segment={"region": "emea"}), replace(bad, segment={"region": "apac"}))
    with pytest.raises(PromotionRefused, match="is failed"):
        promote(client, plan, replace(report_of(plan), results=segments))
    changed = replace(good, changes=Changes(since=4, until=5, last_good=True))
    assert promote(client, plan, replace(report_of(plan), results=(changed,)))[0].status == "active"
