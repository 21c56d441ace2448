"""What the sections of the benchmark share: inputs on disk, timers and tables."""

from __future__ import annotations

import json
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.request import CompileRequest

from . import workload

ROOT = Path(__file__).parent.parent
PYTHONS = {"sail": ROOT / ".venvs/bench/bin/python", "jvm": ROOT / ".venvs/spark4/bin/python"}

Line = dict[str, Any]


@dataclass(frozen=True)
class Bench:
    folder: Path
    rows: int
    rounds: int

    def data(self, bad: float = 0.01, rows: int | None = None) -> Path:
        return workload.write_table(self.folder, rows or self.rows, bad)

    def plan(self, checks: int, extra: str = "") -> Path:
        shapes, contract = workload.write_sources(self.folder, checks, extra)
        plan = compile_plan(CompileRequest(contract_files=[str(contract)], shape_files=[str(shapes)]))
        path = self.folder / f"{plan.id}.json"
        path.write_text(plan.to_json())
        return path

    def contest(
        self, engine: str, ways: str, cases: Sequence[tuple[Path, Path]], rounds: int = 1, warm: bool = True
    ) -> list[dict[str, Line]]:
        """For each case, each way's line with its median time. Stops if the ways disagree on a count."""
        command: list[Any] = [PYTHONS[engine], "-m", "benchmarks.contest", engine, ways, f"--rounds={rounds}"]
        command += ["--warm-up", self.plan(10), self.data(rows=20_000)] if warm else []
        output = finished([*command, *(part for case in cases for part in ("--case", *case))])
        found: list[dict[str, list[Line]]] = [defaultdict(list) for _ in cases]
        for line in (json.loads(text) for text in output.splitlines() if text.startswith("{")):
            found[line["case"]][line["way"]].append(line)
        for case in found:
            agree([line["counts"] for lines in case.values() for line in lines if line["counts"] is not None])
        return [
            {
                way: {
                    **lines[-1],
                    "first": lines[0]["seconds"],
                    "seconds": statistics.median(x["seconds"] for x in lines),
                }
                for way, lines in case.items()
            }
            for case in found
        ]


def agree(answers: Sequence[Any]) -> None:
    if any(answer != answers[0] for answer in answers):
        raise SystemExit(f"The contenders disagree: {answers}")


def finished(command: Sequence[Any], codes: Sequence[int] = (0,)) -> str:
    done = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode not in codes:
        raise SystemExit(f"{command} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def interleaved(contenders: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, tuple[float, Any]]:
    """Each contender's median seconds, and its last answer."""
    times, answers = defaultdict(list), {}
    for name in list(contenders) * rounds:
        started = time.perf_counter()
        answers[name] = contenders[name]()
        times[name].append(time.perf_counter() - started)
    return {name: (statistics.median(times[name]), answers[name]) for name in contenders}


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    def cell(value: Any) -> str:
        return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)

    lines = [header, ["---"] * len(header), *([cell(value) for value in row] for row in rows)]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
