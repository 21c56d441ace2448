"""Many small tables in one job on JVM Spark, with and without the latency of a remote cluster.

Run as a program, it is one timed job. To time another commit, put its checkout first on PYTHONPATH.
"""

from __future__ import annotations

import functools
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import workload

TABLES, ROWS, CHECKS, WARM_UP = 200, 1000, 10, 8


def tables(bench: Any) -> None:
    from .measuring import PYTHONS, agree, finished, show

    folder = write_inputs(bench.folder / "many-tables")
    cases = [(latency, at_once) for latency in (0, 0.2) for at_once in (1, 8)]
    lines = [json.loads(finished([PYTHONS["jvm"], "-m", __name__, folder, *case]).splitlines()[-1]) for case in cases]
    agree([line["violations"] for line in lines])
    show(
        f"{TABLES} tables of {ROWS:,} rows with {CHECKS} checks each",
        ["Added to each query (s)", "Tables at once", "Queries", "Seconds", "CPU seconds"],
        [[*case, line["queries"], line["seconds"], line["cpu"]] for case, line in zip(cases, lines, strict=True)],
    )


def write_inputs(folder: Path) -> Path:
    """Write the tables, of which every tenth has bad rows, and their plan."""
    import shutil

    from airflow_provider_ontos_dq.compiler.build import compile_plan
    from airflow_provider_ontos_dq.compiler.request import CompileRequest

    folder.mkdir(parents=True, exist_ok=True)
    shapes, contract = workload.write_sources(folder, CHECKS)
    document = json.loads(contract.read_text())
    document["schema"] = [{**document["schema"][0], "name": f"t{number}"} for number in range(TABLES)]
    contract.write_text(json.dumps(document))
    for number in range(TABLES):
        source = workload.write_table(folder, ROWS, 0 if number % 10 else 0.01)
        shutil.copytree(source, folder / f"t{number}", dirs_exist_ok=True)
    plan = compile_plan(CompileRequest(contract_files=[str(contract)], shape_files=[str(shapes)]))
    (folder / "plan.json").write_text(plan.to_json())
    return folder


def timed_job(spark: Any, folder: Path, latency: float, at_once: int) -> dict[str, Any]:
    """Time the runner after a warm-up. Each action, and each reading of a table's schema, waits for ``latency``."""
    from dataclasses import replace

    from airflow_provider_ontos_dq.model.plan import Plan
    from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec
    from airflow_provider_ontos_dq.runner.main import run

    plan = Plan.from_json((folder / "plan.json").read_bytes())

    def check(plan: Plan) -> Any:
        paths = {table.schema: str(folder / table.schema) for table in plan.tables}
        spec = RunSpec("bench", plan.id, EngineKind.DATABRICKS, tables=paths)
        return run(plan, replace(spec, max_active_tables=at_once) if at_once else spec, spark)[0]

    check(replace(plan, tables=plan.tables[:WARM_UP]))
    queries: list[str] = []

    def delayed(action: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(action)
        def call(*arguments: Any, **options: Any) -> Any:
            queries.append(action.__name__)
            time.sleep(latency)
            return action(*arguments, **options)

        return call

    frame = type(spark.range(1))
    for owner, name in ((frame, "collect"), (frame, "count"), (type(spark.read), "parquet")):
        setattr(owner, name, delayed(getattr(owner, name)))
    jvm = spark.sparkContext._gateway.proc.pid
    started, cpu, own = time.perf_counter(), _cpu_seconds(jvm), time.process_time()
    report = check(plan)
    seconds, own = time.perf_counter() - started, time.process_time() - own
    if report.verdict.value != "failed":
        raise SystemExit(f"The verdict is {report.verdict}: {report.error or report.results[0].reason}")
    violations = sum(each.violations or 0 for result in report.results for each in result.checks)
    cpu = _cpu_seconds(jvm) - cpu + own
    return {"seconds": seconds, "cpu": cpu, "python_cpu": own, "queries": len(queries), "violations": violations}


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


if __name__ == "__main__":
    from .contest import session

    with session("jvm") as jvm_spark:
        print(json.dumps(timed_job(jvm_spark, Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]))))
