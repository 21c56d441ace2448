"""The sections that read data."""

from __future__ import annotations

import json
import sys
import time
import zipfile
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pyarrow.csv
import pyarrow.parquet as pq

from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec
from airflow_provider_ontos_dq.runner.engine.session import spark_session
from airflow_provider_ontos_dq.runner.main import run

from . import workload
from .flights import flights_archive
from .measuring import ROOT, Bench, agree, finished, interleaved, show

CLI = Path(sys.executable).with_name("ontos-dq")


def _engine(bench: Bench, engine: str, ways: str) -> None:
    plan, rows = bench.plan(60), []
    for label, bad, entrants in (("1% bad", 0.01, f"{ways},stock"), ("clean", 0, "hand,ours")):
        (case,) = bench.contest(engine, entrants, [(plan, bench.data(bad))], bench.rounds)
        ours = case["ours"]["seconds"]
        rows += [
            (label, way, line["first"], line["seconds"], line["seconds"] / ours, ours / line["seconds"])
            for way, line in case.items()
        ]
    show(
        f"{engine}: 60 checks, {bench.rows:,} rows",
        ("Data", "Contender", "First run, s", "Median, s", "Its / ours", "Ours / its"),
        rows,
    )


def sail(bench: Bench) -> None:
    _engine(bench, "sail", "scan,duckdb,hand,ours")


def jvm(bench: Bench) -> None:
    _engine(bench, "jvm", "scan,hand,ours")


def commands(bench: Bench) -> None:
    plan, data = bench.plan(60), bench.data()
    tags = {check.name: check.tags for check in Plan.from_json(plan.read_bytes()).tables[0].checks}
    shapes, contract = workload.write_sources(bench.folder, 60)

    def ours() -> dict[str, int]:
        command = [CLI, "check", "--shapes", shapes, "--contract", contract, "--table", f"t={data}", "--format", "json"]
        checks = json.loads(finished(command, codes=(1,)))["results"][0]["checks"]
        return {tags[check["name"]][0]: check["violations"] for check in checks if check["violations"]}

    def stock() -> dict[str, int]:
        return dict(bench.contest("sail", "stock", [(plan, data)], warm=False)[0]["stock"]["counts"])

    found = interleaved({"ontos-dq check": ours, "a script with stock DQX": stock}, bench.rounds)
    agree([counts for _, counts in found.values()])
    rows = [(name, seconds, seconds / found["ontos-dq check"][0]) for name, (seconds, _) in found.items()]
    show("Whole commands on Sail, start-up included", ("Command", "Seconds", "Its / ours"), rows)


def scale(bench: Bench) -> None:
    rows = []
    for engine, size in (("sail", bench.rows), ("sail", 10 * bench.rows), ("jvm", bench.rows)):
        widths = (10, 60, 300, 1000)
        cases = bench.contest(engine, "ours", [(bench.plan(checks), bench.data(rows=size)) for checks in widths])
        for checks, case in zip(widths, cases, strict=True):
            rows.append((engine, size, checks, case["ours"]["seconds"], case["ours"]["seconds"] * 1e9 / size / checks))
    show("Growth, one run each", ("Engine", "Rows", "Checks", "Seconds", "Nanoseconds for a row and check"), rows)


