"""Parses the text of a SPARQL query into `algebra`. The text is never executed."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

from rdflib import paths as rdf_paths
from rdflib.term import BNode, Identifier, Literal, URIRef, Variable

from ....errors import InvalidShape, NotCheckable
from . import algebra as a
from .graph import PREFIXES, RDF_TYPE, Graph
from .paths import read_path
from .rules import PropertyPath

MAX_QUERY_LENGTH = 20_000

_PATH = URIRef(PREFIXES["dq"] + "PATH")
_SUBCLASSES = rdf_paths.MulPath(URIRef(PREFIXES["rdfs"] + "subClassOf"), "*")
_TRUE = Literal(True)
_CONSTRUCTS = {
    "AggregateJoin": "GROUP BY or an aggregate",
    "Group": "GROUP BY or an aggregate",
    "Slice": "LIMIT or OFFSET",
    "Minus": "MINUS",
    "Graph": "GRAPH",
    "ServiceGraphPattern": "SERVICE",
    "values": "VALUES",
}
_CHAINS = {"ConditionalOrExpression": "||", "ConditionalAndExpression": "&&"}
_UNARY = {"UnaryNot": "!", "UnaryMinus": "-", "UnaryPlus": "+"}


def unsupported(construct: str) -> NotCheckable:
    """Return the error for a query that uses something outside the subset."""
    return NotCheckable(
        f"The query uses {construct}, which cannot run on a table. "
        "Write it without that, or as a SQL rule in the contract."
    )


def read_select(graph: Graph, node: Identifier, shape: Identifier | None = None) -> a.Select:
    """Return the query that is a node's ``sh:select``. ``$PATH`` is the path of ``shape``."""
    texts = graph.objects(node, "sh:select")
    if len(texts) != 1 or not isinstance(texts[0], Literal):
        raise InvalidShape("a SPARQL constraint must have one sh:select, which is a string")
    if len(texts[0]) > MAX_QUERY_LENGTH:
        raise NotCheckable(f"The query is longer than the limit of {MAX_QUERY_LENGTH:,} characters. Split it.")
    text, uses = re.subn(r"\$PATH\b", _PATH.n3(), texts[0])
    paths = graph.objects(shape, "sh:path") if shape and uses else ()
    if uses and not paths:
        raise InvalidShape("$PATH belongs in the query of a property shape")
    try:
        tree = _parse(text, tuple(_declared_prefixes(graph, node).items()))
        pattern = a.without_unused(_Converter(read_path(graph, paths[0]) if paths else ()).query(tree))
    except RecursionError:
        raise NotCheckable("The query nests too deeply. Split it.") from None
    for name in ("shapesGraph", "currentShape"):
        if Variable(name) in a.mentions(pattern):
            raise unsupported(f"${name}")
    return a.Select(pattern)


def _declared_prefixes(graph: Graph, node: Identifier) -> dict[str, str]:
    """Return the prefixes of ``sh:prefixes/owl:imports*/sh:declare``."""
    prefixes: dict[str, str] = {}
    owners = list(graph.objects(node, "sh:prefixes"))
    for owner in owners:
        owners += [imported for imported in graph.objects(owner, "owl:imports") if imported not in owners]
        for declaration in graph.objects(owner, "sh:declare"):
            said = itertools.product(
                graph.objects(declaration, "sh:prefix"), graph.objects(declaration, "sh:namespace")
            )
            for prefix, namespace in said:
                if prefixes.setdefault(str(prefix), str(namespace)) != str(namespace):
                    raise InvalidShape(f"sh:prefixes declares the prefix {prefix}: with two namespaces")
    return prefixes


