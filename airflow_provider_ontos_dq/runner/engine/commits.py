"""What the history of a Delta table says about each commit, and what a run records there."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from ...sql import text as sql

OWNER = "ontos_dq.owner"
"""The table property that says whose rows a quarantine table holds."""
_RECORD = "ontos_dq"
_ADDS_ROWS = re.compile(r"WRITE|.*TABLE( AS SELECT)?|STREAMING UPDATE|COPY INTO|MERGE|CLONE|CONVERT")
_ROWS_ADDED = ("numTargetRowsInserted", "num_target_rows_inserted", "numOutputRows")


@dataclass(frozen=True)
class Record:
    """What a run replaced, and from which version. It is the ``userMetadata`` of the run's commit."""

    write: str = ""
    """Tells this write from every other."""
    run: str = ""
    source: str = ""
    """The Delta id of the checked table. A table that is made anew has another, and its versions start again."""
    version: int | None = None
    partitions: str = sql.FALSE
    """The condition for the partitions that were replaced."""
    filter: str = sql.TRUE
    filter_columns: Sequence[str] = ()
    partition_columns: Sequence[str] = ()
    """The columns by which this run, or else an earlier one, chose partitions."""
    grain: str = ""
    """The smallest `Grain` by which this run or an earlier one chose partitions, if any did."""

    def to_json(self) -> str:
        return json.dumps({_RECORD: asdict(self)})

    @classmethod
    def from_json(cls, text: str | None) -> Record | None:
        """Return the record in a commit's ``userMetadata``, or None if someone else wrote that."""
        try:
            found = json.loads(text or "")[_RECORD]
            return cls(**{field.name: found[field.name] for field in fields(cls) if field.name in found})
        except (ValueError, LookupError, TypeError):
            return None


@dataclass(frozen=True)
class Commit:
    version: int
    seconds: float
    """When it was made, since the epoch."""
    info: Mapping[str, Any]
    """Its row of ``DESCRIBE HISTORY``, which is its ``commitInfo`` in the log."""
    has_files: bool = True
    """False if it is known to add no data file."""

    @property
    def operation(self) -> str:
        return self.info.get("operation") or "WRITE"

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self.info.get("operationParameters") or {}

    @property
    def record(self) -> Record | None:
        return Record.from_json(self.info.get("userMetadata"))

    @property
    def owner(self) -> str | None:
        """The owner that it gave the table, if it set that property."""
        if self.operation != "SET TBLPROPERTIES":
            return None
        owner: str | None = json.loads(self.parameters.get("properties") or "{}").get(OWNER)
        return owner

    @property
    def adds_rows(self) -> bool:
        """True if it may have brought new rows, and not only changed, deleted or compacted the stored ones."""
        metrics = self.info.get("operationMetrics") or {}
        added = next((str(metrics[name]) for name in _ROWS_ADDED if name in metrics), "unknown")
        return self.has_files and added != "0" and bool(_ADDS_ROWS.fullmatch(self.operation))

    @property
    def overwrites(self) -> bool:
        return self.parameters.get("mode") == "Overwrite" or self.operation == "CREATE OR REPLACE TABLE AS SELECT"
