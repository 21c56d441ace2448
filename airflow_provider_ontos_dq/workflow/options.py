"""The options of a run, which the run operator, the trigger form and the command line all build."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from datetime import date, datetime
from typing import Any

from ..errors import InputError
from ..history.entry import TaskRef
from ..model.periods import Grain, utc_text
from ..model.plan import Plan
from ..model.spec import EngineKind, Partitioning, RunSettings, RunSpec, values_of
from ..runner.mistakes import find_mistake
from .changes import read_changed_since
from .conversion import converted_fields
from .overrides import overrides_of
from .partitions import is_nothing, listed_partitions, moment_of, partitions_between, window_between
from .row_choice import row_filters, valid_partitioning

_MAX_ACTIVE_TABLES = 64
_CHOOSE_ONE = "Choose exactly one of a partition, a range, a window and whole tables"


@dataclass(frozen=True, kw_only=True)
class PartitionOptions:
    """Which partitions to check. Building it converts each value to its type, or raises `InputError`.

    `DqxRunOperator` documents the fields. A partition, a range or a window that was asked for and came out empty is
    given as ``""``. It is an error, where None would mean whole tables.
    """

    partitioned: bool = False
    partition: str | int | date | Sequence[str | int | date | None] | None = None
    partition_range: str | Sequence[str | date | None] | None = None
    window: bool | Sequence[str | date | None] | None = None
    whole_tables: bool | None = None
    partitioning: Partitioning = field(default_factory=Partitioning)
    _is_asked: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        is_asked = any(each is not None for each in (self.partition, self.partition_range, self.window))
        vars(self).update(_is_asked=is_asked, window=None if is_nothing(self.window) else self.window)
        vars(self).update(converted_fields(self))
        vars(self).update(partitioning=valid_partitioning(self.partitioning))

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Return each option's default, by its name."""
        options = (each for each in fields(cls) if each.init)
        return {
            each.name: each.default if each.default_factory is MISSING else each.default_factory() for each in options
        }

    @classmethod
    def names(cls) -> tuple[str, ...]:
        return tuple(cls.defaults())

    def partitions(self, of_dag_run: Callable[[PartitionOptions], tuple[str, ...]] | None = None) -> tuple[str, ...]:
        """Return the partitions to check. An empty tuple means whole tables.

        ``of_dag_run`` gives those that ``partitioned=True`` or ``window=True`` stands for.
        """
        partitioning = self.partitioning
        asked = {
            "partition": listed_partitions(self.partition, partitioning),
            "partition_range": partitions_between(self.partition_range, partitioning),
            "window": () if isinstance(self.window, bool) else window_between(self.window, partitioning),
        }
        given = [name for name, found in asked.items() if found or (name == "window" and self.window is True)]
        if len(given) > 1:
            raise InputError(f"Both {given[0]} and {given[1]} have a value. {_CHOOSE_ONE}.")
        if self.window is True and self.partitioned:
            raise InputError("Both partitioned and window are true. Choose the run's partition or its data interval.")
        if self.whole_tables:
            if given or self.partitioned:
                raise InputError(f"whole_tables is true, and a partition is asked for too. {_CHOOSE_ONE}.")
            return ()
        if given and self.window is not True:
            return asked[given[0]]
        if of_dag_run and (given or self.partitioned):
            return of_dag_run(self)
        if self._is_asked or self.partitioned:
            fallback = ", or add partitioned=True to fall back on the DAG run's own partition" if of_dag_run else ""
            raise InputError(f"The partition came out empty, so there is nothing to check. {_CHOOSE_ONE}{fallback}.")
        if partitioning.size is not Grain.DAY:
            add = "partitioned=True, or whole_tables=True to check every row" if of_dag_run else "--partition or --from"
            raise InputError(f"The grain is {partitioning.size}, but no partition is asked for. Add {add}.")
        return ()


@dataclass(frozen=True, kw_only=True)
class RunOptions(RunSettings, PartitionOptions):
    """All that a user chooses for a run: which rows to check, how strictly, and what to write.

    The fields here are those that `to_spec` has to parse. An option that needs no parsing belongs in `RunSettings`.
    """

    where: Mapping[str, str] | None = None
    changed_since: str | Mapping[str, int | str] | None = None
    as_of: str | datetime | date | None = None
    versions: Mapping[str, int | str] | None = None
    overrides: str | os.PathLike[str] | Sequence[Any] | None = None

    def __post_init__(self) -> None:
        vars(self).update(where=None if is_nothing(self.where) else self.where)
        super().__post_init__()
        vars(self).update(results_table=(self.results_table or "").strip() or None)
        if self.sampling.rows < 0:
            raise InputError(f"sampling.rows is {self.sampling.rows}. Give 0 for no samples, or more.")
        if self.max_active_tables is not None and not 1 <= self.max_active_tables <= _MAX_ACTIVE_TABLES:
            raise InputError(
                f"max_active_tables (or --max-active-tables) is {self.max_active_tables!r}. "
                f"Give a number from 1 to {_MAX_ACTIVE_TABLES}."
            )
        if not all(str(version).isdecimal() for version in (self.versions or {}).values()):
            raise InputError(
                f"The Delta versions are {self.versions!r}. Give each schema a whole number, "
                "as in versions={'orders': 12} or --table-version orders=12."
            )
        row_filters(self.where)

    def to_spec(
        self, plan: Plan, engine: EngineKind, partitions: tuple[str, ...], task: TaskRef | None = None
    ) -> RunSpec:
        """Return a specification without a run name or table paths, which whoever starts the run fills in.

        ``task`` says whose last good run ``changed_since`` means. The command line has none.
        """
        grain: Any = self.partitioning.size.value
        zone = self.partitioning.timezone
        spec = RunSpec(
            run="",
            plan=plan.id,
            route=engine,
            partitions=partitions,
            partitioning=replace(self.partitioning, grain=grain),
            versions={name: int(version) for name, version in (self.versions or {}).items()},
            where=row_filters(self.where),
            overrides=overrides_of(self.overrides),
            changed_since=read_changed_since(self.changed_since, task),
            as_of=None if is_nothing(self.as_of) else utc_text(moment_of(self.as_of, "as_of (or --as-of)", zone)),
            **values_of(RunSettings, self),
        )
        if mistake := find_mistake(plan, spec):
            raise InputError(mistake)
        return spec
