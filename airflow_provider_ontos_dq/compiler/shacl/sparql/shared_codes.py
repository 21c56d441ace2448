"""Tells which concept a column means by a code that several concepts have, as those of two schemes often do."""

from __future__ import annotations

from collections.abc import Sequence

from rdflib.term import Identifier

from ....errors import NotCheckable
from ...focus import Focus
from ...references import References


class SharedCodes:
    """Resolves codes for the columns of one query."""

    def __init__(self, references: References) -> None:
        self._references = references
        self._listed: dict[Focus, set[str]] = {}

    def meant_by(self, column: Focus, concepts: Sequence[Identifier]) -> list[Identifier]:
        """Return the concepts without those whose code means another in this column.

        Raises `NotCheckable` if a code may mean one of them, or may mean some other concept.
        """
        if not self._references.concepts_alike:
            return list(concepts)
        if column not in self._listed:
            self._listed[column] = self._references.listed_for(column)
        kept, given = [], set(map(str, concepts))
        for concept in concepts:
            alike = self._references.concepts_alike.get(str(concept), {str(concept)})
            possible = alike & self._listed[column] or alike
            if str(concept) not in possible:
                continue
            if others := possible - given:
                raise NotCheckable(
                    f"<{concept}> and <{min(others)}> have the same {self._references.request.iri_match}, "
                    f"so column {column.label} may mean either. "
                    "Give its property one vocabulary, with dq:inScheme."
                )
            kept.append(concept)
        return kept
