"""The class of a whole contract reaches those of its tables that have a column for a path."""

import json

import pytest

from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.ontos.catalog import OntosCatalog
from tests.doubles.ontos import OntosDouble
from tests.doubles.ontos.fixtures import client_of
from tests.proof.project import EX, PREFIXES, assignments, run_on_sail, schema, write_table

SHAPES = f"""
:S sh:targetClass :Customer ; sh:closed true ; dq:anomaly "rowCount" ; sh:node :Contact ;
    sh:sparql [ sh:select "SELECT $this {{ FILTER NOT EXISTS {{ $this <{EX}firstName> ?name }} }} LIMIT 1" ] ;
    sh:or ( [ sh:path :firstName ; sh:minCount 1 ] [ sh:path :company ; sh:minCount 1 ] ) ;
    sh:property [ sh:path :firstName ; sh:minLength 2 ; sh:minCount 1 ] ,
        [ sh:path :customerId ; sh:minInclusive 1 ; dq:unique true ] ,
        [ sh:path [ sh:inversePath :placedBy ] ; sh:minCount 1 ] .
:Contact sh:property [ sh:path :email ; sh:minCount 1 ; sh:pattern "@" ] .
"""
COLUMNS = {
    "profiles": {"customerId": "int", "firstName": "string", "tier": "string"},
    "addresses": {"customerId": "int", "email": "string"},
    "regions": {"code": "string"},
}
SCHEMAS = [schema(name, name.title(), columns) for name, columns in COLUMNS.items()]


def contract(schemas):
    return {"apiVersion": "v3.1.0", "id": "crm", "name": "crm", "version": "1.0.0", "status": "active"} | {
        "authoritativeDefinitions": assignments(["Customer"]),
        "schema": [{**each, "physicalName": f"main.crm.{each['name']}"} for each in schemas],
    }


@pytest.fixture
def compiled(tmp_path):
    def compile_(shapes=SHAPES, schemas=SCHEMAS, **options):
        (tmp_path / "s.ttl").write_text(PREFIXES + shapes)
        (tmp_path / "c.json").write_text(json.dumps(contract(schemas)))
        files = {"contract_files": [str(tmp_path / "c.json")], "shape_files": [str(tmp_path / "s.ttl")]}
        return compile_plan(CompileRequest(**files, **options))

    return compile_


def names(plan):
    return {check.name for table in plan.tables for check in table.checks if not check.constraint.startswith("odcs:")}


def test_a_table_with_a_class_of_its_own_takes_only_the_constraints_on_its_values(compiled):
    plan = compiled()
    assert names(plan) == {
        "profiles.firstName.minLength",
        "profiles.firstName.minCount",
        "profiles.customerId.minInclusive",
        "addresses.customerId.minInclusive",
        "addresses.node",
    }
    assert not plan.unchecked
    assert {note.text.split()[1] for note in plan.notes} == {"sh:closed", "dq:anomaly", "sh:sparql", "dq:unique"}
    assert {note.schema for note in plan.notes} == {"profiles", "addresses"}


@pytest.mark.parametrize("selection", [{"contracts": ["crm"]}, {"classes": ["Customer"]}])
def test_a_name_of_one_letter_fails_where_ontos_links_the_contract_to_the_class(sail, tmp_path, selection):
    (tmp_path / "s.ttl").write_text(PREFIXES + SHAPES)
    with OntosDouble() as ontos, client_of(ontos) as client:
        ontos.add_model(tmp_path / "s.ttl")
        ontos.add_contract(contract(SCHEMAS))
        plan = compile_plan(CompileRequest(**selection), OntosCatalog(client))
    rows = [{"customerId": 1, "firstName": name, "email": "a@b", "code": "x", "tier": "a"} for name in ("J", "Jo")]
    paths = {name: write_table(tmp_path / f"{name}.parquet", columns, rows) for name, columns in COLUMNS.items()}
    verdicts = {result.schema: result.verdict for result in run_on_sail(sail, plan, paths).results}
    regions = {"regions": "passed"} if "contracts" in selection else {}
    assert verdicts == {"profiles": "failed", "addresses": "passed", **regions}


def test_a_class_whose_shapes_read_no_column_of_the_contract_selects_nothing(compiled):
    with pytest.raises(InputError, match="none has a column for a property"):
        compiled(schemas=SCHEMAS[2:], classes=["Customer"])


@pytest.mark.parametrize(
    "shapes",
    [
        ":S sh:targetClass :Customer ; sh:property [ sh:path :firstName ; sh:minLenght 2 ] .",
        ":S sh:targetClass :Customer ; sh:property [ sh:path :firstname ; sh:minLength 2 ] .",
        ":S sh:targetClass :Custmer ; sh:property [ sh:path :firstName ; sh:minLength 2 ] .",
    ],
)
def test_a_mistake_holds_back_the_tables_that_have_the_column(compiled, shapes):
    assert [(entry.schema, entry.severity) for entry in compiled(shapes).unchecked] == [("profiles", "error")]


REQUIRED = """:S sh:targetClass :Customer ; sh:property [ sh:path :customerId ; dq:unique true ] ,
    [ sh:path :firstName ; sh:minCount 1 ] ."""


def broken(plan):
    return [check.name for table in plan.tables for check in table.checks if hasattr(check.test, "reason")]


def test_tables_with_no_class_share_the_properties_of_the_contracts(compiled):
    schemas = [schema(name, "", columns) for name, columns in COLUMNS.items()]
    assert names(compiled(REQUIRED, schemas)) == {
        "profiles.customerId.unique",
        "profiles.firstName.minCount",
        "addresses.customerId.unique",
    }
    assert broken(compiled(REQUIRED, schemas[1:2])) == ["addresses.firstName.minCount"]
    unassigned = schema("copy", "", {"customerId": "int", "first_name": "string"}, assigned={"first_name": []})
    assert broken(compiled(REQUIRED, [*schemas, unassigned])) == ["copy.firstName.minCount"]
