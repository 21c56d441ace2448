"""Reads RDF terms as IRIs, booleans, counts and the plan's constants."""

from __future__ import annotations

import re

from rdflib.term import Identifier, Literal, URIRef

from ....errors import InvalidShape, NotCheckable
from ....model.constraints import Kind, Term
from ....model.xsd import DATATYPES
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
