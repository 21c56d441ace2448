"""Draws series of runs, and measured values against their expected ranges, as inline SVG.

Positions are percentages, so a chart fills any width and its text keeps its size.
Colours come from the classes in ``style.css``. A verdict also has a shape, so that colour is never the only sign.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from markupsafe import Markup

from ..history.series import Point
from ..judging.rollup import CheckInSlice
from ..model.measures import Expected
from ..model.report import CheckResult
from ..model.verdicts import Verdict
from ..wording import counted
from .rows import segment_label
from .text import finding

MOST_POINTS = 400
_CROWDED = 60
_SHAPES = {
    Verdict.PASSED: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    Verdict.WARNED: "M0-5.5L5.5 4H-5.5Z",
    Verdict.FAILED: "M-4.5-4.5h9v9h-9Z",
    Verdict.BROKEN: "M0-6L6 0L0 6L-6 0Z",
}
_TOP, _BOTTOM = 26, 126
_MOST_SEGMENTS = 6
_RANGE_TOP, _RANGE_BOTTOM = 22, 122


def mark(verdict: Verdict, replaced: bool = False) -> Markup:
    """Return the shape of a verdict's points, for a legend."""
    shape = Markup('<svg class="mark" viewBox="-7 -7 14 14" aria-hidden="true"><path class="dot {}" d="{}"/></svg>')
    return shape.format(f"{verdict} hollow" if replaced else verdict, _SHAPES[verdict])


def dot(x: str, y: float, verdict: Verdict, scale: float, title: str, *, replaced: bool = False) -> Markup:
    """Return a point in the shape of its verdict. That of a replaced attempt is hollow."""
    svg = Markup('<svg x="{}" y="{}"><path class="dot {}" transform="scale({})" d="{}"><title>{}</title></path></svg>')
    return svg.format(x, y, f"{verdict} hollow" if replaced else verdict, scale, _SHAPES[verdict], title)


def _describe(point: Point) -> str:
    notes = [
        f"{point.entry.time:%Y-%m-%d %H:%M} UTC, {point.entry.extent}: {point.verdict}",
        "replaced by a later attempt" if point.replaced else "",
        f"score {point.score:g}%",
        counted(point.violations, "violation"),
        "plan changed" if point.plan_changed else "",
        f"{len(point.newly_failing)} newly failing" if point.newly_failing else "",
        f"{len(point.recovered)} recovered" if point.recovered else "",
    ]
    return ", ".join(filter(None, notes))


def _x(index: float, count: int) -> str:
    return f"{(index + 0.5) / count * 100:.2f}%"


def _lowest(points: Sequence[Point]) -> int:
    """Return where the score's axis starts. Scores crowd near 100, where an axis from 0 would show a flat line."""
    least = min(point.score for point in points)
    return next(floor for floor in (98, 90, 80, 50, 0) if floor <= least)


def _line(points: Sequence[Point], top: int, bottom: int, scale: float) -> list[Markup]:
    lowest = _lowest(points)
    spots = [
        (_x(index, len(points)), round(bottom - (point.score - lowest) / (100 - lowest) * (bottom - top), 1))
        for index, point in enumerate(points)
    ]
    segment = Markup('<line class="line" x1="{}" y1="{}" x2="{}" y2="{}"/>')
    return [
        *(segment.format(*start, *end) for start, end in pairwise(spots)),
        *(
            dot(*spot, point.verdict, scale, _describe(point), replaced=point.replaced)
            for spot, point in zip(spots, points, strict=True)
        ),
    ]


def _frame(points: Sequence[Point], ticks: Sequence[str], label: str, body: Sequence[Markup]) -> Markup:
    rule = Markup('<line class="rule" x2="100%" y1="{0}" y2="{0}"/><text x="-6" y="{0}" dy="4" class="end">{1}</text>')
    step = (_BOTTOM - _TOP) // (len(ticks) - 1)
    parts = [rule.format(_BOTTOM - index * step, tick) for index, tick in enumerate(ticks)]
    change = Markup('<line class="plan" x1="{0}" x2="{0}" y1="2" y2="{1}"><title>The plan changed</title></line>')
    parts += [change.format(_x(i - 0.5, len(points)), _BOTTOM) for i, point in enumerate(points) if point.plan_changed]
    ends = (f"{point.entry.time:%Y-%m-%d %H:%M}" for point in (points[0], points[-1]))
    parts.append(Markup('<text y="148">{}</text><text x="100%" y="148" class="end">{}</text>').format(*ends))
    svg = Markup('<div class="chart"><svg height="154" role="img" aria-label="{}">{}</svg></div>')
    return svg.format(label, Markup().join([*parts, *body]))


def score_chart(points: Sequence[Point]) -> Markup:
    """Draw the score of each run, evenly spaced, and mark changes of plan, new failures and recoveries."""
    if not (points := points[-MOST_POINTS:]):
        return Markup()
    body = _line(points, _TOP, _BOTTOM, 0.6 if len(points) > _CROWDED else 1)
    sign = Markup('<text class="sign {}" x="{}" y="{}">{}<title>{}</title></text>')
    for index, point in enumerate(points):
        x = _x(index, len(points))
        if point.newly_failing:
            body.append(sign.format("failed", x, 17, "▼", _describe(point)))
        if point.recovered:
            body.append(sign.format("passed", x, 7 if point.newly_failing else 17, "△", _describe(point)))
    lowest = _lowest(points)
    label = f"Score of {counted(len(points), 'run')}, from {points[0].score:g}% to {points[-1].score:g}%"
    return _frame(points, [f"{lowest}%", f"{(lowest + 100) / 2:g}%", "100%"], label, body)


def _short(number: int) -> str:
    size, unit = next(pair for pair in ((10**9, "B"), (10**6, "M"), (1000, "k"), (1, "")) if number >= pair[0])
    return f"{number / size:.3g}{unit}"


