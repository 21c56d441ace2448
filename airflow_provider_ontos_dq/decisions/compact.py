"""The stored form of a decision, whose size grows with its slices and its findings, not with slices times tables."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from operator import attrgetter

from ..model.decision import Decision, Ruling
from ..model.slicing import WHOLE_TABLE, Slice

_ALL_BUT_SLICE = attrgetter(*(each.name for each in fields(Ruling) if each.name != "slice"))


@dataclass(frozen=True)
class _Alike:
    """Consecutive rulings that differ only in their slices, which are consecutive too."""

    ruling: Ruling
    first: int
    count: int


@dataclass(frozen=True)
class CompactDecision:
    rest: Decision
    """The decision without its rulings and its slices."""
    slices: tuple[Slice, ...]
    rulings: tuple[_Alike, ...]
    open_slices: tuple[int, ...]

    @classmethod
    def of(cls, decision: Decision) -> CompactDecision:
        positions: dict[Slice, int] = {}
        groups: list[list[Ruling]] = []
        expected = None
        for ruling in decision.rulings:
            position, kind = positions.setdefault(ruling.slice, len(positions)), _ALL_BUT_SLICE(ruling)
            if (position, kind) != expected:
                groups.append([])
            groups[-1].append(ruling)
            expected = position + 1, kind
        rulings = (_Alike(replace(own[0], slice=WHOLE_TABLE), positions[own[0].slice], len(own)) for own in groups)
        open_slices = tuple(positions.setdefault(each, len(positions)) for each in decision.slices)
        return cls(replace(decision, rulings=(), slices=()), tuple(positions), tuple(rulings), open_slices)

    def expanded(self) -> Decision:
        rulings = tuple(
            replace(alike.ruling, slice=each)
            for alike in self.rulings
            for each in self.slices[alike.first : alike.first + alike.count]
        )
        return replace(self.rest, rulings=rulings, slices=tuple(self.slices[at] for at in self.open_slices))
