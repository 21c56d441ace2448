"""What a Delta table records about its changes, and which changed rows it still holds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ...model.changes import FoundBy
from ...sql.queries import without_spatial
from ...sql.types import from_spark, quote

ADDS = "_change_type IN ('insert', 'update_postimage')"
_HASHED = (T.StringType, T.IntegralType)
_COMPARABLE = (T.StringType, T.BinaryType, T.BooleanType, T.IntegralType, T.DecimalType, T.DateType, T.TimestampType)


@dataclass(frozen=True)
class Change:
    operation: str
    """As in ``DESCRIBE HISTORY``."""
    stamp: str
    """Differs between two commits of the same version."""


class ChangeLog(ABC):
    """One table's record of changes, up to the checked version. Each method raises if its part cannot be read."""

    @abstractmethod
    def table_id(self) -> str: ...

    @abstractmethod
    def commits(self, first: int) -> dict[int, Change]:
        """Return the commits that are still on record, by version, from ``first`` up to the checked one."""

    @abstractmethod
    def rows_after(self, since: int) -> tuple[DataFrame, FoundBy]:
        """Return the rows of the checked version that were inserted or updated after ``since``."""


def present_rows(
    feed: DataFrame, columns: Sequence[str], keep: Callable[[DataFrame], DataFrame] = lambda rows: rows
) -> DataFrame:
    """Return each row that the feed adds and does not remove again. It raises if the feed cannot be read.

    A row is known by all its values, so the table needs no key, and equal rows are counted. ``keep`` may store
    rows that were costly to find.
    """
    names = [quote(name) for name in columns]
    # The helper columns have names that Delta reserves for the feed, so they are no columns of the table.
    events = feed.selectExpr(*names, "_commit_version", f"CASE WHEN {ADDS} THEN 1 ELSE -1 END AS _change_type")
    ((first_added, last_removed),) = events.selectExpr(
        "min(CASE WHEN _change_type > 0 THEN _commit_version END) AS dq_added",
        "max(CASE WHEN _change_type < 0 THEN _commit_version END) AS dq_removed",
    ).collect()
    if first_added is None or last_removed is None or last_removed <= first_added:  # A commit removes, and then adds.
        return events.where("_change_type > 0").selectExpr(*names)
    # Most added rows resemble no removed one. A hash of some columns finds those, and spares them the costly grouping.
    fields = events.schema.fields[: len(names)]
    hashed = ", ".join(["0", *(quote(field.name) for field in fields if isinstance(field.dataType, _HASHED))])
    events = events.where(f"_change_type > 0 OR _commit_version > {first_added}")
    removed = events.where("_change_type < 0").selectExpr(f"xxhash64({hashed}) AS _commit_timestamp")
    alike = F.expr(f"xxhash64({hashed}) = _commit_timestamp")
    untouched = events.join(removed, alike, "left_anti").selectExpr(*names)
    return keep(untouched.union(_not_removed(events.join(removed, alike, "left_semi"), fields)))


def _not_removed(events: DataFrame, fields: Sequence[T.StructField]) -> DataFrame:
    """Return the added rows that no later event removes.

    Each row's events are replayed in order. A removal that finds no added copy takes one that was there before.
    """
    step = "2 * _commit_version + greatest(_change_type, 0)"  # Odd ones add.
    identity, others, columns = [], [], []
    for number, field in enumerate(fields):
        name, value = quote(field.name), f"dq_{number}"
        if isinstance(field.dataType, _COMPARABLE):
            identity.append(f"{name} AS {value}")
        elif isinstance(field.dataType, T.FloatType | T.DoubleType):  # Its text gives it back, and tells -0.0 from 0.0.
            identity.append(f"CAST({name} AS STRING) AS {value}")
            value = f"CAST({value} AS {field.dataType.simpleString()})"
        else:
            identity += (f"{text} AS dq_text{number}_{at}" for at, text in enumerate(_texts(field)))
            others.append(f"max_by({name}, {step}) AS {value}")
        columns.append(f"{value} AS {name}")
    steps = f"sort_array(collect_list({step})) AS dq_steps"
    copies = "aggregate(dq_steps, 0, (dq_held, dq_step) -> greatest(0, dq_held + 2 * CAST(dq_step % 2 AS INT) - 1))"
    rows = events.groupBy(*map(F.expr, identity)).agg(*map(F.expr, [steps, *others]))
    rows = rows.selectExpr("*", f"explode(array_repeat(1, {copies})) AS dq_copy")
    return rows.selectExpr(*columns)


def _texts(field: T.StructField) -> Iterator[str]:
    """Yield texts that are all equal for two values, NULL and NaN too, only if the values are the same."""
    datatype = field.dataType
    name = without_spatial(quote(field.name), from_spark(datatype.jsonValue()))
    if isinstance(datatype, T.ArrayType | T.MapType | T.StructType) or datatype.typeName() == "variant":
        yield f"to_json(named_struct('v', {name}))"  # It drops microseconds, which the text below keeps.
    yield f"CAST({name} AS STRING)"
