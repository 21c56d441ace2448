"""Reads the calendar days that name partitions."""

from __future__ import annotations

import re
from datetime import date


def parse_day(value: str) -> date | None:
    """Return the day that text of the form ``2026-01-02`` names, or None for any other text."""
    try:
        return date.fromisoformat(value) if re.fullmatch(r"\d{4}-\d\d-\d\d", value) else None
    except ValueError:
        return None
