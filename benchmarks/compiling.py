"""The sections that read no data."""

from __future__ import annotations

import json
import statistics
import sys
from typing import Any

import rdflib

from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.dqx_files import checks_files
from airflow_provider_ontos_dq.compiler.odcs.read.model import SEMANTIC_ASSIGNMENT
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.ontos.catalog import OntosCatalog
from tests.doubles.ontos import OntosDouble
from tests.doubles.ontos.fixtures import client_of

from .measuring import Bench, agree, finished, interleaved, show
from .workload import EX, PREFIXES


def sources(tables: int, columns: int) -> tuple[str, dict[str, Any]]:
    """Three constraints for each column."""

    def constraints(table: int, column: int) -> str:
        if column % 2:
            return f"sh:minCount 1 ; sh:minInclusive {table} ; sh:maxInclusive {1000 + column}"
        return f'sh:maxLength {10 + column} ; sh:pattern "^t{table}c{column}-[0-9]+$" ; sh:in ( "a" "b{column}" )'

    def assigned(name: str) -> list[dict[str, str]]:
        return [{"type": SEMANTIC_ASSIGNMENT, "url": EX + name}]

    shapes, schemas = [PREFIXES], []
    for t in range(tables):
        body = "".join(f" ;\n sh:property [ sh:path :p{t}_{c} ; {constraints(t, c)} ]" for c in range(columns))
        shapes.append(f":S{t} sh:targetClass :C{t}{body} .\n")
        properties = [
            {
                "name": f"c{c}",
                "logicalType": ("string", "integer")[c % 2],
                "authoritativeDefinitions": assigned(f"p{t}_{c}"),
            }
            for c in range(columns)
        ]
        schemas.append({"name": f"t{t}", "authoritativeDefinitions": assigned(f"C{t}"), "properties": properties})
    return "".join(shapes), {
        "apiVersion": "v3.1.0",
        "id": "wide",
        "name": "Wide",
        "status": "active",
        "schema": schemas,
    }


def _compile(bench: Bench, tables: int) -> tuple[Any, ...]:
    shapes, contract = bench.folder / "wide.ttl", bench.folder / "wide.json"
    text, document = sources(tables, 100)
    shapes.write_text(text)
    contract.write_text(json.dumps(document))
    request = CompileRequest(contract_files=[str(contract)], shape_files=[str(shapes)])

    def stored() -> int:
        plan = compile_plan(request)
        checks_files(plan)
        plan.to_json()
        return sum(len(table.checks) - 1 for table in plan.tables)

    contenders = {
        "parse": lambda: len(rdflib.Graph().parse(shapes)),
        "plan": lambda: compile_plan(request).id,
        "all": stored,
    }
    found = interleaved(contenders, bench.rounds)
    agree([found["all"][1], 300 * tables])
    parse, plan, whole = (seconds for seconds, _ in found.values())
    return tables, 300 * tables, parse, plan, whole, whole / parse


def compiler(bench: Bench) -> None:
    header = ("Tables", "Constraints", "rdflib's parse, s", "To a plan, s", "With the DQX files, s", "That / the parse")
    show("Compiling tables of 100 columns", header, [_compile(bench, tables) for tables in (25, 50, 100)])


def ontos(bench: Bench) -> None:
    rows = []
    for role, tables, columns in (("publisher", 1, 10), ("publisher", 10, 100), ("reader", 1, 10), ("reader", 10, 100)):
        with OntosDouble(role) as double, client_of(double) as client:
            shapes, contract = sources(tables, columns)
            double.add_model(shapes)
            double.add_contract(contract)
            plan = compile_plan(CompileRequest(contracts=["Wide"]), OntosCatalog(client))
            agree([sum(len(table.checks) - 1 for table in plan.tables), 3 * tables * columns])
            may_query = "yes" if role == "publisher" else "no"
            rows.append((may_query, tables * columns, double.count(), double.count("/content")))
    show(
        "Calls to the Ontos double for one compile",
        ("The role may query", "Columns", "Calls", "Of them, for shapes"),
        rows,
    )


def imports(bench: Bench) -> None:
    """After Airflow itself, which a DAG file has loaded anyway."""
    statements = {
        "ours": "import airflow_provider_ontos_dq.operators, airflow_provider_ontos_dq.task_group",
        "the Databricks provider's": "import airflow.providers.databricks.operators.databricks",
    }
    times: dict[str, list[float]] = {name: [] for name in statements}
    for name in list(statements) * (2 * bench.rounds + 1):
        program = (
            f"import os, time; os.environ['AIRFLOW_HOME'] = {str(bench.folder / 'airflow')!r}\n"
            "from airflow.sdk import DAG, BaseOperator\n"
            f"started = time.perf_counter(); {statements[name]}; print(time.perf_counter() - started)"
        )
        times[name].append(float(finished([sys.executable, "-c", program]).split()[-1]))
    show(
        "Importing operators",
        ("Operators", "Milliseconds"),
        [(n, int(statistics.median(t) * 1000)) for n, t in times.items()],
    )
