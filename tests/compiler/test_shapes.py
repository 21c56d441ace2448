"""Which shapes reach a table, and what they become there."""

import os
import re
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
import yaml
from rdflib import Graph

from airflow_provider_ontos_dq.compiler.dqx_files import checks_file
from airflow_provider_ontos_dq.compiler.request import IriMatch
from airflow_provider_ontos_dq.errors import InputError
from tests.proof.examples import MENDING
from tests.proof.generated import KEYS, Shapes, Table, columns_of
from tests.proof.project import EX, PREFIXES, compile_shapes, schema

COLUMNS = {
    "a": "int",
    "b__1": "string",
    "b__2": "string",
    "s": "struct<x:int,y:int>",
    "m": "array<struct<x:int,y:int>>",
}
TABLE = schema("t", "Thing Other", COLUMNS, assigned={"s": ["s", "Inner"]})
RULE = "sh:property [ sh:path :a ; sh:minCount 1 ]"


@pytest.fixture
def compiled(tmp_path):
    return lambda shapes, **options: compile_shapes(tmp_path, shapes, [TABLE], **options)


def checks(plan):
    """Without the contract's own."""
    return {check.name: check for check in plan.tables[0].checks if not check.constraint.startswith("odcs:")}


def on_thing(body):
    return f":S sh:targetClass :Thing ; {body} ."


def on_a(body):
    return on_thing(f"sh:property [ sh:path :a ; {body} ]")


@pytest.mark.parametrize(
    ("shapes", "names"),
    [
        (on_thing(RULE), "a.minCount"),
        (f":S sh:targetClass :Thing , :Other ; {RULE} . :S2 sh:targetClass :Other ; {RULE} .", "a.minCount"),
        (f":Thing a rdfs:Class , sh:NodeShape ; {RULE} .", "a.minCount"),
        (f":Thing a owl:Class ; sh:node [ {RULE} ] .", "node"),
        (f":Kind rdfs:subClassOf owl:Class . :Thing a :Kind , sh:NodeShape ; {RULE} .", "a.minCount"),
        (f":Thing a skos:Concept , sh:NodeShape ; {RULE} .", "a.minCount"),
        (f":Thing rdfs:subClassOf :B . :B rdfs:subClassOf :C . :S sh:targetClass :C ; {RULE} .", "a.minCount"),
        (f":Thing rdfs:subClassOf :B . :B rdfs:subClassOf :Thing . :S sh:targetClass :B ; {RULE} .", "a.minCount"),
        (f":B rdfs:subClassOf :Thing . :S sh:targetClass :B ; {RULE} .", "reached"),
        (f":Thing skos:broader :B . :S sh:targetClass :B ; {RULE} .", "reached"),
        (f":S sh:targetNode :Thing ; {RULE} .", "reached"),
        (on_thing(f"sh:deactivated true ; {RULE}"), "reached"),
        (":S sh:targetClass :Thing ; sh:path :a ; sh:minCount 1 .", "a.minCount"),
        (f":S sh:targetSubjectsOf :b ; {RULE} .", "a.minCount"),
        (":S sh:targetObjectsOf :b ; sh:minLength 1 .", "b__1.minLength b__2.minLength"),
        (":S sh:targetObjectsOf :x ; sh:minInclusive 1 .", "m.x.minInclusive s.x.minInclusive"),
        (":S sh:targetClass :Inner ; sh:property [ sh:path :x ; sh:minCount 1 ] .", "s.x.minCount"),
        (on_thing("sh:property [ sh:path :b ; sh:minCount 1 ]"), "b__1+b__2.minCount"),
        (on_thing("sh:property [ sh:path ( :m :x ) ; sh:in ( 1 ) ]"), "m.x.in"),
        (on_thing(f"{RULE} , [ sh:path :a ; sh:in ( 1 ) ; sh:deactivated true ]"), "a.minCount"),
        (on_a("sh:deactivated true ; sh:minCount 1"), "checked"),
        (":P sh:path :b ; sh:minLength 1 .", "b__1.minLength b__2.minLength"),
        ("[] a sh:PropertyShape ; sh:path :x ; sh:minCount 1 .", "m.x.minCount s.x.minCount"),
        (":P sh:path :a ; sh:minCount 1 . :S sh:targetClass :B ; sh:property :P .", "reached"),
        (":P sh:path :a ; sh:minCount 1 . :S sh:or ( :P ) .", "reached"),
        (f":S sh:targetWhere [ sh:node [ sh:class :Thing ] ] ; {RULE} .", "a.minCount"),
        (f":S sh:targetWhere [ sh:class :B ] ; {RULE} .", "reached"),
    ],
)
def test_targets(compiled, shapes, names):
    assert " ".join(name.removeprefix("t.") for name in checks(compiled(shapes))) == names


