import json

import pytest
from rdflib import Graph

from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.documents import MAX_SHAPES_BYTES, Document
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.compiler.shacl.read.syntax import parse_triples
from airflow_provider_ontos_dq.errors import InputError
from tests.proof.project import EX, PREFIXES, compile_shapes, schema, write_contract

SHAPES = """:S sh:targetClass :Thing ; sh:property [ sh:path :a ; sh:in ( "é" "b" ) ; sh:message "Öl"@de ] ,
    [ sh:path :b ; sh:minCount 1 ; sh:or ( [ sh:maxInclusive 0.5 ] [ sh:minExclusive 7 ] ) ] ."""
TABLE = [schema("t", "Thing", {"a": "string", "b": "int"})]
RDF_XML = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">\n{}\n</rdf:RDF>'


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("syntax", ["turtle", "xml", "json-ld", "nt"])
def test_every_syntax_gives_the_same_plan(syntax, encoding, line_end, tmp_path):
    text = Graph().parse(data=PREFIXES + SHAPES).serialize(format=syntax)
    (tmp_path / "model.owl").write_bytes(text.replace("\n", line_end).encode(encoding))
    contract = write_contract(tmp_path / "contract.json", TABLE)
    plan = compile_plan(CompileRequest(contract_files=[contract], shape_files=[str(tmp_path / "model.owl")]))
    assert plan.id == compile_shapes(tmp_path, SHAPES, TABLE).id
    assert {"t.a.in", "t.b.minCount", "t.b.or"} <= {check.name for check in plan.tables[0].checks}


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("\ufeff<urn:a> <urn:b> <urn:c> .", 1),
        ("PREFIX : <urn:>\n[] :b [ :c 1 ] .", 2),
        ("# One\r<urn:a> <urn:b> 1 .\n# Two\r<urn:a> <urn:b> 2 .\n", 2),
        ('{"@id": "urn:g", "@graph": [{"@id": "urn:a", "urn:b": 1}]}', 1),
        ('<!DOCTYPE rdf:RDF [<!ENTITY x "urn:x:">]>' + RDF_XML.format('<rdf:Bag rdf:about="&x;a"/>'), 1),
    ],
)
def test_unusual_files_are_read(text, count):
    assert len(parse_triples(Document("model", text))) == count


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@prefix : <urn:> .\n\n:a :b :c\n:d :e :f .\n\n", "model, line 4: not valid Turtle"),
        ("@prefix : <urn:> .\n:a sh:b :c .\n\n:a :b :c .", 'model, line 2: not valid Turtle: Prefix "sh:" not bound'),
        ('@prefix : <urn:> .\n:a :b "open .\n:a :b :c .', "model, line 2: not valid Turtle"),
        ("@prefix : <urn:> .\n:a :b [\n:c 1 ;", "model, line 3: not valid Turtle"),
        (
            '@prefix : <urn:> .\n:a :b 1 .\n:a :pattern "\\d" .\n:a :b 1 .',
            "model, line 3: not valid Turtle: bad escape",
        ),
        (
            '@prefix : <urn:> .\n:a :b 1 .\n:a :b "x"@1 .\n:a :b 1 .',
            "model: not valid Turtle: '1' is not a valid language",
        ),
        ('<?xml version="1.0"?>\n' + RDF_XML.format("<rdf:Bag>"), "model, line 4: not valid RDF/XML"),
        (RDF_XML.format('<rdf:Bag rdf:about="urn:a" rdf:nodeID="b"/>'), "model, line 2: not valid RDF/XML"),
        ('{"@id": "urn:a",\n"urn:b": }', "model, line 2: not valid JSON-LD"),
        ('// Shapes\n{"@id": "urn:a"}', "model, line 1: not valid JSON-LD"),
        ("", "model holds no Turtle statements"),
        ("@prefix : <urn:> .", "model holds no Turtle statements"),
        ('{"targetClass": "Thing"}', "model holds no JSON-LD statements"),
    ],
)
def test_a_broken_file_is_named_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        parse_triples(Document("model", text))


@pytest.mark.parametrize(
    "context",
    [
        lambda url: url,
        lambda url: [{}, url],
        lambda url: {"@version": 1.1, "@import": url},
        lambda url: {"b": {"@id": "urn:b", "@context": url}},
    ],
)
def test_a_json_ld_context_is_not_fetched(context, tmp_path):
    (tmp_path / "context.json").write_text(json.dumps({"@context": {"@vocab": EX}}))
    text = json.dumps({"@context": context((tmp_path / "context.json").as_uri()), "b": {"c": 1}})
    with pytest.raises(InputError, match="json is not fetched"):
        parse_triples(Document("model", text))


def test_a_collection_in_ontos_may_be_empty():
    assert parse_triples(Document("Ontos collection New.ttl", "\n", may_be_empty=True)) == []


def with_entities(declarations, uses):
    return f"<!DOCTYPE rdf:RDF [{declarations}]>" + RDF_XML.format(f"<rdf:Bag><rdf:value>{uses}</rdf:value></rdf:Bag>")


DOUBLING = ['<!ENTITY e0 "ha">', *(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(40))]
REFUSED = {
    "doubling entities": (lambda: with_entities("".join(DOUBLING), "&e40;"), "expands past the limit"),
    "declared backwards": (lambda: with_entities("".join(DOUBLING[::-1]), "&e40;"), "expands past the limit"),
    "one entity often": (lambda: with_entities(f'<!ENTITY e "{"a" * 1999}">', "&e;" * 20_000), "expand past the limit"),
    "external entity": (lambda: with_entities('<!ENTITY e SYSTEM "absent.txt">', "&e;"), "is external"),
    "size": (lambda: " " * (MAX_SHAPES_BYTES + 1), "larger than the limit of 256 MB"),
    "nested Turtle": (lambda: "[ <urn:a> " * 5000 + "1" + " ]" * 5000 + " .", "nests too deeply"),
    "nested JSON": (lambda: '{"urn:a": ' * 5000 + "1" + "}" * 5000, "nests too deeply"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_past_a_limit_is_refused(name):
    text, message = REFUSED[name]
    with pytest.raises(InputError, match=message):
        parse_triples(Document("model", text()))


def test_a_small_decimal_keeps_a_form_that_is_a_decimal():
    ((*_, value),) = parse_triples(Document("s.ttl", "<urn:s> <urn:p> -0.00000045 ."))
    assert str(value) == "-0.00000045"
