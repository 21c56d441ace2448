"""Finds a table's keys, and the columns that refer to the keys of the given tables."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ....sql.rows import opaque
from ...masking import names as naming
from .documents import ForeignKey, Key
from .fields import Field

_TRIES = 3
"""Of each kind of key. Each try groups the whole table."""
_FEWEST_ROWS = 10
"""In a smaller table any column may be unique by chance, so only names count."""
_PARTS_CONSIDERED = 10
_MOST_ORPHANS = 0.25
_KEY_WORD = re.compile(r"^id_|_?(id|key|uuid|guid|pk|sk|no|nr|num|number|code)$")

Fields = tuple[Field, ...]


@dataclass
class KeyedTable:
    """A measured table, in which keys are looked for."""

    name: str
    frame: DataFrame
    rows: int
    fields: Sequence[Field]
    partition: Fields
    keys: dict[Fields, Key] = field(default_factory=dict)

    @property
    def columns(self) -> list[Field]:
        """The columns whose type a key can have."""
        return [
            each
            for each in self.fields
            if each.is_scalar and len(each.profile.path) == 1 and each.profile.values and _kind(each)
        ]


def _kind(each: Field) -> str:
    if each.is_whole_number:
        return "integer"
    return each.profile.logical if each.profile.logical in ("string", "date", "timestamp") else ""


def _stands_for(column: str, table: str) -> bool:
    """Return True if a column is named as the key of a table, as ``customer_id`` and ``c_custkey`` are of customers."""
    name, entity = naming.unprefixed(column), naming.entity(table)
    stem = _KEY_WORD.sub("", name).replace("_", "")
    wholes = (entity.replace("_", ""), entity.rpartition("_")[2])
    return bool(_KEY_WORD.search(name)) and any(
        stem == whole
        or (len(stem) >= 4 and "_" not in entity and whole.startswith(stem) and len(whole) > len(stem) + 3)
        for whole in wholes
    )


def _is_own_key(column: str, table: str) -> bool:
    return naming.unprefixed(column) in ("id", "uuid", "guid", "pk", "key") or _stands_for(column, table)


def _may_identify(each: Field) -> bool:
    """Return False for a measurement or for prose, which are unique only by chance."""
    if naming.is_identifier(each.name) or _kind(each) in ("date", "timestamp"):
        return True
    if _kind(each) == "integer":
        return not naming.is_quantity(each.name) and (not each.profile.numbers or each.profile.numbers.low >= 0)
    return all(len(value) <= 64 and value.count(" ") < 3 for value in each.distinct)


def find_keys(table: KeyedTable, others: Sequence[str]) -> None:
    """Fill in ``table.keys``: the single columns that are unique or, if there is none, one combination."""
    parts = [each for each in table.columns if each.profile.values == table.rows and _may_identify(each)]
    parts.sort(key=lambda each: (not _is_own_key(each.name, table.name), not naming.is_identifier(each.name)))
    singles = [
        (each,)
        for each in parts
        if _is_own_key(each.name, table.name)
        or (table.rows >= _FEWEST_ROWS and _looks_like_a_key(each, table))
        or (table.rows > 1 and each is table.fields[0] and _kind(each) == "string")
    ]
    singles = [key for key in singles if key not in table.keys]
    for (each,) in itertools.islice(filter(_unique_in_sample, singles), _TRIES):
        if is_unique(table, (each,)):
            refers = any(_stands_for(each.name, other) for other in others)
            leads = each is table.fields[0] and naming.is_identifier(each.name) and table.rows >= 100 and not refers
            table.keys[each,] = Key((each.name,), _is_own_key(each.name, table.name) or leads)
    if table.keys or table.rows < _FEWEST_ROWS:
        return
    for key in itertools.islice(filter(_unique_in_sample, _combinations(table, parts)), _TRIES):
        if is_unique(table, key):
            named = table.rows >= 100 and len(key) == 2 and key[0] is table.fields[0]
            table.keys[key] = Key(_names(key), named and all(naming.is_identifier(each.name) for each in key))
            if not _by_chance(table, key):
                return
            del table.keys[key]


def _looks_like_a_key(each: Field, table: KeyedTable) -> bool:
    if naming.is_identifier(each.name) or each is table.fields[0]:
        return True
    return _kind(each) == "string" and not any(" " in value for value in each.distinct)


def _by_chance(table: KeyedTable, key: Fields) -> bool:
    """Return True if columns with so many values would have no duplicate even if they were drawn at random."""
    if all(naming.is_identifier(each.name) or each in table.partition for each in key):
        return False
    combinations = 1
    for each in key:
        combinations *= len(each.distinct)
    return table.rows**2 < 6 * combinations


def _combinations(table: KeyedTable, parts: Sequence[Field]) -> Iterator[Fields]:
    """Yield pairs and then triples, in which the partition columns count as one. Those named as keys come first."""
    units = [table.partition] if table.partition and all(each in parts for each in table.partition) else []
    units += [(each,) for each in parts if each not in table.partition][:_PARTS_CONSIDERED]
    position = {each: number for number, each in enumerate(table.fields)}

    def rank(chosen: tuple[Fields, ...]) -> tuple[int, ...]:
        unnamed = sum(unit != table.partition and not naming.is_identifier(unit[0].name) for unit in chosen)
        # Of two pairs that are unique in the sample, the one with fewer values is the less likely to be so by chance.
        return len(chosen), unnamed, table.partition not in chosen, sum(len(unit[0].distinct) for unit in chosen)

    def misleads(chosen: tuple[Fields, ...]) -> bool:
        return len(chosen) == 1 and chosen[0] != table.partition

    every = (chosen for size in (1, 2, 3) for chosen in itertools.combinations(units, size) if not misleads(chosen))
    ranked = sorted(every, key=rank)
    leading = [chosen for chosen in ranked if len(chosen) == 2 and (table.fields[0],) in chosen]
    named = [chosen for chosen in leading if all(naming.is_identifier(unit[0].name) for unit in chosen)]
    for chosen in dict.fromkeys(named + ranked):
        yield tuple(sorted(itertools.chain(*chosen), key=position.__getitem__))


def _names(fields: Fields) -> tuple[str, ...]:
    return tuple(each.name for each in fields)


def _unique_in_sample(key: Fields) -> bool:
    return len(set(zip(*(each.sample for each in key), strict=True))) == len(key[0].sample)


def _select(table: KeyedTable, fields: Fields) -> DataFrame:
    return table.frame.selectExpr(*(f"{opaque(each.sql)} AS dq_k{number}" for number, each in enumerate(fields)))


def is_unique(table: KeyedTable, key: Fields) -> bool:
    return _select(table, key).distinct().count() == table.rows


def foreign_keys(
    table: KeyedTable, tables: Sequence[KeyedTable], declared: Sequence[ForeignKey]
) -> Iterator[ForeignKey]:
    """Yield the table's other references. Numbers must agree by name too, as any small number is in a list of ids."""
    used = {key.columns for key in declared}
    candidates = [
        (not named, -parent.rows, own, parent, key)
        for parent in tables
        for key in parent.keys
        for own, named in _referring(table, parent, key)
        if parent.keys[key].named or not any(_stands_for(key[0].name, other.name) for other in tables)
    ]
    for unnamed, _, own, parent, key in sorted(candidates, key=lambda candidate: candidate[:2]):
        if _names(own) in used:
            continue
        orphans = count_orphans(table, own, parent, key)
        if orphans <= _MOST_ORPHANS * min(each.profile.values for each in own):
            used.add(_names(own))
            yield ForeignKey(_names(own), parent.name, _names(key), orphans, not unnamed)


