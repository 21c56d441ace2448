"""The run specification: which plan to run, on which slice of the data, under which policies."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime, timezone
from typing import Any, Literal

from .changes import ChangedSince
from .codec import StrEnum, dump_document, load_document
from .constraints import Expression
from .decision import GateSettings, HeldSlice
from .measures import Observation
from .overrides import Override
from .periods import Grain, periods_named, utc_moment
from .plan import Note, Severity, TablePlan, Unchecked
from .slicing import WHOLE_TABLE, Slice

FORMAT = 3
"""Formats 1 and 2 have other defaults for the policy, so a runner of their time must refuse this one."""
MAX_PARTITIONS = 9000
"""A leap year of hours fits."""
MAX_SPLIT_COLUMNS = 3
MAX_SEGMENTS = 200
MAX_SLICES = 20_000
"""Of one table in one run: its partitions times its segments."""
MAX_SAMPLES = 100


class EngineKind(StrEnum):
    """The kind of engine that the runner executes on."""

    DATABRICKS = "databricks"
    """The job's own Spark session, with DQX's conditions."""
    LOCAL = "local"
    """An embedded Sail server, with the same constraints as Spark SQL."""


@dataclass(frozen=True)
class Partitioning:
    """How a partition's value is found in a table."""

    columns: tuple[str, ...] = ()
    """One column, or the year, month and day columns. Default: the contract's ``partitioned`` properties."""
    format: str | None = None
    """How a string or integer column spells a date, as for ``strftime``. Default: ``%Y-%m-%d`` or ``%Y%m%d``."""
    timezone: str = "UTC"
    """The zone whose calendar and clock name the partitions."""
    grain: Literal["hour", "day", "month"] | None = None
    """The size of a partition, by default a day. They are written ``2026-03-03T14``, ``2026-03-03`` and ``2026-03``."""
    split_by: Mapping[str, Sequence[str | int | bool | None]] | Sequence[str] | None = None
    """Columns whose values each get a verdict within a partition, with the values that must have rows, if any."""

    @property
    def size(self) -> Grain:
        """The grain in force."""
        return Grain(self.grain or Grain.DAY)

    @property
    def segments(self) -> dict[str, tuple[str | None, ...]]:
        """The columns of ``split_by``, each with its expected values as the engine casts them to text."""
        if not isinstance(self.split_by, Mapping):
            return dict.fromkeys([self.split_by] if isinstance(self.split_by, str) else self.split_by or (), ())
        return {name: tuple(dict.fromkeys(map(_as_text, values or ()))) for name, values in self.split_by.items()}


def _as_text(value: object) -> str | None:
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


@dataclass(frozen=True)
class Policy:
    """What empty data and unchecked constraints mean for the verdict, and where keys must be unique."""

    allow_empty: bool = False
    """An empty table or partition is not a failure by itself."""
    fail_on_unchecked: bool | None = None
    """Which rules that did not run fail the run. None: those of the severity ``error``. True: all. False: none."""
    unique_in_table: bool | Mapping[str, bool] = True
    """A partition's keys must be unique in the whole table. False is for tables of daily snapshots. A mapping of
    ``SCHEMA`` or ``CONTRACT/SCHEMA`` sets it table by table, and leaves it true for the others."""

    def unique_in(self, table: TablePlan) -> bool:
        """Return True if this table's keys must be unique in the whole table, and False if only in a partition."""
        if not isinstance(self.unique_in_table, Mapping):
            return self.unique_in_table
        return next((self.unique_in_table[name] for name in table.aliases if name in self.unique_in_table), True)

    def blocks_unchecked(self, severity: Severity | None) -> bool:
        """Return True if a rule of this severity fails the run when it could not be checked."""
        return severity is Severity.ERROR if self.fail_on_unchecked is None else self.fail_on_unchecked


@dataclass(frozen=True)
class Sampling:
    """How many failing rows the report keeps, and which of their columns."""

    rows: int = 5
    """For each failed check and partition. 0 turns samples off."""
    whole_rows: bool = False
    """Keep all columns, not only the key and those that the check reads."""


@dataclass(frozen=True)
class Quarantine:
    """Where to write a table's rows, as Delta. A value with a ``/`` is a path, any other a table name."""

    failing: str | None = None
    """Rows that break an error-severity check, with the names of the checks they broke."""
    passing: str | None = None
    """All the other rows, of the slices that may be loaded."""
    budget: float | None = None
    """Go on without the failing rows if they are at most this percentage of a slice. It needs both tables."""

    def find_mistake(self, name: str) -> str:
        """Return what is wrong with it as the quarantine of the schema ``name``, or an empty string."""
        if self.budget is not None and not 0 <= self.budget <= 100:
            return f"The quarantine budget of {name} is {self.budget:g}. Give a percentage from 0 to 100."
        if self.budget is not None and not (self.failing and self.passing):
            return (
                f"The quarantine of {name} has a budget, so it needs a table for the rows that are left out and one "
                "to load from. Give both failing and passing, or --failing-rows and --passing-rows."
            )
        return ""


