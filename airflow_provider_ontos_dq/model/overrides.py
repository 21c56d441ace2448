"""Overrides: another severity or tolerance for some checks, and what a report records about them."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal, InvalidOperation

from ..wording import counted
from .codec import StrEnum
from .plan import Severity
from .verdicts import Status, Verdict, verdict_of


@dataclass(frozen=True, kw_only=True)
class Override:
    """Another severity or tolerance for some checks, without a change to their shapes or contracts.

    :param check: A check's name, or a pattern with ``*`` and ``?``.
    :param reason: Why it is needed. Reports and catalogs show it.
    :param severity: ``error``, ``warning`` or ``info``.
    :param tolerance: The percentage of rows that may fail.
    :param schema: Apply it only to this ``SCHEMA`` or ``CONTRACT/SCHEMA``, which may be a pattern too.
    :param environment: Apply it only in this environment.
    :param until: The last day on which it applies, in UTC by the run's clock.
    """

    check: str = field(kw_only=False)  # Python 3.10 cannot resolve the type hints of a class with KW_ONLY.
    reason: str
    severity: str | None = None
    tolerance: str | float | None = None
    schema: str | None = None
    environment: str | None = None
    until: str | date | None = None

    def __post_init__(self) -> None:
        """Store every value as text in one spelling. Raises `ValueError` for a value that cannot be used.

        A template stays as it is, until the task renders it into a new override.
        """
        for name in ("check", "reason", "severity", "tolerance", "schema", "environment", "until"):
            value = getattr(self, name)
            if value is None and name not in ("check", "reason"):
                continue
            if not isinstance(value, str | int | float | Decimal | date) or not str(value).strip():
                raise ValueError(f"The override's {name} is {value!r}. Give it one value.")
            if "{{" in str(value) or "{%" in str(value):
                continue
            read = {"severity": _severity, "tolerance": _percentage, "until": _day}.get(name, str)
            object.__setattr__(self, name, read(" ".join(str(value).split())))
        if self.severity is None and self.tolerance is None:
            raise ValueError(f"The override of {self.check} changes nothing. Give it a severity or a tolerance.")

    def has_expired(self, clock: datetime) -> bool:
        return self.until is not None and clock.date().isoformat() > str(self.until)

    @property
    def label(self) -> str:
        """What it changes, for how long and why, as in ``severity warning until 2026-03-31: The feed is late``."""
        changes = [f"severity {self.severity}"] if self.severity else []
        if self.tolerance is not None:
            changes.append(f"tolerance {self.tolerance}%")
        where = f" in {self.environment}" if self.environment else ""
        until = f" until {self.until}" if self.until else " and no end date"
        return f"{' and '.join(changes)}{where}{until}: {self.reason}"


def _severity(text: str) -> str:
    if text.lower() not in list(Severity):
        raise ValueError(f"The override's severity is {text!r}. Choose from {', '.join(Severity)}.")
    return text.lower()


def _percentage(text: str) -> str:
    try:
        if 0 <= (number := Decimal(text.removesuffix("%"))) <= 100:
            return f"{round(abs(number), 12).normalize():f}"
    except InvalidOperation:
        pass
    raise ValueError(f"The override's tolerance is {text!r}. Give a percentage from 0 to 100, such as 2.5.")


def _day(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError(f"The override's until is {text!r}. Give its last day, such as 2026-03-31.") from None


@dataclass(frozen=True)
class Overridden:
    """The override that applied to a check, and the check's result without it."""

    by: Override
    severity: Severity
    status: Status
    tolerance: str | None = None
    blocks: bool = False
    also: Override | None = None
    """An earlier override, which set the severity or the tolerance that ``by`` leaves open."""

    @property
    def overrides(self) -> tuple[Override, ...]:
        return (self.also, self.by) if self.also else (self.by,)

    @property
    def verdict(self) -> Verdict:
        """The check's verdict without the override."""
        return verdict_of(self.status, self.severity, self.blocks)

    @property
    def text(self) -> str:
        """Two sentences for a report: the result without the override, and the override."""
        without = self.status if self.status in (Status.UNTESTED, Status.UNCHECKED) else self.verdict
        labels = "; and with ".join(each.label for each in self.overrides)
        return f"Without its override: {without}. Overridden with {labels}"


class OverrideState(StrEnum):
    """What became of an override in a run."""

    APPLIED = "applied"
    EXPIRED = "expired"
    UNMATCHED = "unmatched"
    """It names no check of the plan, or it has only a tolerance and names no check that counts failing rows."""
    SUPERSEDED = "superseded"
    """Later overrides set all that it sets, on each check that it names."""
    OTHER_ENVIRONMENT = "other_environment"


@dataclass(frozen=True)
class OverrideUse:
    """One of the run's overrides, and what became of it."""

    override: Override
    state: OverrideState
    checks: int = 0
    """How many checks it applied to."""

    @property
    def needs_attention(self) -> bool:
        """Whether it should be corrected or removed."""
        return self.state not in (OverrideState.APPLIED, OverrideState.OTHER_ENVIRONMENT)

    @property
    def text(self) -> str:
        """One line for a report."""
        override = self.override
        kind = "check" if override.severity else "check that counts failing rows"
        outcome = {
            OverrideState.APPLIED: f"applies to {counted(self.checks, 'check')}",
            OverrideState.EXPIRED: "has expired",
            OverrideState.UNMATCHED: f"matches no {kind}",
            OverrideState.SUPERSEDED: "is superseded by a later one",
            OverrideState.OTHER_ENVIRONMENT: "is for another environment",
        }[self.state]
        schema = f" in {override.schema}" if override.schema else ""
        return f"The override of {override.check}{schema} {outcome} ({override.label})"
