"""Reads the annotations that set how a shape's failures are treated."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal

from rdflib.term import Identifier, Literal

from ....errors import InvalidShape
from ....model.plan import Dimension, Severity
from ....model.wording import local_name
from .graph import short
from .terms import boolean, iri

_SEVERITIES = {"sh:Warning": Severity.WARNING, **dict.fromkeys(("sh:Info", "sh:Debug", "sh:Trace"), Severity.INFO)}


def _severity(value: Identifier) -> Severity:
    name = short(iri(value))
    if name.startswith("sh:") and name not in (*_SEVERITIES, "sh:Violation"):
        raise InvalidShape("the severity must be sh:Violation, sh:Warning or sh:Info; it counts as sh:Violation")
    return _SEVERITIES.get(name, Severity.ERROR)


def _dimension(value: Identifier) -> Dimension:
    try:
        return Dimension(local_name(value).lower())
    except ValueError:
        raise InvalidShape(f"the dimension must be one of {', '.join(Dimension)}") from None


def _tolerance(value: Identifier) -> str:
    numeral = isinstance(value, Literal) and re.fullmatch(
        r"\+?([0-9]{1,3}([.][0-9]*)?|[.][0-9]+)([Ee][+-]?[0-9]{1,2})?", value
    )
    if not numeral or Decimal(value) > 100:
        raise InvalidShape("the tolerance must be a number from 0 to 100; no row may fail until it is")
    return f"{Decimal(value).normalize():f}"


SETTINGS: dict[str, Callable[[Identifier], object]] = {
    "sh:deactivated": boolean,
    "sh:severity": _severity,
    "dq:dimension": _dimension,
    "dq:tolerance": _tolerance,
}
"""The reader of each annotation. Its local name is that of the field of `Shape` that it sets."""
