"""Many small tables in one job on JVM Spark: all alike, and each with columns and checks of its own."""

from __future__ import annotations

import json
import random
import shutil
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from . import workload
from .measuring import Bench, Line, agree, now_and_earlier, ours, show

ROWS, CHECKS, WARM_UP = 1000, 10, 8


def section(bench: Bench) -> None:
    count = bench.size(200, 2)
    show(
        f"JVM: {count} tables of {ROWS:,} rows with {CHECKS} checks each, timed once. Every tenth fails. Target: 0.5",
        ("Tables", "Seconds", "Earlier, s", "Now / earlier"),
        [("All alike", *_timed(bench, _alike, count)), ("All different", *_timed(bench, _different, count))],
    )


def _timed(bench: Bench, job: Callable[[Bench, range], Line], count: int) -> list[Any]:
    numbers, found = {"warm-up": range(count, count + bench.size(WARM_UP)), "timed": range(count)}, {}
    for name, version in bench.versions.items():
        jobs = {turn: job(version, own) | {"once": True} for turn, own in numbers.items()}
        found[name] = version.contest("jvm", jobs)["timed"]
    agree([line["counts"] for line in found.values()])
    return now_and_earlier({name: line["seconds"] for name, line in found.items()})


def _alike(bench: Bench, numbers: range) -> Line:
    shapes, contract = workload.write_sources(bench.folder, CHECKS, tables=len(numbers))
    tables: dict[str, Path] = {}
    for number, schema in zip(numbers, json.loads(contract.read_text())["schema"], strict=True):
        source = bench.data(0 if number % 10 else 0.01, ROWS)
        tables[schema["name"]] = shutil.copytree(source, bench.folder / f"many/{number}", dirs_exist_ok=True)
    return ours(bench.compiled("--shapes", shapes, "--contract", contract), tables)


def _different(bench: Bench, numbers: range) -> Line:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schemas, tables = [], {}
    for number in numbers:
        chance, properties, columns = random.Random(number), [], {}
        for place in range(chance.randint(CHECKS, 3 * CHECKS)):
            rule, values, wrong = _column(chance)
            if not number % 10:
                values[chance.randrange(ROWS)] = wrong
            properties.append({"name": f"c{number}_{place}", **rule})
            columns[f"c{number}_{place}"] = values
        schemas.append({"name": f"t{number}", "properties": chance.sample(properties, CHECKS)})
        tables[f"t{number}"] = folder = bench.folder / f"different/{number}"
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), folder / "part0.parquet")
    contract = bench.folder / "different.json"
    contract.write_text(json.dumps({"apiVersion": "v3.1.0", "id": "bench", "schema": schemas}))
    return ours(bench.compiled("--contract", contract), tables)


def _column(chance: random.Random) -> tuple[dict[str, Any], list[Any], Any]:
    """Return one rule of a contract, values that pass it, and one that fails."""
    top = chance.randint(20, 9999)
    draws, states = chance.choices(range(top), k=ROWS), [f"s{top + each}" for each in range(chance.randint(2, 8))]
    codes, listed = [f"u{draw}" for draw in draws], {"metric": "invalidValues", "arguments": {"validValues": states}}

    def options(kind: str, **limits: Any) -> dict[str, Any]:
        return {"logicalType": kind, "logicalTypeOptions": limits}

    kinds: list[tuple[dict[str, Any], list[Any], Any]] = [
        ({"required": True}, draws, None),
        ({"required": True}, codes, None),
        ({"required": True}, [date(2000, 1, 1) + timedelta(draw) for draw in draws], None),
        (options("integer", maximum=top), draws, top + 1),
        (options("number", minimum=-top), [draw / 8 for draw in draws], -1e9),
        (options("string", maxLength=5 + top % 40), codes, "x" * 50),
        (options("string", pattern=f"^u[0-9]{{1,{4 + top % 40}}}$"), codes, "?"),
        ({"quality": [listed | {"mustBe": 0}]}, [states[draw % len(states)] for draw in draws], "?"),
    ]
    return chance.choice(kinds)