def count_orphans(table: KeyedTable, own: Fields, parent: KeyedTable, key: Fields) -> int:
    values = _select(table, own).dropna()
    counted = values.groupBy(*values.columns).agg(F.expr("count(*) AS dq_rows"))
    missing = counted.join(_select(parent, key), values.columns, "left_anti")
    return missing.selectExpr("sum(dq_rows) AS dq_orphans").collect()[0][0] or 0


def _referring(table: KeyedTable, parent: KeyedTable, key: Fields) -> Iterator[tuple[Fields, bool]]:
    """Yield the columns of a table that may refer to a key, and whether their names say so."""
    if any(_kind(part) in ("date", "timestamp") for part in key):
        return
    if len(key) > 1:
        by_name = {(naming.unprefixed(each.name), _kind(each)): each for each in table.columns}
        own = [by_name.get((naming.unprefixed(part.name), _kind(part))) for part in key]
        if all(own) and table is not parent and table.rows > parent.rows and parent.keys[key].named:
            yield tuple(filter(None, own)), True
        return
    (target,) = key
    for each in table.columns:
        # A table's own key refers to no other, unless it is named after the other and not after itself.
        is_own = (each,) in table.keys and (
            _is_own_key(each.name, table.name) or not _stands_for(each.name, parent.name)
        )
        if _kind(each) != _kind(target) or each is target or is_own:
            continue
        if _is_named_after(each.name, target.name, parent.name, table is parent):
            yield (each,), True
        elif _kind(each) == "string" and table is not parent and _overlap(each, target, parent.rows):
            yield (each,), False


def _is_named_after(column: str, key: str, parent: str, same_table: bool) -> bool:
    name, target = naming.unprefixed(column), naming.unprefixed(key)
    if same_table:
        return name.startswith(("parent_", "manager_")) and naming.is_identifier(column) and _is_own_key(key, parent)
    if _KEY_WORD.sub("", target) and (name == target or name.endswith(f"_{target}")):
        return True
    parts = name.split("_")
    endings = ("_".join(parts[start:]) for start in range(len(parts)))
    return (_is_own_key(key, parent) or not _KEY_WORD.sub("", target)) and any(
        _stands_for(ending, parent) or ending == naming.entity(parent) for ending in endings
    )


def _overlap(each: Field, target: Field, parent_rows: int) -> bool:
    """Return True if a column's sample is in a key's sample about as often as that of a foreign key would be."""
    expected = len(each.distinct) * len(target.sample) / parent_rows
    return len(each.distinct & target.distinct) >= max(2, expected / 2)
