"""Tells which held slices are mended: all their rows have since passed, perhaps as slices of another size."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..model.codec import digest
from ..model.decision import Decision, HeldSlice, Place, Ruling
from ..model.slicing import Slice
from ..model.verdicts import Verdict

Span = tuple[str, str]


@dataclass(frozen=True)
class Pass:
    """The rows that one run found good in some tables."""

    checked_at: str
    tables: tuple[str, ...]
    """A short hash of each one's place."""
    verdict: Verdict
    """The worst among them."""
    spans: tuple[Span, ...] = ()
    """Spans of time, merged and in order."""
    values: tuple[str | None, ...] = ()
    """Partitions that are no times. None is the whole table."""


def _hash(place: Place) -> str:
    return digest(place)[:10]


def _merged(spans: Iterable[Span]) -> tuple[Span, ...]:
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return tuple(found)


def passes_in(decision: Decision) -> list[Pass]:
    """Return the partitions that have rows and are good in every segment, with no filter."""
    parts: dict[tuple[Place, Slice], list[Ruling]] = defaultdict(list)
    for ruling in decision.rulings:
        parts[ruling.place, ruling.slice.unsplit].append(ruling)
    good: dict[tuple[Place, Verdict], list[Slice]] = defaultdict(list)
    for (place, part), own in parts.items():
        if all(each.verdict.good and not each.selection for each in own) and not all(each.is_empty for each in own):
            has_warning = any(each.verdict is Verdict.WARNED for each in own)
            good[place, Verdict.WARNED if has_warning else Verdict.PASSED].append(part)
    tables: dict[Pass, list[str]] = defaultdict(list)
    for (place, verdict), slices in good.items():
        spans = _merged((each.period.start, each.period.end) for each in slices if each.period)
        values = tuple(each.partition for each in slices if not each.period)
        tables[Pass(decision.checked_at, (), verdict, spans, values)].append(_hash(place))
    return [replace(found, tables=tuple(own)) for found, own in tables.items()]


def with_mended(held: Sequence[HeldSlice], passes: Sequence[Pass]) -> list[HeldSlice]:
    """Return the slices, with ``mended_at`` set where later passes cover one."""
    hashes = {place: _hash(place) for place in {each.place for each in held}}
    by_table = {place: [each for each in passes if own in each.tables] for place, own in hashes.items()}
    return [_mended(each, by_table[each.place]) for each in held]


def _mended(held: HeldSlice, passes: Sequence[Pass]) -> HeldSlice:
    # That other rows pass does not show that missing ones have come.
    if held.mended_at or not held.at_fault or (held.is_empty and held.slice.segment):
        return held
    later = [each for each in passes if each.checked_at > held.checked_at and each.verdict.rank < held.verdict.rank]
    times, period = [], held.slice.period
    if not held.is_empty:
        times += [each.checked_at for each in later if None in each.values]
    if period is None:
        times += [each.checked_at for each in later if held.slice.partition in each.values]
    else:
        wanted = period.start, period.end
        found = [(span, each.checked_at) for each in later for span in _overlapping(each.spans, wanted)]
        if held.is_empty:
            found = [(span, at) for span, at in found if wanted[0] <= span[0] and span[1] <= wanted[1]]
        if any(start <= wanted[0] and wanted[1] <= end for start, end in _merged(span for span, _ in found)):
            times.append(max(at for _, at in found))
    return replace(held, mended_at=min(times)) if times else held


def _overlapping(spans: Sequence[Span], wanted: Span) -> Sequence[Span]:
    first = bisect_right(spans, wanted[0], key=lambda span: span[1])
    return [span for span in spans[first : bisect_right(spans, (wanted[1], ""))] if span[0] < wanted[1]]
