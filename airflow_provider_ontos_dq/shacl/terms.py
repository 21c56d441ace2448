"""RDF literals as the plan's constants."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

from rdflib.term import Identifier, Literal

from ..runner.constraints import Kind, Term
from ..runner.lexical import DATATYPES
from .graph import IllFormed, short

MAX_DIGITS = 400


class NotOnTables(ValueError):
    """Valid SHACL that a table cannot express."""


def xsd_name(iri: str) -> str | None:
    name = short(iri).removeprefix("xsd:")
    return name if name in DATATYPES and name != str(iri) else None


def term(node: Identifier) -> Term:
    if not isinstance(node, Literal):
        raise IllFormed("the value must be a literal")
    if node.language:
        raise NotOnTables("a table has no language tags")
    name = xsd_name(node.datatype) if node.datatype else "string"
    if name is None:
        raise NotOnTables(f"the datatype {short(node.datatype or '')} is not one of XSD's")
    xsd, text = DATATYPES[name], str(node)
    if xsd.kind is Kind.STRING or xsd.kind is None:
        return Term(xsd.kind or Kind.CODE, text)
    if not re.fullmatch(xsd.form, text):
        raise IllFormed(f"{text!r} is not a valid xsd:{name}")
    return parse_term(xsd.kind, text)


def parse_term(kind: Kind, text: str) -> Term:
    """From a valid lexical form."""
    if kind is Kind.NUMBER:
        number = Decimal(text) if len(text) <= MAX_DIGITS and not re.search("[Ee].{7}", text) else None
        if number is None or abs(number.adjusted()) > MAX_DIGITS:
            raise NotOnTables(f"a number has more digits than the limit of {MAX_DIGITS}")
        plain = f"{number:f}"
        return Term(kind, plain.rstrip("0").rstrip(".") if "." in plain else plain)
    if kind is Kind.BOOLEAN:
        return Term(kind, "true" if text in ("true", "1") else "false")
    try:
        if kind is Kind.DATE:
            return Term(kind, date.fromisoformat(text[:10]).isoformat())
        full = text if kind is Kind.DATETIME else f"1970-01-01T{text}"
        moment = datetime.fromisoformat(full.replace("T24:", "T00:"))
        moment += timedelta(days=kind is Kind.DATETIME and "T24:" in full)
        utc = moment.astimezone(timezone.utc) if moment.tzinfo else moment
        return Term(kind, utc.replace(tzinfo=None).isoformat(" "))
    except (ValueError, OverflowError):
        raise NotOnTables(f"{text} is outside the years 1 to 9999") from None
