"""A constraint that does not run closes the gate, warns, or is only noted."""

import pytest

from tests.proof.project import EX, compile_shapes, run_on_sail, schema, write_table

COLUMNS = {"amount": "int", "email": "string", "home": "struct<zip:string>"}
TABLE = schema("t", "Thing", COLUMNS)
RUNS = ":Runs sh:targetClass :Thing , :Other ; sh:property [ sh:path :amount ; sh:maxInclusive 100 ] ."
WARNING = "sh:severity sh:Warning"


def on_thing(body):
    return f":S sh:targetClass :Thing ; {body} ."


def on(path, body):
    return on_thing(f"sh:property [ sh:path {path} ; {body} ]")


def query(where, more=""):
    return f'sh:sparql [ {more} sh:select "PREFIX : <{EX}> SELECT $this {{ {where} }}" ]'


AGGREGATE = "{ SELECT $this (SUM(?a) AS ?sum) { $this :amount ?a } GROUP BY $this } FILTER (?sum > 1)"
LOW = f"sh:property [ sh:path :amount ; sh:minInclusive 0 ; {WARNING} ]"
HIGH = "sh:property [ sh:path :amount ; sh:minInclusive 0 ]"


@pytest.fixture
def compiled(tmp_path):
    return lambda shapes, tables=(TABLE,), **options: compile_shapes(tmp_path, RUNS + shapes, list(tables), **options)


@pytest.fixture
def verdicts(sail, tmp_path):
    def run(plan, row=None):
        path = write_table(tmp_path / "t.parquet", COLUMNS, [row or {"amount": 1, "email": "a@b"}])
        report = run_on_sail(sail, plan, {table.schema: path for table in plan.tables})
        return [result.verdict for result in report.results]

    return run


@pytest.mark.parametrize(
    ("shapes", "verdict"),
    [
        (on(":amount", "sh:minInclusiv 5"), "failed"),
        (on_thing(query(AGGREGATE)), "failed"),
        (on(":email", f'sh:pattern "{"a" * 20_001}"'), "failed"),
        (on(":amount", f"sh:minInclusiv 5 ; {WARNING}"), "warned"),
        (on(":nickname", "sh:minLength 2"), "passed"),
        (on(":email", 'sh:languageIn ( "en" )'), "passed"),
    ],
    ids=["misspelt", "aggregate", "long pattern", "warning", "no column", "language"],
)
def test_the_verdict_on_a_row_that_passes_all_checks(compiled, verdicts, shapes, verdict):
    assert verdicts(compiled(shapes)) == [verdict]


