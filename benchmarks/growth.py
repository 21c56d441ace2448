"""Inputs that are large in one direction: slices under SQL rules, terms in an expression, and columns.

Run as a program, it is one ``ontos-dq`` command.
"""

from __future__ import annotations

import json
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .measuring import Bench, finished, ours, show

AGGREGATES = (
    "SELECT count(*) FROM {object} WHERE amount < 0",
    "SELECT count(*) - count(DISTINCT id) FROM {object}",
    "SELECT 100.0 * count_if(amount IS NULL) / count(*) FROM {object}",
    "SELECT max(amount) - 1000 FROM {object}",
)
BY_THE_CLOCK = ("SELECT count(*) FROM {object} WHERE at >= {window_end}",)
NO_AGGREGATE = ("SELECT count(*) FROM {object} WHERE amount > 9 * (SELECT avg(amount) FROM {object})",)
ENDS = ("2025-01-01", "2025-12-31")
YEAR = ("--partition-column", "at", "--from", ENDS[0], "--to", ENDS[1])


def section(bench: Bench) -> None:
    folder = bench.folder / "growth"
    folder.mkdir(exist_ok=True)
    size = bench.size(1_000_000, 10_000)
    _in_a_session(bench, folder, (size, 10 * size))
    groups = [_slices(folder, size), _terms(folder), *_columns(folder, bench.size(200, 3))]
    rows = []
    for group in groups:
        first = next(iter(group.values()))["cpu"]
        rows += [(name, line["cpu"], line["cpu"] / first, int(line["peak"])) for name, line in group.items()]
    show(
        "Whole commands on Sail. Targets: 2.5 for aggregate rules, 1 for terms, 10 and 1,000 MB for columns",
        ("Input", "CPU seconds", "Its / the first of its kind", "Peak MB"),
        rows,
    )


def _in_a_session(bench: Bench, folder: Path, sizes: Sequence[int]) -> None:
    """Time the aggregate rules without the start-up, which hides what a slice costs."""
    from airflow_provider_ontos_dq.model.spec import Partitioning
    from airflow_provider_ontos_dq.workflow.row_choice import partitions_between

    plan, rows = bench.compiled("--contract", _contract(folder, _sql_rules(AGGREGATES))), []
    for size in sizes:
        tables = {"t": _year(folder, size)}
        jobs = {"whole": ours(plan, tables)}
        for grain in ("day", "hour"):
            by = Partitioning(("at",), grain=grain)
            jobs[grain] = ours(plan, tables, partitions=partitions_between(ENDS, by), partitioning=by)
        whole, *sliced = (line["seconds"] for line in bench.contest("sail", jobs).values())
        rows.append((size, whole, *(seconds / whole for seconds in sliced)))
    header = ("Rows", "The whole table, s", "365 days / whole", "8,760 hours / whole")
    show("Four aggregate rules in a session on Sail. Target: 2.5", header, rows)


def _sql_rules(queries: Sequence[str]) -> dict[str, Any]:
    return {"quality": [{"query": query, "mustBeLessThan": 1} for query in queries]}


def _year(folder: Path, size: int) -> Path:
    import numpy as np
    import pyarrow as pa

    ids = np.arange(size)
    moments = np.datetime64("2025-01-01", "us") + (ids * 365 * 86_400 // size).astype("timedelta64[s]")
    return _written(folder, {"id": ids, "amount": ids * 7 % 1000, "at": pa.array(moments, pa.timestamp("us", "UTC"))})


def _slices(folder: Path, size: int) -> dict[str, Any]:
    table = _year(folder, size)

    def check(queries: Sequence[str], *flags: str) -> Any:
        return _check(table, _sql_rules(queries), *flags)

    return {
        f"Four aggregate rules on {size:,} rows": check(AGGREGATES),
        "On 365 days": check(AGGREGATES, *YEAR),
        "On 8,760 hours": check(AGGREGATES, *YEAR, "--grain", "hour"),
        "One with a placeholder, on 365 days": check(BY_THE_CLOCK, *YEAR),
        "One that cannot be grouped, on 31 days": check(NO_AGGREGATE, *YEAR[:-1], "2025-01-31"),
    }


def _terms(folder: Path) -> dict[str, Any]:
    table = _written(folder, {"total": [100], **{f"m{number}": [1] for number in range(100)}})
    lines = {}
    for count in (3, 10, 100):
        rule = _expression(f"{' + '.join(f'm{number}' for number in range(count))} <= total")
        lines[f"An expression of {count} integer terms"] = _check(table, {"quality": [rule]})
    return lines


def _columns(folder: Path, usual: int) -> tuple[dict[str, Any], ...]:
    """Each column has 200 rows, is required, and has two bounds or a length. Every tenth has an expression too."""
    kinds: list[tuple[str, dict[str, int], list[Any]]] = [
        ("integer", {"minimum": 0, "maximum": 1000}, list(range(200))),
        ("number", {"minimum": 0, "maximum": 1000}, [number / 2 for number in range(200)]),
        ("string", {"maxLength": 9}, [f"v{number}" for number in range(200)]),
    ]
    checks, failing, drafts = {}, {}, {}
    for count in (usual, 10 * usual):
        columns = {f"c{number}": kinds[number % 3] for number in range(count)}
        table = _written(folder, {name: values for name, (_, _, values) in columns.items()})
        properties = [
            {"name": name, "logicalType": kind, "logicalTypeOptions": options, "required": True}
            for name, (kind, options, _) in columns.items()
        ]
        quality = [_expression(f"{name} IS NOT NULL") for name in list(columns)[::10]]
        checks[f"`check`, {count:,} columns"] = _check(table, {"properties": properties, "quality": quality})
        schema = {"properties": properties, "quality": [*quality, _expression("c0 < 190")]}
        failing[f"`check`, {count:,} columns, with bad rows"] = _check(table, schema, "--fail-on", "never")
        shutil.rmtree(folder / "draft", ignore_errors=True)
        drafts[f"`init`, {count:,} columns"] = _cost("init", "--table", f"t={table}", "--out", folder / "draft")
    return checks, failing, drafts


def _expression(text: str) -> dict[str, Any]:
    return {"type": "custom", "engine": "ontos-dq", "implementation": {"expression": text}}


def _written(folder: Path, columns: dict[str, Any]) -> Path:
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table(columns), folder / "t.parquet", row_group_size=250_000)
    return folder / "t.parquet"


def _contract(folder: Path, schema: dict[str, Any]) -> Path:
    contract = folder / "contract.json"
    contract.write_text(json.dumps({"apiVersion": "v3.1.0", "id": "growth", "schema": [{"name": "t", **schema}]}))
    return contract


def _check(table: Path, schema: dict[str, Any], *flags: str) -> Any:
    return _cost("check", "--contract", _contract(table.parent, schema), "--table", f"t={table}", *flags)


def _cost(*words: Any) -> Any:
    """Return the cost of a command. Stops unless it succeeds."""
    return json.loads(finished([sys.executable, "-m", __name__, *words]).splitlines()[-1])


def _peak_megabytes() -> float:
    """Return this process's own peak, on Linux. The one from ``getrusage`` starts at that of the parent process."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


if __name__ == "__main__":
    from airflow_provider_ontos_dq.cli import main

    code = main(sys.argv[1:])
    print(json.dumps({"cpu": time.process_time(), "peak": _peak_megabytes()}))
    sys.exit(code)
