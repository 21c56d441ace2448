"""The small pieces from which messages and summaries are written."""

from __future__ import annotations

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as ``1 row`` or ``2,500 rows``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def and_more(number: int) -> str:
    """Return the words that end a list of which ``number`` entries are left out."""
    return f"and {number:,} more"


def listed(names: Sequence[str], most: int = 6, separator: str = ", ") -> str:
    """Return the first ``most`` names on one line, and how many more there are."""
    shown = separator.join(names[:most])
    return f"{shown} {and_more(len(names) - most)}" if len(names) > most else shown


def first_lines(lines: Sequence[str], most: int, indent: str = "  ") -> list[str]:
    """Return the first ``most`` lines indented, and a line that says how many more there are."""
    rest = [f"... {and_more(len(lines) - most)}"] if len(lines) > most else []
    return [indent + line for line in (*lines[:most], *rest)]


def printable(text: str, limit: int = 600) -> str:
    """Return users' text on one line of at most ``limit`` characters, with no terminal escapes."""
    clean = "".join(char if char.isprintable() else " " for char in text)
    return clean if len(clean) <= limit else clean[: limit - 3] + "..."


def local_name(iri: str) -> str:
    """Return the last part of an IRI, such as ``Customer`` for ``https://example.com/sales#Customer``."""
    stem = iri.rstrip("/#")
    return stem[max(map(stem.rfind, "#/:")) + 1 :]


def short_name(name: str) -> str:
    """Return the last part of an IRI, and any other name as it is."""
    if " " in name or ":" not in name:
        return name
    return local_name(name) or name
