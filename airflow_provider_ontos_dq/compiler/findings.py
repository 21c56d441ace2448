"""One table's checks as they are found: equal ones become one, and each gets a name that depends on content alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from ..runner.codec import digest, encode
from ..runner.plan import Check, Severity, Source, Unchecked


def _source_order(source: Source) -> tuple[bool | str, ...]:
    """Shapes first: their name and message serve a check that a contract states too."""
    return (source.pointer is not None, source.id, source.text, source.class_iri or "", source.property_iri or "")


class Findings:
    def __init__(self, contract: str, schema: str) -> None:
        self.contract, self.schema = contract, schema
        self._checks: dict[Hashable, list[tuple[Check, str]]] = {}
        self._unchecked: set[Unchecked] = set()

    def add(self, check: Check, stem: str) -> None:
        """``stem`` is what the check is about: its columns, or nothing."""
        same = (repr(check.test), check.severity, check.tolerance, check.thresholds, check.percent)
        self._checks.setdefault(same, []).append((check, stem))

    def unchecked(
        self, constraint: str, source: str, reason: str, property_iri: str | None = None, pointer: str | None = None
    ) -> None:
        self._unchecked.add(Unchecked(constraint, source, reason, self.contract, self.schema, property_iri, pointer))

    @property
    def not_checked(self) -> list[Unchecked]:
        return sorted(self._unchecked, key=repr)

    def checks(self) -> tuple[Check, ...]:
        merged = [self._merged(equal) for equal in self._checks.values()]
        uses = Counter(check.name.lower() for check in merged)
        named = [check if uses[check.name.lower()] == 1 else _with_suffix(check) for check in merged]
        return tuple(sorted(named, key=lambda check: check.name))

    def _merged(self, equal: list[tuple[Check, str]]) -> Check:
        if len(equal) > 1:
            equal = sorted(equal, key=lambda pair: (*map(_source_order, pair[0].sources), repr(pair)))
        first, stem = equal[0]
        word = first.constraint.split(":")[-1]
        name = ".".join(filter(None, (self.schema, stem, "unique" if word.startswith("uniqueValue") else word)))
        return replace(
            first,
            name=name,
            tags=tuple(sorted({tag for check, _ in equal for tag in check.tags})),
            sources=tuple(sorted({source for check, _ in equal for source in check.sources}, key=_source_order)),
        )


def _with_suffix(check: Check) -> Check:
    severity = None if check.severity is Severity.ERROR else check.severity
    content = encode([check.test, severity, check.tolerance, check.thresholds, check.percent])
    return replace(check, name=f"{check.name}.{digest(content)[:8]}")