UNCHECKED = [
    (on_thing('sh:sparql [ sh:select "SELECT $this {} LIMIT 1" ]'), "sh:sparql", "uses LIMIT"),
    (f":S :targetClass :Thing ; {RULE} .", f"{EX}targetClass", "did you mean sh:targetClass?"),
    (f":S xsd:targetClass :Thing ; {RULE} .", "xsd:targetClass", "did you mean sh:targetClass?"),
    (f":S sh:targetClass rdfs:Thing ; {RULE} .", "sh:targetClass", f"did you mean <{EX}Thing>?"),
    (on_a('sh:in ( "x"@en )'), "sh:in", "no language tags"),
    (on_a('sh:xone ( [ sh:languageIn ( "en" ) ] [ sh:in ( 1 ) ] )'), "sh:xone", "no language tags"),
    (on_a("sh:datatype :Money"), "sh:datatype", "not among the XSD datatypes"),
    (on_a("sh:mincount 1"), "sh:mincount", "did you mean sh:minCount?"),
    (on_a("sh:unique true"), "sh:unique", "did you mean dq:unique?"),
    (on_a("<https://www.w3.org/ns/shacl#minCount> 1"), "https://www.w3.org/ns/shacl#minCount", "mean sh:minCount?"),
    (on_a("<urn:ontos-dq#unique> true"), "urn:ontos-dq#unique", "mean dq:unique (dq: is <urn:ontos-dq:>)?"),
    (on_a("<urn:ontos-dqunique> true"), "urn:ontos-dqunique", "mean dq:unique"),
    (on_a(":node :N") + ":N sh:minExclusive 0 .", f"{EX}node", "mean sh:node?"),
    (on_a("rdfs:class :Thing"), "rdfs:class", "mean sh:class?"),
    (on_thing("xsd:property [ sh:path :gone ; sh:minCount 1 ]"), "xsd:property", "mean sh:property?"),
    (on_a(":unique true"), f"{EX}unique", "mean dq:unique"),
    (on_a("xsd:minInclusive 1"), "xsd:minInclusive", "mean sh:minInclusive?"),
    (f":S sh:targetNode :Thing ; {RULE} .", "sh:target", "names Thing"),
    (on_a('sh:minCount "1"'), "sh:minCount", "without quotes"),
    (on_a("sh:maxCount -1"), "sh:maxCount", "whole number"),
    (on_a("sh:minInclusive 1 , 2"), "sh:minInclusive", "only one"),
    (on_a('sh:minInclusive "x"^^xsd:date'), "sh:minInclusive", "not a valid xsd:date"),
    (on_a("sh:minInclusive 1e999999999"), "sh:minInclusive", "more digits"),
    (on_a("sh:in 1"), "sh:in", "must be a list"),
    (on_a("sh:in _:l") + "_:l rdf:first 1 ; rdf:rest _:l .", "sh:in", "must be a list"),
    (on_a('sh:pattern "("'), "sh:pattern", "the pattern is invalid"),
    (on_a("sh:qualifiedValueShape [ sh:in ( 1 ) ]"), "sh:qualifiedValueShape", "does nothing without"),
    (on_a("sh:qualifiedMinCount 1"), "sh:qualifiedMinCount", "exactly one sh:qualifiedValueShape"),
    (on_a("sh:node :Absent"), "sh:node", "defined in none"),
    (on_a("sh:node :Named") + ':Named rdfs:label "Only a label" .', "sh:node", "defined in none"),
    (on_a("sh:class :Absent"), "sh:class", "No table is assigned"),
    (on_a("sh:equals :absent"), "sh:equals", "No column is assigned"),
    (on_a("sh:subsetOf :absent"), "sh:subsetOf", "No column is assigned"),
    (on_a("sh:path :b ; sh:minCount 1"), "sh:minCount", "more than one sh:path"),
    (on_a("dash:symmetric true"), "dash:symmetric", "Custom constraint"),
    (on_a(":even true") + ":C sh:parameter [ sh:path :even ] .", f"{EX}even", "Custom constraint"),
    (on_a("sh:node [ sh:property [ sh:path :x ; sh:minCount 1 ] ]"), "sh:minCount", "is not a struct"),
    (on_a("sh:node [ sh:minInclusive 1 ; sh:sparql [] ]"), "sh:sparql", "SPARQL"),
    (on_a("sh:not [ sh:minInclusive 1 ; sh:sparql [] ]"), "sh:not", "SPARQL"),
    (on_a("sh:or ( [ sh:in ( 1 ) ] [ sh:typo 1 ] )"), "sh:or", "Unknown term sh:typo"),
    (on_thing("sh:minCount 1"), "sh:minCount", "belongs on a property shape"),
    (on_thing('sh:pattern "a"'), "sh:pattern", "a row has none"),
    (on_thing("sh:property [ sh:minCount 1 ]"), "sh:property", "must have a sh:path"),
    (on_thing("sh:property :Absent"), "sh:property", "defined in none"),
    (on_thing("sh:node :S"), "sh:node", "is recursive"),
    (on_thing("sh:property :P") + ":P sh:path :s ; sh:property :P .", "sh:property", "is recursive"),
    (on_thing("sh:not [ sh:path :a ; dq:unique true ]"), "sh:not", "cannot be negated"),
    (on_thing("sh:uniqueValuesFor ( :a :absent )"), "sh:uniqueValuesFor", "No column is assigned"),
    (":S sh:targetObjectsOf :m ; sh:uniqueValuesFor ( :x :y ) .", "sh:uniqueValuesFor", "once in a row"),
    (on_thing("sh:property [ sh:path :absent ; sh:equals :a ]"), "sh:equals", "No column is assigned"),
    (on_thing("sh:property [ sh:path :absent ; sh:mincount 1 ]"), "sh:mincount", "did you mean sh:minCount?"),
    (on_thing("sh:not [ sh:path :a ; sh:equals :absent ]"), "sh:not", "No column is assigned"),
    (on_thing("sh:property [ sh:path [ sh:inversePath :a ] ; sh:minCount 1 ]"), "sh:minCount", "no key of one"),
    (on_thing("sh:property [ sh:path [ sh:oneOrMorePath :a ] ; sh:in ( 1 ) ]"), "sh:in", "sh:oneOrMorePath"),
    (on_thing("sh:property [ sh:path ( :a rdf:type ) ; sh:maxLength 1 ]"), "sh:maxLength", "On rdf:type"),
    (on_thing('sh:property [ sh:path "a" ; sh:in ( 1 ) ]'), "sh:in", "sh:path must be an IRI"),
    (f":S sh:targetclass :Thing ; {RULE} .", "sh:targetclass", "did you mean sh:targetClass?"),
    (":S <http://www.w3.org/ns/shacltargetClass> :Thing .", "http://www.w3.org/ns/shacltargetClass", "sh:targetClass?"),
    (f":S sh:targetSubjectOf :a ; {RULE} .", "sh:targetSubjectOf", "did you mean sh:targetSubjectsOf?"),
    (f':S sh:targetClass "{EX}Thing" ; {RULE} .', "sh:targetClass", "without quotes"),
    (f":S sh:targetClass ( :Thing :B ) ; {RULE} .", "sh:targetClass", "one IRI"),
    (f":S sh:targetClass [ owl:unionOf ( :Thing :B ) ] ; {RULE} .", "sh:targetClass", "one IRI"),
    (f':S sh:target [ sh:select "SELECT ?this {{ ?this a ex:Thing }}" ] ; {RULE} .', "sh:target", "names Thing"),
    (f":S sh:targetWhere :Thing ; {RULE} .", "sh:target", "names Thing"),
    (f":S sh:targetWhere [ sh:class :Thing ; sh:js [] ] ; {RULE} .", "sh:targetWhere", "JavaScript"),
    (f':S sh:targetNode [ sh:select "SELECT ?this {{ ?this a ex:Thing }}" ] ; {RULE} .', "sh:target", "names Thing"),
    (on_thing(f"sh:condition [ sh:class :Thing ] ; {RULE}"), "sh:minCount", "Use sh:targetWhere"),
    (on_a("dq:inScheme :Empty"), "dq:inScheme", "has no concepts"),
    (f"<urn:o> owl:imports <urn:gone> . {on_thing(RULE)}", "owl:imports", "<urn:gone> is imported and was not given"),
]


