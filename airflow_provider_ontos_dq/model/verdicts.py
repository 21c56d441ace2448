"""A check's status, the verdicts and their order, and the score."""

from __future__ import annotations

from collections.abc import Iterable

from .codec import StrEnum
from .plan import Severity, Unchecked


class Status(StrEnum):
    """The result of one check."""

    PASSED = "passed"
    FAILED = "failed"
    BROKEN = "broken"
    UNTESTED = "untested"
    """There were no rows, so the check could not have failed. The policy for empty data decides the verdict."""
    UNCHECKED = "unchecked"
    """The run lacked what the check needs, such as enough history. It weighs as an unchecked constraint does."""

    @property
    def is_finding(self) -> bool:
        """Whether the check failed or broke."""
        return self in FINDINGS

    @property
    def is_against(self) -> bool:
        """Whether it counts against the data: the check failed, broke or could not be judged."""
        return self in AGAINST


class Verdict(StrEnum):
    """The result of a table, a partition or a run. The members go from best to worst."""

    PASSED = "passed"
    WARNED = "warned"
    FAILED = "failed"
    BROKEN = "broken"

    @property
    def rank(self) -> int:
        """The position in the order of verdicts. A worse verdict has a higher rank."""
        return _ORDER.index(self)

    @property
    def good(self) -> bool:
        """Whether the data may be loaded by default."""
        return self in (Verdict.PASSED, Verdict.WARNED)


FINDINGS = (Status.FAILED, Status.BROKEN)
AGAINST = (*FINDINGS, Status.UNCHECKED)
_ORDER = tuple(Verdict)


def verdict_of(status: Status, severity: Severity, blocks: bool) -> Verdict:
    """Return the verdict of one check. ``blocks`` says whether it fails the run if its status is ``unchecked``."""
    if status is Status.FAILED:
        return Verdict.FAILED if severity is Severity.ERROR else Verdict.WARNED
    if status is Status.UNCHECKED:
        return Verdict.FAILED if blocks else Verdict.WARNED
    return Verdict.BROKEN if status is Status.BROKEN else Verdict.PASSED


def verdict_of_unchecked(entry: Unchecked) -> Verdict:
    """Return the verdict of a constraint that a report lists as not run."""
    return verdict_of(Status.UNCHECKED, entry.severity or Severity.WARNING, entry.blocks)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the worst of the verdicts. With none, nothing was checked, so it is ``broken``."""
    return max(verdicts, key=_ORDER.index, default=Verdict.BROKEN)


def percent_passed(passed: int, total: int) -> float:
    """Return the score for ``passed`` of ``total`` checks. It is rounded down, so that only a clean run scores 100."""
    return passed * 10_000 // total / 100 if total else 0.0
