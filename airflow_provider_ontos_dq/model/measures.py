"""The values that freshness, anomaly and reconciliation checks measure, and the ranges that they are held to."""

from __future__ import annotations

from dataclasses import dataclass

from .codec import StrEnum

_SPANS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


class NotJudged(Exception):
    """The table lacks what a check needs, so its status is ``unchecked``. The message says what."""


class Unit(StrEnum):
    """What a measured value counts."""

    NUMBER = "number"
    PERCENT = "percent"
    SECONDS = "seconds"
    """The age of the newest value."""

    def show(self, value: float) -> str:
        """Return a value as people read it, such as ``1,204``, ``3.5%`` or ``1 d 4 h``."""
        if self is Unit.SECONDS:
            return _span(value)
        text = f"{value:,.2f}".rstrip("0").rstrip(".") if abs(value) >= 10 else f"{value + 0.0:.4g}"
        return f"{text}%" if self is Unit.PERCENT else text


def _span(seconds: float) -> str:
    parts, rest = [], round(seconds)
    for name, size in _SPANS:
        count, rest = divmod(rest, size)
        if count:
            parts.append(f"{count:,} {name}")
    return " ".join(parts) or "0 s"


@dataclass(frozen=True)
class Expected:
    """The range in which a check's measured value passes. Both ends are included."""

    low: float
    high: float
    typical: float | None = None
    """What the baseline predicts, or what the source table has. None for freshness."""
    unit: Unit = Unit.NUMBER

    @property
    def label(self) -> str:
        """How people read it, as in ``720 to 1,080`` or ``at most 4 h``."""
        low, high = self.unit.show(self.low), self.unit.show(self.high)
        if self.typical is None:
            return f"at most {high}"
        return high if low == high else f"{low} to {high}"


@dataclass(frozen=True)
class Observation:
    """What one earlier run measured."""

    at: str
    """That run's clock, in UTC."""
    value: float
    unusual: bool = False
    """The check failed on it, and was not waived."""
    period: str | None = None
    """The name of the hour, day, month or window that it is about. None for a slice that is no period."""
    scaled: bool = False
    """``value`` was multiplied by `measure_history.scale`."""
    recorded: str = ""
    """When the run ended. Of two observations of one clock or period, the later one counts."""


@dataclass(frozen=True)
class Kept:
    """What the store's baselines get from the result of an anomaly check."""

    location: str
    """A hash of where the table was read."""
    value: float
    """The measured value, multiplied by `measure_history.scale`."""
    unusual: bool = False
    """As `Observation.unusual`."""
