"""Finds the ``owl:imports`` that are not among the given documents. Nothing is downloaded."""

from __future__ import annotations

import re
from collections import defaultdict

from .graph import Graph, short

# Vocabularies that hold no shapes for a user's classes, so nothing is lost when they are not given.
_STANDARD = re.compile(r"https?://(www\.w3\.org|purl\.org/dc|xmlns\.com|datashapes\.org/dash)\b")


def missing_imports(graph: Graph) -> dict[str, tuple[str, ...]]:
    """Return, for each document, what it imports directly or indirectly and was not given.

    A document also gets what its importers lack, since a file that only gathers others has no shape to report that.
    """
    named = [(node, node) for node, kind in graph.pairs("rdf:type") if short(kind) == "owl:Ontology"]
    homes = {str(name).rstrip("/#"): graph.origins[node] for node, name in (*named, *graph.pairs("owl:versionIRI"))}
    imports = defaultdict(set)
    for node, imported in graph.pairs("owl:imports"):
        if not _STANDARD.match(imported):
            for document in graph.origins[node]:
                imports[document].add(str(imported))
    missing: dict[str, set[str]] = defaultdict(set)
    for document in imports:
        seen: set[str] = set()
        waiting = [document]
        while waiting:
            new = imports.get(waiting.pop(), set()) - seen
            seen |= new
            waiting += [home for name in new for home in homes.get(name.rstrip("/#"), ())]
        absent = {name for name in seen if name.rstrip("/#") not in homes}
        for each in (document, *(home for name in seen for home in homes.get(name.rstrip("/#"), ()))):
            missing[each] |= absent
    return {document: tuple(sorted(names)) for document, names in missing.items()}
