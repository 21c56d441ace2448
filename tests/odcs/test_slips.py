"""One slip in a contract or a shapes file that fails on a table never opens the gate.

The exception is a valid document that means something else. Other people's code decides that: ODCS's JSON schema
for contracts, and pySHACL with SHACL's own vocabulary for shapes. ONTOS_DQ_SLIPS sets the number of cases of each.
"""

import difflib
import json
import os
import random
import textwrap
from collections import Counter

import jsonschema
import pyarrow as pa
import pyarrow.parquet as pq
import pyshacl
import pytest
import rdflib
import yaml

from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.model.spec import Policy
from airflow_provider_ontos_dq.reporting.text import problems
from airflow_provider_ontos_dq.workflow.compile import compile_request
from tests.checking import by_name
from tests.jvm import ENVIRONMENTS
from tests.odcs import slips

CASES = int(os.environ.get("ONTOS_DQ_SLIPS", "200"))
# DataHub's library ships the standard's JSON schema.
_IN_DATAHUB = "datahub/lib/*/site-packages/datahub/ingestion/source/odcs/odcs_schema/odcs-v3.1.0.json"
ODCS_SCHEMA = next(ENVIRONMENTS.glob(_IN_DATAHUB), None)
EX = rdflib.Namespace("https://example.com/ns#")
ROWS = {"id": [1, 2, 3], "amount": [-5, -5, None], "code": ["toolong", "ab", "ab"], "note": ["a", "b", "c"]}

CONTRACT = """\
apiVersion: v3.1.0
kind: DataContract
id: shop
version: 1.0.0
status: active
description:
  purpose: Orders
schema:
  - name: t
    description: One row for each order
    properties:
      - name: id
        logicalType: integer
        required: true
      - name: {column}
        description: What the order is about
        tags:
          - sales
{on_column}
        customProperties:
          - property: owner
            value: sales
      - name: note
        logicalType: string
{on_table}
slaProperties:
  - property: retention
    value: 3
roles:
  - role: analyst
    access: read
"""


def contract(column, on_column="required: false", on_table="physicalType: table"):
    indented = {"on_column": textwrap.indent(on_column, " " * 8), "on_table": textwrap.indent(on_table, " " * 4)}
    return CONTRACT.format(column=column, **indented)


LINK = "authoritativeDefinitions:\n  - type: ontology\n    url: {}"
# In each, exactly one rule fails on ROWS, and others pass.
CONTRACTS = [
    contract("amount", "required: true"),
    contract("amount", "logicalType: integer\nunique: true"),
    contract("code", "primaryKey: true\nprimaryKeyPosition: 1"),
    contract("amount", "logicalType: integer\nlogicalTypeOptions:\n  minimum: 0"),
    contract("amount", "logicalType: integer\nlogicalTypeOptions: {maximum: 9, minimum: 0}"),
    contract("code", "logicalType: string\nlogicalTypeOptions:\n  minLength: 1\n  pattern: ^a"),
    contract("code", "logicalType: string\nphysicalType: VARCHAR(3)"),
    contract("code", "logicalType: date\nphysicalType: VARCHAR"),
    contract("code", "logicalType: integer"),
    contract("amount", "relationships:\n  - type: foreignKey\n    to: t.id"),
    contract("amount", "quality:\n  - metric: nullValues\n    mustBe: 0"),
    contract("amount", "quality:\n- id: few\n  metric: nullValues\n  unit: percent\n  mustBeLessThan: 5"),
    contract("amount", "quality: [{metric: duplicateValues, mustBe: 0, severity: error}]"),
    contract(
        "code", "quality:\n  - metric: invalidValues\n    arguments:\n      validValues:\n        - ab\n    mustBe: 0"
    ),
    contract("code", "quality:\n  - metric: missingValues\n    mustBe: 0\n    arguments:\n      missingValues: [ab]"),
    contract("amount", "quality:\n  - type: sql\n    query: SELECT min(amount) FROM t\n    mustBeGreaterThan: 0"),
    contract("amount", on_table="quality:\n  - metric: rowCount\n    mustBeBetween: [10, 20]"),
    contract("amount", "quality:\n  - type: text\n    description: Signed\n  - metric: nullValues\n    mustBe: 0"),
    contract("amount", on_table="relationships:\n  - from: t.amount\n    to: t.id"),
    contract("amount", LINK.format(EX.amount), LINK.format(EX.Order)),  # The rule is LINKED_SHAPE.
]
LINKED_SHAPE = f"""@prefix : <{EX}> . @prefix sh: <http://www.w3.org/ns/shacl#> .
:Priced sh:targetClass :Order ; sh:property [ sh:path :amount ; sh:minInclusive 0 ] ."""

