"""Reads and writes files, and names and keeps those that a job itself uses in the store."""

from __future__ import annotations

import json
import logging
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Protocol, TypeVar

from ..model.codec import FormatError, digest, dump_document, load_document

# `store.layout` spells whole paths from these names. They stand here because the store does not ship to the cluster.
RUNS = "runs"
SCHEDULES = "schedules"
MARKS = "marks"
BASELINES = "baselines"
SPEC = "spec.json"
REPORT = "report.json"
EXECUTED = "executed.json"
log = logging.getLogger(__name__)

T = TypeVar("T")
FORMAT = 1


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


class Files(Protocol):
    """The part of a store that a journal needs."""

    def names(self, folder: str) -> list[str]: ...
    def read(self, path: str) -> bytes: ...
    def write(self, path: str, data: bytes) -> None: ...
    def delete(self, path: str) -> None: ...


@dataclass(frozen=True)
class MountedFiles:
    """A store as a job sees it: a folder, or a volume."""

    root: Path

    def names(self, folder: str) -> list[str]:
        found = self.root / folder
        return sorted(entry.name for entry in found.iterdir() if entry.name[0] != ".") if found.is_dir() else []

    def read(self, path: str) -> bytes:
        return (self.root / path).read_bytes()

    def write(self, path: str, data: bytes) -> None:
        write_in_place(self.root / path, data)

    def delete(self, path: str) -> None:
        (self.root / path).unlink(missing_ok=True)


@dataclass(frozen=True)
class Journal:
    """A folder to which runs only add entries, so that runs which overlap cannot lose each other's work.

    Each is written once, under a new name, and removed when another supersedes it.
    """

    files: Files
    folder: str

    def add(self, owner: str, entry: object) -> None:
        name = f"{prefix_of(owner)}{datetime.now(timezone.utc):%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:8]}.json"
        self.files.write(f"{self.folder}/{name}", dump_document(entry, FORMAT).encode())

    def read(self, cls: type[T], prefix: str = "") -> dict[str, T]:
        """Return the entries whose names start with ``prefix``, by name, the oldest first.

        One that is cut off or is still being written is left out. Any other error of the store is raised.
        """
        while True:
            entries = {}
            for name in self._names(prefix):
                try:
                    entries[name] = load_document(cls, self.files.read(f"{self.folder}/{name}"), FORMAT)
                except FormatError as error:
                    log.warning("The store's file %s/%s is not used: %s", self.folder, name, error)
                except Exception:
                    if name in self._names(prefix):
                        raise
                    break  # Another run has just superseded it, so the folder is listed again.
            else:
                return entries

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            self.files.delete(f"{self.folder}/{name}")

    def _names(self, prefix: str) -> list[str]:
        names = (name for name in self.files.names(self.folder) if name.startswith(prefix))
        return sorted(names, key=lambda name: name.partition("-")[2])


def prefix_of(owner: str) -> str:
    """Return how the names of an owner's entries start."""
    return f"{digest(owner)[:16]}-"
