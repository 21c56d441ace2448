"""Holds a rule as Ontos stores it, and tells the copies that its form makes from the rules that people meant."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from ...compiler.odcs.read.model import Property, Schema
from . import forms as forms

Rule = dict[str, Any]

_IDENTITY = ("type", "name", "rule", "query", "description", "implementation")


@dataclass(frozen=True, eq=False)
class StoredRule:
    """A rule, with the table and the column that it is filed under."""

    rule: Rule
    schema: Schema | None = None
    """None when Ontos does not say where the rule is."""
    prop: Property | None = None
    obstacle: str = ""
    """Why it cannot be checked, if that is known before it is read."""

    @property
    def owner(self) -> Rule:
        """The mapping whose ``quality`` holds the rule."""
        assert self.schema
        return editable(self.prop or self.schema)

    @property
    def text(self) -> str:
        """The profiler leaves ``rule`` empty for most DQX functions, and puts the function in ``name``."""
        return str(self.rule.get("rule") or self.rule.get("name") or "").strip()

    @property
    def title(self) -> str:
        return str(self.rule.get("name") or self.rule.get("id") or self.text)[:100]


def rule_stem(prop: Property | None, title: str) -> str:
    """Return a rule's column and title, as they stand in the name by which an override waives it."""
    return ".".join(filter(None, (prop.column if prop else "", re.sub(r"\W+", "_", title).strip("_")[:100])))


def editable(element: Schema | Property) -> Rule:
    """Return the mapping that a schema or a property was read from."""
    return cast(Rule, element.raw)


def _is_copy(copy: Mapping[str, Any], original: Mapping[str, Any]) -> bool:
    """Saving a rule in Ontos's form drops its thresholds, so a copy may lack them."""
    if not copy.get("name") and not copy.get("rule"):
        return False  # An import has left too little of the rule to tell it from others.
    limits = forms.odcs_thresholds(copy)
    return all(copy.get(key) == original.get(key) for key in _IDENTITY) and limits in (
        {},
        forms.odcs_thresholds(original),
    )


def without_copies(rules: Sequence[StoredRule]) -> list[StoredRule]:
    """Leave out the copies that Ontos made of a rule. A copy whose severity was edited goes back to the column."""
    kept = [placed for placed in rules if placed.prop]
    for placed in sorted((each for each in rules if not each.prop), key=lambda p: not forms.odcs_thresholds(p.rule)):
        twins = [
            each for each in kept if (each.prop or each.schema is placed.schema) and _is_copy(placed.rule, each.rule)
        ]
        if not twins:
            kept.append(placed)
        elif all(twin.rule.get("severity") != placed.rule.get("severity") for twin in twins):
            kept.append(replace(twins[0], rule={**twins[0].rule, "severity": placed.rule.get("severity")}))
    return kept


def replaces(new: StoredRule, old: StoredRule) -> bool:
    """Editing a column's rule in Ontos adds the edited rule, and leaves the old one on the column."""
    same = [bool(old.rule.get(key)) and old.rule[key] == new.rule.get(key) for key in ("name", "description")]
    if old.schema is None:
        return all(same)
    return any(same) and new.prop is not None and new.prop is old.prop
