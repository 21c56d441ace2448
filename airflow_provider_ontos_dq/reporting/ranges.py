"""Draws a check's measured values against their expected ranges, as inline SVG in the style of `charts`."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from ..judging.rollup import CheckInSlice
from ..model.measures import Expected
from ..model.report import CheckResult
from ..model.verdicts import Verdict
from .charts import dot
from .rows import segment_label
from .text import finding

_MOST_SEGMENTS = 6
_TOP, _BOTTOM = 8, 108


@dataclass(frozen=True)
class _Scale:
    low: float
    high: float

    @classmethod
    def of(cls, results: Sequence[tuple[CheckResult, Expected]]) -> _Scale:
        ends = [value for result, expected in results for value in (result.measured, expected.low, expected.high)]
        finite = [value for value in ends if value is not None and math.isfinite(value)] or [0]
        return cls(min(finite), max(finite))

    def share(self, value: float) -> float:
        """Return where a value lies, from 0 to 1."""
        return min(max((value - self.low) / (self.high - self.low), 0), 1) if self.high > self.low else 0.5


def _value(result: CheckResult) -> float | None:
    return None if result.measured is None or math.isnan(result.measured) else result.measured


def range_bar(result: CheckResult) -> Markup:
    """Draw one value on a line that has its expected range as a band."""
    if not (expected := result.expected):
        return Markup()
    scale, said = _Scale.of([(result, expected)]), finding(result, None)
    left, right = scale.share(expected.low) * 100, scale.share(expected.high) * 100
    band = Markup('<rect class="band" x="{:.1f}%" width="{:.1f}%" y="19" height="14"/>')
    text = Markup('<text x="{:.1f}%" y="{}" class="{}">{}</text>')
    parts = [Markup('<line class="rule" x2="100%" y1="26" y2="26"/>'), band.format(left, max(right - left, 0.5))]
    parts.append(text.format((left + right) / 2, 47, _anchor((left + right) / 2), f"expected {expected.label}"))
    if (value := _value(result)) is not None:
        at = scale.share(value) * 100
        parts += [dot(f"{at:.1f}%", 26, result.verdict, 1.2, said)]
        parts += [text.format(at, 12, f"value {_anchor(at)}", expected.unit.show(value))]
    svg = Markup('<div class="range"><svg height="52" role="img" aria-label="{}">{}</svg></div>')
    return svg.format(said, Markup().join(parts))


def _anchor(percent: float) -> str:
    if percent < 25:
        return "start"
    return "end" if percent > 75 else "middle"


def _series(outcomes: Sequence[CheckInSlice], most: int) -> Markup:
    """Draw slices from old to new. Where there are more than ``most``, the worst of each stretch stands for it."""
    size = math.ceil(len(outcomes) / most)
    stretches = (outcomes[start : start + size] for start in range(0, len(outcomes), size))
    drawn = [max(stretch, key=lambda each: each.result.verdict.rank) for stretch in stretches]
    pairs = [(each.result, each.result.expected) for each in drawn if each.result.expected]
    scale, width = _Scale.of(pairs), 100 / len(pairs)

    def y(value: float) -> float:
        return round(_BOTTOM - scale.share(value) * (_BOTTOM - _TOP), 1)

    band = Markup('<rect class="band" x="{:.2f}%" width="{:.2f}%" y="{}" height="{:.1f}"/>')
    bands, dots = [], []
    for index, (outcome, (result, expected)) in enumerate(zip(drawn, pairs, strict=True)):
        bands.append(band.format(index * width, width, y(expected.high), max(y(expected.low) - y(expected.high), 1)))
        if (value := _value(result)) is not None:
            is_small = result.verdict is Verdict.PASSED and len(pairs) > 60
            title = f"{outcome.slice.label}: {finding(result, None)}"
            dots.append(dot(f"{(index + 0.5) * width:.2f}%", y(value), result.verdict, 0.4 if is_small else 0.9, title))
    rule = Markup('<line class="rule" x2="100%" y1="{0}" y2="{0}"/><text x="-6" y="{0}" dy="4" class="end">{1}</text>')
    frame = [rule.format(y(value), pairs[0][1].unit.show(value)) for value in (scale.low, scale.high)]
    first, last = outcomes[0].slice.partition, outcomes[-1].slice.partition
    frame.append(Markup('<text y="128">{}</text><text x="100%" y="128" class="end">{}</text>').format(first, last))
    svg = Markup('<div class="chart values"><svg height="134" role="img" aria-label="{}">{}</svg></div>')
    return svg.format(f"Values and expected ranges from {first} to {last}", Markup().join([*frame, *bands, *dots]))


def range_charts(outcomes: Sequence[CheckInSlice], most_points: int) -> list[tuple[str, Markup]]:
    """Return a drawing for each segment with its label, the worst segments only. An unsplit table has one."""
    segments: dict[tuple[object, ...], list[CheckInSlice]] = defaultdict(list)
    for each in outcomes:
        segments[each.slice.segment].append(each)
    shown = sorted(segments.values(), key=lambda own: -max(each.result.verdict.rank for each in own))[:_MOST_SEGMENTS]
    return [
        (
            segment_label(own[0].slice),
            _series(own, max(most_points // len(shown), 10)) if len(own) > 1 else range_bar(own[0].result),
        )
        for own in shown
    ]
