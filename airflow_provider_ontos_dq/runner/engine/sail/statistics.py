"""Reads what local Parquet files say about a column without decoding its rows: its NULLs and its dictionaries."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet

from .listing import DataFile, describe_file, hides_nulls, read_footer

FEW_VALUES = 1000
MANY_ROWS = 500_000
"""In a smaller table, a scan costs no more than the query that judges the values."""
LEAST_BYTES_TO_SKIP = 2**20
"""Sail decodes a smaller table sooner than it answers one more query."""
_BATCH_ROWS = 2**18
_BYTES_OF_AN_INDEX = 2
_NESTED = ("struct", "array", "map")


def are_small(files: Iterable[Path]) -> bool:
    """Return True if files are not worth skipping. It looks at no more of them than it takes to tell."""
    with suppress(OSError):  # A query that needs such a file fails.
        return all(total < LEAST_BYTES_TO_SKIP for total in itertools.accumulate(file.stat().st_size for file in files))
    return True


def delta_files(folder: Path, version: int) -> list[DataFile]:
    """Return the data files of a Delta table.

    Raises if one cannot be read, or the files have other names for the columns than the table has.
    """
    from deltalake import DeltaTable

    table = DeltaTable(folder, version=version)
    if table.metadata().configuration.get("delta.columnMapping.mode", "none").lower() != "none":
        raise ValueError("The table has column mapping.")
    partition = dict.fromkeys(table.metadata().partition_columns)
    paths = pa.table(table.get_add_actions(flatten=True))["path"].to_pylist()
    return [describe_file(folder / unquote(path), partition) for path in paths]


def delta_hides_nulls(folder: Path, version: int) -> bool:
    """Return True if a file of a Delta table may have NULLs that its footer does not count. Sail would skip them."""
    for path, complete in _files_with_nulls(folder, version):
        with suppress(pa.ArrowException, OSError):  # A query that needs such a file fails.
            if hides_nulls(read_footer(path), complete):
                return True
    return False


def _files_with_nulls(folder: Path, version: int) -> list[tuple[Path, Collection[str]]]:
    """Return the files in which a table's log allows for a NULL, each with the columns in which it allows for none."""
    try:
        from deltalake import DeltaTable

        table = DeltaTable(folder, version=version)
        added = pa.table(table.get_add_actions(flatten=True))
    except Exception:  # Sail reads some tables that deltalake does not.
        return [(path, ()) for path in folder.rglob("*.parquet")]
    partition = table.metadata().partition_columns
    stored = [field for field in table.schema().fields if field.name not in partition]
    plain = {f"null_count.{field.name}": field.name for field in stored if field.type.type not in _NESTED}
    counts = {name: added[key].to_pylist() for key, name in plain.items() if key in added.column_names}
    files = (
        (folder / unquote(path), {name for name, own in counts.items() if own[number] == 0})
        for number, path in enumerate(added["path"].to_pylist())
    )
    return [(path, complete) for path, complete in files if len(complete) < len(stored)]


def few_values(files: Sequence[DataFile], columns: Collection[str]) -> pa.Table:
    """Return every value of those of some text columns that have few. Shorter columns repeat their values."""
    found = {}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        for column in columns:
            values: set[str | None] = set()
            for own in pool.map(functools.partial(_values, column), files):
                if own is None or len(values := values | own) > FEW_VALUES:
                    break
            else:
                found[column] = list(values)
    size = max(map(len, found.values()), default=0)
    return pa.table({name: pa.array((own * size)[:size], pa.string()) for name, own in found.items() if own})


def _values(column: str, file: DataFile) -> set[str | None] | None:
    """Return a file's values of a column, or None unless it stores them as text, and they are few.

    Where a writer gave up its dictionary halfway, pyarrow adds the later values to it.
    """
    if column not in file.schema.names or column.lower() in map(str.lower, file.partition):
        return None
    values: set[str | None] = set()
    with pyarrow.parquet.ParquetFile(file.path, read_dictionary=[column]) as stored:
        if not _seems_few(stored.metadata, column):
            return None
        for batch in stored.iter_batches(_BATCH_ROWS, columns=[column], use_threads=False):
            (array,) = batch.columns
            if not pa.types.is_dictionary(array.type) or len(array.dictionary) > FEW_VALUES:
                return None
            values.update(array.dictionary.to_pylist(), [None] if array.null_count else [])
    return values


def _seems_few(footer: pyarrow.parquet.FileMetaData, column: str) -> bool:
    """Return False if the first row group is too large to hold only a small dictionary, and an index for each row."""
    if not footer.num_row_groups:
        return True
    chunks = map(footer.row_group(0).column, range(footer.num_columns))
    return all(
        chunk.total_uncompressed_size <= _BYTES_OF_AN_INDEX * chunk.num_values + 50 * FEW_VALUES
        for chunk in chunks
        if chunk.path_in_schema == column
    )
