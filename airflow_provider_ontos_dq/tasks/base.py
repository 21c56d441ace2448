"""Base classes and helpers that render and resolve the operators' arguments."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ..compat import AirflowFailException, BaseOperator
from ..engines import Databricks, Engine
from ..errors import InputError, OntosDqError
from ..model.spec import Partitioning, Quarantine
from ..workflow.partitions import listed_partitions, partitions_between, window_between
from ..workflow.row_choice import valid_partitioning
from .failures import error_kept_in_xcom
from .partitions import partitions_of_run, window_of_run
from .xcom import RunXCom

if TYPE_CHECKING:
    from ..compat import Context, XComArg

T = TypeVar("T")


@contextmanager
def no_retry_on_bad_input() -> Iterator[None]:
    """Fail the task without a retry on an `InputError`, since a retry would get the same input."""
    try:
        with error_kept_in_xcom():
            yield
    except InputError as error:
        raise AirflowFailException(str(error)) from error


def copy_for_rendering(settings: T) -> T:
    """Return a copy of a settings object, and of those inside it.

    Airflow renders their templates in place, so an object shared by two tasks or two tries would be rendered twice.
    """
    if isinstance(settings, type):
        raise TypeError(f"{settings.__name__} is the class itself. Write {settings.__name__}(...).")
    if not (fields := getattr(settings, "template_fields", ())):
        return settings
    own = copy.copy(settings)
    for name in fields:
        setattr(own, name, copy_for_rendering(getattr(settings, name)))
    return own


def store_connection(store: str, store_conn_id: str | None, engine: Engine | None) -> str | None:
    """Return the store's connection id: the one given, or else, for a volume, the Databricks engine's."""
    from ..store.volume import is_volume

    return store_conn_id or (engine.conn_id if isinstance(engine, Databricks) and is_volume(store) else None)


def as_str_list(value: Any) -> list[str]:
    """Return the value as a list of strings. A single value becomes a list of one."""
    values = [value] if isinstance(value, str | int | os.PathLike) else value or ()
    return [str(item) for item in values]


def resolve_paths(task: BaseOperator, paths: Any) -> list[str]:
    """Return the paths as strings. A relative path is looked for beside the DAG's file first."""
    resolved = []
    for name in as_str_list(paths):
        beside_dag = Path(task.dag.folder, name)
        resolved.append(str(beside_dag) if beside_dag.exists() else name)
    return resolved


class SettingsOperator(BaseOperator):
    """Base class of the tasks whose template fields hold settings objects, such as an engine."""

    def render_template_fields(self, context: Context, jinja_env: Any = None) -> None:
        for name in self.template_fields:
            setattr(self, name, copy_for_rendering(getattr(self, name)))
        super().render_template_fields(context, jinja_env)

    def render_template(self, content: Any, *args: Any, **kwargs: Any) -> Any:
        """Render a value, and leave a path as it is. Airflow 3.0 to 3.2 would call its ``resolve``, as for an XCom.

        The runner's own settings are frozen, so their fields are rendered into a new object.
        """
        if isinstance(content, Partitioning | Quarantine):
            return type(content)(**super().render_template(vars(content), *args, **kwargs))
        return content if type(content) is type(Path()) else super().render_template(content, *args, **kwargs)


class PartitionedOperator(SettingsOperator):
    """Base class of the tasks that take the partition arguments, which `DqxRunOperator` documents."""

    template_fields: Sequence[str] = ("partition", "partition_range", "window", "whole_tables", "partitioning")

    def __init__(
        self,
        *,
        partitioned: bool = False,
        partition: str | date | Sequence[str | date] | XComArg | None = None,
        partition_range: tuple[str | date, str | date] | XComArg | None = None,
        window: bool | tuple[str | datetime, str | datetime] | XComArg | None = None,
        whole_tables: bool | XComArg = False,
        partitioning: Partitioning | XComArg | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.partitioned = partitioned
        self.partition = partition
        self.partition_range = partition_range
        self.window = None if window is False else window
        self.whole_tables = whole_tables
        self.partitioning = Partitioning() if partitioning is None else partitioning
        # Decided before rendering: a template or XCom that comes out empty must not mean the whole table.
        self._whole_table = not partitioned and all(each is None for each in (partition, partition_range, self.window))

    def _partitioning(self) -> Partitioning:
        return valid_partitioning(cast("Partitioning", self.partitioning))

    def _partitions(self, context: Context) -> tuple[str, ...]:
        """Return the partitions to check. An empty tuple means whole tables."""
        partitioning = self._partitioning()
        asked = {
            "partition": listed_partitions(self.partition, partitioning),
            "partition_range": partitions_between(self.partition_range, partitioning),
            "window": window_of_run(context, partitioning)
            if self.window is True
            else window_between(self.window, partitioning),
        }
        given = [name for name, partitions in asked.items() if partitions]
        if len(given) > 1:
            raise InputError(f"Both {given[0]} and {given[1]} have a value. Give one of them.")
        if self.window is True and self.partitioned:
            raise InputError("Both partitioned and window are true. Choose the run's partition or its data interval.")
        if self.whole_tables is True and (given or self.partitioned):
            raise InputError("whole_tables is true, and a partition is asked for too. Choose one.")
        if given or self.whole_tables is True:
            return asked[given[0]] if given else ()
        if self.partitioned:
            return partitions_of_run(context, partitioning)
        if not self._whole_table:
            raise InputError(
                "The partition came out empty, so there is nothing to check. Give it a value, "
                "or add partitioned=True to fall back on the DAG run's own partition."
            )
        if partitioning.size != "day":
            raise InputError(
                f"The grain is {partitioning.size}, but no partition is asked for. "
                "Add partitioned=True, or whole_tables=True to check every row."
            )
        return ()

    def _known_partitions(self, context: Context) -> tuple[str, ...]:
        """Return the partitions to check, or none if the arguments are invalid."""
        try:
            return self._partitions(context)
        except InputError:
            return ()

    def _record_failure(self, context: Context, xcom: RunXCom, error: Exception) -> None:
        """Store a broken report for the publishers, so that the catalogs do not keep showing an earlier pass."""
        partitions, reason = self._known_partitions(context), str(error) or repr(error)
        try:
            replace(xcom, started_by=self.task_id).with_failure(partitions, reason).push(context)
        except (OntosDqError, OSError) as store_error:
            self.log.warning(
                "The failure cannot be recorded in the store, so it will not be published: %s", store_error
            )