def memory(bench: Bench) -> None:
    """On the JVM the Python process is the driver alone. With Sail it holds the engine too."""
    rows = []
    for engine in ("jvm", "sail"):
        for size in (bench.rows // 50, bench.rows):
            line = bench.contest(engine, "ours", [(bench.plan(60), bench.data(1, size))], warm=False)[0]["ours"]
            rows.append((engine, size, sum(line["counts"].values()), int(line["peak_mb"]), line["report_bytes"]))
    show("Every cell wrong", ("Engine", "Rows", "Violations", "Python's peak MB", "Report bytes"), rows)


def shuffles(bench: Bench) -> None:
    keys = {
        "none": "",
        "id unique": ":Shape sh:property [ sh:path :id ; dq:unique true ] .",
        "id unique, stated at two severities": ":Shape sh:property [ sh:path :id ; dq:unique true ],"
        " [ sh:path :id ; dq:unique true ; sh:severity sh:Warning ] .",
        "id unique, and a foreign key": ":Shape sh:property [ sh:path :id ; dq:unique true ; sh:class :Row ] .",
    }
    size = bench.rows // 5
    data = bench.data(0, size)
    cases = bench.contest("jvm", "ours", [(bench.plan(60, extra), data) for extra in keys.values()], warm=False)
    rows = [(label, case["ours"]["shuffled_bytes"] / size) for label, case in zip(keys, cases, strict=True)]
    rows.append(("(a whole row, in Parquet)", sum(file.stat().st_size for file in data.iterdir()) / size))
    show("Shuffles on the JVM, beside 60 row checks", ("Keys", "Bytes shuffled for each row"), rows)


def partitions(bench: Bench) -> None:
    """A run is a command, as on Databricks it is a job. In one session, what is left is the engine's own work."""
    with zipfile.ZipFile(flights_archive()) as archive:
        pq.write_table(pyarrow.csv.read_csv(archive.open("flights.csv")), bench.folder / "flights.parquet")
    contract, shapes = (str(ROOT / "example_dags/flights" / name) for name in ("flights.odcs.yaml", "shapes.ttl"))
    plan = compile_plan(CompileRequest(contract_files=[contract], shape_files=[shapes], environment="prod"))
    path = str(bench.folder / "flights.parquet")

    def by_command(*days: str) -> list[str | None]:
        command = [
            CLI,
            "check",
            "--shapes",
            shapes,
            "--contract",
            contract,
            "--environment",
            "prod",
            "--format",
            "json",
        ]
        command += ["--table", f"flights={path}", *(("--from", days[0], "--to", days[-1]) if days else ())]
        return _blocked(Report.from_json(finished(command, codes=(0, 1)).encode()))

    rows = _year("commands", by_command, bench.rounds)
    with spark_session(EngineKind.LOCAL) as spark:

        def in_session(*days: str) -> list[str | None]:
            spec = RunSpec("bench", plan.id, EngineKind.LOCAL, partitions=days, tables={"flights": path})
            return _blocked(run(plan, spec, spark)[0])

        rows += _year("in one session", in_session, bench.rounds)
    show("The flights of 2013 on Sail", ("Runs", "Checking", "Seconds", "Its / the range's", "Days blocked"), rows)


def _blocked(report: Report) -> list[str | None]:
    return [result.partition for result in report.results if not result.verdict.good]


def _year(label: str, blocked: Callable[..., list[str | None]], rounds: int) -> list[tuple[Any, ...]]:
    days, at_once = [str(date(2013, 1, 1) + timedelta(day)) for day in range(365)], "365 days in one run"
    found = interleaved({"the whole table": blocked, at_once: lambda: blocked(*days)}, rounds)
    found |= interleaved({"365 runs": lambda: [held for day in days for held in blocked(day)]}, 1)
    agree([found[at_once][1], found["365 runs"][1]])
    return [(label, name, seconds, seconds / found[at_once][0], len(held)) for name, (seconds, held) in found.items()]


def pyshacl(bench: Bench) -> None:
    from pyshacl import validate
    from rdflib import RDF, SH, Graph, Literal, URIRef

    size, data = 4000, Graph()
    path, (shapes, _) = bench.data(rows=size), workload.write_sources(bench.folder, 60)
    for row in pq.read_table(path).to_pylist():
        node = URIRef(f"urn:row:{row['id']}")
        data.add((node, RDF.type, URIRef(f"{workload.EX}Row")))
        data += [(node, URIRef(workload.EX + name), Literal(value)) for name, value in row.items() if value is not None]
    started = time.perf_counter()
    results = validate(data, shacl_graph=Graph().parse(shapes))[1]
    seconds = time.perf_counter() - started
    ours = bench.contest("sail", "ours", [(bench.plan(60), path)])[0]["ours"]
    agree([len(list(results.objects(None, SH.result))), sum(ours["counts"].values())])
    rows = [
        ("pySHACL, with the graph already built", seconds, int(size / seconds)),
        ("ours", ours["seconds"], int(size / ours["seconds"])),
    ]
    show(f"60 checks on a sample of {size:,} rows", ("Contender", "Seconds", "Rows a second"), rows)