@pytest.mark.parametrize(("shapes", "constraint", "reason"), UNCHECKED)
def test_what_cannot_run_is_listed_and_the_rest_compiles(compiled, shapes, constraint, reason):
    plan = compiled(shapes + " :Good sh:targetClass :Thing ; sh:property [ sh:path ( :s :y ) ; sh:minCount 1 ] .")
    found = {(entry.constraint, reason in entry.reason, entry.severity, entry.schema) for entry in plan.unchecked}
    assert found == {(constraint, True, "error", "t")}
    assert all(MENDING.search(entry.reason) for entry in plan.unchecked)
    assert "t.s.y.minCount" in checks(plan)


@pytest.mark.parametrize(("typed", "listed"), [(True, []), (False, ["sh:minCount"])])
def test_a_column_assigned_to_a_class_is_its_key_only_if_declared_a_scalar(tmp_path, typed, listed):
    table = schema("t", "Thing", {"a": "int"}, assigned={"a": ["a", "Part"]}, typed=typed)
    plan = compile_shapes(tmp_path, f"{on_thing(RULE)} :S2 sh:targetClass :Part ; {RULE} .", [table])
    assert [entry.constraint for entry in plan.unchecked] == listed


def test_constraints_that_differ_only_deep_down_are_both_checked(compiled):
    deep = "[ sh:and ( " * 8 + "[ sh:in ( {} ) ]" + " ) ]" * 8
    assert len(checks(compiled(on_a(f"sh:not {deep.format(1)} , {deep.format(2)}")))) == 2


