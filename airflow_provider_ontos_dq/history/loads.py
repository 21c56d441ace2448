"""Says what a gate's decision meant for its load, for the history and for alerts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..model.codec import encode
from ..model.decision import Decision, HeldSlice, Outcome, Release, TableSlice
from ..wording import listed

HELD_BACK = "the load is held back"


@dataclass(frozen=True)
class Load:
    """One gate's decision on a run."""

    decision: Decision
    later: tuple[HeldSlice, ...] = ()
    """The slices that it held, and that a person has since released or dismissed."""

    @classmethod
    def of(cls, decision: Decision, held: Iterable[HeldSlice]) -> Load:
        """Return the load of a decision. ``held`` has its gate's slices, also those that were offered or dismissed."""
        own = {(each.place, each.slice) for each in decision.held}
        found = (each for each in held if each.gate == decision.gate and (each.place, each.slice) in own)
        return cls(decision, tuple(each for each in found if each.release and each.release.at >= decision.at))

    @property
    def words(self) -> str:
        """Whether the load may run, and how if the data is bad. An old slice that stays held does not count."""
        decision = self.decision
        if decision.has_nothing_to_offer:
            return "another run has the load"
        if not decision.is_open:
            return HELD_BACK
        words = ["the load may run" + ("" if all(each.rechecked for each in decision.held) else " in part")]
        if any(each.outcome is Outcome.IGNORED for each in decision.rulings):
            words.append('under fail_on="never"')
        if releases := _releases(decision.let_through):
            told = [f"{listed(labels, 2, '; ')} was released by {each.who}: {each.reason}" for each, labels in releases]
            words.append(f"as {listed(told, 2, '; ')}")
        return ", ".join(words)

    @property
    def sentences(self) -> list[str]:
        """The words, and then each later release or dismissal."""
        return [self.words, *(f"{listed(labels, 2, '; ')}: {each.label}" for each, labels in _releases(self.later))]

    def to_json(self) -> dict[str, Any]:
        decision = self.decision
        return {
            "gate": encode(decision.gate),
            "at": decision.at,
            "open": decision.is_open,
            "load": self.words,
            "partitions": list(decision.partitions),
            "blocked": list(decision.blocked),
            "tables": list(decision.tables),
            "releases": [
                {"slices": labels, "who": each.who, "reason": each.reason, "at": each.at, "dismissed": each.dismiss}
                for each, labels in _releases([*decision.let_through, *self.later])
            ],
        }


def _releases(slices: Iterable[TableSlice]) -> list[tuple[Release, list[str]]]:
    """Return each release with the labels of its slices."""
    found: dict[Release, list[str]] = {}
    for each in slices:
        if each.release:
            found.setdefault(each.release, []).append(each.label)
    return list(found.items())