def violations_chart(points: Sequence[Point]) -> Markup:
    """Draw a bar for each run. A broken run has a question mark, as its count is not known."""
    if not (points := points[-MOST_POINTS:]):
        return Markup()
    most = max(point.violations for point in points)
    top = next(step * 10**power for power in range(30) for step in (2, 4, 6, 10) if step * 10**power >= most)
    bar = Markup('<rect class="bar" x="{:.2f}%" width="{:.2f}%" y="{:.1f}" height="{:.1f}"><title>{}</title></rect>')
    unknown = Markup('<text class="sign broken" x="{}" y="{:.1f}">?<title>{}</title></text>')
    width, body = min(70 / len(points), 6), []
    for index, point in enumerate(points):
        height = max(point.violations / top * (_BOTTOM - _TOP), 2) if point.violations else 0
        left = (index + 0.5) / len(points) * 100 - width / 2
        body.append(bar.format(left, width, _BOTTOM - height, height, _describe(point)))
        if point.verdict is Verdict.BROKEN:
            body.append(unknown.format(_x(index, len(points)), _BOTTOM - height - 4, _describe(point)))
    label = f"Violations in {counted(len(points), 'run')}: at most {most:,}, and {points[-1].violations:,} in the last"
    return _frame(points, ["0", _short(top // 2), _short(top)], label, body)


def sparkline(points: Sequence[Point], last: int = 20) -> Markup:
    """Draw the newest scores, small enough for a table's cell."""
    if not (points := points[-last:]):
        return Markup()
    label = f"Last {counted(len(points), 'run')}: {', '.join(point.verdict for point in points)}"
    svg = Markup('<svg class="spark" width="{}" height="32" role="img" aria-label="{}">{}</svg>')
    return svg.format(min(24 * len(points), 180), label, Markup().join(_line(points, 5, 27, 0.7)))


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
    anchor = _anchor((left + right) / 2)  # Only from an end or the very middle does a long label fit a narrow screen.
    parts.append(text.format({"start": 0, "middle": 50, "end": 100}[anchor], 47, anchor, f"expected {expected.label}"))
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


def _less_typical(result: CheckResult, expected: Expected) -> tuple[CheckResult, Expected]:
    typical = expected.typical or 0
    measured = None if result.measured is None else result.measured - typical
    return replace(result, measured=measured), replace(
        expected, low=expected.low - typical, high=expected.high - typical
    )


def _series(outcomes: Sequence[CheckInSlice], most: int, as_difference: bool) -> Markup:
    """Draw slices from old to new. Where there are more than ``most``, the worst of each stretch stands for it."""
    size = math.ceil(len(outcomes) / most)
    stretches = (outcomes[start : start + size] for start in range(0, len(outcomes), size))
    drawn = [max(stretch, key=lambda each: each.result.verdict.rank) for stretch in stretches]
    pairs = [(each.result, each.result.expected) for each in drawn if each.result.expected]
    if as_difference:
        pairs = [_less_typical(*pair) for pair in pairs]
    scale, width = _Scale.of(pairs), 100 / len(pairs)

    def y(value: float) -> float:
        return round(_RANGE_BOTTOM - scale.share(value) * (_RANGE_BOTTOM - _RANGE_TOP), 1)

    band = Markup('<rect class="band" x="{:.2f}%" width="{:.2f}%" y="{}" height="{:.1f}"/>')
    bands, dots = [], []
    for index, (outcome, (result, expected)) in enumerate(zip(drawn, pairs, strict=True)):
        bands.append(band.format(index * width, width, y(expected.high), max(y(expected.low) - y(expected.high), 1)))
        if (value := _value(result)) is not None:
            is_small = result.verdict is Verdict.PASSED and len(pairs) > 60
            title = f"{outcome.slice.label}: {finding(outcome.result, None)}"
            dots.append(dot(f"{(index + 0.5) * width:.2f}%", y(value), result.verdict, 0.4 if is_small else 0.9, title))
    # A label stands above or below its line, since one such as "2 d 12 h 30 min" fits in no margin.
    rule = Markup('<line class="rule" x2="100%" y1="{0}" y2="{0}"/><text y="{0}" dy="{1}">{2}</text>')
    ticks = {scale.low: 17, scale.high: -9}
    frame = [rule.format(y(value), shift, pairs[0][1].unit.show(value)) for value, shift in ticks.items()]
    first, last = outcomes[0].slice.partition, outcomes[-1].slice.partition
    label = f"{'Differences from the source' if as_difference else 'Values'} and expected ranges from {first} to {last}"
    svg = Markup('<div class="chart values"><svg height="142" role="img" aria-label="{}">{}</svg>{}</div>')
    ends = Markup('<p class="ends"><span>{}</span><span>{}</span></p>').format(first, last)
    return svg.format(label, Markup().join([*frame, *bands, *dots]), ends)


def range_charts(outcomes: Sequence[CheckInSlice], most_points: int, as_difference: bool) -> list[tuple[str, Markup]]:
    """Return a drawing for each segment with its label, the worst segments only. An unsplit table has one.

    ``as_difference`` draws a series as its distance from the source's values, which may vary far more than that.
    """
    segments: dict[tuple[object, ...], list[CheckInSlice]] = defaultdict(list)
    for each in outcomes:
        segments[each.slice.segment].append(each)
    shown = sorted(segments.values(), key=lambda own: -max(each.result.verdict.rank for each in own))[:_MOST_SEGMENTS]
    most = max(most_points // max(len(shown), 1), 10)
    return [
        (segment_label(own[0].slice), _series(own, most, as_difference) if len(own) > 1 else range_bar(own[0].result))
        for own in shown
    ]
