"""Whole commands beside Soda Core, datacontract-cli and DuckDB by hand. All must count the same violations.

Given a Parquet file, both tools copy it into memory first. So each gets a DuckDB database with a view of the files.
datacontract-cli sends no telemetry. It fetches only what a contract links to, and extensions for other formats.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from . import public_tables
from .measuring import COMMAND, ENVIRONMENTS, PYTHONS, Bench, agree, finished, interleaved, show
from .public_tables import Column, Table

Counts = dict[str, int]
"""The violations in each column that has any. Those of the key are under the empty name."""
Command = Callable[[], Counts]

STATES = {"clean": 0, "1% bad": 0.01}


def section(bench: Bench) -> None:
    os.environ.update(SODA_CORE_TELEMETRY_ENABLED="false", DO_NOT_TRACK="1")
    folder, rows = bench.folder / "peers", []
    folder.mkdir(exist_ok=True)
    for label, state, table, rounds in _cases(bench):
        commands = {name: prepare(table, folder) for name, prepare in CONTENDERS.items()}
        found = interleaved(commands, rounds)
        agree({name: counts for name, (_, counts) in found.items()})
        (our_time, counts), *others = found.values()
        if bool(counts) != bool(STATES[state]):
            raise SystemExit(f"{label}, {state}, has these violations: {counts}")
        cells = (f"{seconds:.2f} ({seconds / our_time:.2f})" for seconds, _ in others)
        rows.append((label, table.rows, state, sum(counts.values()), rounds, our_time, *cells))
    show(
        "Whole commands: seconds (its / ours). Target: 2.5 for Soda on the clean copies",
        ("Table", "Rows", "Data", "Violations", "Rounds", *CONTENDERS),
        rows,
    )


def _cases(bench: Bench) -> Iterator[tuple[str, str, Table, int]]:
    for state, bad in STATES.items():
        for name in public_tables.REAL:
            yield name, state, public_tables.real(bench, name, bad), bench.rounds
        table = public_tables.lineitem(bench, bad)
        # Each tool has its own way to count the rows that share a key, so only the clean table has one.
        if bad:
            yield "lineitem", state, table, bench.rounds
        else:
            yield "lineitem, with its key", state, replace(table, key=("l_orderkey", "l_linenumber")), bench.rounds
        yield "Copies of lineitem", state, public_tables.large_lineitem(bench, bad), 1
    yield "Copies of lineitem, one column spoilt", state, public_tables.large_lineitem(bench, bad, "l_quantity"), 1


def _ours(table: Table, folder: Path) -> Command:
    contract = _saved(folder / "ours.yaml", table.contract())
    command = [*COMMAND, "check", "--contract", contract, "--table", f"t={table.folder}", "--format", "json"]

    def counts() -> Counts:
        (result,) = json.loads(finished(command, codes=(0, 1)))["results"]
        failed = [each for each in result["checks"] if each["status"] != "passed"]
        return _by_column((each["column"] or "", each["violations"]) for each in failed)

    return counts


def _soda(table: Table, folder: Path) -> Command:
    connection = {"database": _database("soda", table, folder), "read_only": True}
    source = _saved(folder / "source.yaml", {"type": "duckdb", "name": "bench", "connection": connection})
    columns = [{"name": column.name, "checks": list(_soda_checks(column))} for column in table.columns]
    key = {"checks": [{"duplicate": {"columns": table.key}}]} if table.key else {}
    contract = _saved(folder / "soda.yaml", {"dataset": "bench/main/t", "columns": columns, **key})
    command = [ENVIRONMENTS / "soda/bin/soda", "contract", "verify", "--data-source", source, "--contract", contract]

    def counts() -> Counts:
        """Read the table that it prints, where a column is named only beside its first check."""
        found, column = [], ""
        for named, count in re.findall(r"^\| (\S*) +\|.*(?:PASSED|FAILED) *\| \w+_count: (\d+)", run(), re.MULTILINE):
            column = named or column
            found.append((column.removeprefix("[dataset-level]"), int(count)))
        agree({"asked": len(table.aggregates()) + bool(table.key), "Soda's results": len(found)})
        return _by_column(found)

    def run() -> str:
        return finished(command, codes=(0, 1), cwd=folder)

    return counts


def _soda_checks(column: Column) -> Iterator[dict[str, Any]]:
    if column.required:
        yield {"missing": None}
    if column.bounds:
        yield {"invalid": {"valid_min": column.bounds[0], "valid_max": column.bounds[1]}}
    if column.values:
        yield {"invalid": {"valid_values": column.values}}
    if column.length:
        yield {"invalid": {"valid_max_length": column.length}}


def _datacontract(table: Table, folder: Path) -> Command:
    server = {"server": "bench", "type": "duckdb", "database": _database("datacontract", table, folder)}
    contract = _saved(folder / "datacontract.yaml", {**table.contract(), "servers": [server]})
    out = folder / "results.json"
    command = [ENVIRONMENTS / "datacontract/bin/datacontract", "test", contract, "--output", out]

    def counts() -> Counts:
        out.unlink(missing_ok=True)
        finished([*command, "--output-format", "json"], codes=(0, 1), cwd=folder)
        checks = [each for each in json.loads(out.read_text())["checks"] if each["result"] != "passed"]
        return _by_column((each.get("field") or "", each["diagnostics"]["value"]) for each in checks)

    return counts


def _duckdb(table: Table, folder: Path) -> Command:
    aggregates, source = table.aggregates(), f"read_parquet('{table.folder}/*.parquet')"
    if table.key:
        repeated = f"SELECT 1 FROM {source} GROUP BY {', '.join(table.key)} HAVING count(*) > 1"
        aggregates[""] = f"(SELECT count(*) FROM ({repeated}))"
    program = "import duckdb, sys; print(*duckdb.sql(sys.argv[1]).fetchall()[0])"
    command = [PYTHONS["sail"], "-c", program, f"SELECT {', '.join(aggregates.values())} FROM {source}"]
    columns = [name.partition(".")[0] for name in aggregates]

    def counts() -> Counts:
        last_line = finished(command, cwd=folder).splitlines()[-1]  # A long query has a progress bar before it.
        return _by_column(zip(columns, map(int, last_line.split()), strict=True))

    return counts


CONTENDERS = {"Ours": _ours, "Soda Core": _soda, "datacontract-cli": _datacontract, "DuckDB by hand": _duckdb}


def _database(tool: str, table: Table, folder: Path) -> str:
    """Return a database with a view of the table. It is written by the tool's own version of DuckDB."""
    path, view = folder / f"{tool}.duckdb", f"CREATE OR REPLACE VIEW t AS FROM read_parquet('{table.folder}/*.parquet')"
    program = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.argv[2]).close()"
    finished([ENVIRONMENTS / tool / "bin/python", "-c", program, path, view])
    return str(path)


def _saved(path: Path, document: dict[str, Any]) -> Path:
    path.write_text(yaml.safe_dump(document))
    return path


def _by_column(violations: Iterable[tuple[str, int]]) -> Counts:
    totals = Counter[str]()
    for column, count in violations:
        totals[column] += count
    return dict(+totals)