def test_a_model_given_twice_is_one_model(compiled):
    qualified = "sh:qualifiedValueShape [ sh:in ( 1 ) ] ; sh:qualifiedMinCount 1 ; sh:qualifiedValueShapesDisjoint true"
    shapes = on_thing("sh:property :P") + ":P sh:path :a ; sh:in ( 1 2 ) ." + on_a(qualified)
    assert compiled([shapes, shapes]).id == compiled(shapes).id


@pytest.mark.parametrize(
    ("others", "missing"),
    [
        (["<urn:b> a owl:Ontology ."], []),
        (["<urn:c> a owl:Ontology ; owl:versionIRI <urn:b> ; owl:imports <urn:a> ."], []),
        (["<urn:b> a owl:Ontology ; owl:imports <urn:c> ."], ["urn:c"]),
        ([], ["urn:b"]),
        (["<urn:b> a owl:Ontology .", "<urn:all> owl:imports <urn:a> , <urn:c> ."], ["urn:c"]),
    ],
)
def test_imports_resolve_among_the_given_files(compiled, others, missing):
    plan = compiled([f"<urn:a> a owl:Ontology ; owl:imports <urn:b> , skos: . {on_thing(RULE)}", *others])
    assert [entry.source for entry in plan.unchecked] == missing


REQUIRED = "sh:property [ sh:path :absent ; sh:minCount 1 ]"


@pytest.mark.parametrize(
    ("shapes", "broken"),
    [
        (on_thing(REQUIRED), True),
        (on_thing(f"sh:severity sh:Warning ; {REQUIRED}"), True),
        (on_thing(f"sh:node [ {REQUIRED} ]"), True),
        (on_thing(f"sh:and ( [ {REQUIRED} ] )"), True),
        (on_thing(f"sh:property [ sh:path :s ; sh:minCount 1 ; {REQUIRED} ]"), True),
        (on_thing(f"sh:property [ sh:path :s ; {REQUIRED} ]"), False),
        (on_thing(f"sh:severity sh:Warning ; sh:node [ {REQUIRED} ]"), False),
        (on_thing("sh:property [ sh:path :absent ; sh:hasValue 1 ]"), False),
        (on_thing("sh:property [ sh:path :absent ; sh:minCount 1 ; sh:severity sh:Warning ]"), False),
        (f":S sh:targetSubjectsOf :a ; {REQUIRED} .", False),
    ],
)
@pytest.mark.parametrize("allow_partial", [False, True])
def test_a_property_required_outright_needs_a_column(compiled, shapes, broken, allow_partial):
    plan = compiled(shapes, allow_partial=allow_partial)
    expected = broken and not allow_partial
    assert ("t.absent.minCount" in checks(plan), not plan.unchecked) == (expected, expected)
    assert not expected or "no column is assigned" in checks(plan)["t.absent.minCount"].test.reason


@pytest.mark.parametrize(
    ("language", "message"), [("de", "de"), ("de-CH", "ch"), ("de-AT", "de"), ("fr", "fr"), ("nl", "plain")]
)
def test_messages_follow_the_preferred_language(compiled, language, message):
    shapes = on_a('sh:minCount 1 ; sh:message "de"@de , "ch"@de-CH , "fr"@fr-CA , "plain" , "en"@en')
    assert checks(compiled(shapes, language=language))["t.a.minCount"].message == message