@dataclass(frozen=True)
class GateState:
    """What a job must know of a gate to tell what it will let through."""

    settings: GateSettings = field(default_factory=GateSettings)
    dag_run: str = ""
    rechecked: tuple[str, ...] = ()
    """The partitions that the run checks only because the gate holds them."""
    held: tuple[HeldSlice, ...] = ()
    """Those of the run's slices that the gate holds, with their releases."""
    ended: tuple[HeldSlice, ...] = ()
    """Those that it held, and then offered or dismissed."""


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The run options that reach the job as the user gives them. `RunOptions` and `RunSpec` both inherit them."""

    policy: Policy = Policy()
    sampling: Sampling = Sampling()
    quarantine: Mapping[str, Quarantine] = field(default_factory=dict)
    """By ``SCHEMA`` or ``CONTRACT/SCHEMA``."""
    results_table: str | None = None
    """The Delta table that gets a row for each check and slice. A value with a ``/`` is a path."""
    max_active_tables: int | None = field(default=None, metadata={"key": "concurrency"})
    """How many tables are checked at once. None: the engine's default."""


@dataclass(frozen=True, kw_only=True)
class Choices(RunSettings):
    """All that a user chooses and that holds for every run, and so for the scheduled runs of a saved job too."""

    partitioning: Partitioning = Partitioning()
    tables: Mapping[str, str] = field(default_factory=dict)
    """``SCHEMA`` or ``CONTRACT/SCHEMA`` to a Parquet, Delta or CSV path, read in place of the catalog's table."""
    where: Mapping[str, Expression] | None = None
    """``SCHEMA`` or ``CONTRACT/SCHEMA`` to a SQL condition. Rows that do not meet it are left out."""
    overrides: tuple[Override, ...] = ()
    changed_since: ChangedSince | None = None
    """Row checks read only the rows that were inserted or updated after a Delta version."""


def values_of(base: type[RunSettings], source: RunSettings) -> dict[str, Any]:
    """Return the values of the fields that ``source`` inherits from one class."""
    return {each.name: getattr(source, each.name) for each in fields(base)}


@dataclass(frozen=True)
class RunSpec(Choices):
    """All that one job is asked to do: the user's choices, the plan, and what belongs to this run alone."""

    run: str
    """Names this run in the store. The report repeats it, so that a foreign report is recognised."""
    plan: str
    """The plan's id."""
    engine_kind: EngineKind = field(metadata={"key": "route"})
    plan_path: str = ""
    """The plan's file, absolute or relative to the folder of this specification."""
    partitions: tuple[str, ...] = ()
    """The names of periods, or the literal values of a column. Empty: the whole table. `slices` has their meaning."""
    versions: Mapping[str, int] = field(default_factory=dict)
    """``SCHEMA`` or ``CONTRACT/SCHEMA`` to the Delta version to read. Default: the newest when the run starts."""
    as_of: str | None = None
    """The run's clock, in UTC. It is the same for every try of a task."""
    series: str | None = None
    """Shared by a job and the jobs that retry it, whose rows replace its own in the results table. Default: ``run``."""
    earlier: Mapping[str, Mapping[str, tuple[Observation, ...]]] | None = None
    """By `TablePlan.key` and series, what earlier runs measured. It is the baseline of a slice that has no period."""
    unchecked: tuple[Unchecked, ...] = ()
    """What the store shows to be unchecked, such as a failing check that has vanished. It counts as the plan's does."""
    notes: tuple[Note, ...] = ()
    """Remarks for the report that come from the store."""
    fingerprints: bool = False
    """Hash the failing rows, because a release of this run's findings may have to be matched with a later run's."""
    gates: tuple[GateState, ...] = ()
    """A table of passing rows gets the slices that one of them lets through. Default: a gate with no settings."""
    other_segments: Mapping[str, Expression] | None = None
    """By `TablePlan.key`, the rows that ``where`` leaves out only to check one segment. Their keys count too."""

    def for_schedule(self) -> RunSpec:
        """Return the choices and the plan, from which each run that Databricks starts makes its own specification.

        ``unchecked`` goes with the plan, or those runs would pass because a failing check has vanished.
        """
        choices = values_of(Choices, self)
        choices["changed_since"] = self.changed_since and self.changed_since.for_schedule
        choices["gates"] = tuple(GateState(gate.settings) for gate in self.gates)
        return RunSpec("", self.plan, self.engine_kind, self.plan_path, unchecked=self.unchecked, **choices)

    @property
    def clock(self) -> datetime:
        """The moment that counts as now."""
        return utc_moment(self.as_of) if self.as_of else datetime.now(timezone.utc)

    @functools.cached_property
    def slices(self) -> tuple[Slice, ...]:
        """What is asked for, before it is split into segments. Only a name of the run's own grain is a period."""
        zone, grains = self.partitioning.timezone, (self.partitioning.size, None)
        return tuple(
            Slice(name, next((period for period in periods_named(name, zone) if period.grain in grains), None))
            for name in self.partitions
        ) or (WHOLE_TABLE,)

    def to_json(self) -> str:
        return dump_document(self, FORMAT, indent=1)

    @classmethod
    def from_json(cls, text: str | bytes) -> RunSpec:
        """Read a specification. An unknown field is refused, because it may narrow or change the rows to check."""
        return load_document(cls, text, FORMAT, strict=True, upgrade=with_former_defaults)


def with_former_defaults(spec: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON of a specification in format 1 or 2, with the defaults of its time written out."""
    return {**spec, "policy": {"fail_on_unchecked": False, "unique_in_table": False, **spec.get("policy", {})}}
