"""Reads a local Delta table's change data feed with the deltalake package. Sail would return the whole table."""

from __future__ import annotations

import hashlib
import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame

from ....model.changes import FoundBy
from ....model.errors import BrokenCheck
from ..change_log import Change, ChangeLog, present_rows
from . import schemas
from .values import with_spark_nan

if TYPE_CHECKING:
    from deltalake import DeltaTable


@dataclass(frozen=True)
class LocalLog(ChangeLog):
    folder: Path
    version: int
    pinned: DataFrame
    scratch: Path

    def table_id(self) -> str:
        return str(self._at(self.version).metadata().id)

    def commits(self, first: int) -> dict[int, Change]:
        """Read the log's own files, as deltalake misnumbers the history of any version but the newest."""
        found = {}
        for version, text in self._commit_files(first):
            names = (action["commitInfo"].get("operation") for action in _actions(text) if "commitInfo" in action)
            found[version] = Change(next(names, None) or "", hashlib.sha256(text).hexdigest()[:24])
        return found

    def rows_after(self, since: int) -> tuple[DataFrame, FoundBy]:
        import pyarrow.parquet

        self._require_feed(since)
        table = self._at(self.version)
        events = pyarrow.RecordBatchReader.from_stream(
            table.load_cdf(starting_version=since + 1, ending_version=self.version)
        )
        own = [("_change_type", pyarrow.string()), ("_commit_version", pyarrow.int64())]
        schema = pyarrow.schema([*pyarrow.schema(table.schema().to_arrow()), *own])
        file = self.scratch / f"{uuid.uuid4().hex}.parquet"
        # Sail trusts statistics, which leave out NaN.
        with pyarrow.parquet.ParquetWriter(file, schema, write_statistics=False, use_dictionary=False) as writer:
            for batch in events:
                writer.write_batch(batch.select(schema.names).cast(schema))
        feed = self.pinned.sparkSession.read.parquet(str(file))
        rows = present_rows(with_spark_nan(feed), self.pinned.columns)
        return schemas.conform(rows, self.pinned.schema), FoundBy.CHANGE_FEED

    def _require_feed(self, since: int) -> None:
        """Raise `BrokenCheck` where deltalake would make up a feed from whole files, or may misread it."""
        settings = self._at(since + 1).metadata().configuration
        for version, text in self._commit_files(since + 1):
            for action in _actions(text):
                settings = action.get("metaData", {}).get("configuration", settings)
                if (action.get("add") or action.get("remove") or {}).get("deletionVector"):
                    raise BrokenCheck("The local engine reads no feed with deletion vectors.")
            if settings.get("delta.enableChangeDataFeed", "").lower() != "true":
                raise BrokenCheck(f"The table property delta.enableChangeDataFeed is not true in version {version}.")
            if settings.get("delta.columnMapping.mode", "none").lower() != "none":
                raise BrokenCheck("The local engine reads no feed of a table with column mapping.")

    def _at(self, version: int) -> DeltaTable:
        try:
            from deltalake import DeltaTable
        except ImportError as error:
            raise BrokenCheck("deltalake is not installed. Install it beside the local engine.") from error
        return DeltaTable(self.folder, version=version)

    def _commit_files(self, first: int) -> Iterator[tuple[int, bytes]]:
        for file in sorted(self.folder.glob("_delta_log/*.json")):
            if file.stem.isdecimal() and first <= int(file.stem) <= self.version:
                yield int(file.stem), file.read_bytes()


def _actions(commit: bytes) -> Iterator[dict[str, Any]]:
    return (json.loads(line) for line in commit.splitlines() if line.strip())
