"""Reads a shape's targets."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict

from rdflib.term import BNode, Identifier, URIRef

from ....errors import InvalidShape, NotCheckable
from ....model.wording import local_name
from .algebra import required_classes
from .components import Reading, shape_ref
from .graph import Graph
from .model import CustomTarget, Targets
from .sparql import read_select
from .spelling import target_meant

BY_IRI = ("sh:targetClass", "sh:targetSubjectsOf", "sh:targetObjectsOf")

_RDF_TYPE = re.compile(r"\brdf:type\b|22-rdf-syntax-ns#type\b")


def read_targets(reading: Reading, node: Identifier, *, is_shape: bool, is_class: bool) -> Targets:
    """Return a shape's targets. A misspelt or ill-formed one reaches the table it meant, where it is then reported."""
    graph = reading.graph
    meant: dict[str | None, list[Identifier]] = defaultdict(list)
    for term, values in graph.facts.get(node, {}).items():
        meant[target_meant(term, is_declared=not is_shape or URIRef(term) in graph.facts)] += values
    if is_shape and is_class:
        meant["sh:targetClass"].append(node)
    classes, subjects, objects = (
        tuple(sorted({found for value in meant[name] for found in _iris(graph, value)})) for name in BY_IRI
    )
    where, custom = [], [_custom(graph, value) for value in meant["sh:target"]]
    for value in graph.distinct(meant["sh:targetWhere"]):
        try:
            where.append(shape_ref(reading, value))
        except InvalidShape:  # Most often a class, written in place of a shape.
            custom.append(CustomTarget(words=frozenset({local_name(value)})))
    for value in meant["sh:targetNode"]:
        named = CustomTarget(words=frozenset({local_name(value)} if isinstance(value, URIRef) else ()))
        custom.append(_custom(graph, value) if isinstance(value, BNode) else named)
    return Targets(classes, subjects, objects, tuple(where), tuple(custom))


def _iris(graph: Graph, target: Identifier) -> list[str]:
    """Return a target's IRI or, failing that, the members of its list or of its ``owl:unionOf``."""
    if not isinstance(target, BNode):
        return [str(target)]
    with contextlib.suppress(InvalidShape):
        heads = graph.objects(target, "owl:unionOf") or [target]
        return [str(item) for head in heads for item in graph.items(head) if isinstance(item, URIRef)]
    return []


def _custom(graph: Graph, target: Identifier) -> CustomTarget:
    with contextlib.suppress(InvalidShape, NotCheckable):
        if classes := required_classes(read_select(graph, target).pattern):
            return CustomTarget(classes=frozenset(classes))
    said = (part for name, parts in graph.facts.get(target, {}).items() if name != "rdf:type" for part in parts)
    texts = (graph.text(part) if isinstance(part, BNode) else part for part in said)
    words = (word for text in texts for word in re.findall(r"[:#/]([\w-]+)", _RDF_TYPE.sub("", text)))
    return CustomTarget(words=frozenset(words))
