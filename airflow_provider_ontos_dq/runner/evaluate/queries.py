"""Runs a contract's SQL rule on the checked rows."""

from __future__ import annotations

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timezone, tzinfo
from decimal import Decimal

from ...errors import BrokenCheck
from ...model.constraints import Query
from ...model.periods import time_zone
from ...model.plan import Check
from ...model.slicing import Slice
from ...sql import text as sql
from ...sql.expressions import query_literals, with_literals
from ...sql.grouped_queries import GroupedQuery, grouped, sole_value
from ...sql.queries import in_one, users_statement
from ...sql.rows import named, numbered, opaque_rows, where
from ...sql.slices.partitions import cut_of
from ...sql.types import FLOATING, SqlType, parse_type, quote
from ..engine.base import Values
from ..engine.errors import describe, without_data
from ..rows.checked_rows import CheckedRows
from .text_order import QUERY_KINDS

Number = int | float | Decimal
Answers = dict[str, Sequence[Sequence[object]] | Exception]
"""By slice's key, the rows that a query gives there, or its error."""

_BATCH = 32
"""The most statements in one union."""
_PARTS = 8
"""Slices that fail together are tried again in this many parts, and a batch of them one by one."""
_TYPED = re.compile("(DATE|TIMESTAMP) ")


class UsersQuery:
    """A query in which the rule's own table stands for one slice's rows.

    An aggregate is grouped by slice, and any other query is sent for several slices at a time. Whatever fails in
    company is run alone in the end, so an error belongs to its own slice.
    """

    def __init__(self, query: Query, rows: CheckedRows, known: Callable[[Query], Answers] = lambda _: {}) -> None:
        self._query, self._rows, self._own_table, self._tables = query, rows, rows.key, rows.tables
        self._known, self._sliced = known, _sliced_names(query, rows.key)
        self._for_engine: dict[str, str] = {}
        self._literals: dict[str, dict[int, str]] = defaultdict(dict)

    def value(self, key: str) -> Number:
        """Return the number that the query gives for the slice with this key. The first call runs it for all."""
        found = self._answers[key]
        if isinstance(found, Exception):
            raise found.with_traceback(None)
        return _number(found)

    @functools.cached_property
    def _slices(self) -> dict[str, Slice]:
        return {key: each for each, key in reversed(list(self._rows.slices.keys.items()))}

    @functools.cached_property
    def _answers(self) -> Answers:
        answers = self._known(self._query)
        for alike in self._alike(answers):
            keys = [key for key in alike if key not in answers]
            if len(keys) > 1 and self._sliced:
                answers |= self.grouped(keys)
            answers |= self._in_batches([key for key in keys if key not in answers])
        return answers

    def _alike(self, errors: Answers) -> Iterable[list[str]]:
        """Record each slice's literals or error. Return the keys in groups whose literals have the same types."""
        if not (self._query.partition_at or self._query.moments):
            return [list(dict.fromkeys(self._rows.slices.keys.values()))]
        zone_of, clock = functools.cache(self._zone_of), self._tables.spec.clock
        alike: dict[tuple[bool, ...], list[str]] = defaultdict(list)
        for key, each in reversed(self._slices.items()):
            try:
                literals = self._literals[key] = query_literals(self._query, each, clock, zone_of)
                alike[tuple(literal.startswith(word) for literal in literals.values() for word in "DT")].append(key)
            except Exception as error:
                errors[key] = error
        return alike.values()

    def grouped(self, keys: Sequence[str], *, at_once: bool = False) -> Answers:
        """Return the answers of those slices for which grouping gives them. If ``at_once``, any error is raised."""
        rows, first = self._rows, self._literals[keys[0]]
        varying = {at: f"dq_value{at}" for at in first if any(self._literals[key][at] != first[at] for key in keys)}
        if not all(_TYPED.match(first[at]) for at in varying):  # A string literal converts otherwise than a column.
            return {}
        groups = [f"dq_group{number}" for number in range(len(rows.slices.groups))]
        query = grouped(with_literals(self._query.sql, first | varying), self._sliced, [*groups, *varying.values()])
        if query is None:
            return {}
        key = f"CAST({rows.slices.split.key(groups)} AS STRING)"

        def tables(some: Sequence[str]) -> dict[str, str]:
            relation = f"(SELECT *, {named(rows.slices.groups, groups)} FROM {self._guarded(rows.checked)})"
            if varying:
                values = (", ".join([sql.string(each), *(self._literals[each][at] for at in varying)]) for each in some)
                listed = f"VALUES ({'), ('.join(values)}) AS dq_values({', '.join(['dq_key', *varying.values()])})"
                relation += f" JOIN (SELECT * FROM {listed}) ON {key} = dq_key"
            elif len(some) < len(rows.slices.keys):
                relation = where(relation, f"{key} IN ({', '.join(map(sql.string, some))})")
            columns = self._columns(self._own_table, "try_cast", query.carried)
            return self._selects(rows.checked) | dict.fromkeys(self._sliced, f"SELECT {columns} FROM {relation}")

        try:
            text = self._grouped_text(query, tables(keys[:1]))
        except Exception:  # Alone, each slice says what is wrong.
            return {}

        def together(some: Sequence[str]) -> Answers:
            statement = users_statement(text, tables(some), f"{key} AS dq_slice, *", 2 * len(some))
            found = self._fetch_shared(statement, text)
            ends = -len(query.carried) - 1
            answers: Answers = {row[0]: [row[1:ends]] for row in found if not row[ends]}
            if len(seen := {row[0] for row in found}) < len(found):
                raise BrokenCheck("A slice has several rows.")
            if not query.has_having and not (varying and query.selects_carried):
                answers |= {each: on_no_rows() for each in some if each not in seen}
            return answers

        on_no_rows = functools.cache(lambda: self._alone(keys[0], where(rows.checked, sql.FALSE)))
        return together(keys) if at_once else _in_parts(together, keys, lambda _: {})

    def _grouped_text(self, query: GroupedQuery, tables: Mapping[str, str]) -> str:
        """Return the query as the engine must get it, with a column that is true where its value is in doubt."""
        engine = self._tables.engine
        types = self._row_types | dict.fromkeys(self._sliced, engine.row_type(tables[self._sliced[0]]))
        largest = [f"max({each}) AS dq_largest{number}" for number, each in enumerate(query.compared)]
        found = engine.row_type(users_statement(self._adapted(query.sql(largest), types), tables)).fields
        kinds = found[-len(query.carried) - len(largest) : -len(query.carried)]
        doubts = [
            f"count_if(abs({each}) >= CAST('Infinity' AS DOUBLE)) > 0"
            for each, (_, kind) in zip(query.compared, kinds, strict=True)
            if kind.name in FLOATING
        ]
        return self._adapted(query.sql([f"{sql.any_of(doubts)} AS dq_doubt"]), types)

    def _in_batches(self, keys: Sequence[str]) -> Answers:
        """Return the answers of some slices. Those that would send the same statement share it."""
        firsts: dict[object, str] = {}
        same_as = {key: firsts.setdefault(key if self._sliced else str(self._literals[key]), key) for key in keys}
        distinct, answers = list(firsts.values()), Answers()
        for start in range(0, len(distinct), _BATCH):
            batch = distinct[start : start + _BATCH]
            answers |= _in_parts(self._united, batch, lambda key: {key: self._alone(key, self._in_slice(key))})
        return {key: answers[first] for key, first in same_as.items()}

    def _united(self, keys: Sequence[str]) -> Answers:
        statements = [users_statement(self._text(key), self._selects(self._in_slice(key))) for key in keys]
        found = self._fetch_shared(in_one(statements), self._text(keys[0]))
        return {key: [row[1:] for row in found if row[0] == number] for number, key in enumerate(keys)}

    def _in_slice(self, key: str) -> str:
        """Return the relation of one slice's rows, behind its own partition's filter, by which files are skipped."""
        rows = self._rows
        if not rows.slices.cut.several:
            return rows.in_slice(key)
        table, partitioning = self._tables.plans[self._own_table], self._tables.spec.partitioning
        cut = cut_of(table, rows.opened.row, [self._slices[key].unsplit], partitioning)
        return replace(rows, source=where(rows.source, cut.where)).in_slice(key)

    def _fetch_shared(self, statement: str, text: str) -> Sequence[Values]:
        """Run a statement for several slices. Raises for any error in ANSI mode, which may hide another's overflow."""
        found, errors = self._rows.fetch(statement), []

        def again() -> None:
            try:
                self._rows.fetch(statement)
            except Exception as error:
                errors.append(error)

        self._tables.engine.refuse_silent_overflow(text, again)
        if errors:
            raise errors[0]
        return found

    def _alone(self, key: str, relation: str) -> Sequence[Values] | Exception:
        """Return the rows of the query with one slice's placeholders, on a relation of checked rows, or its error."""
        try:
            text = self._text(key)
            statement = users_statement(text, self._selects(relation))
            found = fetch_users_sql(self._rows, statement)
            self._tables.engine.refuse_silent_overflow(text, lambda: self._rows.fetch(statement))
        except Exception as error:
            return error
        return found

    def _text(self, key: str) -> str:
        return self._adapted(with_literals(self._query.sql, self._literals[key]), self._row_types)

    def _adapted(self, written: str, types: Mapping[str, SqlType]) -> str:
        if written not in self._for_engine:
            self._for_engine[written] = self._tables.engine.users_query(written, types, self._tables.spec.clock)
        return self._for_engine[written]

    @functools.cached_property
    def _row_types(self) -> dict[str, SqlType]:
        return {name: self._tables.engine.row_type(query) for name, query in self._selects(None).items()}

    def _selects(self, checked: str | None) -> dict[str, str]:
        """Return the query for the rows that each name stands for. With no ``checked`` relation, they are all rows."""
        selects = {}
        for name, table in self._query.tables.items():
            cast = "CAST"
            if table != self._own_table:
                relation = self._rows.source_of(table)
            elif checked is None or name not in self._sliced:
                relation = self._rows.in_all_partitions
            else:  # In the checked rows, the type checks report what does not fit.
                relation, cast = checked, "try_cast"
            selects[name] = f"SELECT {self._columns(table, cast)} FROM {self._guarded(relation)}"
        return selects

    def _guarded(self, relation: str) -> str:
        return opaque_rows(relation) if self._rows.trusts_keys else relation

    def _columns(self, table: str, cast: str, more: Sequence[str] = ()) -> str:
        """Return a table's select list. CSV gets its declared types, since as text 9.5 is above 100."""
        opened = self._tables.open(table)
        typed = {
            found[0]: f"{cast}({quote(found[0])} AS {column.type})"
            for column in self._tables.plans[table].columns
            if opened.text_only and parse_type(column.type or "").kind in QUERY_KINDS
            if (found := opened.row.field(".".join(column.path)))
        }
        if opened.version is None and self._tables.engine.skips_nan_in_parquet:  # A call stops the skipping.
            floats = (name for name, stored in opened.row.fields if stored.name in FLOATING)
            typed |= {name: f"nanvl({quote(name)}, {quote(name)})" for name in floats}
        if not typed:
            return "*"
        own = (f"{typed[name]} AS {quote(name)}" if name in typed else quote(name) for name, _ in opened.row.fields)
        return ", ".join([*own, *more])

    def _zone_of(self, column: str) -> tzinfo:
        """Return the zone in which a column of dates or local times is read, as for slices. For any other it is UTC."""
        tables, keys = self._tables, self._query.tables.values()
        found = {key: field[1].name for key in keys if (field := tables.open(key).row.field(column))}
        if not found or not set(found.values()) <= {"date", "timestamp_ntz"}:
            return timezone.utc
        declared = (each.zone for key in found if (each := tables.plans[key].column(column)) and each.zone)
        return time_zone(next(declared, tables.spec.partitioning.timezone))


