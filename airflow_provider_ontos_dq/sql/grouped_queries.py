"""Rewrites a user's aggregate query so that one statement answers for many slices.

The job has no parser, so this reads tokens, and gives up on whatever could mix one slice's rows with another's.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from .expressions import with_literals
from .types import unquote
from .users_text import tokens

_ADDS_UP = re.compile(r"count(_if)?|(try_)?(sum|avg)|mean|bool_(and|or)|every|approx_count_distinct")
_COMPARES = re.compile(
    r"(min|max)(_by)?|median|mode|(approx_)?percentile\w*|std(dev\w*)?|var(iance|_pop|_samp)|corr|covar_\w+|regr_\w+"
    r"|skewness|kurtosis"
)
_OTHER_ROWS = re.compile(r"over|(pos)?explode(_outer)?|inline(_outer)?|stack|variant_explode\w*")
_CLAUSES = {
    *("union", "except", "intersect", "minus", "limit", "offset", "order", "sort", "cluster", "distribute"),
    *("qualify", "window", "tablesample", "pivot", "unpivot", "right", "full", "rollup", "cube", "grouping", "all"),
}
"""The words with which a SELECT may give other rows for all slices together than for each."""
_BEFORE_ALL_COLUMNS = ("select", "distinct", "all", ",", ".", "")


@dataclass(frozen=True)
class _Item:
    """A token in lower case, or a pair of parentheses with the items between them."""

    word: str
    start: int
    end: int
    inner: Sequence[_Item] = ()

    @property
    def is_query(self) -> bool:
        return bool(self.inner) and self.inner[0].word in ("select", "with", "from", "table")


class _Unfit(Exception):
    """The query cannot be grouped."""


@dataclass
class GroupedQuery:
    """A query with some columns of the checked rows carried to its result, which has one row for each of their values.

    It has no row for a slice in which nothing reaches the aggregate.
    """

    text: str
    carried: Sequence[str]
    compared: list[str] = field(default_factory=list)
    """The arguments of the aggregates that Sail computes otherwise in a group, if they meet NaN or infinity."""
    has_having: bool = False
    """A slice may also have no row because the query drops it."""
    selects_carried: bool = False
    """The select list names one of the carried columns, so slices with no rows may differ."""
    added: dict[int, str] = field(default_factory=dict)
    """What is inserted into the text, by position."""
    select_ends: int = 0

    def sql(self, more: Sequence[str]) -> str:
        """Return the query. After its own columns it has ``more`` aggregates, and then the carried columns."""
        selected = "".join(f", {each}" for each in (*more, *self.carried))
        return with_literals(self.text, self.added | {self.select_ends: selected})


def grouped(text: str, sliced: Collection[str], carried: Sequence[str]) -> GroupedQuery | None:
    """Return a query by slice, if it aggregates rows that come from one reading of a table named in ``sliced``."""
    query = GroupedQuery(text, carried)
    try:
        _Grouping(query, {name.lower() for name in sliced}).rewrite()
    except (_Unfit, RecursionError):
        return None
    return query


def sole_value(text: str, table: str) -> str | None:
    """Return what a query selects, if it only aggregates all of a table's rows into one value."""
    items = _nested(tokens(text))
    words = [item.word for item in items]
    if words[-2:-1] != ["from"] or words[0] != "select" or unquote(words[-1]) != table.lower():
        return None
    if "," in words or words[1] == "distinct" or not grouped(text, [table], ()):
        return None
    return text[items[1].start : items[-5 if words[-4] == "as" else -3].end]


