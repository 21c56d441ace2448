"""Parses Turtle, N-Triples, RDF/XML and JSON-LD to triples. Nothing is fetched, or expands without bound."""

from __future__ import annotations

import contextlib
import json
import logging
import re
import threading
import warnings
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from xml.parsers import expat
from xml.sax import SAXParseException

import rdflib
from rdflib.exceptions import ParserError
from rdflib.plugins.parsers.notation3 import BadSyntax
from rdflib.store import Store
from rdflib.term import Identifier

from ....errors import InputError
from ...documents import MAX_BYTES, MAX_SHAPES_BYTES, Document

MAX_ENTITY_LENGTH = 2000

Triple = tuple[Identifier, Identifier, Identifier]

# Relative IRIs must not depend on where the file lies, or the plan's id would.
_BASE = "file:///"
_XML = re.compile(r"\s*(<[?!]|<[\w.:-]+\s[^>]*xmlns)")
# Behind a comment or a code fence it is still meant as JSON, and the error should say so.
_JSON = re.compile(r'\s*((//|```).*\s*)?(\[\s*)?\{\s*["}]')
_ENTITY = re.compile(r"&([^#;&\s]+);")
_DECIMAL = rdflib.XSD.decimal
_SETTINGS = threading.Lock()


class _Sink(Store):
    """Takes a parser's triples, of any named graph, without indexing them."""

    context_aware = graph_aware = True

    def __init__(self) -> None:
        super().__init__()
        self.found: list[Triple] = []

    def add(self, triple: Any, context: Any, quoted: bool = False) -> None:
        subject, predicate, value = triple
        # rdflib rewrites Turtle's 0.0000004 as 4E-7, which is not a decimal.
        if getattr(value, "datatype", None) == _DECIMAL and re.fullmatch(r"-?[0-9](\.[0-9]+)?E-[0-9]{1,3}", value):
            value = rdflib.Literal(f"{Decimal(value):f}", datatype=_DECIMAL)
        self.found.append((subject, predicate, value))

    def add_graph(self, graph: Any) -> None:
        pass


@contextlib.contextmanager
def _literals_as_written() -> Iterator[None]:
    """Keep rdflib from rewriting literals, and from logging a traceback for each ill-typed one."""
    logger = logging.getLogger("rdflib.term")
    with _SETTINGS, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        before = rdflib.NORMALIZE_LITERALS, logger.disabled
        rdflib.NORMALIZE_LITERALS, logger.disabled = False, True
        try:
            yield
        finally:
            rdflib.NORMALIZE_LITERALS, logger.disabled = before


def syntax_of(text: str) -> tuple[str, str]:
    """Return the syntax's name in rdflib and in messages. The text decides, as ``.owl`` files come in all of them."""
    if _XML.match(text):
        return "xml", "RDF/XML"
    return ("json-ld", "JSON-LD") if _JSON.match(text) else ("turtle", "Turtle")


def parse_triples(document: Document) -> list[Triple]:
    text = document.text.removeprefix("\ufeff")
    if len(text) > MAX_SHAPES_BYTES:
        raise InputError(f"{document.name} is larger than the limit of {MAX_SHAPES_BYTES >> 20} MB. Split it.")
    syntax, label = syntax_of(text)
    sink = _Sink()
    try:
        if syntax == "xml":
            text = re.sub(
                r"\A\s*<\?xml[^>]*\?>", lambda found: "\n" * found[0].count("\n"), text
            )  # It is decoded already.
            _refuse_entity_tricks(text, document.name)
        elif syntax == "json-ld":
            _refuse_remote_contexts(json.loads(text), document.name)
        else:
            text = re.sub(r"\r(?!\n)", "\n", text)  # rdflib would let a comment run on past a lone CR.
        with _literals_as_written():
            rdflib.Graph(sink, bind_namespaces="none").parse(data=text + "\n", format=syntax, publicID=_BASE)
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{document.name} nests too deeply to be read. Give the inner shapes names.") from None
    except Exception as error:  # The parsers raise all kinds, down to IndexError for a cut-off file.
        line, problem = _locate(error, text)
        place = f"{document.name}, line {line}" if line else document.name
        raise InputError(f"{place}: not valid {label}: {problem}. Correct the file.") from error
    # A failed export would drop its shapes unnoticed.
    if not sink.found and not document.may_be_empty:
        raise InputError(f"{document.name} holds no {label} statements. Export it again, or leave it out.")
    return sink.found


def _locate(error: Exception, text: str) -> tuple[int | None, str]:
    last = text.rstrip().count("\n") + 1
    if isinstance(error, BadSyntax):
        # Its own line count runs ahead whenever the parser backtracks.
        at, why = vars(error)["_i"], vars(error)["_why"]
        if at < 0 and why == "unterminated URI reference":
            return error.lines + 1, why
        ahead = len(text[at:]) - len(text[at:].lstrip()) if "newline" not in why else 0
        return min(text.count("\n", 0, at + ahead) + 1, last) if at >= 0 else last, why
    if isinstance(error, json.JSONDecodeError):
        return error.lineno, error.msg
    if isinstance(error, expat.ExpatError):
        return error.lineno, expat.ErrorString(error.code)
    if isinstance(error, SAXParseException):
        return error.getLineNumber(), error.getMessage()
    if isinstance(error, IndexError | AssertionError):
        return last, "the text ends in the middle of a statement"
    if isinstance(error, ParserError) and (found := re.match(r".*?:(\d+):\d+: (.*)", str(error))):
        return int(found[1]), found[2]
    return None, str(error).rstrip(".!") or type(error).__name__


def _refuse_entity_tricks(text: str, name: str) -> None:
    """Refuse external and long XML entities. Editors such as Protégé abbreviate namespaces with short ones."""
    lengths: dict[str, int] = dict.fromkeys(("amp", "lt", "gt", "quot", "apos"), 1)
    too_long = MAX_ENTITY_LENGTH + 1

    def declared(entity: str, parameter: bool, value: str | None, *_: Any) -> None:
        if value is None or parameter:
            raise InputError(
                f"{name}: the XML entity {entity!r} is external or a parameter entity. Write out its text."
            )
        length = len(value) + sum(lengths.get(used, too_long) for used in _ENTITY.findall(value))
        lengths.setdefault(entity, length)
        if length > MAX_ENTITY_LENGTH:
            raise InputError(
                f"{name}: the XML entity {entity!r} expands past the limit of {MAX_ENTITY_LENGTH:,} characters, "
                "or uses one that is declared later. Write out its text."
            )

    def all_declared() -> None:
        if sum(lengths.get(used, 0) for used in _ENTITY.findall(text)) > MAX_BYTES:
            raise InputError(f"{name}: its XML entities expand past the limit of {MAX_BYTES >> 20} MB. Write them out.")

    parser = expat.ParserCreate()
    parser.EntityDeclHandler, parser.EndDoctypeDeclHandler = declared, all_declared
    parser.Parse(text, True)


def _refuse_remote_contexts(data: Any, name: str, in_context: bool = False) -> None:
    if isinstance(data, str) and in_context:
        raise InputError(f"{name}: the JSON-LD context {data} is not fetched. Paste its content into the file.")
    if isinstance(data, list):
        for item in data:
            _refuse_remote_contexts(item, name, in_context)
    elif isinstance(data, dict):
        for key, item in data.items():
            _refuse_remote_contexts(item, name, key in ("@context", "@import"))
