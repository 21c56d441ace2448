"""Makes users' SQL read the run's clock, so that a retry or a replay gives the same verdict.

The job has no SQL parser. The guard has made sure that strings and comments end where this module takes them to.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone

from ..model.sqltypes import quote

_GAP = r"(?:\s|--[^\n]*\n|/\*(?:(?!\*/).)*\*/)*"
_WITHOUT_PARENTHESES = ("current_timestamp", "current_date", "current_time")
_FUNCTIONS = (*_WITHOUT_PARENTHESES, "now", "getdate", "curdate", "localtimestamp", "unix_timestamp")
_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1}
_TYPE = "date|timestamp(?:_ntz|_ltz)?"
_WORD = rf"""['"] *(?:now|{"|".join(_DAYS_AHEAD)}) *['"]"""
_TOKEN = re.compile(
    rf"(?P<before>(?:to_)?(?P<type_before>{_TYPE})\s*\(?\s*)(?P<typed>{_WORD})"
    rf"|(?P<cast>{_WORD})(?=\s*(?:AS\s|::)\s*(?P<type_after>{_TYPE})\b)"
    rf"|(?P<mark>`?)(?P<called>{'|'.join(_FUNCTIONS)})(?P=mark){_GAP}\({_GAP}(?P<digits>\d?){_GAP}\)"
    rf"|(?P<bare>{'|'.join(_WITHOUT_PARENTHESES)})\b(?!\s*\()"
    # The rest is passed over: strings, comments, and names, with what follows a dot or AS.
    r"""|r'[^']*'|r"[^"]*"|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|--[^\n]*|/\*.*?\*/"""
    r"|(?:\.\s*|AS\s+)?(?:`[^`]*`|\w+)",
    re.IGNORECASE | re.DOTALL,
)


def at_clock(text: str, clock: datetime, columns: Iterable[str]) -> str:
    """Return SQL with a literal in place of each reading of the clock. As in Spark, a column's name comes first."""
    now, names = clock.astimezone(timezone.utc).replace(tzinfo=None), {name.lower() for name in columns}

    def literal(found: re.Match[str]) -> str:
        if word := found["typed"] or found["cast"]:
            return (found["before"] or "") + _spelled(word, found["type_before"] or found["type_after"], now)
        if found["bare"] and found["bare"].lower() in names:
            return quote(found["bare"])
        if found["called"] or found["bare"]:
            return _value((found["called"] or found["bare"]).lower(), found["digits"], now)
        return found[0]

    return _TOKEN.sub(literal, text)


def _value(function: str, digits: str | None, now: datetime) -> str:
    if function in ("current_date", "curdate"):
        return f"DATE '{now.date()}'"
    if function == "current_time":
        return f"CAST(TIME '{now.time()}' AS TIME({digits or 6}))"
    if function == "localtimestamp":
        return f"TIMESTAMP_NTZ '{now}'"
    moment = f"TIMESTAMP '{now}Z'"
    return f"unix_timestamp({moment})" if function == "unix_timestamp" else moment


def _spelled(quoted: str, type_name: str, now: datetime) -> str:
    """Return the string that stands for one of Spark's special values, such as 'today'."""
    word = quoted[1:-1].strip().lower()
    if word == "now" and type_name.lower() != "date":
        return f"'{now}'"
    return f"'{now.date() + timedelta(days=_DAYS_AHEAD.get(word, 0))}'"
