"""Compares failing rows with pySHACL's. For a long run: ``python -m tests.proof.differential SEEDS [FIRST] [STEP]``.

An even seed gives one table of nested columns. An odd one gives tables that refer to each other, with SPARQL.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path
from random import Random

import pyshacl
from rdflib import SH, Graph, Literal
from rdflib.plugins.sparql import parser, prepareQuery
from rdflib.plugins.sparql.operators import EBV
from rdflib.plugins.sparql.sparql import SPARQLError

from airflow_provider_ontos_dq.model.spec import EngineKind, Partitioning
from airflow_provider_ontos_dq.runner.engine.session import spark_session
from tests.proof import linked
from tests.proof.generated import KEYS, Shapes, Table, class_of, columns_of
from tests.proof.project import EX, PREFIXES, compile_shapes, run_on_sail, schema, write_table

SHAPES_PER_TABLE = 100
ROWS = 8


def by_pyshacl(table, shapes):
    graph = Graph().parse(data=PREFIXES + shapes.text(), format="turtle")
    _, report, _ = pyshacl.validate(
        table.graph, shacl_graph=graph, ont_graph=_hierarchy(graph), max_validation_depth=99
    )
    failing = defaultdict(set)
    for result in report.objects(None, SH.result):
        name = report.value(result, SH.sourceShape).removeprefix(EX).split("-")[0]
        focus = report.value(result, SH.focusNode)
        failing[name] |= table.rows_of.get(focus) or table.rows_of[shapes.objects_of[name], focus]
    return failing


def _hierarchy(graph):
    links = Graph()
    links += (triple for triple in graph if triple[1].endswith("#subClassOf"))
    return links


def by_the_gate(table, shapes, spark, folder):
    """Each row is a partition of its own, so the report tells which rows fail."""
    columns = {"row": "string", **columns_of(table.root)}
    structs = [owner for owner in table.root.walk() if owner.fields]
    assigned = {"row": [], **{column: [owner.name, class_of(owner)] for owner in structs for column in owner.columns}}
    rows = [{"row": f"r{number}", **row} for number, row in enumerate(table.rows)]
    schemas = [schema("things", "Thing", columns, assigned=assigned)]
    paths = {"things": write_table(folder / "things.parquet", columns, rows)}
    for name, keys in KEYS.items():
        schemas.append(schema(name, name, {"id": "bigint"}, key="id"))
        paths[name] = write_table(folder / f"{name}.parquet", {"id": "bigint"}, [{"id": key} for key in keys])
    plan = compile_shapes(folder, shapes.text(), schemas, schema="things")
    assert not plan.unchecked, plan.unchecked
    partitions = tuple(row["row"] for row in rows)
    report = run_on_sail(spark, plan, paths, partitions=partitions, partitioning=Partitioning(("row",)))
    failing = defaultdict(set)
    for result in report.results:
        assert result.rows == 1, result.reason
        for check in result.checks:
            for source in check.sources if check.status != "passed" else ():
                failing[source.removeprefix(EX)].add(int(result.partition[1:]) if check.violations else check.detail)
    return failing


def compare(seed, spark, folder):
    """The disagreements on one table, and how many shapes fail on no row, on some and on all."""
    random = Random(seed)
    table = Table(random, ROWS)
    shapes = Shapes(random, table, SHAPES_PER_TABLE)
    expected, found = by_pyshacl(table, shapes), by_the_gate(table, shapes, spark, folder)
    disagreements = [
        f"Seed {seed}: pySHACL fails rows {expected[name]}, the gate {found[name]}\n{shapes.text(name)}"
        for name in shapes.names
        if expected[name] != found[name]
    ]
    return disagreements, Counter({0: "none", ROWS: "all"}.get(len(expected[name]), "some") for name in shapes.names)


def compare_linked(seed, spark, folder, count=SHAPES_PER_TABLE):
    """As `compare`. Shapes that the compiler lists as unchecked are counted, and are not among the ``count``."""
    random = Random(seed)
    tables, shapes = linked.Tables(random), linked.Shapes(random, count * 5 // 4)
    schemas = [
        schema(name, linked.CLASSES[name], linked.COLUMNS, key="id", assigned={"id": []}) for name in linked.KEYS
    ]

    def compiled(names):
        return compile_shapes(folder, linked.ONTOLOGY + "\n".join(map(shapes.text, names)), schemas, schema="things")

    refused = {entry.source.removeprefix(EX).split()[0] for entry in compiled(shapes.bodies).unchecked}
    names = [name for name in shapes.bodies if name not in refused][:count]
    paths = {name: write_table(folder / f"{name}.parquet", linked.COLUMNS, rows) for name, rows in tables.rows.items()}
    partitions = tuple(map(str, linked.KEYS["things"]))
    report = run_on_sail(spark, compiled(names), paths, partitions=partitions, partitioning=Partitioning(("id",)))
    found = defaultdict(set)
    for result in report.results:
        assert result.rows == 1, result.reason
        for check in (check for check in result.checks if check.status != "passed"):
            for source in check.sources:
                found[source.removeprefix(EX)].add(int(result.partition) if check.violations else check.detail)
    expected = {name: _linked_by_pyshacl(tables, shapes.text(name)) for name in names}
    disagreements = [
        f"Seed {seed}: pySHACL fails rows {expected[name]}, the gate {found[name]}\n{shapes.text(name)}"
        for name in names
        if expected[name] != found[name]
    ]
    outcomes = Counter({0: "none", ROWS: "all"}.get(len(rows), "some") for rows in expected.values())
    return disagreements, outcomes, len(refused)


_ONTOLOGY = Graph().parse(data=PREFIXES + linked.ONTOLOGY, format="turtle")


class _Data(Graph):
    """pySHACL sends a query's text once for each focus node, and parsing it takes most of the time."""

    def query(self, text, *more, **options):
        return super().query(_prepared(text), *more, **options)


