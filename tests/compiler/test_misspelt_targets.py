"""A slip in a target must not drop its shape in silence, and a shape for another class must not be taken for one."""

import pytest

from tests.proof.project import EX, compile_shapes, schema

TABLE = schema("t", "Employee", {"salary": "int", "manager": "string"})
RULE = "sh:property [ sh:path :salary ; sh:minCount 1 ]"


@pytest.fixture
def compiled(tmp_path):
    def compile_beside_a_good_shape(shapes, *others):
        return compile_shapes(tmp_path, f":Good sh:targetClass :Employee ; {RULE} . {shapes}", [TABLE, *others])

    return compile_beside_a_good_shape


@pytest.mark.parametrize(
    "target",
    [
        *(":Employe", ":Employees", ":employee", '"Employee"', '":Employee"'),
        *("<http://example.com/ns#Employee>", "<https://www.example.com/ns/Employee>"),
    ],
)
def test_a_slip_in_a_class_is_listed(compiled, target):
    (entry,) = compiled(f":S sh:targetClass {target} ; {RULE} .").unchecked
    assert (entry.constraint, entry.source, entry.schema) == ("sh:targetClass", f"{EX}S", "t")
    assert f"did you mean <{EX}Employee>?" in entry.reason


@pytest.mark.parametrize("term", ["sh:targetSubjectsOf", "sh:targetObjectsOf"])
def test_a_slip_in_a_property_is_listed(compiled, term):
    (entry,) = compiled(f":S {term} :sallary ; sh:minInclusive 0 .").unchecked
    assert entry.constraint == term
    assert f"did you mean <{EX}salary>?" in entry.reason


@pytest.mark.parametrize(
    "target",
    [
        ":Employer",
        ":Employee2",
        ":EmployeeB",
        ":Manager",
        "<urn:other:Employee>",
        ":Employees . :Employees a owl:Class",
    ],
)
def test_another_class_is_no_slip(compiled, target):
    plan = compiled(f":S {RULE} ; sh:targetClass {target} .")
    assert (plan.unchecked, plan.unreached) == ((), (f"{EX}S",))


def test_a_class_that_another_table_has_is_no_slip(compiled):
    other = schema("u", "Employees", {"salary": "int"})
    assert compiled(f":S sh:targetClass :Employees ; {RULE} .", other).unchecked == ()


def test_a_shape_with_no_target_is_named_unless_another_uses_it(compiled):
    shapes = f":Lost a sh:NodeShape ; {RULE} . :Part a sh:NodeShape ; {RULE} . :Good sh:node :Part ."
    assert compiled(shapes).unreached == (f"{EX}Lost",)


def test_a_slip_in_the_class_of_a_condition_is_listed(compiled):
    (entry,) = compiled(f":S sh:targetWhere [ sh:class :Employe ] ; {RULE} .").unchecked
    assert (entry.constraint, f"did you mean <{EX}Employee>?" in entry.reason) == ("sh:targetWhere", True)


def test_a_shape_that_only_sh_shape_names_is_said_to_reach_nothing(compiled):
    assert compiled(f":Employee sh:shape :S . :S {RULE} .").unreached == (f"{EX}S",)


@pytest.mark.parametrize(
    ("assigned", "columns", "declared", "is_listed"),
    [
        ("Employe", {"salary": "int"}, "", True),
        ("Emlpoyee", {"salary": "int"}, "", True),
        ("Employe", {"other": "int"}, "", False),
        ("Employe", {"salary": "int"}, ":Employe a owl:Class .", False),
        ("Employer", {"salary": "int"}, "", False),
    ],
)
def test_a_slip_in_the_class_of_a_second_table_closes_the_gate(compiled, assigned, columns, declared, is_listed):
    plan = compiled(declared, schema("u", assigned, columns))
    found = [(entry.schema, entry.severity) for entry in plan.unchecked if entry.constraint == "sh:targetClass"]
    assert found == [("u", "error")] * is_listed


@pytest.mark.parametrize(("assigned", "severity"), [([], "error"), (["allowance"], None)])
def test_a_rule_on_the_name_of_an_unassigned_column_closes_the_gate(compiled, assigned, severity):
    other = schema("u", "Employee", {"salary": "int", "bonus": "int"}, assigned={"bonus": assigned})
    (entry,) = compiled(":Good sh:property [ sh:path :bonus ; sh:minInclusive 0 ] .", other).unchecked
    assert (entry.check, entry.severity) == ("u.bonus.path.unchecked", severity)


def test_a_slip_in_the_type_of_an_assignment_drops_no_shape(compiled):
    other = schema("u", "Employee", {"pay": "int"}, assigned={"pay": ["salary"]})
    other["properties"][0]["authoritativeDefinitions"][0]["type"] = (
        "http://databricks.com/ontology/uc/semanticAsignment"
    )
    assert "u.pay.minCount" in [check.name for check in compiled("", other).tables[1].checks]
