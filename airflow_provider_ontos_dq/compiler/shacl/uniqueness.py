"""Binds the constraints that no two rows share a key."""

from __future__ import annotations

import contextlib

from ...errors import NotCheckable
from ...model import constraints as c
from ..focus import Focus
from ..references import References
from .conformance import Placed
from .navigation import Navigator, NoColumn
from .read import rules as r
from .targets import Targeted


def unique_test(at: Placed, targeted: Targeted, references: References) -> tuple[list[Focus], c.Unique]:
    """Return the key's columns if it is of one property, and the test."""
    rule = at.parameter.rule
    assert isinstance(rule, r.Unique)
    key = _key(at, rule, at.focus, Navigator(references))
    if any(place.is_joined or place.is_row for places in key for place in places):
        raise NotCheckable(
            "Uniqueness of values in another table, or of rows, is not supported. Put it on their columns."
        )
    paths = [tuple(place.path for place in places) for places in key]
    selector = tuple((*targeted.focus.path, *path) for path in targeted.only_with)
    if targeted.only_if or (selector and selector not in paths):
        raise NotCheckable("Uniqueness among only the rows that meet a condition is not supported. Target a class.")
    order = sorted({part: index for index, part in enumerate(paths)}.values(), key=paths.__getitem__)
    elsewhere = set()
    for peer in _peers(at, rule, targeted, references):
        with contextlib.suppress(NoColumn):  # It has no values to share.
            other = _key(at, rule, peer, Navigator(references))
            parts = tuple(tuple(place.path for place in other[index]) for index in order)
            elsewhere.add(c.OtherKey(references.table_of(peer.row), parts))
    own = tuple(paths[index] for index in order)
    test = c.UniqueAcross(own, tuple(sorted(elsewhere, key=repr))) if elsewhere else c.Unique(own)
    return key[0] if len(key) == 1 else [], test


def _peers(at: Placed, rule: r.Unique, targeted: Targeted, references: References) -> list[Focus]:
    """Return the other rows and structs, in any table, among which the key must be unique too."""
    own, targets = at.focus, targeted.shape.targets
    classes = {rule.among_class} if rule.among_class else set()
    found: list[Focus] = []
    if rule.among_targets and own is targeted.focus:
        if targets.where:
            raise NotCheckable("Uniqueness among the rows of sh:targetWhere is not supported. Target a class.")
        classes.update(targets.classes)
        found += [holder for iri in targets.subjects_of for holder in references.holders_of(iri)]
    for iri in sorted(classes):
        found += references.rows_of(iri)
        found += [
            focus for row in references.rows for focus in row.walk()[1:] if focus.is_node and iri in focus.classes
        ]
    tables = references.in_environment([own.row, *(focus.row for focus in found)])
    return [
        focus
        for focus in found
        if focus.row in tables
        if focus.path != own.path or not (focus.is_same_table(own) or references.is_stored_with(focus.row, own.row))
    ]


def _key(at: Placed, rule: r.Unique, focus: Focus, navigator: Navigator) -> list[list[Focus]]:
    """Return the columns of each part of the key."""
    owners = navigator.places(focus, at.shape.path) if at.shape.path else [focus]
    if not owners:
        raise NoColumn(at.shape.path_text)
    key = []
    for iri in rule.properties:
        key.append([place for owner in owners for place in navigator.places(owner, r.path_of(iri))])
        if not key[-1]:
            raise NoColumn(f"<{iri}>")
    if len(key) > 1 and (len(owners) > 1 or owners[0].in_array):
        raise NotCheckable(
            "A key of several properties must occur once in a row, not in an array or several columns. "
            "Write a SQL rule in the contract."
        )
    return key or [owners]
