"""Sensitive columns, existing ontologies, Ontos, and the job on Databricks."""

import json
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_ontos_dq.runner.jobs.profiling.documents import PROFILE
from tests.doubles.databricks import DatabricksDouble, on_jvm
from tests.doubles.ontos.fixtures import ontos  # noqa: F401
from tests.drafting.shop import CUSTOMERS, orders_of

EX = "https://example.com/sales#"
SECRETS = {
    "lastName": ["Quill", "Zorn"],
    "salary": [731_234, 987_651],
    "date_of_birth": [date(1971, 3, 4), date(1971, 3, 5)],
    "reach": ["ann@corp.example", "bob@corp.example"],
    "c7": [4111111111111111, 5500005555555559],
    "c8": ["078-05-1120", "219-09-9999"],
    "home": [{"street": "Elmweg"}, {"street": "Oakweg"}],
    "guild": ["Vintner", "Cooper"],
}
TRACES = [
    "Quill",
    "Zorn",
    "731",
    "987",
    "1971",
    "corp.example",
    "41111",
    "4.11",
    "078-05",
    "Elmweg",
    "Vintner",
    "late@",
]
PEOPLE = {name: values * 3000 for name, values in SECRETS.items()} | {
    "tier": ["gold", "silver"] * 3000,
    "via": ["web"] * 5999 + ["late@mail.example"],  # It is past the sample.
    "sex": ["f", "m"] * 3000,
}
MARKS = ("--sensitive", "people.guild", "--not-sensitive", "sex")


def test_no_value_of_a_sensitive_column_is_copied(desk):
    draft = desk.init({"people": PEOPLE}, *MARKS)
    columns = [*draft.columns.values(), *draft.columns["people.home"]["properties"]]
    assert {column["name"] for column in columns if column.get("classification") == "confidential"} == {
        *SECRETS,
        "street",
        "via",
    } - {"home"}
    assert draft.columns["people.sex"]["classification"] == "public"
    everything = (draft.contract + draft.shapes + draft.out + draft.err).replace(str(desk.folder), "")
    assert [trace for trace in TRACES if trace in everything] == []
    assert '( "gold" "silver" )' in draft.shapes
    assert '( "f" "m" )' in draft.shapes
    assert desk.check(draft).report["verdict"] == "passed"


ONTOLOGY = f"""
@prefix ex: <{EX}> . @prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix sh: <http://www.w3.org/ns/shacl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
ex:Party a owl:Class . ex:Product a owl:Class .
ex:C17 rdfs:subClassOf ex:Party ; rdfs:label "Kunde"@de, "Customer"@en .
ex:customerId a owl:DatatypeProperty ; rdfs:domain ex:C17 .
ex:hasCountry a owl:DatatypeProperty ; rdfs:domain ex:Party .
ex:size a owl:DatatypeProperty ; rdfs:domain ex:Product .
ex:p1 a owl:DatatypeProperty ; rdfs:label "rank" . ex:p2 a owl:DatatypeProperty ; rdfs:label "Rank" .
ex:S sh:targetClass ex:C17 ; sh:property [ sh:path ex:hasCountry ; sh:maxLength 2 ] .
"""
TABLES = {"dim_customers": CUSTOMERS | {"size": [1, 2, 3] * 100, "rank": [1, 2] * 150}, "visits": {"n": [1] * 30}}


def assigned(element):
    return [link["url"] for link in element.get("authoritativeDefinitions", ())]


