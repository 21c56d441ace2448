"""The embedded Sail, which reads and writes local files only."""

from __future__ import annotations

import re
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.connect import dataframe, plan
from pyspark.sql.conversion import ArrowTableToRowsConversion
from pyspark.sql.pandas.types import from_arrow_schema

from ....errors import BrokenCheck
from ....model.plan import TablePlan
from ....sql.steps import WIDE
from ....sql.types import SqlType
from ..base import Engine, Snapshot, Values
from ..declarations import Declarations
from ..errors import SPARK_SQL, describe
from ..files import Files, Format, is_pattern
from ..nested import plain_columns
from ..opened import OpenTable
from . import statistics
from .declarations import read_declarations
from .delta import LocalLog, LocalTarget
from .listing import DataFile, describe_file
from .parquet import read_parquet
from .values import literal_path, read_delta, with_spark_nan

_MOST_ROWS_TO_LIST = 10_000


class SailEngine(Engine):
    has_dqx = has_java_regex = has_catalog = sets_table_properties = False
    compiles_queries = trusts_declared_keys = skips_nan_in_parquet = False
    groups_hashes_faster = True
    tables_at_once, csv_megabytes = 4, 1024

    def __init__(self, spark: SparkSession, scratch: Path) -> None:
        super().__init__(spark, scratch)
        self._parquet_files: dict[str | None, dict[Path, DataFile]] = {}
        """By the table's path, which two tables of a plan may share, and then by their own."""

    def sql(self, text: str) -> DataFrame:
        # `SparkSession.sql` asks the server at once, and Sail would parse and plan the query twice.
        return dataframe.DataFrame(plan.SQL(text), self.spark)  # type: ignore[arg-type]

    def fetch(self, text: str) -> Sequence[Values]:
        # `collect` asks the server for a setting too, and builds a `Row` of each row in Python.
        table, schema = self.sql(text)._to_table()  # type: ignore[operator]
        if all(_is_plain(field.type) for field in table.schema):
            return list(zip(*(column.to_pylist() for column in table.columns), strict=True))
        schema = schema or from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        return ArrowTableToRowsConversion.convert(table, schema, binary_as_bytes=True)

    def target(self, place: str) -> LocalTarget:
        return LocalTarget(place, self.spark, self.scratch)

    def change_log(self, table: TablePlan, path: str | None, opened: OpenTable, version: int) -> LocalLog:
        return LocalLog(Path(literal_path(path or "", self.scratch)), version, opened.frame, self.scratch)

    def declarations(self, place: str, opened: OpenTable) -> Declarations:
        return read_declarations(literal_path(place, self.scratch), opened.version)

    def _listed(self, opened: OpenTable) -> list[DataFile]:
        return list(self._parquet_files.get(opened.path, {}).values())

    def few_values(self, opened: OpenTable, columns: Collection[str]) -> tuple[str, Collection[str]]:
        files = self._listed(opened)
        if opened.version is not None and opened.frame.count() >= statistics.MANY_ROWS:
            files = statistics.delta_files(Path(opened.path or ""), opened.version)
        if sum(file.rows for file in files) < statistics.MANY_ROWS:
            return "", ()
        values = statistics.few_values(files, set(columns) - plain_columns(opened.stored).keys())
        return (self.view(self._text_frame(values)), values.column_names) if values.num_rows else ("", ())

    def is_small(self, opened: OpenTable) -> bool:
        listed = [file.path for file in self._listed(opened)]
        return statistics.are_small(listed or Path(opened.path or "").rglob("*.parquet"))

    def lists_failures(self, opened: OpenTable, checks: int) -> bool:
        if checks <= WIDE:  # Sail starts a query quickly, but plans each aggregate more slowly the more there are.
            return False
        files = self._listed(opened)
        with suppress(Exception):
            return (sum(file.rows for file in files) if files else opened.frame.count()) <= _MOST_ROWS_TO_LIST
        return False

    def _as_on_spark(self, query: str, tables: Mapping[str, SqlType]) -> str:
        from .spark_semantics import query_as_on_spark  # A run without users' SQL is spared sqlglot.

        return query_as_on_spark(query, tables)

    def _why_invalid(self, error: Exception) -> str:
        # Sail's parser lists every token that it would have accepted, at a position in our wrapped statement.
        if found := re.search(r"found (\S+) at \d+:\d+ expected", str(error)):
            problem = f"The local engine does not understand the query at {found[1]}."
            return f"{problem} {SPARK_SQL} Run it on Databricks, or rewrite it."
        return describe(error)

    def _read_table(self, table: TablePlan, version: int | None) -> Snapshot:
        raise BrokenCheck(
            f"Cannot read table {table.table}: the local engine has no catalog. "
            f"Give its path in tables= or as --table {table.schema}=PATH."
        )

    def _read_url(self, table: TablePlan, url: str, version: int | None) -> Snapshot:
        raise self._reads_no_url("the local engine", table, url)

    def _read_delta(self, path: str, version: int) -> DataFrame:
        frame = read_delta(self.spark, literal_path(path, self.scratch), self.scratch, version)
        if statistics.delta_hides_nulls(Path(path), version):  # No filter is pushed through a limit.
            return self.sql(f"SELECT * FROM {self.view(frame)} LIMIT {2**62}")
        return frame

    def _read_parquet(self, table: TablePlan, path: str) -> Snapshot:
        files = Files.at(Path(path))
        return self._read_listed(table, path, files, files.paths)

    def _read_natively(self, table: TablePlan, path: str, kind: Format) -> Snapshot:
        if kind is not Format.ORC:
            raise BrokenCheck(
                f"{path} is Avro, which is not read locally. Check it on Databricks, or convert it to Parquet."
            )
        files = Files.at(Path(path))
        return replace(self._read_listed(table, path, files, map(self._from_orc, files.paths)), sql_format=None)

    def _from_orc(self, path: Path) -> Path:
        """Return a copy of an ORC file as Parquet."""
        from pyarrow.orc import ORCFile

        copy = self.scratch / f"{uuid.uuid4().hex}.parquet"
        try:
            stored = ORCFile(str(path))
            with pyarrow.parquet.ParquetWriter(copy, stored.schema) as writer:
                for stripe in range(stored.nstripes):
                    writer.write_batch(stored.read_stripe(stripe))
        except (pyarrow.ArrowException, OSError) as error:
            raise BrokenCheck(
                f"Cannot read {path} as ORC: {describe(error)} Write it again, or move it away."
            ) from error
        return copy

    def _read_listed(self, table: TablePlan, path: str, files: Files, as_parquet: Iterable[Path]) -> Snapshot:
        if not files.paths:
            problem = f"Cannot read table {table.schema}: {path} holds no data. Check the path."
            raise BrokenCheck(" ".join([problem, *files.notes]))
        pairs = zip(files.paths, as_parquet, strict=True)
        listed = [describe_file(readable, files.partition(stored)) for stored, readable in pairs]
        frame, notes = read_parquet(self.spark, Path(path), listed, table, self.scratch)
        self._parquet_files.setdefault(path, {}).update({file.path: file for file in listed})
        # SQL takes the columns from some files only, and reads no folders but the partitions of a whole folder.
        depths = (0 if is_pattern(Path(path)) else len(each.partition) for each in listed)
        is_plain = len({frozenset((field.name, field.type) for field in each.schema) for each in listed}) == 1 and all(
            files.root in (stored, stored.parents[depth]) for stored, depth in zip(files.paths, depths, strict=True)
        )
        return Snapshot(with_spark_nan(frame), None, (*files.notes, *notes), sql_format="parquet" if is_plain else None)

    def _text_frame(self, rows: pyarrow.Table) -> DataFrame:
        staged = self.scratch / f"{uuid.uuid4().hex}.parquet"
        pyarrow.parquet.write_table(rows, staged)
        return self.spark.read.parquet(str(staged))


def _is_plain(stored: pyarrow.DataType) -> bool:
    """Return True if pyarrow gives the same Python values for a type as PySpark does."""
    kinds = pyarrow.types
    if kinds.is_list(stored):
        return _is_plain(stored.value_type)
    numbers = (kinds.is_signed_integer, kinds.is_floating, kinds.is_decimal, kinds.is_boolean)
    return any(test(stored) for test in (*numbers, kinds.is_string, kinds.is_large_string, kinds.is_string_view))
