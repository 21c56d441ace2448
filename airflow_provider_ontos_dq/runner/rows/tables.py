"""Opens each table of a plan once, pinned to one Delta version."""

from __future__ import annotations

import os
import re
import threading
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ...model.constraints import Expression
from ...model.errors import BrokenCheck
from ...model.plan import Plan, TablePlan
from ...model.spec import EngineKind, RunSpec
from ...model.sqltypes import SqlType, from_spark, quote
from ...sql.slices.filters import unqualified
from ...sql.text_values import with_text_values
from ...state.marks import Marks
from ..engine.base import Engine
from ..engine.errors import describe
from ..engine.spark.protection import Protection
from ..masking.columns import Sensitivity

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

    from ..engine.spark.catalog import Snapshot

T = TypeVar("T")
_TEXT_FILE = re.compile(r"\.(csv|tsv|txt)$", re.I)


def setting_for(table: TablePlan, settings: Mapping[str, T]) -> T | None:
    """Return the entry of ``settings`` under any of the table's names, or None."""
    return next((settings[alias] for alias in table.aliases if alias in settings), None)


@dataclass(frozen=True)
class OpenTable:
    """A table that is ready to query, with its real columns."""

    frame: DataFrame
    view: str
    """The name by which SQL text reads the frame."""
    row: SqlType
    version: int | None
    text_only: bool
    """It is a CSV file, so every column is text, whatever type it is declared to have."""
    columnar: bool
    """Known to be Delta or Parquet, where reading some columns costs only their share."""
    notes: tuple[str, ...] = ()
    """For `TableResult.notes`."""
    protection: Protection = field(default_factory=Protection)


