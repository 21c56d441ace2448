"""The section on checking only the rows that a MERGE changed."""

from __future__ import annotations

import shutil
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, convert_to_deltalake

from airflow_provider_ontos_dq.model.changes import ChangedSince
from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec
from airflow_provider_ontos_dq.runner.engine.session import spark_session
from airflow_provider_ontos_dq.runner.main import run

from .measuring import Bench, agree, interleaved, show

KEY = ":Shape sh:property [ sh:path :id ; dq:unique true ] ."


def changed(bench: Bench) -> None:
    """Version 0 is clean, so a full check and one of the changed rows must find the same bad rows."""
    size = 4 * bench.rows
    table = _merged_table(bench, size)
    cases = {
        "one MERGE": (bench.plan(60), 1),
        "then a second, which updates a tenth of those rows again": (bench.plan(60), 2),
        "one MERGE, and id unique in the whole table": (bench.plan(60, KEY), 1),
    }
    lines = []
    with spark_session(EngineKind.LOCAL) as spark:

        def check(plan: Plan, version: int, asked: ChangedSince | None) -> tuple[int | None, list[int | None]]:
            where = {"tables": {"t": str(table)}, "versions": {"t": version}, "changed_since": asked}
            (result,) = run(plan, RunSpec("bench", plan.id, EngineKind.LOCAL, **where), spark)[0].results
            return result.rows, [check.violations for check in result.checks]

        for label, (path, version) in cases.items():
            way = partial(check, Plan.from_json(path.read_bytes()), version)
            ways = {"all": partial(way, None), "changed": partial(way, ChangedSince({"t": 0}))}
            (full, (_, expected)), (part, (rows, found)) = interleaved(ways, bench.rounds).values()
            agree([expected, found])
            lines.append((label, rows, sum(filter(None, found)), full, part, f"{part / full:.3f}"))
    header = ("Changes", "Changed rows", "Violations", "All rows, s", "Changed rows, s", "Changed / all")
    show(f"Sail: 60 checks, {size:,} rows, in one session", header, lines)


def _merged_table(bench: Bench, size: int) -> Path:
    """Return a Delta table in which a MERGE has written 1% of the rows: half updated, half new, and some bad."""
    folder, draft = bench.folder / f"merged{size}", bench.folder / "merging"
    if folder.exists():
        return folder
    shutil.rmtree(draft, ignore_errors=True)
    shutil.copytree(bench.data(0, size), draft, copy_function=lambda source, target: Path(target).hardlink_to(source))
    convert_to_deltalake(draft, configuration={"delta.enableChangeDataFeed": "true"})
    rows = pq.read_table(bench.data(0.01, size // 100))
    rows = rows.set_column(0, "id", pc.add(rows["id"], size - len(rows) // 2))
    again = rows.slice(0, len(rows) // 10)
    for source in (rows, again.set_column(1, "c1", pa.repeat(1, len(again)))):
        merge = DeltaTable(draft).merge(source, "s.id = t.id", source_alias="s", target_alias="t", streamed_exec=False)
        merge.when_matched_update_all().when_not_matched_insert_all().execute()
    return draft.rename(folder)
