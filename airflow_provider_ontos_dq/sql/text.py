"""Writes SQL literals, and boolean logic that folds what is known to be true or false."""

from __future__ import annotations

import re
from collections.abc import Iterable

TRUE, FALSE = "true", "false"

_FAN = 16
# `${` would be substituted by Spark, and `{{` by DQX.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]|\$(?=\{)|\{(?=\{)")


class _Junction(str):
    """An AND or an OR, which needs parentheses inside another expression."""

    __slots__ = ()


def string(text: str) -> str:
    """Return a string literal. It has backslash escapes, as Spark 3.5, 4.0 and Sail drop a doubled quote."""
    escaped = text.replace("\\", "\\\\").replace("'", "\\'")
    return "'" + _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04X}", escaped) + "'"


def constant(value: bool) -> str:
    return TRUE if value else FALSE


def _combine(conditions: Iterable[str], word: str, neutral: str, decisive: str) -> str:
    parts = [part for part in dict.fromkeys(conditions) if part != neutral]
    if decisive in parts:
        return decisive
    if len(parts) <= 1:
        return parts[0] if parts else neutral
    if len(parts) > _FAN:  # A long chain is a deep tree, and overflows the engines' stacks.
        size = -(-len(parts) // _FAN)
        parts = [_combine(parts[i : i + size], word, neutral, decisive) for i in range(0, len(parts), size)]
    return _Junction(f" {word} ".join(f"({part})" if isinstance(part, _Junction) else part for part in parts))


def all_of(conditions: Iterable[str]) -> str:
    return _combine(conditions, "AND", TRUE, FALSE)


def any_of(conditions: Iterable[str]) -> str:
    return _combine(conditions, "OR", FALSE, TRUE)


def negate(condition: str) -> str:
    return {TRUE: FALSE, FALSE: TRUE}.get(condition) or f"NOT ({condition})"


def coalesce_bool(condition: str, default: bool) -> str:
    """Return the condition with a value in place of NULL."""
    return f"coalesce({condition}, {constant(default)})"


def null_as(condition: str, default: bool) -> str:
    """As `coalesce_bool`, for a condition that may hold others. Sail's planner copies what `coalesce` is given."""
    return f"(({condition}) IS {'NOT FALSE' if default else 'TRUE'})"


def total(terms: list[str]) -> str:
    if len(terms) > _FAN:
        half = len(terms) // 2
        return f"({total(terms[:half])}) + ({total(terms[half:])})"
    return " + ".join(terms) or "0"


def one_if(condition: str) -> str:
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END"


def search(text: str, regex: str) -> str:
    return f"{text} RLIKE {string(regex)}"


def matches(text: str, regex: str) -> str:
    return search(text, f"^{regex}\\z")