SHAPES = """\
@prefix : <https://example.com/ns#> .
@prefix sh: <http://www.w3.org/ns/shacl#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Identified a sh:NodeShape ;
  sh:targetClass :Order ;
  sh:property [
    sh:path :id ;
    sh:minCount 1 ;
  ] .
:Priced a sh:NodeShape ;
  rdfs:label "Priced" ;
  sh:targetClass :Order ;
  sh:property [
    sh:name "The value" ;
    sh:path {} ;
    {} ;
  ] .
{}
"""
SHAPE_FILES = [
    SHAPES.format(":amount", "sh:minCount 1", ""),
    SHAPES.format(":amount", "sh:minInclusive 0", ""),
    SHAPES.format(":amount", "sh:datatype xsd:string", ""),
    SHAPES.format(":amount", "sh:equals :id", ""),
    SHAPES.format(":code", "sh:maxLength 3 ;\n    sh:severity sh:Violation", ""),
    SHAPES.format(":code", 'sh:pattern "^a"', ""),
    SHAPES.format(":code", 'sh:in ( "ab" "cd" )', ""),
    SHAPES.format(":code", 'sh:not [ sh:hasValue "x" ] ;\n    sh:or ( [ sh:maxLength 2 ] [ sh:pattern "^x" ] )', ""),
    SHAPES.format(":amount", "sh:node :Positive", ":Positive a sh:NodeShape ;\n  sh:minExclusive 0 ."),
    SHAPES.format(
        ":id", "sh:minCount 1", ":Priced sh:property :Amount .\n:Amount sh:path :amount ;\n  sh:minCount 1 ."
    ),
]


class Trial:
    """Finds the verdict on ROWS, and runs the plan only where compiling leaves it open."""

    def __init__(self, checker, request_for):
        self.checker, self.request_for = checker, request_for
        self.table = checker.folder / "t.parquet"
        pq.write_table(pa.table(ROWS), self.table)
        self.failing, self.verdicts = set(), {}

    def add_original(self, text):
        plan = compile_request(self.request_for(text))
        report = self.checker.run(plan, {"t": self.table})
        (failed,) = [check for check in report.results[0].checks if check.status != "passed"]
        assert (report.verdict, failed.status) == ("failed", "failed")
        assert not any(entry.blocks for entry in report.unchecked)
        self.failing.add(self.meaning(by_name(plan.tables[0])[failed.name]))

    @staticmethod
    def meaning(check):
        return repr((check.test, check.thresholds, check.percent, check.tolerance, check.severity))

    def outcome(self, text):
        try:
            plan = compile_request(self.request_for(text))
        except InputError:
            return "refused"
        if problems(plan):
            return "broken"
        blocking = [entry for entry in plan.unchecked if Policy().blocks_unchecked(entry.severity)]
        if any(entry.applies_to(table) for entry in blocking for table in plan.tables):
            return "unchecked"
        checks = frozenset((table.schema, self.meaning(check)) for table in plan.tables for check in table.checks)
        if any(meaning in self.failing for _, meaning in checks):
            return "failed"
        if checks not in self.verdicts:
            paths = {table.schema: self.table for table in plan.tables if table.schema == "t"}
            verdict = self.checker.run(plan, paths).verdict
            self.verdicts[checks] = "open" if verdict in ("passed", "warned") else str(verdict)
        return self.verdicts[checks]

    def wrongly_open(self, originals, kinds, means_something_else):
        """Return the slips that opened the gate without the oracle's leave. ``pytest -s`` shows the counts."""
        for text in originals:
            self.add_original(text)
        counts, wrong = Counter(), []
        for original, kind, text in slips.slipped(originals, kinds, CASES, random.Random(12)):
            outcome = self.outcome(text)
            counts[outcome] += 1
            if outcome == "open" and not means_something_else(original, text):
                diff = difflib.unified_diff(original.splitlines(), text.splitlines(), n=1, lineterm="")
                wrong.append("\n".join((kind, *list(diff)[2:])))
        print(dict(counts), f"wrongly open: {len(wrong)}", *wrong, sep="\n\n")
        return wrong


