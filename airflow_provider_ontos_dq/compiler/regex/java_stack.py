"""Estimates the stack that Java's matcher needs. It recurses on each repeat of a group, and an overflow kills Spark."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

MAX_FRAMES = 4000
"""A thread's default stack of 1 MB holds about 7,000 of the matcher's frames, and Spark needs some."""


@dataclass(frozen=True)
class Stack:
    """Two upper bounds on the frames: ``most``, and ``base + rate * characters``."""

    most: float = 1
    base: int = 1
    rate: float = 0
    shortest: int = 0
    """Characters that a match takes at least, counting one round of each repetition."""
    varies: bool = False
    """Matches differ in length. Java repeats anything else in a loop."""

    @property
    def longest_safe_text(self) -> int | None:
        """Return the length of the longest text that is safe to search, or None if any is."""
        return None if self.most <= MAX_FRAMES else max(0, int((MAX_FRAMES - self.base) / max(self.rate, 1)))

    def within(self, frames: int) -> Stack:
        return Stack(self.most + frames, self.base + frames, self.rate, self.shortest, self.varies)

    def repeated(self, low: int, high: float, one_class: bool) -> Stack:
        shortest, varies = self.shortest * min(low, 1), self.varies or low != high
        if not self.varies or high <= 1 or (one_class and high == math.inf):
            return Stack(self.most + 1, self.base + 1, self.rate, shortest, varies)
        if one_class:  # It recurses wherever characters of one and of two UTF-16 units alternate.
            return Stack(high - low + 2, 2, 1, shortest, varies)
        rate = max(self.rate, (self.base + 1) / max(self.shortest, 1))
        return Stack((self.most + 1) * high, self.base + 1, rate, shortest, varies)


def sequence(parts: Sequence[Stack]) -> Stack:
    return Stack(
        sum(part.most for part in parts),
        sum(part.base for part in parts),
        max((part.rate for part in parts), default=0),
        sum(part.shortest for part in parts),
        any(part.varies for part in parts),
    )


def choice(parts: Sequence[Stack]) -> Stack:
    return Stack(
        max(part.most for part in parts),
        max(part.base for part in parts),
        max(part.rate for part in parts),
        min(part.shortest for part in parts),
        varies=True,
    ).within(2)
