"""Says what the gates did with a report's tables and slices, and what has become of those that they held back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..decisions.holdings import Slices
from ..judging.rulings import stands_in_the_way
from ..model.codec import StrEnum
from ..model.decision import Decision, Gate, HeldSlice, HeldState, Outcome, Ruling
from ..model.report import TableResult
from ..model.slicing import Slice

T = TypeVar("T")


class Standing(StrEnum):
    """Where some rows stand with a gate. Those that most need attention come first."""

    HELD = "held back"
    PARTLY_HELD = "partly held back"
    RELEASED = "released and waiting"
    DISMISSED = "dismissed"
    LET_THROUGH_ON_RELEASE = "released and let through"
    LET_THROUGH_LATER = "let through later"
    LET_THROUGH = "let through"
    SKIPPED = "not offered"

    @property
    def tone(self) -> str:
        """Its class in ``style.css``."""
        if self in (Standing.HELD, Standing.PARTLY_HELD):
            return "failed"
        if self in (Standing.RELEASED, Standing.LET_THROUGH_ON_RELEASE):
            return "warned"
        return "passed" if self.is_through else "neutral"

    @property
    def is_kept_out(self) -> bool:
        return not self.is_through and self is not Standing.SKIPPED

    @property
    def is_through(self) -> bool:
        return self in (Standing.LET_THROUGH, Standing.LET_THROUGH_LATER, Standing.LET_THROUGH_ON_RELEASE)


@dataclass(frozen=True)
class Remark:
    standing: Standing
    why: str
    is_with_others: bool = False
    """Nothing is wrong with the rows. They are held only because others are."""


def _remark_on(held: HeldSlice) -> Remark:
    """Return what is now true of a slice that a gate held back."""
    release = held.release.label if held.release else ""
    match held.state:
        case HeldState.OFFERED if release:
            return Remark(Standing.LET_THROUGH_ON_RELEASE, release)
        case HeldState.OFFERED:
            return Remark(Standing.LET_THROUGH_LATER, f"The run {held.claimed_by} has offered it.")
        case HeldState.RELEASED:
            return Remark(Standing.RELEASED, release)
        case HeldState.DISMISSED:
            return Remark(Standing.DISMISSED, release)
        case HeldState.MENDED:
            return Remark(Standing.HELD, "Its rows have passed since, but this gate has not offered them.")
    return Remark(Standing.HELD, held.why, not held.at_fault)


def by_remark(held: Sequence[tuple[HeldSlice, T]]) -> dict[tuple[str, Remark], list[tuple[HeldSlice, T]]]:
    """Group held slices by their table and by what is to be said of them: the bad ones first, from new to old."""
    found = defaultdict(list)
    for pair in sorted(held, key=lambda pair: (pair[0].at_fault, pair[0].slice.order), reverse=True):
        found[pair[0].table, _remark_on(pair[0])].append(pair)
    return dict(found)


def _remark(ruling: Ruling, since: Slices, is_marked: bool) -> Remark:
    if ruling.outcome is Outcome.HELD:
        if is_marked:
            return Remark(Standing.LET_THROUGH, "Its gate was marked successful.")
        held = since.find(ruling)
        return _remark_on(held) if held else Remark(Standing.HELD, ruling.why, not ruling.at_fault)
    standings = {Outcome.RELEASED: Standing.LET_THROUGH_ON_RELEASE, Outcome.SKIPPED: Standing.SKIPPED}
    return Remark(standings.get(ruling.outcome, Standing.LET_THROUGH), ruling.why)


def _together(remarks: Sequence[Remark]) -> Standing | None:
    found = {each.standing for each in remarks if not each.is_with_others}
    if Standing.RELEASED not in found:  # The rows that are held with released ones wait as those do.
        found |= {each.standing for each in remarks}
    if Standing.HELD in found and any(each.is_through for each in found):
        return Standing.PARTLY_HELD
    return next((each for each in Standing if each in found), None)


class Gates:
    """The decisions on one report, each with what has become of the slices that it held."""

    def __init__(
        self, decisions: Sequence[tuple[Decision, Sequence[HeldSlice]]] = (), marked: Collection[Gate] = ()
    ) -> None:
        self.decisions = [decision for decision, _ in decisions]
        self._remarks: dict[tuple[str, str, Slice], list[tuple[str, Remark]]] = defaultdict(list)
        for decision, held in decisions:
            since, gate = Slices(held), decision.gate.task_id if len(decisions) > 1 else ""
            for each in decision.rulings:
                self._remarks[each.contract, each.schema, each.slice].append(
                    (gate, _remark(each, since, decision.gate in marked))
                )

    @property
    def is_by_table(self) -> bool:
        return any(each.settings.per_table or each.settings.table for each in self.decisions)

    def _on(self, result: TableResult) -> Sequence[tuple[str, Remark]]:
        return self._remarks.get((result.contract, result.schema, result.slice), ())

    def standing(self, results: Iterable[TableResult]) -> Standing | None:
        """Return where some results stand as a whole, or None if no gate has decided on them."""
        return _together([remark for result in results for _, remark in self._on(result)])

    def grouped(
        self, members: Iterable[T], results_of: Callable[[T], Iterable[TableResult]]
    ) -> dict[Standing, list[T]]:
        """Return tables or partitions by where they stand, less those on which no gate has decided."""
        found: dict[Standing | None, list[T]] = defaultdict(list)
        for member in members:
            found[self.standing(results_of(member))].append(member)
        return {each: found[each] for each in Standing if each in found}

    def remarks(self, results: Iterable[TableResult]) -> list[tuple[Remark, list[str]]]:
        """Return each thing to be said of some results, with the tables, slices and gates of which it is true."""
        found: dict[Remark, list[str]] = defaultdict(list)
        for result in results:
            for gate, remark in self._on(result):
                if remark.why:
                    place = ", ".join(filter(None, (result.table, result.slice.label)))
                    found[remark].append(f"{place} (at {gate})" if gate else place)
        return sorted(found.items(), key=lambda item: (item[0].is_with_others, list(Standing).index(item[0].standing)))


def rulings_by_table(decisions: Iterable[Decision]) -> defaultdict[str, dict[Slice, Ruling]]:
    """Return the ruling on each slice of a report, by `TablePlan.key`. Where gates differ, one that holds it counts."""
    found: defaultdict[str, dict[Slice, Ruling]] = defaultdict(dict)
    rulings = (each for decision in decisions for each in decision.rulings)
    for ruling in sorted(rulings, key=lambda each: (stands_in_the_way(each), bool(each.why))):
        found[ruling.key][ruling.slice] = ruling
    return found


def first_hold(rulings: Mapping[Slice, Ruling]) -> Ruling | None:
    """Return a ruling that holds back one of a run's own slices, if there is one."""
    return next((each for each in rulings.values() if stands_in_the_way(each) and not each.rechecked), None)
