"""The Delta tables that a run writes. A target with a ``/`` is a path, and any other is a table's name."""

from __future__ import annotations

import itertools
import random
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from pyspark.sql import DataFrame, DataFrameWriter

from ...model.errors import BrokenCheck
from ...model.spec import EngineKind
from ...model.sqltypes import quote, quote_table
from ...sql import text as sql
from ..engine.errors import describe
from ..engine.spark.storable import needs_column_mapping, storable, time_columns
from ..engine.spark.strings import with_plain_strings
from ..rows.tables import Tables
from .quarantine.commits import OWNER, Commit, Record

T = TypeVar("T")
LOCK = "_ontos_dq"
"""The file that a local run locks while it writes. It also marks a folder whose first commit is still being made."""
_PATIENCE = 1800
"""For how many seconds a commit that loses races is tried again. One run of a backfill wins each race."""
_LONGEST_PAUSE = 30
_CONFLICT = re.compile(
    r"\[DELTA_(CONCURRENT_\w+|METADATA_CHANGED|PROTOCOL_CHANGED)[].]|\[TABLE_OR_VIEW_ALREADY_EXISTS]"
    r"|\b(Concurrent(Append|DeleteRead|DeleteDelete|Transaction|Write)|MetadataChanged|ProtocolChanged)Exception"
    r"|(?i:by a concurrent update|concurrent transaction|already exists)"
)
"""Delta's errors for a commit that lost a race. Not all of them have an error condition."""
_RECENT_COMMITS = 20


def is_shared(target: str, tables: Tables) -> bool:
    """Return True if a target is, holds or lies inside another table that the run reads or writes."""
    spec = tables.spec
    written = [
        spec.results_table,
        *(name for each in spec.quarantine.values() for name in (each.failing, each.passing)),
    ]
    taken = [*tables.locations(_place), *map(_place, filter(None, written))]
    return sum(_overlap(_place(target), other) for other in taken) > 1  # It meets itself.


def is_local_path(target: str) -> bool:
    return "/" in target and "://" not in target


def _place(name: str) -> str:
    """Return a table name or path in one spelling, so that two can be compared."""
    if "/" not in name:
        return quote_table(name).lower()
    return name.rstrip("/") if ":" in name else str(Path(name).resolve())


def _overlap(one: str, other: str) -> bool:
    """Return True if two places are the same, or one lies inside the other."""
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")


def open_target(place: str, tables: Tables) -> Target:
    """Return the table with this name or path, which need not exist."""
    if tables.spec.route is EngineKind.LOCAL:
        from ..engine.sail.delta import LocalTarget

        return LocalTarget(place, tables)
    return Target(place, tables)


@dataclass(frozen=True)
class Detail:
    """A part of what ``DESCRIBE DETAIL`` says."""

    id: str
    properties: Mapping[str, str]
    partition_columns: Sequence[str]


