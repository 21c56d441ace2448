"""Reads and writes files, and names those that a job itself reads and writes in the store."""

import json
import uuid
from collections.abc import Iterable
from pathlib import Path

# `store.layout` spells whole paths from these names. They stand here because the store does not ship to the cluster.
RUNS = "runs"
SCHEDULES = "schedules"
MARKS = "marks"
BASELINES = "baselines"
SPEC = "spec.json"
REPORT = "report.json"
EXECUTED = "executed.json"


def decode_text(data: bytes) -> str:
    """Return the text of a user's file in UTF-8, UTF-16 or UTF-32. Raises `UnicodeDecodeError`."""
    return data.decode(json.detect_encoding(data))


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Write a file in one step, so that another process never reads a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        _write(draft, data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_in_place(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Write one of a job's files with no rename, which a Unity Catalog volume may not support.

    These files are read once the job has ended. They are JSON, so one that was cut short is refused.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    _write(path, data)


def _write(path: Path, data: bytes | Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines([data] if isinstance(data, bytes) else data)
