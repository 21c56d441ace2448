"""Makes the search for repeated keys cheaper: by where in the table they could recur, and by their hashes."""

from __future__ import annotations

import re

from ...sql import text as sql
from ...sql.helpers import Duplicates
from ...sql.rows import KeyRange, named, numbered, where
from ...sql.types import INTEGER_BITS, quote
from ..rows.checked_rows import CheckedRows

_ORDERED = (*INTEGER_BITS, "string")
_PLAIN_TEXT = re.compile(r"[ -~]{1,200}")
"""Text that surely comes back from the engine as it is stored."""


def narrow_search(helper: Duplicates, rows: CheckedRows) -> None:
    """Record the `KeyRange` of the checked rows, if their key must be sought in other partitions."""
    if helper.many or not rows.may_span_partitions(helper):
        return
    ordered = (name for name, sqltype in rows.opened.row.fields if sqltype.name in _ORDERED)
    names = [name for name in ordered if quote(name) in helper.key]
    ends = [f"{end}({quote(name)})" for name in names for end in ("min", "max")]
    ((size, *found),) = rows.fetch(f"SELECT {numbered(['count(*)', *ends])} FROM {rows.checked}")
    within = sql.all_of(_between(rows, *each) for each in zip(names, found[::2], found[1::2], strict=True))
    outside = sql.all_of([within, sql.negate(sql.null_as(rows.slices.cut.where, False))])
    is_alone = not rows.fetch(f"SELECT 1 FROM {rows.in_all_partitions} WHERE {outside} LIMIT 1")
    rows.key_ranges[rows.checked, helper] = KeyRange(size, within, is_alone)


def hashes_differ(helper: Duplicates, rows: CheckedRows) -> bool:
    """Return True if the key's hashes show that it does not recur. Equal hashes show nothing.

    A key of one integer is its own hash. Each hash sets one bit in a word of 64, so
    there are as many bits as keys only if all differ, and ids that lie close together make few words.
    """
    types = {quote(name): sqltype.name for name, sqltype in rows.opened.row.fields}
    if helper.elsewhere or any(types.get(part) not in (*_ORDERED, "date") for part in helper.key):
        return False
    known = rows.key_ranges.get((rows.checked, helper))
    if rows.may_span_partitions(helper) and not (known and known.is_alone):
        return False
    if len(helper.key) == 1 and types[helper.key[0]] in INTEGER_BITS:
        number = f"CAST({helper.key[0]} AS BIGINT)"
    elif rows.tables.engine.groups_hashes_faster:
        number = f"xxhash64({', '.join(helper.key)})"
    else:
        return False
    whole = where(rows.checked, sql.all_of(f"{part} IS NOT NULL" for part in helper.key))
    scope = {} if rows.unique_in_table or not rows.slices.cut.several else {"dq_scope": rows.slices.cut.group}
    numbers = f"SELECT {named([number, *scope.values()], ['dq_number', *scope])} FROM {whole}"
    words = (
        "SELECT count(*) AS dq_keys, bit_or(shiftleft(1L, CAST(dq_number & 63 AS INT))) AS dq_word "
        f"FROM ({numbers}) GROUP BY {', '.join(['shiftright(dq_number, 6)', *scope])}"
    )
    return not rows.fetch(f"SELECT 1 FROM ({words}) WHERE dq_keys != bit_count(dq_word) LIMIT 1")


def _between(rows: CheckedRows, column: str, low: int | str | None, high: int | str | None) -> str:
    """Return the condition that a column is within two values. A sensitive one stays out of the history of queries."""
    texts = [str(low), str(high)]
    if low is None or not all(map(_PLAIN_TEXT.fullmatch, texts)):
        return sql.TRUE
    if rows.tables.sensitivity.hides(rows.key, (column,), texts):
        return sql.TRUE
    first, last = map(sql.string, texts) if isinstance(low, str) else texts
    return sql.all_of([f"{quote(column)} >= {first}", f"{quote(column)} <= {last}"])
