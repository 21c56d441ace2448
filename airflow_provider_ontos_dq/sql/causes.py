"""Writes the SQL that draws a few rows in which to look for causes, and that counts a candidate in all rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..model.constraints import Path
from . import text as sql
from .rows import named, numbered, where
from .types import INTEGER_BITS, SqlType, quote

LONGEST_VALUE = 120
NO_TEXT = "CAST(NULL AS STRING)"
_ONE_TEXT_A_VALUE = (*INTEGER_BITS, "decimal", "date", "boolean")


def scalar_paths(row: SqlType) -> Iterator[tuple[Path, SqlType]]:
    """Yield the columns, and the fields of structs, that hold one plain value."""
    for name, sqltype in row.fields:
        if sqltype.kind:
            yield (name,), sqltype
        yield from (((name, *path), inner) for path, inner in scalar_paths(sqltype))


def text_at(path: Path) -> str:
    return f"CAST({_column(path)} AS STRING)"


def _column(path: Path) -> str:
    return ".".join(map(quote, path))


def shortened(text: str) -> str:
    """Return enough of a text to tell that it is too long."""
    return f"substr({text}, 1, {LONGEST_VALUE + 1})"


def drawn(
    relation: str,
    key: str,
    shares: Mapping[str, Mapping[str, float]],
    texts: Sequence[str],
    *,
    limit: int | None,
    is_compiled: bool,
) -> str:
    """Return a query for random rows: of those that meet each condition, the share that is given for their slice.

    Its columns are the slice's key, then for each condition whether the row was drawn for it, then the texts.
    A WHERE is the quickest way to them, but behind one, each of Sail's threads would fill the ``limit`` alone.
    """
    flags = []
    for condition, by_key in shares.items():
        cases = " ".join(f"WHEN {sql.string(each)} THEN {share!r}D" for each, share in by_key.items())
        flags.append(f"(({condition}) AND dq_draw < CASE {key} {cases} END)")
    most = {condition: max(by_key.values()) for condition, by_key in shares.items()}
    likely = sql.any_of(f"(dq_draw < {share!r}D AND ({condition}))" for condition, share in most.items())
    seed = "1" if is_compiled else ""  # With a seed, Sail would draw the same places in every batch of rows.
    rows, chosen = f"(SELECT *, rand({seed}) AS dq_draw FROM {relation})", sql.any_of(flags)
    if is_compiled or limit is None:
        rows = where(where(rows, likely), chosen)
    else:
        once = f"explode(CASE WHEN {likely} THEN CASE WHEN {chosen} THEN array(1) END END)"
        rows = f"(SELECT *, {once} AS dq_once FROM {rows})"
    query = f"SELECT {numbered([key, *flags, *map(shortened, texts)])} FROM {rows}"
    return query if limit is None else f"{query} LIMIT {limit}"


def marked(relation: str, conditions: Iterable[str]) -> tuple[str, dict[str, str]]:
    """Return the relation with a *mark* for each condition, and their names. It is NULL in a row that does not meet it.

    Sail fails on some conditions when several aggregates repeat them.
    """
    marks = {condition: f"dq_mark{number}" for number, condition in enumerate(dict.fromkeys(conditions))}
    columns = named((f"CASE WHEN {condition} THEN 1 END" for condition in marks), marks.values())
    return f"(SELECT *, {columns} FROM {relation})", marks


def exact_columns(row: SqlType) -> dict[str, tuple[str, str]]:
    """Return the SQL and the type of each column whose values are equal just if their texts are, by its `text_at`."""
    return {text_at(path): (_column(path), own.ddl) for path, own in scalar_paths(row) if own.name in _ONE_TEXT_A_VALUE}


def count_of(mark: str, text: str, value: str | None, exact: Mapping[str, tuple[str, str]]) -> str:
    """Return the aggregate for the marked rows in which a text has a value. No row of an ``exact`` column is cast."""
    column, ddl = exact.get(text, (text, ""))
    if value is None:
        has = f"{column} IS NULL"
    elif ddl:  # The value may come from a column of another type, which spells it otherwise.
        typed = f"try_cast({sql.string(value)} AS {ddl})"
        has = f"{column} = {typed} AND CAST({typed} AS STRING) = {sql.string(value)}"
    else:
        has = f"{text} = {sql.string(value)}"
    return f"count(CASE WHEN {has} THEN {mark} END)"


def variety_of(text: str) -> tuple[str, str]:
    """Return the aggregates for the rows in which a text is not NULL, and for about how many values it has."""
    return f"count({text})", f"approx_count_distinct({text})"
