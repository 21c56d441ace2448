"""Reads numbers, booleans, dates and times from text, as constants of the plan or as moments."""

from __future__ import annotations

import re
import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

from ..errors import NotCheckable
from ..model.constraints import Kind, Term

MAX_DIGITS = 400


def parse_term(kind: Kind, text: str) -> Term:
    """Return the constant for a valid XSD lexical form. Raises `NotCheckable` if it is out of range."""
    if kind is Kind.NUMBER:
        number = Decimal(text) if len(text) <= MAX_DIGITS and not re.search("[Ee].{7}", text) else None
        if number is None or abs(number.adjusted()) > MAX_DIGITS:
            raise NotCheckable(f"a number has more digits than the limit of {MAX_DIGITS}")
        plain = f"{number:f}"
        return Term(kind, plain.rstrip("0").rstrip(".") if "." in plain else plain)
    if kind is Kind.BOOLEAN:
        return Term(kind, "true" if text in ("true", "1") else "false")
    try:
        if kind is Kind.DATE:
            return Term(kind, date.fromisoformat(text[:10]).isoformat())
        full = text if kind is Kind.DATETIME else f"1970-01-01T{text}"
        moment = parse_moment(full.replace("T24:", "T00:"))
        moment += timedelta(days=kind is Kind.DATETIME and "T24:" in full)
        utc = moment.astimezone(timezone.utc) if moment.tzinfo else moment
        return Term(kind, utc.replace(tzinfo=None).isoformat(" "))
    except (ValueError, OverflowError):
        raise NotCheckable(f"{text} is outside the years 1 to 9999") from None


def parse_moment(text: str) -> datetime:
    """Return the moment that a user or a service wrote. Raises `ValueError`."""
    if sys.version_info >= (3, 11):
        return datetime.fromisoformat(text)
    from dateutil.parser import isoparse  # Python 3.10 reads no "Z", and only fractions of 3 or 6 digits.

    return isoparse(text)
