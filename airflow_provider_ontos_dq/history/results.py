"""The values that say what is current: a slice's result, a table's state, and since when a check fails.

Partitions go from old to new if they are hours, days, months or windows, or values such as ``20260102``.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta, timezone
from functools import cached_property
from typing import Any

from ..model.decision import HeldSlice, HeldState
from ..model.periods import periods_named
from ..model.verdicts import Verdict
from ..wording import listed
from .entry import Entry, PartitionResult, Place, TableEntry, place

Position = tuple[int, ...]

_SEQUENTIAL = re.compile(r"[0-9][0-9TZ:+./_ -]{0,40}")
_DAY = re.compile(r"([0-9]{4})[-/_.]?([0-9]{2})[-/_.]?([0-9]{2})(?:$|[T _/-])")


def start_of(partition: str | None, zone: str = "UTC") -> datetime | None:
    """Return when a partition starts, or None if its name is no time."""
    if periods := periods_named(partition or "", zone):
        return periods[0].starts
    match = _DAY.match(partition or "")
    try:
        return datetime.combine(date(*map(int, match.groups())), time(), timezone.utc) if match else None
    except ValueError:
        return None


@functools.lru_cache(maxsize=20_000)
def position_of(partition: str | None, zone: str = "UTC") -> Position:
    """Return a sort key for a period, by its last second, or for a number. It is empty for any other value."""
    if periods := periods_named(partition or "", zone):
        return tuple((periods[0].ends - timedelta(seconds=1)).timetuple()[:6])
    if not partition or not _SEQUENTIAL.fullmatch(partition):
        return ()
    match = _DAY.match(partition)
    parts = [*match.groups(), partition[match.end() :]] if match else [partition]
    return tuple(int(number) for part in parts for number in re.findall("[0-9]+", part))


def rank_of(partition: str | None, zone: str, checked: datetime) -> tuple[Position, Position]:
    """Return the key by which one partition is newer than another.

    A time in the future counts as the day after its run, or one mistyped year would stay the newest for good.
    """
    position = position_of(partition, zone)
    tomorrow = tuple((checked + timedelta(days=1)).timetuple()[:3])
    return tomorrow if position > tomorrow and start_of(partition, zone) else position, position


def remark_on(held: HeldSlice) -> str:
    """Return a few words on a held slice that no longer waits for a fix, and otherwise none."""
    if held.release:
        return f"{'dismissed' if held.release.dismiss else 'released'} by {held.release.who}"
    return {HeldState.MENDED: "mended", HeldState.GOOD: "held with others"}.get(held.state, "")


@dataclass(frozen=True)
class Streak:
    """The runs in a row in which a check did not pass. A run that could not judge the check does not end it."""

    started_at: str
    runs: int = 1
    """Including the present one."""
    start_known: bool = True
    """False if no earlier run on rows is known, so that the failure may be older."""
    only_broke: bool = False
    """The check could not run in any of them, so it is not known to have failed."""

    @property
    def since(self) -> datetime:
        return datetime.fromisoformat(self.started_at)


@dataclass(frozen=True, eq=False)
class SliceResult:
    """How a table did in one partition of one run, or checked whole."""

    entry: Entry
    table: TableEntry
    partition: str | None
    outcome: PartitionResult
    run_streaks: dict[str, Streak] = field(repr=False)
    """By check, for all of the table's slices in this run."""
    holds: tuple[HeldSlice, ...] = ()
    """Its entries on the list of held slices, in a result of `TableState.held`."""

    @property
    def verdict(self) -> Verdict:
        return self.outcome.verdict

    @property
    def is_read(self) -> bool:
        return self.outcome.has_rows is not None

    @property
    def is_ordered(self) -> bool:
        """Whether the partition is a time or a number. The whole table is not, nor is a value such as a region."""
        return bool(position_of(self.partition, self.entry.timezone))

    @property
    def is_rechecked(self) -> bool:
        return self.partition in self.entry.rechecked

    @cached_property
    def is_premature(self) -> bool:
        """Whether the partition had no rows and had not begun, which says nothing about the table."""
        start = start_of(self.partition, self.entry.timezone) if self.outcome.has_rows is False else None
        return start is not None and start > self.entry.time

    @cached_property
    def order(self) -> tuple[tuple[Position, Position], datetime, str, bool, int, str]:
        """A key that sorts from old to new: by partition where those have an order, and then by run."""
        time = self.entry.time
        rank, position = rank_of(self.partition, self.entry.timezone, time)
        place_in_time = () if self.is_premature else rank, position
        return place_in_time, time, self.entry.run, not self.is_rechecked, self.verdict.rank, self.partition or ""

    @property
    def label(self) -> str:
        """Which rows were checked, as in ``2026-03-03, rows where NOT deleted``."""
        return ", ".join(filter(None, (self.partition, self.table.selection.label))) or "whole table"

    @property
    def description(self) -> str:
        """The label, and after it the segments that are held back and whether they are mended or released."""
        remarks = [listed(self.segments, 3), *dict.fromkeys(map(remark_on, self.holds))]
        return f"{self.label} ({'; '.join(filter(None, remarks))})" if any(remarks) else self.label

    @property
    def segments(self) -> tuple[str, ...]:
        """The labels of the segments that are held back."""
        return self.outcome.segments

    @property
    def failing(self) -> list[str]:
        """The names of the checks that failed or broke."""
        return [self.table.failed_checks[at].name for at in self.outcome.failing]

    @property
    def streaks(self) -> Mapping[str, Streak]:
        """The streaks that go on through this slice, by check. Without rows to judge, all of them do."""
        if not self.outcome.has_rows:
            return self.run_streaks
        names = [*self.failing, *(self.table.undecided or ())]
        return {name: self.run_streaks[name] for name in names if name in self.run_streaks}

    def to_json(self) -> dict[str, Any]:
        return {
            "slice": self.label,
            "partition": self.partition,
            "verdict": self.verdict.value,
            "segments": list(self.segments),
            "failing": self.failing,
            "run": self.entry.run,
            "started_at": self.entry.started_at,
            "held": [
                {"slice": each.slice.label, "state": each.state.value, "since": each.since, "why": each.why}
                for each in self.holds
            ],
        }


