"""Says what is lost when a term of a shape cannot run. That decides whether the gate closes."""

from __future__ import annotations

import enum

from ....errors import InvalidShape, NotCheckable


class Omission(enum.Enum):
    CONSTRAINT = enum.auto()
    """Data could break it. It is listed as unchecked, with its shape's severity."""
    SETTING = enum.auto()
    """An annotation is wrong, so the checks run without it, which is never more lenient. It warns."""
    NO_EFFECT = enum.auto()
    """The term asks nothing of any data. The report notes it."""
    BEYOND_TABLES = enum.auto()
    """It is about what no table has, such as language tags. The report notes it."""


class BeyondTables(NotCheckable):
    """A constraint is about what no table has."""


class NoEffect(InvalidShape):
    """A term only modifies another one, which the shape lacks."""
