"""Writes a local Delta table and reads its changes. What Sail lacks comes from the deltalake package."""

from __future__ import annotations

import hashlib
import json
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow.ipc
from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql.types import StructType

from ....errors import BrokenCheck
from ....model.changes import FoundBy
from ....sql import text as sql
from ....sql.types import quote
from ....wording import listed
from ..change_log import Change, ChangeLog, present_rows
from ..commits import OWNER, Commit, Record
from ..targets import LOCK, Detail, Target, delta_schema, despite_conflicts, storable
from . import schemas
from .values import has_inexact_statistics, literal_path, read_delta, with_spark_nan

if TYPE_CHECKING:
    from deltalake import CommitProperties, DeltaTable


@dataclass(frozen=True)
class LocalTarget(Target):
    """A Delta table in a folder."""

    place: str
    spark: SparkSession
    scratch: Path

    def __post_init__(self) -> None:
        _delta_table()  # Without deltalake, nothing must be written.

    @property
    def _path(self) -> str:
        return literal_path(self.place, self.scratch)

    def exists(self) -> bool:
        return self._has_log()

    def read(self, version: int | None = None) -> DataFrame:
        return read_delta(self.spark, self._path, self.scratch, version)

    def detail(self) -> Detail:
        metadata = _table(self._path).metadata()
        return Detail(str(metadata.id), metadata.configuration, metadata.partition_columns)

    def commits(self) -> Iterator[Commit]:
        for version, file in sorted(_commit_files(Path(self.place)).items(), reverse=True):
            actions = list(_actions(file.read_bytes()))
            info: dict[str, Any] = next((action["commitInfo"] for action in actions if "commitInfo" in action), {})
            yield Commit(version, info.get("timestamp", 0) / 1000, info, any("add" in each for each in actions))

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
        _table(self._path).alter.set_table_properties(
            {OWNER: owner}, raise_if_not_exists=False, commit_properties=_recording(record) if record else None
        )

    def owner_statement(self, owner: str) -> str:
        setting = f"{{{OWNER!r}: {owner!r}}}, raise_if_not_exists=False"
        return f"deltalake.DeltaTable({self.place!r}).alter.set_table_properties({setting})"

    def replace(self, rows: DataFrame, where: str, columns: Collection[str], record: Record) -> None:
        self._replace(self.read(next(self.commits()).version), rows, where, set(map(str.lower, columns)), record)
        if next(self.commits()).record != record:  # Sail makes no commit for no rows.
            self.set_owner(self.detail().properties[OWNER], record)

    def _replace(self, stored: DataFrame, rows: DataFrame, where: str, columns: set[str], record: Record) -> None:
        def save(frame: DataFrame, mode: str, **options: str) -> None:
            self._save(frame.write.mode(mode).options(userMetadata=record.to_json(), **options))

        wanted = delta_schema(rows.schema, keep_void=True)
        merged = schemas.merge({self.place: stored.schema, "the checked table": wanted})
        if narrower := schemas.narrower_columns(stored.schema, merged):
            raise BrokenCheck(
                f"{self.place} stores {listed(narrower)}, which the checked table needs. Give a new table."
            )
        rows = storable(schemas.conform(rows, merged))
        self._add_columns(stored.schema, rows.schema, record)
        widened = schemas.conform(stored, rows.schema)
        if where == sql.TRUE:
            save(rows, "overwrite")
            return
        replaced, unknown = widened.selectExpr(f"count_if({where})", f"count_if(({where}) IS NULL)").collect()[0]
        if not replaced:
            save(rows, "append")
            return
        # Sail's replaceWhere drops a row for which the condition is NULL, and copies the other rows of a file by its
        # statistics, which would change inexact numbers. Neither happens where it replaces whole files.
        in_folders = columns <= set(map(str.lower, self.detail().partition_columns))
        is_exact = not (unknown or has_inexact_statistics(stored)) and columns <= set(map(str.lower, stored.columns))
        if in_folders or is_exact:
            with suppress(Exception):  # It cannot run every condition, nor take every computed array.
                save(rows, "overwrite", replaceWhere=where)
                return
        save(widened.where(sql.negate(sql.coalesce_bool(where, False))).union(rows), "overwrite")

    def _add_columns(self, stored: StructType, wanted: StructType, record: Record) -> None:
        """Sail would declare a new column NOT NULL, and silently leaves it out of a table that has such a column."""
        from deltalake import Field

        types = {each.name.lower(): each.dataType.simpleString() for each in stored}
        if new := [
            each for each in delta_schema(wanted) if types.get(each.name.lower()) != each.dataType.simpleString()
        ]:
            nothing = _recording(replace(record, write="", partitions=sql.FALSE))
            _table(self._path).alter.add_columns(
                [Field.from_json(each.json()) for each in new], commit_properties=nothing
            )

    def _delete(self, where: str) -> None:
        self.spark.sql(f"DELETE FROM delta.{quote(self._path)} WHERE {where}").collect()

    def add(self, rows: DataFrame, instead_of: str | None = None) -> None:
        if instead_of:  # Sail's replaceWhere fails on arrays.
            self._delete(instead_of)
        despite_conflicts(lambda: self._save(rows.write.mode("append")))

    def aside(self, rows: DataFrame) -> DataFrame:
        if delta_schema(rows.schema).simpleString() != rows.schema.simpleString():
            return rows
        copy = LocalTarget(str(self.scratch / uuid.uuid4().hex), self.spark, self.scratch)
        copy._save(storable(rows).write)
        return copy.read()

    def _commit(self, writer: DataFrameWriter) -> None:
        writer.save(self._path)


