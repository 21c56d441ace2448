"""What a saved job checks when Databricks starts it, on its schedule or by hand."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from .codec import dump_document, load_document
from .periods import Period, periods_named, time_zone, utc_text
from .spec import RunSpec, with_former_defaults

FORMAT = 2
"""Format 1 holds a specification of format 1 or 2."""
_RUN_PREFIX = "scheduled-"


@dataclass(frozen=True)
class Schedule:
    """The template from which a run that Databricks starts writes its own specification."""

    spec: RunSpec
    """As `RunSpec.for_schedule` returns it."""
    days_back: int | None = None
    """The day to check, counted back from the day the run started. With neither count: whole tables."""
    timezone: str = "UTC"
    partitions_back: int | None = None
    """The partition to check in place of a day, counted back from the one in which the run started."""

    def spec_for(self, run_id: str, started_ms: int) -> RunSpec:
        """Return one run's specification. Its day follows the start time, so queueing past midnight keeps it."""
        started = datetime.fromtimestamp(started_ms / 1000, time_zone(self.timezone))
        name = f"{_RUN_PREFIX}{int(run_id)}"
        template = self.spec.for_schedule()  # A stored schedule may hold more, such as another run's series.
        return replace(template, run=name, partitions=self._partitions(started), as_of=utc_text(started))

    def _partitions(self, started: datetime) -> tuple[str, ...]:
        grain, zone = self.spec.partitioning.size, self.spec.partitioning.timezone
        if self.partitions_back is not None:
            period = Period.containing(started, grain, zone)
            for _ in range(self.partitions_back):
                period = period.previous()
            return (period.name,)
        if self.days_back is None:
            return ()
        (day,) = periods_named(str(started.date() - timedelta(days=self.days_back)), zone)
        return tuple(period.name for period in day.touched(grain))

    def to_json(self) -> str:
        return dump_document(self, FORMAT, indent=1)

    @classmethod
    def from_json(cls, text: str | bytes) -> Schedule:
        return load_document(
            cls, text, FORMAT, strict=True, upgrade=lambda data: {**data, "spec": with_former_defaults(data["spec"])}
        )


def is_scheduled_run(run: str) -> bool:
    """Return True for the name of a run that Databricks started. `Schedule.spec_for` gives those names."""
    return run.startswith(_RUN_PREFIX)
