"""Times a year of hours, a year of days by segment and a filter, against one check of the whole table.

`slices` is the section. It runs this module again in each engine's own environment.
"""

from __future__ import annotations

import json
import logging
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.model.spec import RunSpec
from airflow_provider_ontos_dq.runner.main import run

from .contest import session

if TYPE_CHECKING:
    from .measuring import Bench

YEAR, SEGMENTS = ("2025-01-01", "2025-12-31"), 10


def slices(bench: Bench) -> None:
    from airflow_provider_ontos_dq.model.spec import EngineKind, Partitioning
    from airflow_provider_ontos_dq.workflow.row_choice import partitions_between, row_filters

    from .measuring import PYTHONS, finished, show

    plan, hourly = bench.plan(60), Partitioning(("at",), grain="hour")
    settings: dict[str, dict[str, Any]] = {
        "the whole table": {},
        "8,760 hours": {"partitions": partitions_between(YEAR, hourly), "partitioning": hourly},
        "365 days by 10 segments": {
            "partitions": partitions_between(YEAR),
            "partitioning": Partitioning(("at",), split_by=["tenant"]),
        },
        "a filter that keeps 5%": {"where": row_filters({"t": f"id < {bench.rows // 20}"})},
    }
    rows = []
    for engine, engine_kind in (("sail", EngineKind.LOCAL), ("jvm", EngineKind.DATABRICKS)):
        for label, bad in (("clean", 0), ("1% bad", 0.01)):
            whole = RunSpec(
                "bench", plan.stem, engine_kind, tables={"t": str(_over_a_year(bench.data(bad), bench.rows))}
            )
            specs = bench.folder / "slices.json"
            specs.write_text(json.dumps({name: replace(whole, **own).to_json() for name, own in settings.items()}))
            output = finished([PYTHONS[engine], "-m", __name__, engine, plan, specs, bench.rounds])
            found = json.loads(output.splitlines()[-1])
            rows += [
                (engine, label, name, seconds, seconds / found["the whole table"]) for name, seconds in found.items()
            ]
    show(f"Slices: 60 checks, {bench.rows:,} rows", ("Engine", "Data", "Checking", "Median, s", "Its / whole"), rows)


def _over_a_year(source: Path, size: int) -> Path:
    """Return a copy of the table whose rows arrive evenly over a year, from ten tenants in turn."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    target = source.with_name(f"{source.name}-year")
    target.mkdir(exist_ok=True)
    for file in source.iterdir():
        if not (target / file.name).exists():
            table = pq.read_table(file)
            ids = table["id"].to_numpy()
            moments = np.datetime64(YEAR[0], "us") + (ids * 365 * 86_400 // size).astype("timedelta64[s]")
            table = table.append_column("at", pa.array(moments, pa.timestamp("us", "UTC")))
            table = table.append_column(
                "tenant", pa.array([f"tenant{n}" for n in range(SEGMENTS)]).take(ids % SEGMENTS)
            )
            pq.write_table(table, target / file.name, row_group_size=250_000)
    return target


def _main(engine: str, plan_file: str, specs_file: str, rounds: str) -> None:
    """Print each run's median time, which includes writing its report's JSON. Stop if the counts differ."""
    import statistics
    import time

    logging.disable(logging.INFO)
    plan = Plan.from_json(Path(plan_file).read_bytes())
    specs = {name: RunSpec.from_json(text) for name, text in json.loads(Path(specs_file).read_text()).items()}
    times: dict[str, list[float]] = {name: [] for name in specs}
    with session(engine) as spark:
        check = partial(run, plan, spark=spark)
        totals = set()
        for name, spec in [*specs.items()] * (int(rounds) + 1):
            started = time.perf_counter()
            report, _ = check(spec=spec)
            sum(map(len, report.chunks()))
            times[name].append(time.perf_counter() - started)
            if not spec.where:
                violations = sum(each.violations or 0 for result in report.results for each in result.checks)
                totals.add((sum(result.rows or 0 for result in report.results), violations))
            if len(totals) != 1 or any(result.rows is None for result in report.results):
                raise SystemExit(f"{name} disagrees with the whole table: {totals}. {report.results[0].reason}")
    print(json.dumps({name: statistics.median(seconds[1:]) for name, seconds in times.items()}))


if __name__ == "__main__":
    _main(*sys.argv[1:])