@pytest.mark.parametrize(
    ("shapes", "name", "severity"),
    [
        (on(":amount", "sh:minInclusiv 5"), "amount.minInclusiv", "error"),
        (on("( :home :zip )", 'sh:pattern "(" ; sh:severity sh:Info'), "home.zip.pattern", "info"),
        (on_thing(f"{WARNING} ; sh:property [ sh:path :amount ; sh:js [] ]"), "amount.js", "error"),
        # A shape under sh:node reports with the severity of the one that names it.
        (on(":amount", f"sh:node [ sh:js [] ; {WARNING} ]"), "amount.js", "error"),
        (on(":amount", f"sh:node [ sh:js [] ] ; {WARNING}"), "amount.js", "warning"),
        (on_thing(query(AGGREGATE, f"{WARNING} ;")), "sparql", "warning"),
        (on_thing(f"{WARNING} ; " + query(AGGREGATE, "sh:severity sh:Violation ;")), "sparql", "error"),
        (on_thing("sh:sparql :Totals") + ':Totals sh:select "no query" .', "Totals.sparql", "error"),
        # What stands for a whole shape weighs as much as the weightiest constraint in it.
        (f":S sh:targetClass :Thnig ; {WARNING} ; {HIGH} .", "targetClass", "error"),
        (f":S sh:targetClass :Thnig ; {LOW} .", "targetClass", "warning"),
        (f":S sh:targetclass :Thing ; {LOW} .", "targetclass", "warning"),
        (f":S sh:targetNode :Thing ; {LOW} .", "target", "warning"),
        (on_thing(f"{WARNING} ; sh:property :Absent"), "property", "error"),
        (on_thing(f"{WARNING} ; sh:propery [ sh:path :amount ; sh:minCount 1 ]"), "propery", "error"),
        (on_thing(f"sh:propery [ sh:path :amount ; sh:minCount 1 ; {WARNING} ]"), "propery", "warning"),
        (on(":amount", f"{WARNING} ; sh:property [ sh:path :x ; sh:minCount 1 ]"), "amount.x.minCount", "error"),
        # A property with no column, where a value is needed or a column was meant.
        (on(":home", "sh:property [ sh:path :city ; sh:minCount 1 ]"), "home.city.minCount", "error"),
        (on(":kind", 'sh:hasValue "a"'), "kind.hasValue", "error"),
        (on(":seen", 'dq:freshness "P1D"'), "seen.freshness", "error"),
        (on_thing(query("FILTER NOT EXISTS { $this :kind ?kind }")), "sparql", "error"),
        (on(":emial", "sh:minLength 5"), "email.path", "error"),
        (on(":amounts", f"sh:minInclusive 5 ; {WARNING}"), "amount.path", "warning"),
        (on("( :home :Zip )", "sh:minLength 5"), "home.zip.path", "error"),
        (on(":email", "sh:disjoint :e_mail"), "email.path", "error"),
        (on_thing(query("$this :amont ?a FILTER (?a < 0)")), "amount.path", "error"),
        (":P sh:path :emial ; sh:minLength 5 .", "email.path", "error"),
        (f":S sh:targetWhere [ sh:path :emial ; sh:minCount 1 ] ; {HIGH} .", "email.path", "error"),
        (on("<urn:other:email>", "sh:minLength 5"), "email.path", None),
        # Without these the checks run, and are no more lenient.
        (on(":amount", "sh:severity sh:Warn"), "amount.severity", None),
        (on(":amount", 'sh:deactivated "true"'), "amount.deactivated", None),
        (on(":amount", "dq:tolerance 101"), "amount.tolerance", None),
        (on(":amount", "dq:tolerence 5"), "amount.tolerence", None),
        (on(":amount", 'sh:not [ sh:in ( 1 ) ; dq:dimension "beauty" ]'), "amount.dimension", None),
    ],
)
def test_an_entry_has_its_column_and_the_severity_of_its_check(compiled, shapes, name, severity):
    assert [(entry.check, entry.severity) for entry in compiled(shapes).unchecked] == [
        (f"t.{name}.unchecked", severity)
    ]


@pytest.mark.parametrize(
    "shapes",
    [
        on(":absent", "sh:minCount 0 ; sh:maxCount 1 ; sh:minLength 2 ; sh:class :Other ; dq:unique true"),
        on(":absent", 'sh:pattern "(" ; dq:inScheme :Empty ; sh:datatype :Money'),
        on(":absent", "sh:property [ sh:path :x ; sh:minCount 1 ] ; sh:node [ sh:js [] ]"),
        on(":absent", "sh:equals :gone ; sh:lessThan :amount"),
        on("( :home :absent )", "sh:minLength 2"),
        on("( :absent rdf:type )", "sh:in ( :Other )"),
        on("[ sh:oneOrMorePath :absent ]", "sh:in ( 1 )"),
        on(":amount", "sh:lessThan :absent ; sh:disjoint :absent"),
        on_thing("sh:uniqueValuesFor :absent"),
        on_thing(query("$this :absent ?a FILTER (?a < 0)")),
        f":S sh:targetWhere [ sh:class :Thing ; sh:property [ sh:path :absent ; sh:minCount 1 ] ] ; {HIGH} .",
        on(":amounts", "sh:minInclusive 5") + ":amounts a rdf:Property . :amount a rdf:Property .",
        on(":email", 'sh:languageIn ( "en" ) ; sh:uniqueLang true ; sh:datatype rdf:langString'),
        on(":email", 'sh:flags "i" ; sh:reifierShape [] ; sh:mesage "Wrong" ; sh:label "Email"'),
    ],
)
def test_what_no_data_could_violate_is_a_note(compiled, shapes):
    plan = compiled(shapes)
    assert not plan.unchecked
    assert {(note.kind, note.source, note.schema) for note in plan.notes} == {("inapplicable", f"{EX}S", "t")}
    assert plan.tables[0].checks == compiled("").tables[0].checks