@dataclass(frozen=True)
class TableState:
    """What is current for one table."""

    newest: SliceResult
    """The table's state is that of this slice."""
    bad: tuple[SliceResult, ...]
    """The other slices that are still failed or broken, newest first. A gate may have let them through."""
    changed_at: str | None
    """When the run started that gave the table its verdict, if it had another before."""
    held: tuple[SliceResult, ...] = ()
    """What is held back, newest first. `History` takes it from the list of held slices; a `Timeline` cannot know."""

    @property
    def not_good(self) -> list[SliceResult]:
        """All the slices that are failed or broken."""
        return [each for each in (self.newest, *self.bad) if not each.verdict.good]

    def _is_newest(self, result: SliceResult) -> bool:
        return (result.entry.run, result.partition) == (self.newest.entry.run, self.newest.partition)

    @property
    def holds(self) -> tuple[HeldSlice, ...]:
        """The newest slice's entries on the list of held slices."""
        return next((each.holds for each in self.held if self._is_newest(each)), ())

    @property
    def held_back(self) -> tuple[SliceResult, ...]:
        """The other slices that are held back."""
        return tuple(each for each in self.held if not self._is_newest(each))

    @property
    def verdict(self) -> Verdict:
        return self.newest.verdict

    @property
    def since(self) -> datetime | None:
        return datetime.fromisoformat(self.changed_at) if self.changed_at else None

    @property
    def dag_id(self) -> str | None:
        return self.newest.entry.dag_id

    @property
    def place(self) -> Place:
        return place(self.newest.entry, self.newest.table)

    def to_json(self) -> dict[str, Any]:
        table = self.newest.table
        return {
            **{name: getattr(table, name) for name in ("contract", "contract_name", "schema", "table", "classes")},
            "environment": self.newest.entry.environment,
            "dag_id": self.dag_id,
            **replace(self.newest, holds=self.holds).to_json(),
            "since": self.changed_at,
            "held_back": [result.to_json() for result in self.held_back],
        }


@dataclass(frozen=True)
class Step:
    """What one run changed for one table."""

    previous: Verdict | None
    """The verdict of what the run took the place of: earlier results of its slices, or the table's state."""
    streaks: Mapping[str, Streak]
    """Of the checks that did not pass in the run."""
    newly_failing: tuple[str, ...]
    stopped_failing: tuple[str, ...]
    """Failed before, and not on this run's rows. Some of them may have been removed from the plan."""
    same_rules: bool
    """True if those failures were found with the very checks of this run, so that none was removed."""
