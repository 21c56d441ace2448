"""Other people's shapes, with a contract generated to assign every class and property. ``-s`` prints the figures."""

import re
from collections import Counter
from pathlib import Path

import pytest
from rdflib import SH, XSD, Graph, URIRef

from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.compiler.shacl.read.graph import short
from airflow_provider_ontos_dq.wording import local_name
from tests.proof.project import run_on_sail, schema, write_contract, write_table

FOLDER = Path(__file__).parents[3] / "shared" / "public" / "shacl"
NO_CONSTRAINT = {
    SH.path,
    SH.property,
    SH.targetClass,
    SH.severity,
    SH.message,
    SH.name,
    SH.description,
    SH.defaultValue,
}
TYPES = {XSD.dateTime: "timestamp", XSD.decimal: "decimal(18,4)", XSD.nonNegativeInteger: "bigint"}


def columns(graph, shape, assigned):
    """A property whose ``sh:node`` has properties is a struct, and one with no ``sh:maxCount 1`` an array."""
    found = {}
    for child in graph.objects(shape, SH.property):
        if isinstance(path := graph.value(child, SH.path), URIRef):
            name = next(
                (n for n, iris in assigned.items() if iris == [str(path)]), f"{local_name(path)}{len(assigned)}"
            )
            assigned[name] = [str(path)]
            node = graph.value(child, SH.node)
            fields = ",".join(map(":".join, columns(graph, node, assigned).items())) if node else ""
            ddl = f"struct<{fields}>" if fields else TYPES.get(graph.value(child, SH.datatype), "string")
            found[name] = ddl if str(graph.value(child, SH.maxCount)) == "1" else f"array<{ddl}>"
    return found


def constraints(graph):
    """Each parameter of a targeted shape or of its property shapes. A shape that it names counts with it."""
    for shape in set(graph.subjects(SH.targetClass)):
        for owner in (shape, *graph.objects(shape, SH.property)):
            path = graph.value(owner, SH.path)
            for name, value in graph.predicate_objects(owner):
                if name in SH._NS and name not in NO_CONSTRAINT and (name, str(value)) != (SH.uniqueLang, "false"):
                    yield str(shape), str(path) if isinstance(path, URIRef) else None, short(name)


@pytest.mark.parametrize("name", ["dcat-ap-3.0.1.ttl", "health-ri.ttl"])
def test_every_constraint_is_accounted_for_and_nine_in_ten_run(name, sail, tmp_path):
    if not (FOLDER / name).exists():
        pytest.skip(f"{name} is not beside this checkout")
    graph, assigned, schemas, paths = Graph().parse(FOLDER / name), {"row_id": []}, [], {}
    for shape, target in sorted(graph.subject_objects(SH.targetClass)):
        table, own = local_name(shape), {"row_id": "string", **columns(graph, shape, assigned)}
        schemas.append(schema(table, str(target), own, key="row_id", assigned=assigned))
        paths[table] = write_table(tmp_path / f"{table}.parquet", own, [{"row_id": "urn:a"}])
    contract = write_contract(tmp_path / "contract.json", schemas)
    plan = compile_plan(CompileRequest(contract_files=[contract], shape_files=[str(FOLDER / name)]))
    report = run_on_sail(sail, plan, paths)

    outcomes = {}
    for table, result in zip(plan.tables, report.results, strict=True):
        assert result.rows == 1, result.reason
        for check, ran in zip(table.checks, result.checks, strict=True):
            assert ran.status != "broken", ran.detail
            if ran.constraint == "sh:minCount":
                assert ran.violations == 1
            for source in check.sources:
                word = source.text.split(" ; ")[1].split()[0] if source.text.startswith("sh:path") else ""
                outcomes[source.id, source.property_iri, word] = "by type" if "Holds by" in ran.detail else "checked"
    for entry in plan.unchecked:
        outcomes[entry.source.split(" on ")[0], entry.property_iri, entry.constraint] = (
            f"unchecked {entry.severity} {entry.constraint}"
        )
    for note in plan.notes:
        if left_out := re.match(r"Its (\S+) on <(.*?)> is left out", note.text):
            outcomes[note.source, left_out[2], left_out[1]] = f"noted {left_out[1]}"
    assert [key for key in constraints(graph) if key not in outcomes] == []
    figures = Counter(outcomes[key] for key in constraints(graph))
    print(name, figures.total(), dict(figures))
    assert figures["checked"] + figures["by type"] >= 0.9 * figures.total() > 0
    assert not plan.unreached