@dataclass(frozen=True)
class Target:
    """A Delta table on Databricks."""

    place: str
    tables: Tables

    def exists(self) -> bool:
        """Return True if there is a table to read. Raises `BrokenCheck` for files that a Delta log would hide.

        A passing error also gives False. So `create` leaves a table as it is, and callers look at it again.
        """
        if "/" in self.place and ":" not in self.place and not self._has_log():
            return False
        with suppress(Exception):
            return bool(self.read().columns)
        if "/" in self.place and ":" in self.place and self._has_files():
            with suppress(Exception):  # Another run may just have created it.
                return bool(self.read().columns)
            raise self._holds_files()
        return False

    def _has_log(self) -> bool:
        folder = Path(self.place)
        names = {entry.name for entry in folder.iterdir()} if folder.is_dir() else set()
        if folder.is_file() or (any(name[0] not in "._" for name in names) and not names & {"_delta_log", LOCK}):
            raise self._holds_files()
        return any(folder.glob("_delta_log/*.json"))

    def _has_files(self) -> bool:
        reader = self.tables.spark.read.format("binaryFile").option("recursiveFileLookup", "true")
        try:
            return bool(reader.load(self.place).select("path").take(1))
        except Exception:  # There is no such folder. If it cannot be written either, writing says why.
            return False

    def _holds_files(self) -> BrokenCheck:
        return BrokenCheck(f"{self.place} holds files and is no Delta table. Give an empty folder, or a new one.")

    @property
    def _name(self) -> str:
        return f"delta.{quote(self.place)}" if "/" in self.place else quote_table(self.place)

    def read(self, version: int | None = None) -> DataFrame:
        reader = self.tables.spark.read
        if version is not None:
            reader = reader.option("versionAsOf", version)
        frame = reader.format("delta").load(self.place) if "/" in self.place else reader.table(self._name)
        return with_plain_strings(frame)

    def detail(self) -> Detail:
        (row,) = self.tables.spark.sql(f"DESCRIBE DETAIL {self._name}").collect()
        return Detail(row["id"], row["properties"] or {}, row["partitionColumns"] or ())

    def commits(self) -> Iterator[Commit]:
        """Yield the commits that are still on record, the newest first."""
        recent = self._history(f" LIMIT {_RECENT_COMMITS}")
        yield from recent
        if len(recent) == _RECENT_COMMITS:
            yield from (commit for commit in self._history("") if commit.version < recent[-1].version)

    def _history(self, limit: str) -> list[Commit]:
        rows = self.tables.spark.sql(f"DESCRIBE HISTORY {self._name}{limit}").collect()
        return [
            Commit(row["version"], row["timestamp"].timestamp(), row.asDict(), not row["operation"].endswith("TABLE"))
            for row in sorted(rows, key=lambda row: -row["version"])
        ]

    def commits_after(self, version: int) -> list[Commit]:
        return list(itertools.takewhile(lambda commit: commit.version > version, self.commits()))

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until this run may write. On Databricks runs write side by side."""
        yield

    def create(self, like: DataFrame, partition_columns: Sequence[str] = ()) -> None:
        """Create an empty table with the columns of a frame, unless there is a table."""

        def create(empty: DataFrame) -> None:
            writer = empty.write.mode("ignore").partitionBy(*partition_columns)
            self.save(
                writer.option("delta.columnMapping.mode", "name") if needs_column_mapping(like.schema) else writer
            )

        _with_times_if_possible(create, like.limit(0))

    def set_owner(self, owner: str) -> None:
        despite_conflicts(lambda: self.tables.spark.sql(self.owner_statement(owner)).collect())

    def owner_statement(self, owner: str) -> str:
        """Return what a user can run to do as `set_owner` does."""
        return f"ALTER TABLE {self._name} SET TBLPROPERTIES ({sql.string(OWNER)} = {sql.string(owner)})"

    def replace(self, rows: DataFrame, where: str, columns: Collection[str], record: Record) -> None:
        """Put ``rows`` in place of the stored rows that meet ``where``, which reads ``columns``."""
        stored = self.read()
        known = set(map(str.lower, stored.columns))
        if new := [quote(name) for name in rows.columns if name.lower() not in known]:
            nothing = replace(record, write="", partitions=sql.FALSE).to_json()  # The condition may need them.
            _with_times_if_possible(
                lambda empty: self.save(empty.write.mode("append").option("userMetadata", nothing)),
                stored.limit(0).crossJoin(rows.select(*new).limit(0)),
            )
            stored = self.read()
        rows = storable(rows, time_columns(stored.schema))
        writer = rows.write.mode("overwrite").option("userMetadata", record.to_json())
        self.save(writer if where == sql.TRUE else writer.option("replaceWhere", where))

    def save(self, writer: DataFrameWriter) -> None:
        """Write to the table, which gains any new column."""
        writer = writer.format("delta").option("mergeSchema", "true")
        if "/" in self.place:
            writer.save(self.tables.for_engine(self.place))
        else:
            writer.saveAsTable(self._name)


def _with_times_if_possible(write: Callable[[DataFrame], None], empty: DataFrame) -> None:
    """Write new columns, with text in place of TIME if this Delta refuses that type."""
    if times := time_columns(empty.schema):
        with suppress(Exception):  # Any other error comes again below.
            despite_conflicts(lambda: write(storable(empty, times)))
            return
    despite_conflicts(lambda: write(storable(empty)))


def despite_conflicts(commit: Callable[[], T]) -> T:
    """Make a commit, and try again while it loses races. The runs of a backfill write to the same table."""
    deadline = time.monotonic() + _PATIENCE
    pause = 0
    while True:
        try:
            return commit()
        except Exception as error:
            # The rest of an error is its trace, which names java.util.concurrent whenever a task failed.
            is_race = not isinstance(error, BrokenCheck) and _CONFLICT.search(f"{describe(error)} {type(error)}")
            if not is_race or time.monotonic() >= deadline:
                raise
            pause = min(pause + 1, _LONGEST_PAUSE)
            time.sleep(random.uniform(0, pause))
