"""Reads paths and numbers on Sail as Spark reads them, whatever statistics their files hold.

A file's minimum and maximum leave out NaN, and Sail rounds the decimals in a Delta log. Yet it trusts both: it skips
files that hold matching rows, and takes a column whose minimum is its maximum for a constant.
"""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, DoubleType, FloatType

from ..nested import rewrite, unchanged

_LOG = "_delta_log"
_STATISTICS = ("stats", "stats_parsed")
_LOG_FILE = re.compile(r"(\d{20})\.(?:json|(checkpoint)\..*(?:json|parquet))")


def literal_path(path: str, scratch: Path) -> str:
    """Return a path that Sail takes literally, which is a link if the path has unusual characters.

    Sail takes a path for a URL with wildcards: ``a[1]`` reads ``a1``, and ``a b`` is written to ``a%20b``.
    """
    target = Path(path).absolute()
    hidden = target.name.startswith(("_", "."))  # Sail skips such a file, even when asked for it by name.
    if re.fullmatch(r"[\w/.=-]+", str(target), re.ASCII) and not hidden:
        return path
    link = scratch / uuid.uuid4().hex
    link.symlink_to(target)
    return str(link)


def read_delta(spark: SparkSession, path: str, scratch: Path, version: int | None = None) -> DataFrame:
    """Return a version of a Delta table, the newest by default, with the values that its files hold."""
    reader = spark.read.format("delta")
    if version is not None:
        reader = reader.option("versionAsOf", version)
    frame = reader.load(path)
    if not has_inexact_statistics(frame):
        return frame
    return with_spark_nan(reader.load(str(_without_statistics(Path(path), version, scratch / uuid.uuid4().hex))))


def has_inexact_statistics(frame: DataFrame) -> bool:
    """Return True if the frame may have a floating-point or decimal value, at any depth."""
    return bool(re.search("float|double|decimal", frame.schema.simpleString()))


def with_spark_nan(frame: DataFrame) -> DataFrame:
    """Return the same rows, with each floating-point value inside an expression that no filter is pushed through.

    The expression also clears the sign of a NaN, which Sail would sort below every number, and Spark above.
    """

    def change(stored: DataType, _: DataType) -> Callable[[Column], Column] | None:
        if isinstance(stored, FloatType | DoubleType):
            return lambda value: F.nanvl(value, F.lit("NaN").cast(stored))
        # No file is skipped by the items of an array, and Sail cannot filter on an array that a lambda made.
        return unchanged if isinstance(stored, ArrayType) else None

    return rewrite(frame, frame.schema, change)


def _without_statistics(table: Path, version: int | None, copy: Path) -> Path:
    """Make ``copy`` a Delta table that links to the same data, and whose log has no statistics. Return it.

    Only the part of the log that the version needs is copied: its last checkpoint, and the commits after that.
    """
    names = filter(None, (_LOG_FILE.fullmatch(file.name) for file in (table / _LOG).iterdir()))
    needed = [name for name in names if version is None or int(name[1]) <= version]
    start = max((name[1] for name in needed if name[2]), default="")
    files = [table / _LOG / name[0] for name in needed if name[1] >= start]
    for file in (*files, *table.glob(f"{_LOG}/_sidecars/*.parquet")):
        target = copy / file.relative_to(table)
        target.parent.mkdir(parents=True, exist_ok=True)
        (_copy_commit if file.suffix == ".json" else _copy_checkpoint)(file, target)
    for entry in table.iterdir():  # Listed after the log, so the files of every copied commit are there.
        if entry.name != _LOG:
            (copy / entry.name).symlink_to(entry.absolute())
    return copy


def _copy_commit(file: Path, target: Path) -> None:
    actions = [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]
    for action in actions:
        if action.get("add"):
            action["add"] = {key: value for key, value in action["add"].items() if key not in _STATISTICS}
    target.write_text("\n".join(map(json.dumps, actions)))


def _copy_checkpoint(file: Path, target: Path) -> None:
    with file.open("rb") as stream:
        actions = pyarrow.parquet.read_table(stream)
    if "add" in actions.column_names:
        plain = pyarrow.struct([field for field in actions["add"].type if field.name not in _STATISTICS])
        actions = actions.set_column(actions.column_names.index("add"), "add", actions["add"].cast(plain))
    pyarrow.parquet.write_table(actions, target)
