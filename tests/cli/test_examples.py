"""``ontos-dq test``."""

import json
import random
from xml.etree import ElementTree

import pytest

from airflow_provider_ontos_dq.cli import main
from tests.doubles.ontos import OntosDouble

SHAPES = """
@prefix : <https://example.com/shop#> .
@prefix other: <https://example.org/other/> .
@prefix sh: <http://www.w3.org/ns/shacl#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix dash: <http://datashapes.org/dash#> .

:Rush rdfs:subClassOf :Order .
:OrderShape a sh:NodeShape ; sh:targetClass :Order ;
    sh:property [ sh:path :amount ; sh:minInclusive 0 ; sh:datatype xsd:decimal ] ;
    sh:property [ sh:path :status ; sh:minCount 1 ; sh:in ( "placed" "shipped" ) ] ;
    sh:property [ sh:path :placed ; sh:lessThanOrEquals :shipped ] ;
    sh:property [ sh:path :tag ; sh:maxCount 2 ; sh:severity sh:Warning ] ;
    sh:property [ sh:path :customer ; sh:class :Customer ] ;
    sh:property [ sh:path :address ; sh:node [ sh:property [ sh:path :zip ; sh:pattern "^[0-9]{5}$" ] ] ] .
:CustomerShape a sh:NodeShape ; sh:targetClass :Customer ;
    sh:or ( [ sh:path :email ; sh:minCount 1 ] [ sh:path :phone ; sh:minCount 1 ] ) ;
    sh:property [ sh:path :name ; sh:minLength 2 ] , [ sh:path other:name ; sh:maxLength 3 ] .
:NoteShape a sh:NodeShape ; sh:targetClass :Note ; sh:closed true ; sh:property [ sh:path :text ; sh:minLength 1 ] .
"""
CONTRACT = """
apiVersion: v3.1.0
id: shop
schema:
- name: lines
  quality:
  - {name: sum, type: custom, engine: ontos-dq, implementation: {expression: "net + tax = total"}}
  - {name: some, metric: rowCount, mustBeGreaterThan: 100}
  properties:
  - {name: id, logicalType: integer, primaryKey: true}
  - {name: net, physicalName: net_eur, physicalType: "decimal(10,2)", logicalTypeOptions: {minimum: 0}}
  - {name: tax, logicalType: number}
  - {name: total, logicalType: number}
  - {name: code, logicalType: string, logicalTypeOptions: {minLength: 5}}
  - {name: note, quality: [{name: rare, metric: nullValues, mustBeLessThan: 5}]}
"""


