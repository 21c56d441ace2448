"""Writes a table's checks as a file that stock DQX loads, for the types that the contract declares."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import yaml

from ..model.codec import digest
from ..model.constraints import Each
from ..model.plan import Check, Plan, TablePlan
from ..sql.checks import SqlCheck, lower
from ..sql.context import VARIABLE, Target
from ..sql.dqx import dqx_rule
from ..sql.text_values import with_text_values
from ..sql.types import UNKNOWN, SqlType, parse_type, struct_of

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_RESOLVER = yaml.resolver.Resolver()


def _declared_row(table: TablePlan) -> SqlType:
    fields = ((column.path[0], parse_type(column.type or "")) for column in table.columns if len(column.path) == 1)
    return with_text_values(struct_of(fields), table)


def declared_target(plan: Plan) -> Target:
    """Return a target whose ``row_of`` gives the declared columns of each of a plan's tables."""
    tables = {table.key: table for table in (*plan.references, *plan.tables)}
    return Target(UNKNOWN, declared=True, row_of=functools.cache(lambda key: _declared_row(tables[key])))


Rule = tuple[SqlCheck, dict[str, Any] | None]


class _Rules:
    """Writes the rules of a plan's tables. A check that several tables have on an equal column is written once."""

    def __init__(self, plan: Plan) -> None:
        self._names = {table.key: table.table for table in (*plan.references, *plan.tables)}
        self._target = declared_target(plan)
        self._written: dict[tuple[Check, tuple[str, SqlType] | None], Rule] = {}

    def of(self, table: TablePlan) -> list[Rule]:
        target = replace(self._target, row=_declared_row(table))
        renames_variables = any(VARIABLE.fullmatch(name) for name, _ in target.row.fields)
        has_text_values = any(column.logical for column in table.columns)
        write = self._write if renames_variables or has_text_values else self._write_once
        return [write(check, target) for check in table.checks]

    def _write(self, check: Check, target: Target) -> Rule:
        rule = lower(check, target)
        return rule, dqx_rule(rule, target, self._names)

    def _write_once(self, check: Check, target: Target) -> Rule:
        if not isinstance(check.test, Each) or not check.test.path:
            return self._write(check, target)
        key = replace(check, name=""), target.row.field(check.test.path[0])
        rule, metadata = self._written.get(key) or self._written.setdefault(key, self._write(check, target))
        return replace(rule, check=check), metadata and {**metadata, "name": check.name}


def declared_rules(plan: Plan, table: TablePlan) -> list[Rule]:
    """Return each check, with its DQX rule if it needs and has one."""
    return _Rules(plan).of(table)


def checks_file(plan: Plan, table: TablePlan) -> str:
    return _file(plan, table, declared_rules(plan, table))


def _file(plan: Plan, table: TablePlan, rules: list[Rule]) -> str:
    notes = [f"DQX checks for {table.table}, from plan {plan.id}. Generated: change the shapes, not this file."]
    notes += [
        f"{rule.check.name}: {'holds by its type' if rule.proven else 'only the gate runs this table rule'}."
        for rule, metadata in rules
        if metadata is None
    ]
    notes += [f"Not checked: {e.constraint} of {e.source}. {e.reason}" for e in plan.unchecked if e.applies_to(table)]
    header = "".join(f"# {note if note.isprintable() else _printable(note)}\n" for note in notes)
    body = [metadata for _, metadata in rules if metadata]
    events = [
        yaml.StreamStartEvent(),
        yaml.DocumentStartEvent(),
        *_events(body),
        yaml.DocumentEndEvent(),
        yaml.StreamEndEvent(),
    ]
    return header + str(yaml.emit(events, Dumper=_Dumper, allow_unicode=True, width=1_000_000))


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _events(value: Any) -> Iterator[yaml.Event]:
    """Yield the YAML events of a value. ``yaml.dump`` takes twice as long, as it builds each scalar anew."""
    if isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True)
        for key, item in value.items():
            yield _scalar(key)
            yield from _events(item) if isinstance(item, dict | list) else (_scalar(item),)
        yield yaml.MappingEndEvent()
    elif isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, True)
        for item in value:
            yield from _events(item)
        yield yaml.SequenceEndEvent()
    else:
        yield _scalar(value)


def _scalar(value: str | float | None) -> yaml.Event:
    # A cache takes -0.0 for 0.0, as they are equal.
    return _scalar_event.__wrapped__(value) if isinstance(value, float) else _scalar_event(value)


@functools.lru_cache(maxsize=1024, typed=True)
def _scalar_event(value: str | float | None) -> yaml.Event:
    if isinstance(value, str):
        plain = _RESOLVER.resolve(yaml.ScalarNode, value, (True, False)) == _RESOLVER.DEFAULT_SCALAR_TAG  # type: ignore[no-untyped-call]
        return yaml.ScalarEvent(None, None, (plain, True), str(value))
    return yaml.ScalarEvent(None, None, (True, False), yaml.safe_dump(value).split("\n")[0])


def checks_files(plan: Plan) -> dict[str, str]:
    """Return each table's file, by the schema's name. A name that is not unique gets a suffix."""
    stems = [re.sub(r"[^A-Za-z0-9_-]", "_", table.schema)[:100] for table in plan.tables]
    uses = Counter(map(str.lower, stems))
    rules, files = _Rules(plan), {}
    for stem, table in zip(stems, plan.tables, strict=True):
        suffix = "" if uses[stem.lower()] == 1 else f".{digest(table.key)[:8]}"
        files[f"{stem}{suffix}.yml"] = _file(plan, table, rules.of(table))
    return files