class PlainAggregates:
    """Groups the rows once for all of a table's rules that only aggregate them. If that fails, each rule goes alone."""

    def __init__(self, checks: Iterable[Check], rows: CheckedRows) -> None:
        self._rows, self._keys = rows, list(dict.fromkeys(rows.slices.keys.values()))
        queries = (check.test for check in checks if isinstance(check.test, Query) and len(self._keys) > 1)
        values = list(dict.fromkeys(filter(None, map(self._value, queries))))
        self._values = [(text, name) for text, name in values if name == values[0][1]]

    def answers(self, query: Query) -> Answers:
        """Return a query's answers in those slices for which the shared statement gives them."""
        if len(self._values) < 2 or (value := self._value(query)) not in self._values:
            return {}
        at = self._values.index(value)
        return {key: [values[at : at + 1]] for key, values in self._found.items()}

    def _value(self, query: Query) -> tuple[str, str] | None:
        """Return the query's aggregate, and the name by which it calls the table."""
        names = _sliced_names(query, self._rows.key)
        if len(query.tables) != 1 or not names or query.partition_at or query.moments:
            return None
        return (text, names[0]) if (text := sole_value(query.sql, names[0])) else None

    @functools.cached_property
    def _found(self) -> dict[str, Sequence[object]]:
        name = self._values[0][1]
        selected = numbered(f"({text})" for text, _ in self._values)
        query = UsersQuery(Query(f"SELECT {selected} FROM {quote(name)}", {name: self._rows.key}), self._rows)
        with suppress(Exception):
            found = query.grouped(self._keys, at_once=True)
            return {key: own[0] for key, own in found.items() if not isinstance(own, Exception)}
        return {}


