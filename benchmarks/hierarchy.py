"""Compiles schema.org's shapes, as pySHACL ships them, with a table for each class that has properties."""

from __future__ import annotations

import json
import statistics
import sys
import time
from pathlib import Path

from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.dqx_files import checks_files
from airflow_provider_ontos_dq.compiler.request import CompileRequest

from .measuring import Bench, finished, show
from .memory import peak_megabytes


def write_sources(folder: Path) -> tuple[Path, Path]:
    """A class that has properties of its own, or that a property refers to, gets a column for all that it inherits."""
    import pyshacl
    from rdflib import RDF, RDFS, SH, Graph, URIRef

    from tests.proof.project import schema, write_contract

    shapes = Path(pyshacl.__file__).parent / "assets/schema.ttl"
    graph, schemas = Graph().parse(shapes), []
    referred_to = set(graph.objects(None, SH["class"]))
    for iri in sorted(node for node in graph.subjects(RDF.type, SH.NodeShape) if isinstance(node, URIRef)):
        lineage = graph.transitive_objects(iri, RDFS.subClassOf)
        paths = sorted(
            {graph.value(shape, SH.path) for owner in lineage for shape in graph.objects(owner, SH.property)}
        )
        if paths and (iri in referred_to or graph.value(iri, SH.property)):
            assigned = {"id": [], **{f"c_{path.split('/')[-1]}": [str(path)] for path in paths}}
            columns = dict.fromkeys(assigned, "string")
            schemas.append(schema(iri.split("/")[-1], str(iri), columns, key="id", assigned=assigned))
    return shapes, Path(write_contract(folder / "schemaorg.json", schemas))


def measure(shapes: str, contract: str) -> list[float]:
    started = time.process_time()
    plan = compile_plan(CompileRequest(contract_files=[contract], shape_files=[shapes]))
    size = len(plan.to_json()) / 1e6
    planned, memory = time.process_time(), round(peak_megabytes())
    checks_files(plan)
    checks = sum(len(table.checks) for table in plan.tables)
    return [len(plan.tables), checks, planned - started, size, memory, time.process_time() - planned]


def hierarchy(bench: Bench) -> None:
    """Each round has a process of its own, for its peak memory."""
    command = [sys.executable, "-m", "benchmarks.hierarchy", *write_sources(bench.folder)]
    rounds = [json.loads(finished(command)) for _ in range(bench.rounds)]
    header = ("Tables", "Checks", "To the stored plan, CPU s", "Plan, MB", "Peak memory, MB", "DQX files, CPU s")
    show("Compiling schema.org", header, [[statistics.median_low(figures) for figures in zip(*rounds, strict=True)]])


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
