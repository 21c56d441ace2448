"""The entry point of a saved job, which Airflow or Databricks may start.

Airflow passes the specification of its run. A run that Databricks starts, on schedule or by hand, gets the job's
default, a `Schedule`, and writes its own specification from it.
"""

from __future__ import annotations

import logging
import os
import sys
from pathlib import Path

from ..model.plan import Plan
from ..model.report import Report
from ..model.schedule import Schedule
from ..state.files import REPORT, RUNS, SCHEDULES, SPEC, MountedFiles, write_in_place
from ..state.measured_values import has_anomaly_checks, keep_measured_values, with_earlier_values

log = logging.getLogger(__name__)


def main() -> None:
    """Run a specification or a schedule.

    The arguments are its path, the job's run id, and the run's start in epoch milliseconds.
    """
    from .main import main as run

    argument, run_id, started_ms = sys.argv[1:]
    path = Path(argument)
    if path.parent.name != SCHEDULES:
        run([argument])
        return
    store = MountedFiles(path.parent.parent)
    spec = Schedule.from_json(path.read_bytes()).spec_for(run_id, int(started_ms))
    folder = store.root / RUNS / spec.run
    plan = Plan.from_json(Path(os.path.normpath(folder / spec.plan_path)).read_bytes())  # The folder is not there yet.
    write_in_place(folder / SPEC, with_earlier_values(spec, plan, store).to_json().encode())
    run([str(folder / SPEC)])
    try:  # No task may ever collect this run, so the job itself keeps what it measured.
        if has_anomaly_checks(plan):
            keep_measured_values(plan, Report.from_json((folder / REPORT).read_bytes()), store)
    except OSError as error:
        log.warning("The baseline of run %s was not stored. Its verdict stands. %s", spec.run, error)