@pytest.mark.parametrize(
    ("match", "text"), [("iri", f"{EX}gold"), ("local-name", "gold"), ("notation", "AU"), ("label", "Or")]
)
def test_an_iri_is_matched_as_the_user_chooses(compiled, match, text):
    shapes = on_a("sh:in ( :gold )") + ':gold skos:notation "AU" ; skos:prefLabel "Gold"@en , "Or"@fr .'
    plan = compiled(shapes, iri_match=IriMatch(match), language="fr")
    assert [term.text for term in checks(plan)["t.a.in"].test.test.terms] == [text]


def test_an_iri_with_no_notation_is_unchecked(compiled):
    (entry,) = compiled(on_a("sh:hasValue :gold"), iri_match=IriMatch.NOTATION).unchecked
    assert "has no notation" in entry.reason


def test_annotations_pass_down_and_severity_does_not(compiled):
    own = 'sh:in ( 1 ) ; sh:severity sh:Info ; dq:tolerance 0 ; dq:tag "b" ; dq:dimension dq:Timeliness'
    shared = 'sh:severity sh:Warning ; dq:tolerance 2.50 ; dq:tag "a" ; dq:dimension "accuracy"'
    found = checks(compiled(on_thing(f"{shared} ; {RULE} , [ sh:path :a ; {own} ]")))
    assert {name: (c.severity, c.tolerance, c.tags, c.dimension) for name, c in found.items()} == {
        "t.a.minCount": ("error", "2.5", ("a",), "accuracy"),
        "t.a.in": ("info", "0", ("a", "b"), "timeliness"),
    }


def test_stock_dqx_gets_two_criticalities_and_metadata_that_is_all_text(compiled):
    plan = compiled(on_a('sh:minCount 1 ; sh:severity sh:Info ; dq:tolerance 5 ; dq:tag "x" , "y"'))
    (rule,) = yaml.safe_load(checks_file(plan, plan.tables[0]))
    assert rule["criticality"] == "warn"
    assert rule["user_metadata"] == {
        "shape": f"{EX}S",
        "class": f"{EX}Thing",
        "property": f"{EX}a",
        "constraint": "sh:minCount",
        "severity": "info",
        "dimension": "completeness",
        "tags": "x, y",
        "tolerance": "5",
    }


def test_a_lenient_shape_does_not_soften_a_strict_one(compiled):
    found = checks(compiled(on_thing(RULE) + f":S2 sh:targetClass :Thing ; dq:tolerance 50 ; {RULE} ."))
    assert {check.tolerance for check in found.values()} == {None, "50"}


def chain(length, link):
    return (
        on_a("sh:node :N0")
        + "".join(f":N{n} {link.format(f':N{n + 1}')} ." for n in range(length))
        + (f":N{length} sh:in ( 1 ) .")
    )


LIMITS = {
    "nesting": (lambda: chain(2000, "sh:not {}"), "deeper than the limit of 32"),
    "doubling": (lambda: chain(28, "sh:or ( {0} {0} )"), "more than the limit of 20,000 shapes"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_shapes_past_a_limit_are_refused(compiled, name):
    shapes, message = LIMITS[name]
    with pytest.raises(InputError, match=f"shapes0.ttl: .*{message}"):
        compiled(shapes())


def test_a_path_that_multiplies_is_unchecked(compiled):
    path = f"( {'[ sh:alternativePath ( :a :b ) ] ' * 40})"
    (entry,) = compiled(on_thing(f"sh:property [ sh:path {path} ; sh:minCount 1 ]")).unchecked
    assert "more than 256 steps" in entry.reason


def shuffled_plan_id(folder, order):
    """Of generated shapes, of which the inner ones are blank nodes, with the triples in some order."""
    random = Random(7)
    table = Table(random, 0)
    text = re.sub(r":(S\d+-\d+)", r"_:\1", Shapes(random, table, 60).text())
    lines = Graph().parse(data=PREFIXES + text).serialize(format="nt").splitlines()
    Random(order).shuffle(lines)
    schemas = [schema("t", "Thing", columns_of(table.root)), *(schema(n, n, {"id": "int"}, key="id") for n in KEYS)]
    plan = compile_shapes(Path(folder), "\n".join(lines), schemas)
    assert len(plan.tables[0].checks) > 40
    return plan.id


def test_the_plan_depends_on_no_order_label_or_hash_seed(tmp_path):
    ids = {shuffled_plan_id(tmp_path, order) for order in range(3)}
    code = f"import sys, {__name__} as t; print(t.shuffled_plan_id(sys.argv[1], 9))"
    for seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": str(Path(__file__).parents[2])}
        ids.add(subprocess.check_output([sys.executable, "-c", code, tmp_path], env=environment, text=True).strip())
    assert len(ids) == 1