_prepared = lru_cache(maxsize=16)(prepareQuery)


def _logical_and(expression, context):
    """SPARQL's truth table, where an error and false is false. rdflib's ``&&`` stops at the first error."""
    if expression.other is None:
        return expression.expr
    error = None
    for operand in (expression.expr, *expression.other):
        try:
            if not EBV(operand):
                return Literal(False)
        except SPARQLError as found:
            error = found
    if error:
        raise error
    return Literal(True)


parser.ConditionalAndExpression.setEvalFn(_logical_and)


def _linked_by_pyshacl(tables, shape):
    """The ontology is part of the data graph. The shapes are validated one by one, as their inner ones have no name."""
    data, shapes = _Data(), Graph(bind_namespaces="none").parse(data=PREFIXES + shape, format="turtle")
    data += tables.graph
    data += _ONTOLOGY
    shapes += (triple for triple in _ONTOLOGY if triple[1] in (SH.declare, SH.prefix, SH.namespace))
    _, report, _ = pyshacl.validate(data, shacl_graph=shapes, inplace=True)
    focus_nodes = (report.value(result, SH.focusNode) for result in report.objects(None, SH.result))
    return {int(node.removeprefix(f"{EX}row")) for node in focus_nodes}


def main(tables, first_seed=1000, step=1):
    outcomes, wrong, refused = Counter(), 0, 0
    with spark_session(EngineKind.LOCAL) as spark:
        for seed in range(first_seed, first_seed + tables * step, step):
            with tempfile.TemporaryDirectory() as folder:
                disagreements, counted, *unchecked = (compare_linked if seed % 2 else compare)(
                    seed, spark, Path(folder)
                )
            refused += sum(unchecked)
            outcomes, wrong = outcomes + counted, wrong + len(disagreements)
            print(
                *disagreements,
                f"{outcomes.total()} pairs, {wrong} disagreements, {refused} unchecked; failing rows: {dict(outcomes)}",
                sep="\n",
                flush=True,
            )
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
