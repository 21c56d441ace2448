"""Writes sets of characters so that Java and Rust read them alike."""

from __future__ import annotations

import functools
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

Range = tuple[int, int]

_SURROGATES = (0xD800, 0xDFFF)
_NAMED = {0x09: r"\t", 0x0A: r"\n", 0x0D: r"\r"}
NOTHING = r"[^\x{0}-\x{10FFFF}]"


def escape(code: int, special: str) -> str:
    char = chr(code)
    if char in special:
        return "\\" + char
    return char if " " <= char <= "~" else _NAMED.get(code, f"\\x{{{code:X}}}")


def merged(ranges: Iterable[Range]) -> tuple[Range, ...]:
    result: list[Range] = []
    for low, high in sorted(ranges):
        if result and low <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(high, result[-1][1]))
        else:
            result.append((low, high))
    return tuple(result)


def complement(ranges: Iterable[Range]) -> tuple[Range, ...]:
    edges = [(-1, -1), *merged(ranges), (sys.maxunicode + 1, 0)]
    gaps = ((edges[i][1] + 1, edges[i + 1][0] - 1) for i in range(len(edges) - 1))
    return tuple((low, high) for low, high in gaps if low <= high)


@functools.cache
def _case_variants() -> dict[int, set[int]]:
    """Return the characters' case variants. In XPath, those are the ones that share a lower or an upper case."""
    groups: dict[tuple[bool, str], set[int]] = defaultdict(set)
    for code in range(0x1F000):  # No cased letter lies beyond.
        char = chr(code)
        if char.lower() != char.upper():
            groups[False, char.lower()].add(code)
            groups[True, char.upper()].add(code)
    variants: dict[int, set[int]] = defaultdict(set)
    for group in groups.values():
        for code in group:
            variants[code] |= group
    return dict(variants)


def with_other_cases(low: int, high: int) -> tuple[Range, ...]:
    variants = _case_variants()
    codes = range(low, high + 1) if high - low < len(variants) else (c for c in variants if low <= c <= high)
    return merged([(low, high), *((other, other) for code in codes for other in variants.get(code, ()))])


@dataclass(frozen=True)
class CharSet:
    ranges: tuple[Range, ...] = ()
    categories: tuple[str, ...] = ()
    r"""Such as ``\p{L}``."""
    negated: bool = False
    minus: CharSet | None = None

    @property
    def plain(self) -> bool:
        return not self.negated and self.minus is None

    @property
    def may_be_astral(self) -> bool:
        return self.negated or bool(self.categories) or any(high > 0xFFFF for _, high in self.ranges)

    def __or__(self, other: CharSet) -> CharSet:
        """Return the union of two plain sets."""
        return CharSet(merged(self.ranges + other.ranges), tuple(dict.fromkeys(self.categories + other.categories)))

    def render(self) -> str:
        if self.plain and not self.ranges and len(self.categories) == 1:
            return self.categories[0]
        if self.plain and not self.categories and len(self.ranges) == 1 and self.ranges[0][0] == self.ranges[0][1]:
            return escape(self.ranges[0][0], r"\.^$|?*+()[]{}")
        return self._bracketed(invert=False)

    def _bracketed(self, invert: bool) -> str:
        """Return the set as a class. Only flat ones are negated: Java 8 and Java 9 disagree on nested ones."""
        body = "".join(_render_range(*piece) for piece in self._encodable()) + "".join(self.categories)
        negated = self.negated != invert
        own = f"[{'^' * negated}{body}]" if body else (NOTHING.replace("^", "") if negated else NOTHING)
        if self.minus is None:
            return own
        return f"[{own}{'' if invert else '&&'}{self.minus._bracketed(not invert)}]"

    def _encodable(self) -> list[Range]:
        """Return the ranges without surrogates, which Rust refuses to name."""
        first, last = _SURROGATES
        clipped = [
            (last + 1 if first <= low <= last else low, first - 1 if first <= high <= last else high)
            for low, high in self.ranges
        ]
        return [(low, high) for low, high in clipped if low <= high]


def _render_range(low: int, high: int) -> str:
    first, last = (escape(code, r"\[]^-&~:") for code in (low, high))
    return first if low == high else f"{first}{'-' * (high > low + 1)}{last}"
