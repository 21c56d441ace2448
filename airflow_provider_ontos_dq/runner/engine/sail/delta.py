"""Writes a local Delta table on Sail. What Sail lacks, such as table properties, comes from the deltalake package."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, DataFrameWriter, SparkSession

from ....model.errors import BrokenCheck
from ....model.sqltypes import quote
from ....model.wording import listed
from ....sql import text as sql
from ..commits import OWNER, Commit, Record
from ..targets import LOCK, Detail, Target, delta_schema, despite_conflicts, storable
from . import schemas
from .values import has_inexact_statistics, literal_path, read_delta

try:
    from deltalake import CommitProperties, DeltaTable
except ImportError as error:
    raise BrokenCheck("deltalake is not installed. Install it beside the local engine.") from error


@dataclass(frozen=True)
class LocalTarget(Target):
    """A Delta table in a folder."""

    place: str
    spark: SparkSession
    scratch: Path

    @property
    def _path(self) -> str:
        return literal_path(self.place, self.scratch)

    def exists(self) -> bool:
        return self._has_log()

    def read(self, version: int | None = None) -> DataFrame:
        return read_delta(self.spark, self._path, self.scratch, version)

    def _table(self) -> DeltaTable:
        return DeltaTable(self._path)

    def detail(self) -> Detail:
        metadata = self._table().metadata()
        return Detail(str(metadata.id), metadata.configuration, metadata.partition_columns)

    def commits(self) -> Iterator[Commit]:
        files = (file for file in Path(self.place).glob("_delta_log/*.json") if file.stem.isdecimal())
        for file in sorted(files, key=str, reverse=True):
            actions = [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]
            info: dict[str, Any] = next((action["commitInfo"] for action in actions if "commitInfo" in action), {})
            yield Commit(int(file.stem), info.get("timestamp", 0) / 1000, info, any("add" in each for each in actions))

    def loaded_only_by_runs(self) -> bool:
        writers = (str(commit.info.get("clientVersion")) for commit in self.commits() if commit.adds_rows)
        return all(writer.startswith("sail") for writer in writers) and Path(self.place, LOCK).exists()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait for other runs, because Sail refuses a commit if another was made since the table was read."""
        import fcntl

        self._has_log()  # The lock would make a folder of other files look like ours.
        Path(self.place).mkdir(parents=True, exist_ok=True)
        with Path(self.place, LOCK).open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def create(self, like: DataFrame, partition_columns: Sequence[str] = ()) -> None:
        self._save(storable(like).limit(0).write.mode("ignore").partitionBy(*partition_columns))

    def set_owner(self, owner: str, record: Record | None = None) -> None:
        self._table().alter.set_table_properties(
            {OWNER: owner}, raise_if_not_exists=False, commit_properties=_recording(record) if record else None
        )

    def owner_statement(self, owner: str) -> str:
        setting = f"{{{OWNER!r}: {owner!r}}}, raise_if_not_exists=False"
        return f"deltalake.DeltaTable({self.place!r}).alter.set_table_properties({setting})"

    def replace(self, rows: DataFrame, where: str, columns: Collection[str], record: Record) -> None:
        before = next(self.commits()).version
        try:
            self._replace(self.read(before), rows, where, set(map(str.lower, columns)), record)
        except Exception:
            if self.commits_after(before):  # The old rows were deleted, and the new ones did not come.
                self._table().restore(before, commit_properties=_recording(replace(record, partitions=sql.FALSE)))
            raise
        if next(self.commits()).record != record:  # Sail makes no commit for no rows.
            self.set_owner(self.detail().properties[OWNER], record)

    def _replace(self, stored: DataFrame, rows: DataFrame, where: str, columns: set[str], record: Record) -> None:
        def save(frame: DataFrame, mode: str) -> None:
            self._save(frame.write.mode(mode).option("userMetadata", record.to_json()))

        wanted = delta_schema(rows.schema, keep_void=True)
        merged = schemas.merge({self.place: stored.schema, "the checked table": wanted})
        if narrower := schemas.narrower_columns(stored.schema, merged):
            raise BrokenCheck(
                f"{self.place} stores {listed(narrower)}, which the checked table needs. Give a new table."
            )
        rows = storable(schemas.conform(rows, merged))
        widened = schemas.conform(stored, rows.schema)
        if where == sql.TRUE:
            save(rows, "overwrite")
        elif not widened.where(where).count():
            save(rows, "append")
        elif self._try_delete(stored, where, columns):
            save(rows, "append")  # Sail's replaceWhere, which is one commit, fails on computed arrays.
        else:
            save(widened.where(sql.negate(sql.otherwise(where, False))).union(rows), "overwrite")

    def _try_delete(self, stored: DataFrame, where: str, columns: set[str]) -> bool:
        """Delete the rows that meet ``where``, or return False if the table has to be rewritten.

        DELETE copies the other rows of a file by its statistics, and so would change inexact numbers.
        """
        usable = self.detail().partition_columns if has_inexact_statistics(stored) else stored.columns
        if not columns <= set(map(str.lower, usable)):
            return False
        try:
            self._delete(where)
        except Exception:  # It cannot run every condition, such as one with coalesce.
            return False
        return True

    def _delete(self, where: str) -> None:
        self.spark.sql(f"DELETE FROM delta.{quote(self._path)} WHERE {where}").collect()

    def add(self, rows: DataFrame, instead_of: str | None = None) -> None:
        if instead_of:  # Sail's replaceWhere fails on arrays.
            self._delete(instead_of)
        despite_conflicts(lambda: self._save(rows.write.mode("append")))

    def _commit(self, writer: DataFrameWriter) -> None:
        writer.save(self._path)


def _recording(record: Record) -> CommitProperties:
    return CommitProperties(custom_metadata={"userMetadata": record.to_json()})
