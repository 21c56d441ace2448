"""Reads RDF terms as IRIs, booleans, counts, the plan's constants and the settings of a shape."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal

from rdflib.term import Identifier, Literal, URIRef

from ....errors import InvalidShape, NotCheckable
from ....model.constraints import Kind, Term
from ....model.plan import Dimension, Severity
from ....sql.datatypes import DATATYPES
from ....wording import local_name
from ...literals import parse_term
from .graph import short


def xsd_name(iri: str) -> str | None:
    """Return the local name of a supported XSD datatype, or None."""
    name = short(iri).removeprefix("xsd:")
    return name if name in DATATYPES and name != str(iri) else None


def term(node: Identifier) -> Term:
    """Return a literal as a constant of the plan."""
    if not isinstance(node, Literal):
        raise InvalidShape("the value must be a literal")
    if node.language:
        raise NotCheckable("a table has no language tags. Write the text without its tag")
    name = xsd_name(node.datatype) if node.datatype else "string"
    if name is None:
        raise NotCheckable(f"the datatype {short(node.datatype or '')} is not one of XSD's. Use one that is")
    xsd, text = DATATYPES[name], str(node)
    if xsd.kind is Kind.STRING or xsd.kind is None:
        return Term(xsd.kind or Kind.CODE, text)
    if not re.fullmatch(xsd.form, text):
        raise InvalidShape(f"{text!r} is not a valid xsd:{name}")
    try:
        return parse_term(xsd.kind, text)
    except NotCheckable as error:
        raise NotCheckable(f"{error}. Correct it") from error


def iri(value: Identifier) -> str:
    if not isinstance(value, URIRef):
        raise InvalidShape("the value must be an IRI")
    return str(value)


def boolean(value: Identifier) -> bool:
    if not isinstance(value, Literal) or value.language or (found := term(value)).kind is not Kind.BOOLEAN:
        raise InvalidShape("the value must be true or false, without quotes")
    return found.text == "true"


def natural(value: Identifier) -> int:
    """Return a count. One that no array or string can reach is cut to the largest INT."""
    found = term(value) if isinstance(value, Literal) and not value.language else None
    if found is None or found.kind is not Kind.NUMBER or not found.text.isdecimal():
        raise InvalidShape("the value must be a whole number from 0 up, without quotes")
    return min(int(found.text), 2**31 - 1)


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