def _sliced_names(query: Query, table: str) -> list[str]:
    """Return the names that stand for the checked rows."""
    return [name for name, key in query.tables.items() if key == table and name not in query.whole]


def fetch_users_sql(rows: CheckedRows, query: str) -> Sequence[Values]:
    """Run users' SQL. Raises `BrokenCheck`, with the engine's message only if it cannot hold data."""
    try:
        return rows.fetch(query)
    except Exception as error:
        rows.tables.engine.analysed(query)
        raise BrokenCheck(without_data(describe(error))) from None


def _in_parts(
    together: Callable[[Sequence[str]], Answers], keys: Sequence[str], alone: Callable[[str], Answers]
) -> Answers:
    """Return the answers of some slices: together, or in ever smaller parts where that fails."""
    if len(keys) == 1:
        return alone(keys[0])
    with suppress(Exception):
        return together(keys)
    answers: Answers = {}
    size = 1 if len(keys) <= _BATCH else max(math.ceil(len(keys) / _PARTS), _BATCH)
    for start in range(0, len(keys), size):
        answers |= _in_parts(together, keys[start : start + size], alone)
    return answers


def _number(found: Sequence[Sequence[object]]) -> Number:
    if len(found) != 1 or len(found[0]) != 1:
        raise BrokenCheck("The query must return one row with one column. Aggregate its result.")
    value = found[0][0]
    if isinstance(value, str):
        raise BrokenCheck("The query returned text. Cast it to a number, or declare the type of its column.")
    if not isinstance(value, Number) or not math.isfinite(value):
        kind = "NULL" if value is None else "no finite number or boolean"
        raise BrokenCheck(f"The query returned {kind}. Make it return a number, with coalesce if there may be no rows.")
    return int(value) if isinstance(value, bool) else value