def _recording(record: Record) -> CommitProperties:
    from deltalake import CommitProperties

    return CommitProperties(custom_metadata={"userMetadata": record.to_json()})


@dataclass(frozen=True)
class LocalLog(ChangeLog):
    """Reads the change data feed with deltalake, as Sail would return the whole table."""

    folder: Path
    version: int
    pinned: DataFrame
    scratch: Path

    def table_id(self) -> str:
        return str(_table(self.folder, self.version).metadata().id)

    def commits(self, first: int) -> dict[int, Change]:
        """Read the log's own files, as deltalake misnumbers the history of any version but the newest."""
        found = {}
        for version, text in self._commit_files(first):
            names = (action["commitInfo"].get("operation") for action in _actions(text) if "commitInfo" in action)
            found[version] = Change(next(names, None) or "", hashlib.sha256(text).hexdigest()[:24])
        return found

    def rows_after(self, since: int) -> tuple[DataFrame, FoundBy]:
        self._require_feed(since)
        table = _table(self.folder, self.version)
        events = pyarrow.RecordBatchReader.from_stream(
            table.load_cdf(starting_version=since + 1, ending_version=self.version)
        )
        own = [("_change_type", pyarrow.string()), ("_commit_version", pyarrow.int64())]
        schema = pyarrow.schema([*pyarrow.schema(table.schema().to_arrow()), *own])
        file = self.scratch / f"{uuid.uuid4().hex}.arrow"
        with pyarrow.ipc.new_file(file, schema) as writer:  # It needs no encoding, and has no statistics to miss NaN.
            for batch in events:
                writer.write_batch(batch.select(schema.names).cast(schema))
        feed = self.pinned.sparkSession.read.format("arrow").load(str(file))
        rows = present_rows(with_spark_nan(feed), self.pinned.columns, self._kept)
        return schemas.conform(rows, self.pinned.schema), FoundBy.CHANGE_FEED

    def _kept(self, rows: DataFrame) -> DataFrame:
        """Return the same rows from a scratch folder, so that each query need not work them out again."""
        folder = self.scratch / uuid.uuid4().hex
        with suppress(Exception):  # Parquet cannot hold every type.
            rows.write.options(compression="uncompressed", dictionaryEnabled="false", statisticsEnabled="none").parquet(
                str(folder)
            )
            kept = rows.sparkSession.read.option("pruning", "false").parquet(str(folder))
            if kept.schema.simpleString() == rows.schema.simpleString():
                return with_spark_nan(kept)
        return rows

    def _require_feed(self, since: int) -> None:
        """Raise `BrokenCheck` where deltalake would make up a feed from whole files, or may misread it."""
        settings = _table(self.folder, since + 1).metadata().configuration
        for version, text in self._commit_files(since + 1):
            for action in _actions(text):
                settings = action.get("metaData", {}).get("configuration", settings)
                if (action.get("add") or action.get("remove") or {}).get("deletionVector"):
                    raise BrokenCheck("The local engine reads no feed with deletion vectors.")
            if settings.get("delta.enableChangeDataFeed", "").lower() != "true":
                raise BrokenCheck(f"The table property delta.enableChangeDataFeed is not true in version {version}.")
            if settings.get("delta.columnMapping.mode", "none").lower() != "none":
                raise BrokenCheck("The local engine reads no feed of a table with column mapping.")

    def _commit_files(self, first: int) -> Iterator[tuple[int, bytes]]:
        files = sorted(_commit_files(self.folder).items())
        return ((version, file.read_bytes()) for version, file in files if first <= version <= self.version)


def _delta_table() -> type[DeltaTable]:
    """Import deltalake, which only writing and changed rows need. Raises `BrokenCheck` if it is missing."""
    try:
        from deltalake import DeltaTable
    except ImportError as error:
        raise BrokenCheck("deltalake is not installed. Install it beside the local engine.") from error
    return DeltaTable


def _table(path: str | Path, version: int | None = None) -> DeltaTable:
    return _delta_table()(path, version=version)


def _commit_files(folder: Path) -> dict[int, Path]:
    return {int(file.stem): file for file in folder.glob("_delta_log/*.json") if file.stem.isdecimal()}


def _actions(commit: bytes) -> Iterator[dict[str, Any]]:
    return (json.loads(line) for line in commit.splitlines() if line.strip())
