"""Spares the second run of a trial the checks that the first has run on the same rows."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable
from contextlib import suppress

from ...errors import BrokenCheck
from ...judging.tables import tables_read
from ...model.codec import digest, encode
from ...model.plan import Check, setting_for
from ...sql.checks import SqlCheck
from ..rows.checked_rows import CheckedRows
from .counting import Counts
from .queries import UsersQuery


class Repeats:
    """One table's part in `Tables.trial`. Outside a trial it knows and keeps nothing.

    A check is known by its SQL, so its name, severity and tolerance may differ between the runs.
    """

    def __init__(self, rows: CheckedRows) -> None:
        self._rows, self._found = rows, None if rows.tables.spec.changed_since else rows.tables.trial
        self._table = functools.cache(self._read_as)

    def counts(self, rules: Iterable[SqlCheck]) -> Counts:
        """Return the counts that are known."""
        if not self._found:
            return {}
        return {rule: count for rule in rules if rule.passes and (count := self._found.get(self._of_rule(rule)))}

    def keep(self, counts: Counts) -> None:
        if self._found is not None:
            self._found |= {
                self._of_rule(rule): each for rule, each in counts.items() if rule.passes and not each.error
            }

    def query(self, check: Check, query: UsersQuery) -> UsersQuery:
        """Return a check's query, or an equal one that has its answers already."""
        if self._found is not None:
            query = self._found.setdefault(
                (self._read_by(check), repr(check.test), *self._rows.slices.keys.items()), query
            )
        return query

    def _of_rule(self, rule: SqlCheck) -> Hashable:
        return self._read_by(rule.check), rule.passes, rule.helpers

    def _read_by(self, check: Check) -> Hashable:
        rows = self._rows
        read = tuple(map(self._table, [rows.key, *sorted(tables_read([check]))]))
        return read, rows.slices.where, rows.slices.key, rows.unique_in_table

    def _read_as(self, key: str) -> str:
        """Return a hash of all that decides a table's values. How text files are read depends on the checks too."""
        tables = self._rows.tables
        table, place = tables.plans[key], setting_for(tables.plans[key], tables.spec.tables)
        with suppress(BrokenCheck):
            if not (opened := tables.open(key)).text_only:
                return digest(encode([key, place or table.table, opened.version, table.columns]))
        return digest([key, tables.spec.plan])
