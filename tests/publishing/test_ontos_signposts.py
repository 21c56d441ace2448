"""What a modeller sees on a class, a property and a shape: rules in words, contracts, and links to Airflow."""

import hashlib
import re
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import pytest

from airflow_provider_ontos_dq.model.decision import FailOn
from airflow_provider_ontos_dq.model.plan import Dimension, Severity, Unchecked
from tests.doubles.ontos.fixtures import client, client_of, ontos
from tests.ontos.parcels import POST, SHAPES, assigned, compiled, parcels
from tests.publishing.ontos_runs import EX, plan_of, report_of
from tests.publishing.test_decisions import Dag
from tests.publishing.test_ontos import scene

__all__ = ["client", "ontos", "scene"]

AIRFLOW = "https://airflow.example.com"
FORM = {"Run data quality checks": f"{AIRFLOW}/dags/on_demand/trigger"}
LINKS = {
    "Report": f"{AIRFLOW}/dags/daily/runs/scheduled__2026-01-02T00%3A00%3A00%2B00%3A00/plugin/data-quality",
    "Rules": f"{AIRFLOW}/ontos-dq/rules",
    **FORM,
}
COLLECTION_WRITES = "^(POST|DELETE) /api/knowledge"


def opened(ontos, iri, predicate):
    """Return the path and the query of the one address that a concept's relation leads to."""
    (page,) = ontos.pages_related_to(iri, predicate)
    address = urlsplit(page["iri"])
    return address.path, dict(parse_qsl(address.query.replace("!", "%")))


def labels(ontos, iri, predicate):
    return sorted(page["title"].replace("\N{NO-BREAK SPACE}", " ") for page in ontos.pages_related_to(iri, predicate))


@pytest.fixture
def post(scene, ontos, client):
    ontos.add_model(SHAPES)
    scene.key = ontos.add_contract(parcels())
    scene.plan = compiled(client, contracts=[scene.key])
    return scene


@pytest.mark.parametrize(("kind", "name"), [("class", "Customer"), ("property", "email"), ("shape", "CustomerShape")])
def test_a_concept_links_to_its_rules_the_report_and_the_form(scene, ontos, kind, name):
    scene.publish(report_of(scene.plan), links=LINKS)
    selection = {"class": EX + name} if kind == "class" else {"contract": scene.key, "schema": "customers"}
    assert opened(ontos, EX + name, "openRules") == ("/ontos-dq/rules", {kind: EX + name})
    assert opened(ontos, EX + name, "openRunForm") == ("/ontos-dq/run", selection | {"environment": "prod"})
    report = "/dags/daily/runs/scheduled__2026-01-02T00:00:00+00:00/plugin/data-quality"
    assert opened(ontos, EX + name, "openReport") == (report, {})


def test_without_the_plugins_pages_the_link_fills_in_airflows_own_form(scene, ontos):
    scene.publish(report_of(scene.plan), links={"Task": f"{AIRFLOW}/log?task=a%20b", **FORM})
    values = {"contract": scene.key, "schema": "customers", "environment": "prod"}
    assert opened(ontos, f"{EX}Customer", "openRunForm") == ("/dags/on_demand/trigger", values)
    assert labels(ontos, f"{EX}Customer", "openRules") == labels(ontos, f"{EX}Customer", "openReport") == []


def test_a_later_ontos_has_the_links_in_a_concepts_note(scene, ontos):
    ontos.attachments.query_form = True
    scene.publish(report_of(scene.plan), links=LINKS)
    (note,) = ontos.notes(f"{EX}CustomerShape")
    assert "/rules?shape=https%3A%2F%2Fexample.com%2Fsales%23CustomerShape)" in note["content_markdown"]


def test_a_shape_names_its_contracts_and_lists_a_rule_once_whatever_the_columns_are_called(post, ontos, client):
    other = parcels() | {"name": "Returns"}
    other["schema"][0]["properties"][1]["name"] = "sender"
    post.run()
    post.run(plan=compiled(client, contracts=[ontos.add_contract(other)]), failing=["sender"])
    assert labels(ontos, f"{POST}ParcelShape", "governsContract") == ["Parcels 1.0.0", "Returns 1.0.0"]
    assert ontos.verdicts(f"{POST}ParcelShape") == ["dataQualityFailed", "dataQualityPassed"]
    for name in ("ParcelShape", "Parcel", "recipient"):
        assert labels(ontos, POST + name, "rule") == ["recipient must have at least 2 characters"]


def test_any_message_is_a_rule_whose_page_opens(scene, ontos):
    text = 'Under 5% of <a> "b" #c/d {e|f} ^`\\ %41'
    (table,) = scene.plan.tables
    scene.run(plan=replace(scene.plan, tables=(replace(table, checks=(replace(table.checks[1], message=text),)),)))
    (page,) = ontos.pages_related_to(f"{EX}email", "rule")
    assert (page["title"][:6], page["comment"]) == ("email:", f"email: {text} (sh:pattern)")


