"""Years of runs in one store, and a backfill of ten years in one report."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from airflow_provider_ontos_dq.history import pruning
from airflow_provider_ontos_dq.history.index import History
from airflow_provider_ontos_dq.history.series import HistoryFilter
from airflow_provider_ontos_dq.store.folder import FolderStore
from airflow_provider_ontos_dq.workflow.record import record_run
from tests.history.years import CountingStore, daily_run, plan_of, write_entries
from tests.reporting.made_up import START

from .measuring import ROOT, Bench, show

DAGS, RUNS_OF_A_DAG = 40, 500


def history(bench: Bench) -> None:
    root = bench.folder / "years"
    shutil.rmtree(root, ignore_errors=True)
    store, rows = CountingStore(root), []
    write_entries(store, DAGS, RUNS_OF_A_DAG)

    def measure(label: str, work: Callable[[], Any]) -> None:
        store.calls.clear()
        started = time.perf_counter()
        if not work():
            raise SystemExit(f"{label}: nothing was found.")
        rows.append((label, len(store.calls), time.perf_counter() - started))

    everything, one = HistoryFilter(), HistoryFilter(contract="Customers7")
    measure("The overview, before there are summaries", lambda: History(store).lines(everything))
    for dag in range(DAGS):
        History(store).summarise(f"dag{dag}")
    server = History(store)
    measure("The overview, first request", lambda: server.lines(everything))
    measure("The overview, again", lambda: server.lines(everything))
    measure("One contract's last result", lambda: History(store).lines(one))
    measure("One contract's last 200 runs", lambda: History(store).trend(one, 200))
    report, task = daily_run(plan_of(7), 7, RUNS_OF_A_DAG)
    measure("Recording a run, with its page", lambda: record_run(store, report, task=task))
    now = START + timedelta(days=RUNS_OF_A_DAG)
    measure("Choosing what to prune", lambda: pruning.select(History(store), START + timedelta(days=9), now).removed)
    show(f"{DAGS * RUNS_OF_A_DAG:,} runs in {DAGS} DAGs", ("Request", "Calls to the store", "Seconds"), rows)


def backfill(bench: Bench) -> None:
    """Times ``ontos-dq check --store``, which checks, stores the report, and records it with its page."""
    rows, first, plan = [], date(2016, 1, 1), bench.plan(500)
    for count in (925, 1850, 3700):
        table = pq.read_table(bench.data(0.01, 20 * count))
        path, store = bench.folder / "decade.parquet", bench.folder / "decade"
        pq.write_table(table.append_column("day", pa.array(np.datetime64(first) + np.arange(len(table)) // 20)), path)
        shutil.rmtree(store, ignore_errors=True)
        command = [sys.executable, "-m", "airflow_provider_ontos_dq.cli", "check", "--plan", plan, "--store", store]
        command += ["--table", f"t={path}", "--partition-column", "day"]
        checking = _cost([*command, "--from", first, "--to", first + timedelta(days=count - 1)], 1)
        (file,) = store.glob("runs/*/report.json")
        reading = _cost([sys.executable, "-m", __name__, store, file.parent.name, count], 0)
        rows.append((count, *checking, file.stat().st_size // 10**6, *reading))
    header = ("Days", "Checking, s", "Its peak MB", "Report, MB", "Reading it for the gate, s", "Its peak MB")
    show("500 checks on 20 rows a day, on Sail", header, rows)


def _cost(command: list[Any], code: int) -> tuple[float, int]:
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != code:
        raise SystemExit(f"{command} did not exit with {code}.")
    return time.perf_counter() - started, usage.ru_maxrss // 1000


if __name__ == "__main__":
    from airflow_provider_ontos_dq.model.decision import GateSettings
    from airflow_provider_ontos_dq.workflow.deciding import decide

    store = FolderStore(sys.argv[1])
    report = store.load_report(sys.argv[2])
    decision = decide(store.load_plan(report.plan), report, GateSettings(per_partition=True))
    if len(decision.partitions) + len(decision.blocked) != int(sys.argv[3]):
        raise SystemExit("The gate lost some days.")
