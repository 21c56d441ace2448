"""The options of a run, which the run operator, the trigger form and the command line all build."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from datetime import date, datetime
from typing import Any

from ..compiler.documents import read_document
from ..errors import InputError
from ..history.entry import TaskRef
from ..model.overrides import Override
from ..model.periods import Grain, utc_text
from ..model.plan import Plan
from ..model.spec import EngineKind, Partitioning, RunSettings, RunSpec, values_of
from ..runner.mistakes import find_mistake
from .conversion import converted_fields, holds_template
from .row_choice import (
    is_nothing,
    listed_partitions,
    moment_of,
    partitions_between,
    read_changed_since,
    row_filters,
    valid_partitioning,
    window_between,
)

_MAX_ACTIVE_TABLES = 64
_CHOOSE_ONE = "Choose exactly one of a partition, a range, a window and whole tables"
MAX_OVERRIDES = 1000
_KEYS = [field.name for field in dataclasses.fields(Override)]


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
    recheck: bool = False
    """Also check the slices that the gate still holds back. Whoever starts the run adds them to the specification."""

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
            engine_kind=engine,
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


def overrides_of(given: object) -> tuple[Override, ...]:
    """Return the overrides of an ``overrides`` argument: a file's path, or a list of `Override` objects or mappings."""
    if isinstance(given, str | os.PathLike):
        return _read(os.fspath(given))
    return _listed("overrides", () if given is None else given)


def _read(path: str) -> tuple[Override, ...]:
    from ..compiler.odcs.read.loader import load_yaml

    if not path.strip():
        raise InputError("The path of the overrides is empty. Give a YAML file, or leave out overrides or --overrides.")
    entries = load_yaml(read_document(path))
    return _listed(path, () if entries is None else entries)


def _listed(source: str, entries: object) -> tuple[Override, ...]:
    if not isinstance(entries, Sequence) or isinstance(entries, str):
        raise InputError(f"{source} is not a list of overrides. In a file, start each with '- check: NAME'.")
    if len(entries) > MAX_OVERRIDES:
        raise InputError(f"{source} has more than the limit of {MAX_OVERRIDES:,} overrides. Use patterns with *.")
    return tuple(_override(source, number, entry) for number, entry in enumerate(entries, 1))


def _override(source: str, number: int, entry: object) -> Override:
    if isinstance(entry, Override):  # Its templates are rendered by now, so it is validated again.
        entry = {key: value for key, value in vars(entry).items() if value is not None}
    place = f"{source}, line {entry.line}" if hasattr(entry, "line") else f"{source}, entry {number}"
    if not isinstance(entry, Mapping):
        raise InputError(f"{place}: {entry!r} is not an override. Give it check, reason, and severity or tolerance.")
    for key, value in entry.items():
        if key not in _KEYS:
            raise InputError(f"{place}: an override has no key {key!r}. Choose from {', '.join(_KEYS)}.")
        if key != "reason" and holds_template(value):
            raise InputError(
                f"{place}: {key} is {value!r}, a template that nothing renders. Give its value, or write the override "
                "in the DAG as Override(...)."
            )
        if value in (None, "None"):  # A blank until or environment would widen the override.
            raise InputError(f"{place}: {key} has no value. Give one, or remove the key.")
    if missing := [key for key in ("check", "reason") if key not in entry]:
        raise InputError(f"{place}: the override has no {missing[0]}. Add one.")
    try:
        return Override(**entry)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from error
