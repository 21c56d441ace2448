"""Finds the names in a user's query whose values can reach its result. The cluster has no SQL parser to ask.

It errs on the side of too many: only what is counted, or only decides which rows count, is left out.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..model.constraints import Path
from ..model.sqltypes import name_parts

STAR: Path = ("*",)

_PART = r"`(?:[^`]|``)*`|\w+"
_TOKEN = re.compile(
    r"(?P<comment>--[^\n]*|/\*.*?\*/)"
    r"""|(?P<constant>r'[^']*'|r"[^"]*"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\d+(?:\.\d*)?(?:e-?\d+)?[ldf]?\b)"""
    rf"|(?:{_PART})(?:\.(?:{_PART}))*|\S",
    re.DOTALL,
)
_CONSTANT = "0"
_COUNTS = ("count", "count_if", "approx_count_distinct", "exists")
_CONDITIONS = ("where", "on", "having", "qualify", "when")
_NEXT_QUERY = ("select", "union", "except", "intersect", "minus", "|")
_AFTER_CONDITIONS = (*_NEXT_QUERY, "join", "then", "lateral", ",")
_KEYWORDS = {
    *_NEXT_QUERY,
    *("distinct", "all", "as", "case", "then", "else", "end", "and", "or", "not", "is", "null", "true", "false"),
    *("from", "join", "between", "div", "double", "float", "int", "bigint", _CONSTANT),
}


class _Group(list["str | _Group"]):
    """The tokens between two parentheses."""


def result_names(query: str) -> set[Path]:
    """Return the dotted names, in lower case, of which the query may return a value or an aggregate."""
    found = (each for each in _TOKEN.finditer(query.lower()) if not each["comment"])
    tree = _without_conditions(_nested(_CONSTANT if each["constant"] else each[0] for each in found))
    return set(_names(tree)) if any(_names(_selected(tree))) else set()


def _nested(tokens: Iterator[str]) -> _Group:
    group = _Group()
    for token in tokens:
        if token == ")":
            break
        group.append(_nested(tokens) if token == "(" else token)
    return group


def _without_conditions(group: _Group) -> _Group:
    """Return the tokens without the conditions, and with a constant in place of each count."""
    kept, in_condition = _Group(), False
    for item in group:
        in_condition = item in _CONDITIONS or (in_condition and item not in _AFTER_CONDITIONS)
        if in_condition:
            continue
        if isinstance(item, str):
            kept.append(item)
        elif kept and kept[-1] in _COUNTS:
            kept[-1] = _CONSTANT
        else:
            kept.append(_without_conditions(item))
    return kept


def _selected(group: _Group) -> _Group:
    """Return the select lists, without what they select from."""
    kept, in_source = _Group(), False
    for before, item in zip(["", *group], group, strict=False):
        starts_source = item in ("with", "from") and before != "distinct" and "select" in group
        in_source = starts_source or (in_source and item not in _NEXT_QUERY)
        if not in_source:
            kept.append(item if isinstance(item, str) else _selected(item))
    return kept


def _names(group: _Group) -> Iterator[Path]:
    """Yield the names that are no function, alias or table, and that are not just tested for NULL."""
    for before, item, after in zip(["", *group], group, [*group[1:], ""], strict=False):
        if isinstance(item, _Group):
            yield from _names(item)
        elif item == "*" and before in ("", ",", ".", "select", "distinct", "all"):
            yield STAR
        elif re.match(r"[\w`]", item) and item not in _KEYWORDS and after != "is" and isinstance(after, str):
            is_table = before in ("from", "join") and "select" in group and "distinct" not in group
            if before != "as" and not is_table:
                yield tuple(name_parts(item))