def test_a_new_rule_shows_though_no_verdict_changes_and_a_new_report_writes_nothing(post, ontos, client):
    post.publish(report_of(post.plan), links=LINKS)
    writes = ontos.count(COLLECTION_WRITES)
    post.publish(report_of(post.plan), links=LINKS | {"Report": f"{AIRFLOW}/next"})
    assert ontos.count(COLLECTION_WRITES) == writes
    ontos.add_model(SHAPES.replace("sh:minLength 2", "sh:maxLength 9 ; sh:severity sh:Warning"), "more.ttl")
    post.run(plan=compiled(client, contracts=[post.key]))
    assert "recipient must have at most 9 characters [warning]" in labels(ontos, f"{POST}recipient", "rule")


def test_what_is_published_is_never_read_back(post, client):
    post.publish(report_of(post.plan, failing=["recipient"]), links=LINKS)
    assert compiled(client, contracts=[post.key]) == post.plan


def test_the_class_of_a_whole_contract_shows_its_tables(scene, ontos, client):
    ontos.add_model(SHAPES)
    scene.key = ontos.add_contract(parcels() | assigned("Delivery"))
    scene.run(plan=compiled(client, contracts=[scene.key]), failing=["recipient"])
    assert labels(ontos, f"{POST}Delivery", "dataQualityFailed") == ["main.post.parcels_v2"]


def test_a_plan_records_its_models_and_names_a_file_that_was_uploaded_twice(post, ontos, client):
    (model,) = post.plan.models
    assert (model.sha256, [model.ontos_id]) == (hashlib.sha256(SHAPES.encode()).hexdigest(), [*ontos.knowledge.models])
    for _ in range(2):
        ontos.add_model(SHAPES.replace("post#", "elsewhere#"), "theirs.ttl")
    ontos.add_model(SHAPES, enabled=False)
    assert compiled(client, contracts=[post.key]).id == post.plan.id
    again = ontos.add_model(SHAPES.replace("minLength 2", "minLength 1"), "shapes (1).ttl")
    post.run(plan=compiled(client, contracts=[post.key]))
    assert "Ontos has 2 uploads of this file" in post.note
    assert re.findall("[0-9a-f-]{36}", post.note.partition("uploads")[2])[:2] == [model.ontos_id, again]


@pytest.mark.parametrize("dimensions", [1, 8])
def test_one_blocking_check_among_hundreds_is_not_green(scene, ontos, dimensions):
    rules = {f"c{number}": list(Dimension)[number % dimensions] for number in range(200)}
    plan = plan_of(scene.key, rules=rules)
    scene.run("2026-01-01", plan=plan, failing=["c0"])
    assert ontos.summary(scene.key)["overall_score_percent"] < 90
    assert sum(item["checks_passed"] for item in scene.items) == 199
    scene.run("2026-01-02", plan=plan)
    assert ontos.summary(scene.key)["overall_score_percent"] == 100


def test_a_warning_lowers_the_score_a_little_until_a_gate_holds_the_slice_for_it(scene, ontos):
    (table,) = plan_of(scene.key, rules=dict.fromkeys(["email", *"abcdefghijklmnopqrs"], Dimension.OTHER)).tables
    checks = tuple(replace(check, severity=Severity.WARNING) for check in table.checks)
    scene.plan = replace(scene.plan, tables=(replace(table, checks=checks),))
    dag = Dag(scene, fail_on=FailOn.WARN)
    dag.check(dag.report("2026-01-01", bad=["2026-01-01"]))
    assert scene.scores == {"other": 95}
    dag.gate()
    assert scene.scores == {"other": 0}
    dag.run("2026-01-01")
    assert scene.scores == {"other": 100}


def test_what_else_is_linked_to_a_class_does_not_lower_a_contracts_score(post, ontos, client):
    ontos.use_role("modeller")
    ontos.link("asset", ontos.assets.add("Dataset", "All")["id"], f"{POST}Parcel")
    gone = ontos.add_contract(parcels() | {"name": "Gone"})
    ontos.delete_contract(gone)
    del ontos.contract(post.key)["schema"][1]
    plan = compiled(client, classes=[f"{POST}Parcel"])
    post.run(plan=plan)
    assert ([entry.constraint for entry in plan.unchecked], set(post.scores.values())) == (["ontos:link"], {100})
    own = Unchecked("sh:sparql", "s", "No SPARQL.")
    post.run(plan=replace(plan, unchecked=(own,)))
    assert post.scores["coverage"] == 0


def test_a_day_like_the_last_takes_six_calls_and_one_for_each_dimension(scene, ontos):
    scene.run("2026-01-01")
    before, report = ontos.count(), report_of(scene.plan, "2026-01-02")
    scene.publish(report, client=client_of(ontos))
    assert ontos.count() - before == 6 + len(scene.scores)
    scene.assert_shows(report, {"completeness": 100, "conformity": 100})