@pytest.mark.parametrize(
    ("body", "failing"),
    [
        ("sh:or ( [ sh:ignoredProperties ( rdf:type ) ; sh:path :amount ; sh:in ( 2 ) ] [ sh:class :Other ] )", True),
        ("sh:or ( [ sh:path :absent ; sh:minCount 1 ] [ sh:path :amount ; sh:in ( 2 ) ] )", True),
        ('sh:not [ sh:path :absent ; sh:pattern "(" ]', True),
        ("sh:property [ sh:path [ sh:alternativePath ( :amount :absent ) ] ; sh:in ( 2 ) ]", True),
        (
            'sh:property [ sh:path :email ; sh:or ( [ sh:languageIn ( "en" ) ; sh:minLength 9 ] [ sh:in ( 1 ) ] ) ]',
            True,
        ),
        ('sh:property [ sh:path :email ; sh:or ( [ sh:languageIn ( "en" ) ] [ sh:in ( 1 ) ] ) ]', False),
        ('sh:property [ sh:path :email ; sh:not [ sh:languageIn ( "de" ) ] ]', False),
        (
            "sh:property [ sh:path :email ; sh:qualifiedValueShape [ sh:uniqueLang true ] ; sh:qualifiedMaxCount 0 ]",
            False,
        ),
    ],
)
def test_a_choice_runs_around_what_is_only_noted(compiled, verdicts, body, failing):
    plan = compiled(on_thing(body))
    assert (plan.unchecked, [note.kind for note in plan.notes]) == ((), ["inapplicable"])
    assert verdicts(plan) == ["failed" if failing else "passed"]


def test_allow_partial_waives_a_missing_column_and_nothing_else(compiled, verdicts):
    required = on(":kind", 'sh:minCount 1 ; sh:hasValue "a"')
    assert verdicts(compiled(required, allow_partial=True)) == ["warned"]
    for mistake in (on(":amount", "sh:minInclusiv 5"), on(":emial", "sh:minCount 1")):
        assert verdicts(compiled(required + mistake, allow_partial=True)) == ["failed"]


def test_a_struct_whose_fields_are_not_declared_may_hold_the_property(compiled):
    table = schema("t", "Thing", COLUMNS)
    del table["properties"][2]["properties"]
    (entry,) = compiled(on("( :home :zip )", "sh:minLength 5"), [table]).unchecked
    assert (entry.check, entry.severity) == ("t.home.path.unchecked", "error")


def test_a_typo_is_found_in_the_one_table_that_has_it(compiled):
    tables = [schema(name, "Thing", {"amount": "int"}) for name in "abc"]
    tables[1] = schema("b", "Thing", {"amount": "int", "mail": "string"}, assigned={"mail": ["emial"]})
    assert [entry.check for entry in compiled(on(":email", "sh:minLength 5"), tables).unchecked] == [
        "b.mail.path.unchecked"
    ]


@pytest.mark.parametrize(
    "shapes",
    [
        ":S sh:targetWhere [ sh:js [] ] ; sh:property [ sh:path :email ; sh:minLength 5 ] .",
        f':S sh:target [ sh:select "SELECT ?this {{ ?this a <{EX}Thing> }}" ] ; {HIGH} .',
    ],
)
def test_a_target_that_cannot_run_holds_back_only_the_table_that_it_could_mean(compiled, verdicts, shapes):
    referring = schema("other", "Other", {"amount": "int"}, assigned={"amount": ["amount", "Thing"]})
    assert verdicts(compiled(shapes, [TABLE, referring])) == ["failed", "passed"]


def test_a_schema_with_no_check_but_an_unchecked_rule_holds_back_no_other(compiled, verdicts):
    tables = [schema("t", "Thing", {}), schema("other", "Other", {"amount": "int"})]
    assert verdicts(compiled(on_thing(query(AGGREGATE)), tables)) == ["broken", "passed"]