@pytest.mark.parametrize("source", ["file", "ontos"])
def test_an_ontologys_terms_are_proposed_and_no_class_is_invented(desk, ontos, monkeypatch, source):  # noqa: F811
    (file := desk.folder / "sales.ttl").write_text(ONTOLOGY)
    ontos.add_model(file)
    monkeypatch.setenv("ONTOS_TOKEN", ontos.token)
    flags = ("--shapes", file) if source == "file" else ("--ontos", ontos.url)
    draft = desk.init(TABLES, *flags, "--namespace", "urn:new:")
    assert [assigned(schema) for schema in draft.schemas.values()] == [[f"{EX}C17"], []]
    assert [assigned(column)[0] for column in draft.columns.values()] == [
        *(f"{EX}customerId", f"{EX}hasCountry", "urn:new:customer_size", "urn:new:customer_rank", "urn:new:visit_n")
    ]
    for review in ('Proposed by its label "Customer"', "No class has this name", f"{EX}p1 and {EX}p2 fit equally"):
        assert f"REVIEW: {review}" in draft.contract
    assert "owl:Class" not in draft.shapes
    assert desk.check(draft, *flags).report["verdict"] == "passed"
    worse = TABLES["dim_customers"] | {"country": ["XYZ"] * 300, "size": [-1] * 300}
    problems = desk.check(draft, *flags, tables=TABLES | {"dim_customers": worse}).problems[None]
    assert {name.partition(".")[2]: severity for name, severity in problems.items()}.items() >= {
        ("country.maxLength", "error"),
        ("country.in", "warning"),  # It reaches other teams' tables too.
    }
    assert {severity for name, severity in problems.items() if ".size." in name} == {"error", "warning"}


def test_a_draft_is_pushed_to_ontos_and_checked_from_there(desk, ontos, monkeypatch):  # noqa: F811
    monkeypatch.setenv("ONTOS_TOKEN", ontos.token)
    draft = desk.init({"customers": CUSTOMERS})
    assert desk.call("shapes", "push", "--ontos", ontos.url, draft.folder / "shapes.ttl").code == 0
    ontos.add_contract(draft.folder / "contract.odcs.yaml")
    command = ("check", "--ontos", ontos.url, "--ontos-contract", "customers", "--format", "json")
    assert json.loads(desk.call(*command, *draft.flags).out)["verdict"] == "passed"
    assert desk.call(*command, *desk.flags({"customers": CUSTOMERS | {"country": ["XX"] * 300}})).code == 1
    assert desk.call(*command, *desk.flags({"customers": CUSTOMERS | {"id": [1] * 300}})).code == 1


@pytest.fixture
def databricks(tmp_path, monkeypatch):
    with DatabricksDouble(tmp_path) as double:
        monkeypatch.setenv("DATABRICKS_HOST", double.url)
        monkeypatch.setenv("DATABRICKS_TOKEN", double.token)
        yield double


def left_in(databricks):
    return [path for path in databricks.local_path(databricks.volume).rglob("*") if path.is_file()]


@pytest.mark.jvm
def test_the_job_drafts_what_the_local_engine_does(desk, databricks):
    orders = pa.Table.from_pylist([row for number in range(3) for row in orders_of(number)])
    paths, stored, run = {}, [], on_jvm()
    for name, table in {"orders": orders, "customers": CUSTOMERS, "people": PEOPLE}.items():
        pq.write_table(pa.table(table), paths.setdefault(name, desk.folder / f"{name}.parquet"))
        databricks.register_table(f"main.shop.{name}", paths[name])

    def compute(task):
        output = run(task)
        stored.extend((output.logs, Path(task.arguments[0]).with_name(PROFILE).read_text()))
        return output

    databricks.compute = compute
    remote = desk.init({name: f"main.shop.{name}" for name in paths}, "--store", databricks.volume, *MARKS)
    local = desk.init(paths, *MARKS)
    assert remote.code == 0, remote.err
    assert [schema.pop("physicalName") for schema in remote.schemas.values()] == [f"main.shop.{name}" for name in paths]
    assert (remote.schemas, remote.shapes) == (local.schemas, local.shapes)
    people = json.dumps(json.loads(stored[1])["tables"][2])
    assert [trace for trace in TRACES if trace in people + stored[0]] == []
    assert (databricks.jobs_started, left_in(databricks)) == (1, [])


def test_a_broken_job_is_explained_and_leaves_nothing(desk, databricks):
    databricks.break_next_run("No matching distribution")
    draft = desk.init({"orders": "main.shop.orders"}, "--store", databricks.volume)
    assert (draft.code, draft.folder.exists(), left_in(databricks)) == (2, False, [])
    assert "No matching distribution" in draft.err