class _Grouping:
    """Follows the first table of each FROM down to the checked rows, and carries the columns up."""

    def __init__(self, query: GroupedQuery, sliced: set[str]) -> None:
        self._query, self._sliced = query, sliced
        self._items = _nested(tokens(query.text))
        self._common: dict[str, Sequence[_Item]] = {}
        self._unfollowed = Counter(
            unquote(item.word) for before, item in _pairs(self._items, deep=True) if before != "as"
        )

    def rewrite(self) -> None:
        items = self._items
        while len(items) > 4 and items[0].word == ("," if self._common else "with") and items[2].word == "as":
            self._common[unquote(items[1].word)], items = items[3].inner, items[4:]
        self._select(items, outermost=True)
        if any(self._unfollowed[name] for name in (*self._sliced, *self._query.carried)):
            raise _Unfit

    def _select(self, items: Sequence[_Item], outermost: bool = False) -> None:
        words = [item.word for item in items]
        pairs = list(itertools.pairwise(words))
        source = next((at + 2 for at, pair in enumerate(pairs[:-1]) if pair[0] != "distinct" and pair[1] == "from"), 0)
        if not source or words[0] != "select" or _CLAUSES.intersection(words) or ("|", ">") in pairs:
            raise _Unfit
        self._require_plain(items)
        query, columns = self._query, ", ".join(self._query.carried)
        last = items[words.index("having") - 1 if "having" in words else -1].end
        is_grouped, selected = ("group", "by") in pairs, items[: source - 1]
        if outermost:
            if is_grouped or not self._aggregates(items, selected[-1].end):
                raise _Unfit
            query.has_having = "having" in words
            query.selects_carried = any(item.word in query.carried for _, item in _pairs(selected))
            query.select_ends, query.added[last] = selected[-1].end, f" GROUP BY {columns}"
        else:  # The engine refuses these columns beside an aggregate that has no GROUP BY.
            query.added[selected[-1].end] = f", {columns}"
            if is_grouped:
                query.added[last] = f", {columns}"
            elif "having" in words:
                raise _Unfit
        self._follow(items[source])

    def _follow(self, table: _Item) -> None:
        name = unquote(table.word)
        if table.inner:
            self._select(table.inner)
        elif name in self._common and self._unfollowed[name] == 2:  # It is defined, and read here alone.
            self._select(self._common.pop(name))
        elif name in self._sliced:
            self._unfollowed[name] -= 1
        else:
            raise _Unfit

    def _require_plain(self, items: Sequence[_Item]) -> None:
        """Refuse windows, generators, and a star that would take in the carried columns."""
        for before, item in _pairs(items):
            if _OTHER_ROWS.fullmatch(unquote(item.word)):
                raise _Unfit
            if not item.is_query and (before != "count" or len(item.inner) > 1):
                self._require_no_star(item.inner)
            if item.word in self._query.carried:
                self._unfollowed[item.word] -= 1
        self._require_no_star(items)
        if any(pair[0] == "." and pair[1].word == "*" for pair in _pairs(items, deep=True)):
            raise _Unfit

    @staticmethod
    def _require_no_star(items: Sequence[_Item]) -> None:
        for before, item in zip(["", *(each.word for each in items)], items, strict=False):
            if item.word == "*" and before in _BEFORE_ALL_COLUMNS:
                raise _Unfit

    def _aggregates(self, items: Sequence[_Item], select_ends: int) -> bool:
        """Record the arguments that are `compared`. Return True if the select list has an aggregate."""
        found = False
        for name, item in _pairs(items):
            compares = _COMPARES.fullmatch(unquote(name))
            if item.inner and (compares or _ADDS_UP.fullmatch(name)):
                found = found or item.end <= select_ends
                if compares:
                    self._query.compared += _arguments(self._query.text, item)
        return found


def _nested(found: Iterator[re.Match[str]]) -> list[_Item]:
    stack: list[list[_Item]] = [[]]
    for token in found:
        if token[0] == ")" and len(stack) > 1:
            opening, *inner = stack.pop()
            stack[-1].append(_Item("(", opening.start, token.end(), inner))
            continue
        if token[0] == "(":
            stack.append([])
        stack[-1].append(_Item(token[0].lower(), token.start(), token.end()))
    return stack[0]


def _pairs(items: Sequence[_Item], deep: bool = False) -> Iterator[tuple[str, _Item]]:
    """Yield each item with the word before it, in parentheses too. Only if ``deep`` are subqueries entered."""
    before = ""
    for item in items:
        yield before, item
        if deep or not item.is_query:
            yield from _pairs(item.inner, deep)
        before = item.word


def _arguments(text: str, call: _Item) -> list[str]:
    first = call.inner[0]
    commas = [item for item in call.inner if item.word == ","]
    starts = [first.end if first.word in ("distinct", "all") else first.start, *(comma.end for comma in commas)]
    ends = [*(comma.start for comma in commas), call.end - 1]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]