@pytest.fixture
def tried(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shapes.ttl").write_text(SHAPES)
    (tmp_path / "shop.yaml").write_text(CONTRACT)

    def run(examples, sources="--shapes shapes.ttl"):
        """The exit code, each wrong example's message by its name, and all that was printed."""
        (tmp_path / "examples.yaml").write_text(examples)
        code = main(["test", "examples.yaml", *sources.split(), "--junit", "out.xml"])
        cases = ElementTree.parse("out.xml").iter("testcase")
        wrong = {case.get("name"): case[0].get("message") for case in cases if len(case)}
        return code, wrong, "".join(capsys.readouterr())

    return run


def test_examples_of_a_class_need_no_contract(tried):
    code, wrong, output = tried("""
- name: a refund is not an order
  class: Order
  row: {amount: -5, status: null}
  fails: ["*.amount.minInclusive", "*.status.minCount"]
- {name: an ordinary order, class: Order, row: {amount: 12.5, status: placed}, fails: []}
- {name: only the given columns, class: Order, row: {amount: 0}, fails: []}
- {name: text, class: Order, row: {amount: lots}, fails: ["*.amount.*"]}
- {name: a subclass, class: Rush, row: {status: lost}, fails: Rush.status.in}
- {name: days, class: Order, row: {placed: 2026-01-10, shipped: 2026-01-09}, fails: ["*.placed.*"]}
- {name: one day, class: Order, row: {placed: 2026-01-10, amount: 1}, fails: []}
- {name: a list, class: Order, row: {tag: [a, b, c]}, fails: ["*.tag.maxCount"]}
- {name: one of a list, class: Order, row: {tag: a}, fails: []}
- {name: nested, class: Order, row: {address: {zip: 0754}}, fails: ["*.address.*"]}
- {name: a code, class: "https://example.com/shop#Order", row: {address: {zip: 07545}}, fails: []}
- {name: neither, class: Customer, row: {email: null, phone: null}, fails: ["*.or"]}
- {name: maybe a phone, class: Customer, row: {email: null, "https://example.org/other/name": Al}, fails: []}
- {name: closed, class: Note, row: {text: a, amount: 1}, fails: ["*.closed"]}
- {name: nothing else, class: Note, row: {text: a}, fails: []}
""")
    assert (code, wrong) == (0, {})
    assert "15 examples" in output


def test_the_shapes_in_ontos_are_read_once_for_both_kinds_of_example(tried, monkeypatch):
    examples = """
- {name: refund, class: Order, row: {amount: -5}, fails: ["*.amount.minInclusive"]}
- {name: short, schema: lines, row: {code: abc}, fails: ["*.minLength"]}
"""
    with OntosDouble() as ontos:
        model = ontos.add_model(SHAPES)
        monkeypatch.setenv("ONTOS_TOKEN", ontos.token)
        assert tried(examples, f"--ontos {ontos.url} --contract shop.yaml --allow-unreached")[:2] == (0, {})
        assert ontos.count(model) == 1


def test_axioms_judge_examples_too(tried, tmp_path):
    axioms = ":Part a owl:Class . :weight a owl:DatatypeProperty ; rdfs:domain :Part ; rdfs:range xsd:positiveInteger ."
    (tmp_path / "owl.ttl").write_text(
        f"{SHAPES.split(':Rush')[0]}@prefix owl: <http://www.w3.org/2002/07/owl#> .{axioms}"
    )
    examples = """
- {name: light, class: Part, row: {weight: 1}, fails: []}
- {name: weightless, class: Part, row: {weight: 0}, fails: ["*.weight.*"]}
"""
    assert tried(examples, "--shapes owl.ttl")[:2] == (0, {})


def test_a_wrong_example_says_what_is_wrong(tried):
    code, wrong, output = tried("""
- {name: unexpected, class: Order, row: {amount: -1}, fails: []}
- {name: missed, class: Order, row: {amount: 1}, fails: ["*.minInclusive"]}
- {name: half, class: Order, row: {placed: 2026-01-10, amount: 1}, fails: ["*.placed.*"]}
- {name: misspelt, class: Order, row: {amount: -1}, fails: ["*.minInclusive", "*.maxInclusive"]}
- {name: reference, class: Order, row: {customer: 7}, fails: ["*.customer.class"]}
- {name: idle, class: Order, row: {shipped: 2026-01-10}, fails: []}
- {name: right, class: Order, row: {amount: 1}, fails: []}
""")
    expected = {
        "unexpected": "Order.amount.minInclusive failed, and should pass. amount must be at least 0",
        "missed": "Order.amount.minInclusive passed, and should fail",
        "half": "also reads shipped",
        "misspelt": "*.maxInclusive matches no check",
        "reference": "cannot be tried on an example: No table is assigned",
        "idle": "nothing was judged",
    }
    assert (code, list(wrong)) == (1, list(expected))
    assert [name for name, said in expected.items() if said not in wrong[name]] == []
    assert "WRONG  missed (examples.yaml, line 3)" in output


def test_examples_of_a_schema_name_columns_and_take_their_types(tried):
    code, wrong, _ = tried(
        """
- {name: adds up, schema: lines, row: {net: 0.25, tax: 2, total: 2.25, code: 12345}, fails: []}
- {name: does not, schema: lines, row: {net_eur: "-1", tax: 0, total: 1}, fails: [lines.sum, "*.minimum"]}
- {name: no id, schema: shop/lines, row: {id: null, code: 123}, fails: ["*.id.required", "*.minLength"]}
- {name: a tolerated row, schema: lines, row: {note: null}, fails: ["*.rare"]}
- {name: a key, schema: lines, row: {id: 1}, fails: ["*.primaryKey"]}
""",
        "--contract shop.yaml",
    )
    assert (code, list(wrong)) == (1, ["a key"])
    assert "needs more than one row" in wrong["a key"]


def test_an_example_is_judged_alike_among_many(tried):
    pick = random.Random(1).choice
    amounts = {-1: ["minInclusive"], 2.5: [], None: [], 3: [], "x": ["minInclusive", "datatype"]}
    statuses = {"placed": [], None: ["minCount"], "lost": ["in"], 5: ["in"]}
    rows = [(pick(list(amounts)), pick(list(statuses))) for _ in range(200)]
    examples = [
        {"class": "Order", "row": {"amount": a, "status": s}, "fails": [f"*.{end}" for end in amounts[a] + statuses[s]]}
        for a, s in rows
    ]
    examples[77] |= {"name": "spoilt", "row": {"amount": 1}, "fails": ["*.amount.*"]}
    code, wrong, _ = tried(json.dumps(examples))
    assert (code, list(wrong)) == (1, ["spoilt"])


@pytest.mark.parametrize(
    ("examples", "said"),
    [
        ("", "is not a list of examples"),
        ("- {class: Order, row: {amount: 1}}", "line 1: fails must list"),
        ("- {class: Order, row: {amount: 1}, fail: []}", "Did you mean fails?"),
        ("- {class: Order, fails: []}", "has no row"),
        ("- {row: {amount: 1}, fails: []}", "one class or of one schema"),
        ("- {class: Ordre, row: {amount: 1}, fails: []}", "no class 'Ordre'. Did you mean Order?"),
        ("- {class: Order, row: {amuont: 1}, fails: []}", "no property 'amuont'. Did you mean amount?"),
        ("- {class: Customer, row: {name: A}, fails: []}", "Write the whole IRI"),
        ("- {class: Order, row: {tag: [1, a]}, fails: []}", "the values of a list differ"),
        ("- {class: Order, row: {tag: [{}]}, fails: []}", "tag is an empty mapping"),
        ("- {schema: line, row: {id: 1}, fails: []}", "Did you mean lines?"),
        ("- {schema: lines, row: {taxx: 1}, fails: []}", "lines has no column 'taxx'. Did you mean tax?"),
    ],
)
def test_bad_input_is_named_and_leaves_no_passing_junit_file(tried, examples, said):
    code, wrong, output = tried(examples, "--shapes shapes.ttl --contract shop.yaml --allow-unreached")
    assert (code, said in output, said in wrong["check"]) == (2, True, True), output