class Tables:
    """The tables of one run, opened once, by whichever thread first asks for them."""

    def __init__(self, engine: Engine, plan: Plan, spec: RunSpec, marks: Marks | None = None) -> None:
        self.engine, self.spec, self.marks = engine, spec, marks
        self.spark, self.scratch = engine.spark, engine.scratch
        self.plans = {table.key: table for table in (*plan.references, *plan.tables)}
        self.names = {key: table.table for key, table in self.plans.items()}
        self.dqx_messages: dict[str, Column] = {}
        """By DQX call. Tables of one class share their calls, and building one takes dozens of trips to the JVM."""
        self.sensitivity = Sensitivity(self)
        self._opened: dict[str, OpenTable] = {}
        self._locks = {key: threading.Lock() for key in self.plans}

    def open(self, key: str) -> OpenTable:
        """Return the table with this key in the plan. Raises `BrokenCheck` if it cannot be read."""
        with self._locks[key]:
            if key not in self._opened:
                table = self.plans[key]
                path = setting_for(table, self.spec.tables)
                try:
                    self._opened[key] = self._open(table, path)
                except BrokenCheck:
                    raise
                except Exception as error:
                    advice = "Check the path." if path else "Check its name and grants, or give a path for it."
                    raise BrokenCheck(f"Cannot read table {path or table.table}: {describe(error)} {advice}") from error
        return self._opened[key]

    def filter_of(self, key: str) -> Expression | None:
        """Return the run's filter on a table, which names its columns without the table's own name."""
        where = setting_for(self.plans[key], self.spec.where or {})
        return where and unqualified(where, self.plans[key], self.open(key).row)

    def locations(self, normalise: Callable[[str], str]) -> set[str]:
        """Return the path or name of every table that the run reads."""
        return {normalise(setting_for(table, self.spec.tables) or table.table) for table in self.plans.values()}

    def _open(self, table: TablePlan, path: str | None) -> OpenTable:
        from ..engine.spark.catalog import read_table
        from ..engine.spark.strings import with_plain_strings

        version = setting_for(table, self.spec.versions)
        if path is None and self.spec.route is EngineKind.LOCAL:
            raise BrokenCheck(
                f"Cannot read table {table.table}: the local engine has no catalog. "
                f"Give its path in tables= or as --table {table.schema}=PATH."
            )
        read = read_table(self.spark, table.table, version) if path is None else self._read_path(table, path, version)
        if not read.frame.columns:
            raise BrokenCheck(f"Cannot read table {table.schema}: {path or table.table} holds no data. Check the path.")
        frame = with_plain_strings(read.frame)
        return OpenTable(
            frame=frame,
            view=self.engine.view(frame),
            row=with_text_values(from_spark(read.frame.schema.jsonValue()), table),
            version=read.version,
            text_only=read.version is None and bool(_TEXT_FILE.search(path or "")),
            columnar=path is not None or read.version is not None,
            notes=read.notes,
            protection=read.protection,
        )

    def _read_path(self, table: TablePlan, path: str, version: int | None) -> Snapshot:
        """Read a path as Delta if it has a log, or else as CSV or Parquet by its name."""
        from ..engine.sail.parquet import read_parquet
        from ..engine.sail.values import read_delta, with_spark_nan
        from ..engine.spark.catalog import Snapshot, newest_version, unpinned_note
        from .text_tables import read_text_table

        local = self.spec.route is EngineKind.LOCAL
        if "://" not in path and not path.startswith("dbfs:"):
            newest = _newest_logged_version(table, path)
        elif local or _TEXT_FILE.search(path):
            reader = "the local engine" if local else "the CSV reader"
            raise BrokenCheck(
                f"Cannot read table {table.schema}: {reader} reads no URL, such as {path}. Mount or copy the data."
            )
        else:
            try:
                newest = newest_version(self.spark, f"delta.{quote(path)}")
            except Exception as error:
                newest = None
                if version is None and (frame := self._as_delta(path)):
                    return Snapshot(frame, None, (unpinned_note(path, error),))
        if version is not None and (newest is None or version > newest):
            raise BrokenCheck(f"{path} has no Delta version {version}. Ask for one that it has, or for none.")
        if newest is not None:
            version = newest if version is None else version
            if local:
                return Snapshot(read_delta(self.spark, self.for_engine(path), self.scratch, version), version)
            return Snapshot(self.spark.read.option("versionAsOf", version).format("delta").load(path), version)
        if _TEXT_FILE.search(path):
            return read_text_table(self.spark, Path(path), table, self.spec.route, self.scratch)
        if local:
            frame, notes = read_parquet(self.spark, Path(path), table, self.scratch)
            return Snapshot(with_spark_nan(frame), None, tuple(notes))
        return Snapshot(self.spark.read.option("mergeSchema", "true").parquet(path))

    def _as_delta(self, url: str) -> DataFrame | None:
        """Return the Delta table at a URL, or None if there is none. As Parquet, its deleted rows would come back."""
        try:
            frame = self.spark.read.format("delta").load(url)
            return frame if frame.columns else None
        except Exception:  # If it is no Parquet either, reading it says why.
            return None

    def for_engine(self, path: str) -> str:
        """Return a path that the engine takes literally: on Sail, a link if the path has unusual characters.

        Sail takes a path for a URL with wildcards: ``a[1]`` reads ``a1``, and ``a b`` is written to ``a%20b``.
        """
        target = Path(path).absolute()
        hidden = target.name.startswith(("_", "."))  # Sail skips such a file, even when asked for it by name.
        if self.spec.route is not EngineKind.LOCAL or (
            re.fullmatch(r"[\w/.=-]+", str(target), re.ASCII) and not hidden
        ):
            return path
        link = self.scratch / uuid.uuid4().hex
        link.symlink_to(target)
        return str(link)


def _newest_logged_version(table: TablePlan, path: str) -> int | None:
    """Return the newest version in the Delta log of a folder, or None if it has no log.

    Raises `BrokenCheck` for a part of a Delta table, whose deleted rows would come back if it were read as Parquet.
    """
    cannot = f"Cannot read table {table.schema}:"
    if not Path(path).exists():
        raise BrokenCheck(f"{cannot} there is no file or folder {path}. Check the path.")
    # Unlike pathlib, os.path does not raise where a volume forbids looking at its parents.
    parents = Path(os.path.realpath(path)).parents
    if whole := next((folder for folder in parents if os.path.isdir(folder / "_delta_log")), None):  # noqa: PTH112
        raise BrokenCheck(f"{cannot} {path} is only a part of the Delta table {whole}. Give that folder.")
    logged = (file.stem for file in Path(path).glob("_delta_log/*.json"))
    return max((int(stem) for stem in logged if stem.isdecimal()), default=None)
