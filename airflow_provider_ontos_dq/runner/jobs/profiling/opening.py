"""Opens a table that no contract describes yet, with the readers that a check uses."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ....model.errors import BrokenCheck
from ....model.plan import Column, Plan, TablePlan
from ....model.spec import EngineKind, RunSpec
from ....state.files import decode_text
from ...engine.base import Engine
from ...masking import guess as sensitivity
from ...rows.tables import OpenTable, Tables
from . import texts

_LINES = 60
_LINES_ABOVE_HEADER = 20


def open_table(
    engine: Engine, route: EngineKind, name: str, place: str, types: Mapping[str, str] | None = None
) -> OpenTable:
    """Return the table at a path or in the catalog. ``types`` declares some of a CSV file's columns."""
    header = _csv_header(Path(place)) if re.search(r"\.(csv|tsv|txt)$", place, re.I) and Path(place).is_file() else []
    columns = tuple(Column((column,), column, (types or {}).get(column)) for column in header)
    table = TablePlan("draft", name, place, columns)
    spec = RunSpec("profile", "", route, tables={name: place} if "/" in place else {})
    return Tables(engine, Plan((), (table,), ()), spec).open(table.key)


def folder_columns(place: str) -> set[str]:
    """Return, in lower case, the columns that folders such as ``day=2026-01-02`` below a path stand for."""
    found, folder = set(), Path(place) if place.startswith("/") else None
    while folder and (folder := next((each for each in folder.glob("[!._]*=*") if each.is_dir()), None)):
        found.add(folder.name.partition("=")[0].lower())
    return found


def _csv_header(path: Path) -> list[str]:
    """Return the names on the first line that is as wide as most lines, and mostly filled.

    A check finds the header by the contract's names. If there is none, the reader says what is wrong with the file.
    """
    with path.open("rb") as file:
        start = file.read(1 << 20)
    try:
        text = decode_text(start)
    except UnicodeDecodeError as error:  # The last character may be cut.
        text = error.object[: error.start].decode(error.encoding)
    lines = [line[:100_000] for line in re.split(r"[\r\n]+", text.replace("\0", ""))[:_LINES] if line.strip()]
    if not lines:
        raise BrokenCheck(f"{path} does not start with text. Give a file in UTF-8, with a header and rows.")
    width, rows = max((_split(lines, separator) for separator in ",;\t|"), key=lambda found: _regularity(*found))
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows[: _LINES_ABOVE_HEADER + 1]]
    fullest = max((len(cells) for cells, row in zip(filled, rows, strict=False) if len(row) == width), default=0)
    header = next((cells for cells in filled if len(cells) > fullest / 2 or len(cells) == width - 1 > 0), [])
    typed = [cell for cell in header if any(re.fullmatch(form, cell) for form in texts.FORMS.values())]
    are_years = len(typed) > 1 and texts.all_match("(19|20)[0-9]{2}", typed)
    if (typed and not are_years) or sensitivity.by_values(header):
        raise BrokenCheck(f"{path} seems to have no header: its first row holds values. Add a line of column names.")
    return header


def _split(lines: list[str], separator: str) -> tuple[int, list[list[str]]]:
    """Return the most common number of cells in a line, and the cells of each line."""
    rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    return max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])[0], rows


def _regularity(width: int, rows: list[list[str]]) -> tuple[bool, int, int]:
    return width > 1, sum(len(row) == width for row in rows), width
