"""A class with many tables."""

from airflow_provider_ontos_dq.compiler.dqx_files import declared_rules
from tests.proof.project import compile_shapes, schema


def hierarchy(folder, tables):
    shapes = """:S sh:targetClass :Thing ;
        sh:property [ sh:path :part ; sh:or ( [ sh:class :Thing ] [ sh:class :Kind0 ] ) ] ."""
    shapes += "".join(f":Kind{n} rdfs:subClassOf :Thing ." for n in range(tables))
    schemas = [schema(f"t{n}", f"Kind{n}", {"id": "int", "part": "int"}, key="id") for n in range(tables)]
    return compile_shapes(folder, shapes, schemas)


def test_a_class_takes_one_lookup_however_many_tables_it_has(tmp_path):
    plan = hierarchy(tmp_path, 12)
    (rule,) = [rule for rule, _ in declared_rules(plan, plan.tables[0]) if rule.check.constraint == "sh:or"]
    assert [len(lookup.targets) for lookup in rule.helpers] == [12]