@pytest.mark.skipif(not ODCS_SCHEMA and not os.environ.get("CI"), reason=".venvs/datahub is missing: run `make envs`")
def test_a_slip_in_a_contract_does_not_open_the_gate(checker):
    validator = jsonschema.Draft201909Validator(json.loads(ODCS_SCHEMA.read_text()))

    def rules(document):
        table = document["schema"][0]
        return table["properties"][1:2], [
            table.get(key) for key in ("quality", "relationships", "authoritativeDefinitions")
        ]

    def means_something_else(original, text):
        document = yaml.safe_load(text)
        return validator.is_valid(document) and rules(document) != rules(yaml.safe_load(original))

    def request_for(text):
        shapes = [checker.file("s.ttl", LINKED_SHAPE)] if "//example" in text else []
        return CompileRequest(contract_files=[checker.file("shop.yaml", text)], shape_files=shapes)

    assert all(validator.is_valid(yaml.safe_load(text)) for text in CONTRACTS)
    trial = Trial(checker, request_for)
    assert not trial.wrongly_open(CONTRACTS, slips.IN_YAML, means_something_else)


def rows_as_rdf():
    graph = rdflib.Graph()
    for index in range(len(ROWS["id"])):
        graph.add((EX[f"row{index}"], rdflib.RDF.type, EX.Order))
        for column, values in ROWS.items():
            if values[index] is not None:
                graph.add((EX[f"row{index}"], EX[column], rdflib.Literal(values[index])))
    return graph


def uses_only_real_terms(graph):
    """RDF allows any predicate, so pySHACL ignores a misspelt one. In these files each must be a W3C term."""
    vocabularies = (rdflib.SH, rdflib.XSD, rdflib.RDFS, rdflib.RDF)
    in_w3c = {term for term in graph.objects() if isinstance(term, rdflib.URIRef) and "w3.org" in term}
    return all(any(term in vocabulary for vocabulary in vocabularies) for term in {*graph.predicates(), *in_w3c})


def test_a_slip_in_a_shapes_file_does_not_open_the_gate(checker):
    def assigned(name):
        return [{"type": "ontology", "url": str(EX[name])}]

    columns = [{"name": name, "authoritativeDefinitions": assigned(name)} for name in ROWS]
    table = {"name": "t", "authoritativeDefinitions": assigned("Order"), "properties": columns}
    contracts = [checker.file("shop.json", json.dumps({"id": "shop", "schema": [table]}))]

    def conforms(text):
        shapes = rdflib.Graph().parse(data=text, format="turtle")
        try:
            return (
                uses_only_real_terms(shapes) and pyshacl.validate(rows_as_rdf(), shacl_graph=shapes, meta_shacl=True)[0]
            )
        except pyshacl.errors.ReportableRuntimeError:  # The shapes are not valid.
            return False

    assert conforms(SHAPES.format(":id", "sh:in ( 1 2 3 )", ""))
    assert not any(map(conforms, SHAPE_FILES))
    trial = Trial(
        checker, lambda text: CompileRequest(contract_files=contracts, shape_files=[checker.file("s.ttl", text)])
    )
    assert not trial.wrongly_open(SHAPE_FILES, slips.IN_TURTLE, lambda _, text: conforms(text))
