"""The entry point of a saved job, which Airflow or Databricks may start.

Airflow passes the specification of its run. A run that Databricks starts, on schedule or by hand, gets the job's
default, a `Schedule`, and writes its own specification from it.
"""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from .codec import encode, load_document
from .files import write_atomically
from .spec import RunSpec

FORMAT = 1
FOLDER = "schedules"
"""Beside ``runs`` in the store."""


@dataclass(frozen=True)
class Schedule:
    spec: RunSpec
    """Without a run name, partitions or table versions."""
    days_back: int | None = None
    """The day to check, counted back from the day the run started. None: whole tables."""
    timezone: str = "UTC"

    def spec_for(self, run_id: str, started_ms: int) -> RunSpec:
        """The day follows the run's start time, not the clock, so a run that was queued past midnight keeps it."""
        spec = replace(self.spec, run=f"scheduled-{int(run_id)}")
        if self.days_back is None:
            return spec
        day = datetime.fromtimestamp(started_ms / 1000, ZoneInfo(self.timezone)).date()
        return replace(spec, partitions=((day - timedelta(days=self.days_back)).isoformat(),))

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **encode(self)}, indent=1, sort_keys=True)

    @classmethod
    def from_json(cls, text: str | bytes) -> Schedule:
        return load_document(cls, text, FORMAT)


def main() -> None:
    """Arguments: the path of a specification or a schedule, the job's run id, and its start in epoch milliseconds."""
    from .main import main as run

    argument, run_id, started_ms = sys.argv[1:]
    path = Path(argument)
    if path.parent.name == FOLDER:
        spec = Schedule.from_json(path.read_bytes()).spec_for(run_id, int(started_ms))
        path = path.parent.parent / "runs" / spec.run / "spec.json"
        write_atomically(path, spec.to_json().encode())
    run([str(path)])
