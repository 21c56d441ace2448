"""Finds the files that a path stands for, so that each one is read, known to hold no rows, or named in the report.

A file's name alone says its format.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from ...errors import BrokenCheck
from ...model.codec import StrEnum
from ...wording import listed


class Format(StrEnum):
    """By the name that Spark has for it."""

    PARQUET = "parquet"
    CSV = "csv"
    JSON = "json"
    ORC = "orc"
    AVRO = "avro"
    EXCEL = "excel"


_ENDINGS = {
    Format.CSV: r"\.(csv|tsv|txt)(\.gz)?",
    Format.JSON: r"\.(jsonl|ndjson|json)(\.gz)?",
    Format.ORC: r"\.orc",
    Format.AVRO: r"\.avro",
    Format.EXCEL: r"\.(xls[xmb]?|ods)",
}
TABLE_MARKS = {"metadata/[v0-9]*.metadata.json*": "an Iceberg table", ".hoodie/hoodie.properties*": "a Hudi table"}
"""What shows a folder to be a table whose data files also hold deleted and replaced rows."""
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_HIDDEN = re.compile(r"\..*|_[^=]*|.*\._COPYING_", re.S)
"""The names that Spark skips."""
_MARKERS = re.compile(r"_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|\..*\.crc|\.DS_Store|\.(git)?keep")
"""The hidden files that writers and desktops leave, which hold no rows."""


def format_of(name: str | Path) -> Format:
    """Return the format that a file's name ends in. Writers of Parquet often add no ending."""
    lower = str(name).lower()
    return next((each for each, ending in _ENDINGS.items() if re.search(rf"{ending}\Z", lower)), Format.PARQUET)


def is_pattern(path: Path) -> bool:
    """Return True if the last part of a path has a wildcard, and is no file's own name."""
    return bool(re.search(r"[*?]", path.name)) and not os.path.lexists(path)


def table_in(folder: Path) -> str:
    """Return what a folder is, if it is a table with a log other than Delta's."""
    with suppress(OSError):  # A volume forbids looking at its parents.
        if (folder / ".hoodie").is_dir():
            return "a Hudi table"
        return next((kind for mark, kind in TABLE_MARKS.items() if any(folder.glob(mark))), "")
    return ""


def not_by_path(place: str | Path, kind: str) -> BrokenCheck:
    return BrokenCheck(
        f"{place} is {kind}, whose files also hold deleted rows, so it is not read from a path. "
        "Check it on Databricks by its name in the catalog, or export it as Delta or Parquet."
    )


@dataclass(frozen=True)
class Files:
    """The visible files of a file, a folder or a pattern."""

    root: Path
    """Folders below this one may name a partition."""
    paths: list[Path]
    hidden: list[Path]
    """Files and folders that Spark would skip, and that may hold rows."""

    @classmethod
    def at(cls, path: Path) -> Files:
        hidden: list[Path] = []
        return cls(path.parent if is_pattern(path) else path, list(_visible(path, hidden)), hidden)

    @property
    def notes(self) -> list[str]:
        names = listed([str(path) for path in self.hidden]) if self.hidden else ""
        return [f"Not read, as Spark skips hidden names: {names}."] if names else []

    def require(self, wanted: Format) -> None:
        """Raise `BrokenCheck` if a file has another format."""
        if odd := next((path for path in self.paths if format_of(path) is not wanted), None):
            raise BrokenCheck(
                f"{odd} and {self.paths[0]} are named as files of two formats. Move one away, or give a pattern "
                f"such as {self.root / '*'}{self.paths[0].suffix}."
            )

    def partition(self, path: Path) -> dict[str, str | None]:
        """Return the values in the names of a file's folders, such as ``day=2026-01-02``."""
        values: dict[str, str | None] = {}
        for folder in path.relative_to(self.root).parts[:-1]:
            escaped, equals, value = folder.partition("=")
            if not (escaped and equals):
                continue
            name = unquote(escaped)
            if name.lower() in map(str.lower, values):
                raise BrokenCheck(f"{path} lies in two folders that give a value of {name}. Move it to one of them.")
            values[name] = None if value == _NULL_FOLDER else unquote(value)
        return values


def in_no_folder(path: Path, column: str) -> BrokenCheck:
    return BrokenCheck(
        f"{path} lies in no folder named {column}=..., unlike other files, so its rows belong to no partition. "
        "Move it into one."
    )


def require_file(path: Path) -> None:
    """Raise `BrokenCheck` for what is no ordinary file."""
    if not path.is_file():
        kind = "a link to nothing" if path.is_symlink() else "no ordinary file"
        raise BrokenCheck(f"{path} is {kind}, so rows may be missing. Restore the file, or remove it.")


def first_file(path: Path) -> Path | None:
    """Return the first file at a path, without listing the others."""
    return next(_visible(path, []), None)


def few_files(path: Path, most: int) -> list[Path]:
    """Return the files at a path, or none if there are more than ``most``, or some lie in folders below it."""
    files = list(itertools.islice(_visible(path, []), most + 1))
    return files if len(files) <= most and all(path in (file, file.parent) for file in files) else []


def first_csv(place: str) -> Path | None:
    """Return the first file of a table, if that is CSV."""
    path = Path(place)
    is_files = "/" in place and os.path.isdir(path.parent) and not os.path.isdir(path / "_delta_log")  # noqa: PTH112
    first = first_file(path) if is_files else None
    return first if first and format_of(first) is Format.CSV and first.is_file() else None


def _visible(path: Path, hidden: list[Path]) -> Iterator[Path]:
    if is_pattern(path):
        return _walk(path.parent, hidden, {}, re.sub(r"\*+", "*", path.name.replace("[", "[[]")))
    return _walk(path, hidden, {}) if path.is_dir() else iter([path])


def _walk(folder: Path, hidden: list[Path], seen: dict[Path, Path], pattern: str = "") -> Iterator[Path]:
    """Yield the visible files below a folder, following links, and add the hidden entries to ``hidden``."""
    if (first := seen.setdefault(folder.resolve(), folder)) != folder:
        raise BrokenCheck(f"{folder} and {first} are the same folder, so its rows would count twice. Remove the link.")
    if (folder / "_delta_log").exists():  # As Parquet, its deleted rows would come back.
        raise BrokenCheck(f"Cannot read the files as Parquet: {folder} is a Delta table. Give that folder.")
    if kind := table_in(folder):
        raise not_by_path(folder, kind)
    for entry in sorted(folder.iterdir()):
        if _MARKERS.fullmatch(entry.name) or (pattern and not entry.match(pattern)):
            continue
        if _HIDDEN.fullmatch(entry.name):
            hidden.append(entry)
        elif entry.is_dir():
            yield from _walk(entry, hidden, seen)
        else:
            yield entry
