"""Lists what changed between two plans."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import partial
from itertools import zip_longest

from ..compiler.dqx_files import declared_rules
from ..model.plan import Check, Plan, TablePlan
from ..wording import counted, printable
from .explain import outcome
from .text import describe_note

_CONTEXT = 100


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(str, value)) or "none"
    return "none" if value in (None, "") else str(value)


def _changed(old: object, new: object, names: tuple[str, ...]) -> list[str]:
    values = ((name, getattr(old, name), getattr(new, name)) for name in names)
    return [f"{name.replace('_', ' ')}: {_shown(a)} -> {_shown(b)}" for name, a, b in values if a != b]


def _texts(check: Check) -> str:
    return " and ".join(dict.fromkeys(source.text for source in check.sources)) or check.constraint


def _outcome(plan: Plan, table: TablePlan, check: Check) -> str:
    return outcome(*declared_rules(plan, replace(table, checks=(check,)))[0])


def _check(old: Check, new: Check, was: Callable[[Check], str], now: Callable[[Check], str]) -> list[str]:
    """Return the changes to a check. ``was`` and ``now`` give its SQL, which a change to a nested shape alters."""
    lines = _changed(old, new, ("name", "severity", "tolerance", "dimension", "tags"))
    if _texts(old) != _texts(new):
        return [*lines, f"was {_texts(old)}", f"now {_texts(new)}"]
    lines += _changed(old, new, ("message",))
    if old.test != new.test:
        before, after = was(old), now(new)
        differ = (at for at, (a, b) in enumerate(zip_longest(before, after)) if a != b)
        cut = max(0, next(differ, 0) - _CONTEXT)
        ellipsis = "... " if cut else ""
        ran = [f"{word} {ellipsis}{text[cut:]}" for word, text in (("ran", before), ("runs", after))]
        lines += ran if before != after else ["it reads other columns, tables or nested shapes"]
    if [source.id for source in old.sources] != [source.id for source in new.sources]:
        lines.append(f"asked for by {', '.join(source.id for source in new.sources)}")
    return lines


def _checks(old: TablePlan, new: TablePlan, was: Callable[[Check], str], now: Callable[[Check], str]) -> Iterator[str]:
    """Yield the changed checks. Those whose name's suffix changed are paired by column and constraint."""
    before, after = ({check.name: check for check in table.checks} for table in (old, new))
    pairs = [(before.pop(name), after.pop(name)) for name in sorted(before.keys() & after.keys())]
    gone = defaultdict(list)
    for check in before.values():
        gone[check.column, check.constraint].append(check)
    for check in list(after.values()):
        alike = gone[check.column, check.constraint]
        if same := [other for other in alike if other.test == check.test] or (alike if len(alike) == 1 else []):
            alike.remove(match := same[0])
            pairs.append((before.pop(match.name), after.pop(check.name)))
    for sign, checks in (("-", before), ("+", after)):
        yield from (f"  {sign} {check.name}: {_texts(check)} ({check.severity})" for check in checks.values())
    for a, b in pairs:
        if changes := _check(a, b, was, now):
            yield f"  ~ {b.name}"
            yield from (f"      {change}" for change in changes)


def _table(old: TablePlan, new: TablePlan) -> Iterator[str]:
    yield from (
        f"  ~ {line}" for line in _changed(old, new, ("table", "primary_key", "partition_columns", "classes", "shapes"))
    )
    before, after = ({column.name: column for column in table.columns} for table in (old, new))
    for name in sorted(before.keys() | after.keys()):
        if name not in before or name not in after:
            yield f"  {'+' if name in after else '-'} column {name}"
        else:
            changes = _changed(before[name], after[name], tuple(field.name for field in fields(before[name])))
            yield from (f"  ~ column {name}, {change}" for change in changes)


def paired_tables(old: Plan, new: Plan) -> tuple[dict[str, TablePlan], dict[str, TablePlan]]:
    """Return the tables of each plan by their contract's name, which outlasts a new version in Ontos, and their own."""
    names = [{(table.contract_name, table.schema) for table in plan.tables} for plan in (old, new)]
    by_name = all(len(found) == len(plan.tables) for found, plan in zip(names, (old, new), strict=True))
    before, after = ({table.aliases[by_name]: table for table in plan.tables} for plan in (old, new))
    return before, after


def differences(old: Plan, new: Plan) -> list[str]:
    """Return a line for each change."""
    if old.id == new.id:
        return []
    lines = [f"~ {line}" for line in _changed(old, new, ("environment",))]
    before, after = paired_tables(old, new)
    for name in sorted(before.keys() | after.keys()):
        if name in before and name in after:
            contracts = (old.contract(before[name].contract), new.contract(after[name].contract))
            changes = [f"  ~ contract {line}" for line in _changed(*contracts, ("id", "version"))]
            changes += _table(before[name], after[name])
            outcomes = partial(_outcome, old, before[name]), partial(_outcome, new, after[name])
            changes += _checks(before[name], after[name], *outcomes)
            lines += [f"~ {name}", *changes] if changes else []
        else:
            table = after.get(name) or before[name]
            lines.append(
                f"{'+' if name in after else '-'} {name}: table {table.table}, {counted(len(table.checks), 'check')}"
            )
    was, now = ({f"{e.label} on {e.schema or 'every table'}: {e.reason}" for e in p.unchecked} for p in (old, new))
    lines += [f"- not checked: {text}" for text in sorted(was - now)] + [
        f"+ not checked: {text}" for text in sorted(now - was)
    ]
    was, now = ({describe_note(note) for note in plan.notes} for plan in (old, new))
    lines += [f"- note: {text}" for text in sorted(was - now)] + [f"+ note: {text}" for text in sorted(now - was)]
    return [printable(line, 1000) for line in [f"Plan {old.id} -> {new.id}", *(lines or ["Only descriptions differ."])]]
