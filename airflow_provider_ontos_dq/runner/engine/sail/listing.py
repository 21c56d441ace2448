"""Describes the files of a Parquet table by their footers."""

from __future__ import annotations

import base64
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow.ipc
import pyarrow.parquet

from ....errors import BrokenCheck
from ..files import require_file


@dataclass(frozen=True)
class DataFile:
    """One Parquet file, as its footer and its folders describe it."""

    path: Path
    rows: int
    schema: pyarrow.Schema
    partition: Mapping[str, str | None]
    """The values in the names of its folders, such as ``day=2026-01-02``."""
    hides_nulls: bool
    """Some of its statistics lack the number of NULLs. Sail takes that for none, and skips rows that have one."""


def describe_file(path: Path, partition: Mapping[str, str | None]) -> DataFile:
    """Read a file's footer. Raises `BrokenCheck`."""
    require_file(path)
    if not path.stat().st_size:
        raise BrokenCheck(f"{path} is empty (0 bytes), so its writer may have failed. Write it again, or remove it.")
    try:
        footer = read_footer(path)
        return DataFile(path, footer.num_rows, _schema_as_written(footer), partition, hides_nulls(footer))
    except (pyarrow.ArrowException, OSError) as error:
        raise BrokenCheck(
            f"Cannot read {path} as Parquet: {str(error).strip().rstrip('.')}. Write it again, or move it away. "
            "The name of a CSV file ends in .csv, .tsv or .txt, and of JSON Lines in .jsonl, with or without .gz."
        ) from error


def read_footer(path: Path) -> pyarrow.parquet.FileMetaData:
    with path.open("rb") as stream:
        return pyarrow.parquet.read_metadata(stream)


def hides_nulls(footer: pyarrow.parquet.FileMetaData, without_nulls: Collection[str] = ()) -> bool:
    """Return True if the statistics of a column lack the number of NULLs, unless it is known to have none."""
    numbers = [number for number, column in enumerate(footer.schema) if column.path not in without_nulls]
    groups = map(footer.row_group, range(footer.num_row_groups))
    statistics = (group.column(number).statistics for group in groups for number in numbers)
    return any(each is not None and not each.has_null_count for each in statistics)


def _schema_as_written(footer: pyarrow.parquet.FileMetaData) -> pyarrow.Schema:
    """Return the Arrow schema in the footer, which Sail follows. Spark's own INT96 timestamps are in UTC."""
    if written := (footer.metadata or {}).get(b"ARROW:schema"):
        return pyarrow.ipc.read_schema(pyarrow.py_buffer(base64.b64decode(written))).remove_metadata()
    legacy = {column.path for column in footer.schema if column.physical_type == "INT96"}
    return pyarrow.schema(
        column.with_type(pyarrow.timestamp("ns", "UTC")) if column.name in legacy else column
        for column in footer.schema.to_arrow_schema()
    )
