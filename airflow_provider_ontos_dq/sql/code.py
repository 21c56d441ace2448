"""Tells the code in users' SQL from its strings, quoted names and comments, where the job has no parser."""

from __future__ import annotations

import re

_NO_CODE = re.compile(
    r"""\br'[^']*'|\br"[^"]*"|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|--[^\n]*|/\*.*?\*/|`(?P<name>[^`]*)`""",
    re.IGNORECASE | re.DOTALL,
)


def blanked(text: str) -> str:
    """Return SQL of the same length, with spaces for its strings and comments, and plain names for quoted ones."""

    def blank(found: re.Match[str]) -> str:
        return " " * len(found[0]) if found["name"] is None else " " + re.sub(r"\W", "_", found["name"]) + " "

    return _NO_CODE.sub(blank, text)
