"""What the job is asked for, and what it answers. The rows themselves go to a folder of Parquet beside these."""

from __future__ import annotations

from dataclasses import dataclass

from ....model.slicing import Segment
from ....model.spec import RunSpec

FORMAT = 1
REQUEST = "rows-request.json"
ANSWER = "rows.json"
ROWS = "rows"


@dataclass(frozen=True)
class FailedSlice:
    """What the report says about a slice in which the check failed."""

    partition: str | None
    segment: Segment | None
    rows: int | None
    violations: int | None


@dataclass(frozen=True)
class RowsRequest:
    spec: RunSpec
    """The run's own, with its clock and versions, and only the partitions in which the check failed."""
    table: str
    """`TablePlan.key`."""
    check: str
    slices: tuple[FailedSlice, ...]


@dataclass(frozen=True)
class RowsAnswer:
    rows: int = 0
    error: str = ""
    """Why there are no rows. It holds no data."""