@functools.lru_cache(maxsize=256)
def _parse(text: str, declared: tuple[tuple[str, str], ...]) -> Any:
    """Return rdflib's algebra. Its parser takes a third of a second to import, and most shapes have no query."""
    from rdflib.plugins.sparql import algebra, operators, parser
    from rdflib.plugins.sparql.parserutils import CompValue

    prefixes = {**PREFIXES, **dict(declared)}

    def prepared(node: Any) -> Any:
        if not isinstance(node, CompValue):
            return None
        if node.name == "Filter" and isinstance(operators.simplify(node.expr), Literal):
            raise unsupported("a constant as a FILTER")  # rdflib would drop FILTER (false).
        if node.name != "pname":
            return None
        # Left to itself, rdflib would guess some thirty prefixes, and forget one of two for the same namespace.
        if (prefix := node.prefix or "") not in prefixes:
            raise InvalidShape(f"the query uses the prefix {prefix}:, which neither it nor its sh:prefixes declares")
        return URIRef(prefixes[prefix] + re.sub(r"\\(.)", r"\1", node.localname or ""))

    try:
        tree = parser.parseQuery(text)
        prefixes |= {entry.prefix or "": str(entry.iri) for entry in tree[0] if entry.name == "PrefixDecl"}
        tree[1] = algebra.traverse(tree[1], visitPost=prepared)
        return algebra.translateQuery(tree).algebra
    except (InvalidShape, NotCheckable, RecursionError):
        raise
    except Exception as error:  # Beside pyparsing's errors, rdflib raises plain Exception.
        raise InvalidShape(f"the query is not valid SPARQL: {' '.join(str(error).split())}") from error


