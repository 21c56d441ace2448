"""Lists the terms that a shape may use, and finds the one that a misspelt term was meant to be."""

from __future__ import annotations

import difflib
import functools
import re

from ....errors import NotCheckable
from ....wording import local_name
from .components import COMPANIONS, COMPONENTS, NO_CONSTRAINT, NOT_RUN
from .graph import PREFIXES
from .model import Omission

CHANGES_MEANING = {
    "sh:condition": "sh:condition belongs to inference rules, and cannot limit a shape. Use sh:targetWhere",
    "sh:filterShape": "sh:filterShape is no term of SHACL, and cannot limit a shape. Use sh:targetWhere",
    "sh:values": "sh:values computes the values with a node expression, which cannot run on a table. Use a column",
}
"""Terms that would change which rows or values a shape speaks of, so that none of its constraints can run."""

TARGETS = (
    "sh:targetClass",
    "sh:targetSubjectsOf",
    "sh:targetObjectsOf",
    "sh:targetNode",
    "sh:target",
    "sh:targetWhere",
)
_ANNOTATIONS = ("sh:deactivated", "sh:severity", "dq:dimension", "dq:tag", "dq:tolerance")
_DESCRIPTIVE = (
    "sh:path",
    "sh:message",
    "sh:name",
    "sh:description",
    "sh:order",
    "sh:group",
    "sh:defaultValue",
    "sh:declare",
    "sh:prefixes",
    "sh:agentInstruction",
    "sh:codeIdentifier",
    "sh:formalized",
    "sh:intent",
    "sh:unit",
)
_DESCRIBING_WORDS = ("label", "comment", "title", "example", "seealso")
_PLAINLY_ALIKE = 0.85
KNOWN = {*COMPONENTS, *NOT_RUN, *NO_CONSTRAINT, *CHANGES_MEANING, *COMPANIONS, *TARGETS, *_ANNOTATIONS, *_DESCRIPTIVE}
_MISTYPED_NAMESPACE = re.compile(r"https?://(www\.)?w3\.org/ns/shacl[#/]*")
_MISTYPED_OWN_NAMESPACE = re.compile(r"(urn:)?ontos[-_:]?dq[#/:]*", re.I)
# In a shape, another vocabulary's term of such a name has the wrong prefix. For an everyday word, its value tells.
_EVERYDAY_WORDS = ("class", "node", "property")
_DISTINCTIVE = {name.split(":")[1]: name for name in sorted(COMPONENTS) if name.split(":")[1] not in _EVERYDAY_WORDS}


class UnknownTerm(NotCheckable):
    """A shape uses a term that is probably misspelt."""

    def __init__(self, term: str, meant: str) -> None:
        self.meant, self.omission = meant, _omission(term, meant)
        if meant.startswith("dq:") and not term.startswith(("dq:", "sh:")):
            meant += f" (dq: is <{PREFIXES['dq']}>)"
        advice = f"; did you mean {meant}? If so, correct it" if meant else ". Correct it, or remove it"
        super().__init__(f"unknown term {term}{advice}")


def _omission(term: str, meant: str) -> Omission:
    """Take an unknown term for a constraint, unless it is plainly one that describes or annotates."""
    name = local_name(term).lower()
    if name in _DESCRIBING_WORDS:
        return Omission.NO_EFFECT
    if meant == "sh:path" or difflib.SequenceMatcher(None, name, local_name(meant).lower()).ratio() < _PLAINLY_ALIKE:
        return Omission.CONSTRAINT
    if meant in _DESCRIPTIVE:
        return Omission.NO_EFFECT
    return Omission.SETTING if meant in _ANNOTATIONS else Omission.CONSTRAINT


@functools.lru_cache(maxsize=4096)
def suggestion(term: str) -> str | None:
    """Return the known term closest to this one, or "" if none is close. None for a term of another vocabulary."""
    if namespace := _MISTYPED_NAMESPACE.match(term):
        return f"sh:{term[namespace.end() :]}"
    if not term.startswith("dq:") and (namespace := _MISTYPED_OWN_NAMESPACE.match(term)):
        return f"dq:{term[namespace.end() :]}"
    if not term.startswith(("sh:", "dq:")):
        return None
    if term == "sh:shape":
        return "sh:node"
    by_local = {name.split(":")[1].lower(): name for name in sorted(KNOWN)}
    close = difflib.get_close_matches(term[3:].lower(), by_local, n=1, cutoff=0.7)
    return by_local[close[0]] if close else ""


def target_meant(term: str, is_declared: bool) -> str | None:
    """Return the target, or other known term, that a term stands for. It may be misspelt, or have a wrong prefix."""
    if term in KNOWN:
        return term
    meant = suggestion(term)
    if meant is None and not is_declared and (name := f"sh:{local_name(term)}") in TARGETS[:3]:
        return name
    return meant


def refuse_misspelt(term: str, is_declared: bool, names_shape_or_class: bool) -> None:
    """Raise `UnknownTerm` unless the term is known, or is another vocabulary's own. The ontology may declare it so."""
    if term in KNOWN:
        return
    meant = target_meant(term, is_declared)
    if meant is None and not is_declared and not term.startswith(("owl:", "skos:")):
        name = local_name(term)
        meant = f"sh:{name}" if name in _EVERYDAY_WORDS and names_shape_or_class else _DISTINCTIVE.get(name)
    if meant is not None:
        raise UnknownTerm(term, meant)
