"""Reads a moment in ISO 8601 on every supported Python."""

import sys
from datetime import datetime


def parse_moment(text: str) -> datetime:
    """Return the moment that a user or a service wrote. Raises `ValueError`."""
    if sys.version_info >= (3, 11):
        return datetime.fromisoformat(text)
    from dateutil.parser import isoparse  # Python 3.10 reads no "Z", and only fractions of 3 or 6 digits.

    return isoparse(text)