class _Converter:
    """Converts rdflib's algebra. The variables that a subquery does not project get new names."""

    def __init__(self, path: PropertyPath) -> None:
        self.path, self.numbers = path, itertools.count()
        self.subqueries: list[tuple[int, set[Variable]]] = []

    def query(self, tree: Any) -> a.Pattern:
        if tree.name != "SelectQuery":
            raise InvalidShape("sh:select must be a SELECT query")
        if tree.datasetClause:
            raise unsupported("FROM")
        if Variable("failure") in tree.PV:
            raise unsupported("?failure")
        return self.pattern(self._projection(tree.p).p)

    def _projection(self, node: Any) -> Any:
        while node.name in ("Distinct", "Reduced"):
            node = node.p
        if node.name != "Project":
            raise unsupported(_CONSTRUCTS.get(node.name, node.name))
        return node

    def pattern(self, node: Any) -> a.Pattern:
        name = node.name
        if name == "BGP":
            return a.join([self._path(self._term(s), p, self._term(o)) for s, p, o in node.triples])
        if name == "Join":
            return a.join([self.pattern(node.p1), self.pattern(node.p2)])
        if name == "Union":
            return a.Union((self.pattern(node.p1), self.pattern(node.p2)))
        if name == "Filter":
            return a.Filter(self.pattern(node.p), self.expression(node.expr))
        if name == "LeftJoin":
            return a.Optional(self.pattern(node.p1), self.pattern(node.p2), self.expression(node.expr))
        if name == "Extend":
            inner = self.pattern(node.p)
            if node.var == a.THIS:
                raise InvalidShape("a query may not assign to $this")
            return a.Bind(inner, Variable(self._term(node.var)), self.expression(node.expr))
        if name == "OrderBy":
            return self.pattern(node.p)
        if name == "ToMultiSet":
            return self._subquery(node.p)
        raise unsupported(_CONSTRUCTS.get(name, name))

    def _subquery(self, node: Any) -> a.Pattern:
        if isinstance(node, list):
            raise unsupported("VALUES")
        projection = self._projection(node)
        self.subqueries.append((next(self.numbers), set(projection.PV)))
        pattern = self.pattern(projection.p)
        self.subqueries.pop()
        if a.THIS not in projection.PV:
            raise unsupported("a subquery that does not select $this")
        return pattern

    def _term(self, term: Identifier) -> Identifier:
        if isinstance(term, BNode):
            return Variable(f"_:{term}")
        hidden_by = [number for number, selected in self.subqueries if term not in selected]
        return Variable(f"{term}#{hidden_by[-1]}") if isinstance(term, Variable) and hidden_by else term

    def _between(self, start: Identifier, steps: int, end: Identifier) -> Iterator[tuple[Identifier, Identifier]]:
        """Yield the two ends of each step of a sequence."""
        middle = [Variable(f"#{next(self.numbers)}") for _ in range(steps - 1)]
        return itertools.pairwise([start, *middle, end])

    def _path(self, start: Identifier, path: Any, end: Identifier) -> a.Pattern:
        if path == _PATH:
            return a.Union(tuple(self._steps(start, steps, end) for steps in self.path))
        if isinstance(path, URIRef):
            return a.Triple(start, str(path), end)
        if isinstance(path, rdf_paths.InvPath):
            return self._path(end, path.arg, start)
        if isinstance(path, rdf_paths.AlternativePath):
            return a.Union(tuple(self._path(start, part, end) for part in path.args))
        if isinstance(path, rdf_paths.SequencePath):
            parts = list(path.args)
            if parts == [URIRef(RDF_TYPE), _SUBCLASSES] and isinstance(end, URIRef):
                return a.IsA(start, str(end))
            ends = self._between(start, len(parts), end)
            return a.join([self._path(s, part, o) for part, (s, o) in zip(parts, ends, strict=True)])
        if isinstance(path, rdf_paths.MulPath):
            if path.mod == "?":
                return a.Union((a.Same(start, end), self._path(start, path.path, end)))
            if isinstance(path.path, URIRef) and path.path != _PATH:
                return a.Triple(start, str(path.path), end, path.mod)
            raise unsupported("a repeated path")
        raise unsupported("a variable as a predicate" if isinstance(path, Variable) else "a negated path")

    def _steps(self, start: Identifier, steps: tuple[tuple[str, bool], ...], end: Identifier) -> a.Pattern:
        if not steps:
            return a.Same(start, end)
        pairs = zip(steps, self._between(start, len(steps), end), strict=True)
        return a.join([a.Triple(o, iri, s) if inverse else a.Triple(s, iri, o) for (iri, inverse), (s, o) in pairs])

    def expression(self, node: Any) -> a.Expression:
        if isinstance(node, Identifier):
            return self._term(node)
        name = node.name
        if name == "TrueFilter":
            return _TRUE
        if name in _CHAINS:
            return self._call(_CHAINS[name], [node.expr, *node.other])
        if name in _UNARY:
            return self._call(_UNARY[name], [node.expr])
        if name == "RelationalExpression":
            return self._call(node.op, [node.expr, *_listed(node.other, is_list=node.op.endswith("IN"))])
        if name in ("AdditiveExpression", "MultiplicativeExpression"):
            terms = zip(node.op, map(self.expression, node.other), strict=True)
            return functools.reduce(
                lambda left, term: a.Call(term[0], (left, term[1])), terms, self.expression(node.expr)
            )
        if name in ("Builtin_EXISTS", "Builtin_NOTEXISTS"):
            exists = self.pattern(node.graph)
            return exists if name == "Builtin_EXISTS" else a.Call("!", (exists,))
        if name == "Function":
            return self._call(f"the function <{node.iri}>", _listed(node.expr, is_list=True))
        arguments = [item for key, value in node.items() if key != "_vars" for item in _listed(value, name in _LISTS)]
        return self._call(name.removeprefix("Builtin_").upper(), arguments)

    def _call(self, name: str, arguments: list[Any]) -> a.Call:
        return a.Call(name, tuple(map(self.expression, arguments)))


_LISTS = ("Builtin_COALESCE", "Builtin_CONCAT")


def _listed(value: Any, is_list: bool) -> list[Any]:
    """Return an argument, or the members of a list of arguments. rdflib writes an empty list as ``rdf:nil``."""
    if value is None or (is_list and isinstance(value, URIRef)):
        return []
    return list(value) if is_list else [value]
