"""Run the DAG of sales_gate.py in Airflow for a good day and a bad day, and say what happened.

All state is kept in .demo/ (or in the folder given as the argument), and Airflow's own output in its airflow.log.
"""

import os
import shutil
import sys
import traceback
from datetime import datetime, timezone
from pathlib import Path

HERE = Path(__file__).resolve().parent
DAYS = {"2026-01-01": "success", "2026-01-02": "failed"}


def set_up(state: Path) -> None:
    """Airflow reads its settings on import, so this comes first. None of the user's own Airflow settings apply."""
    for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
        del os.environ[name]
    os.environ.update(
        AIRFLOW_HOME=str(state / "airflow"),
        AIRFLOW__CORE__DAGS_FOLDER=str(HERE),
        AIRFLOW__CORE__LOAD_EXAMPLES="False",
        ONTOS_DQ_EXAMPLES=str(state),
    )
    for folder in ("airflow", "sales"):
        shutil.rmtree(state / folder, ignore_errors=True)
    state.mkdir(parents=True, exist_ok=True)


def send_output_to(log: Path):
    """Gives the terminal, which from now on shows only what is written to it on purpose."""
    terminal = os.fdopen(os.dup(1), "w", buffering=1)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    return terminal


def run_days(state: Path, terminal) -> bool:
    print("Starting Airflow ...", file=terminal)
    from airflow.utils.db import initdb
    from sales_gate import dag

    from airflow_provider_ontos_dq.reporting.text import render_report
    from airflow_provider_ontos_dq.store.folder import FolderStore

    initdb()
    store, as_expected = FolderStore(state / "sales/store"), True
    for day, expected in DAYS.items():
        print(f"\nRunning the DAG {dag.dag_id} for {day} ...\n", file=terminal)
        earlier = set(store.names("runs"))
        run = dag.test(logical_date=datetime.fromisoformat(day).replace(tzinfo=timezone.utc))
        states = {ti.task_id: ti.state for ti in run.get_task_instances()}
        for name in set(store.names("runs")) - earlier:
            print(render_report(store.load_report(name)), file=terminal)
        print(
            "\n" + " > ".join(f"{task.task_id}: {states[task.task_id]}" for task in dag.topological_sort()),
            file=terminal,
        )
        print(f"{day} was {'loaded' if states['load'] == 'success' else 'blocked'}.", file=terminal)
        as_expected &= states["dq.gate"] == expected
    return as_expected


def last_page(state: Path) -> Path:
    return max((state / "sales/store/runs").glob("*/report.html"), key=lambda page: page.stat().st_mtime)


def main() -> int:
    state = Path(sys.argv[1]).resolve() if sys.argv[1:] else HERE.parent / ".demo"
    set_up(state)
    log = state / "airflow.log"
    terminal = send_output_to(log)
    try:
        as_expected = run_days(state, terminal)
    except Exception:
        traceback.print_exc()
        as_expected = False
    if not as_expected:
        print(f"\nThe demo did not go as it should. Airflow's log is {log}", file=terminal)
        return 1
    print(f"\nAirflow's log is {log}\nThe plan and the reports are in {state / 'sales/store'}", file=terminal)
    print(f"Open the blocked day's report in a browser:\n{last_page(state)}", file=terminal)
    return 0


if __name__ == "__main__":
    sys.exit(main())
