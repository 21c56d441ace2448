"""Writes the test that a text is in a list which is too long for Spark to parse as an ``IN``.

The list becomes one string of buckets, which Spark splits once, while it plans. A value's checksum picks its bucket.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Sequence

from . import text as sql

LONGEST_IN = 20_000
_PER_BUCKET = 4
_PRIVATE_USE = range(0xE000, 0xF900)


def is_among(text: str, members: Sequence[str]) -> str:
    """Return the condition that a string, which is not NULL, is one of the members."""
    buckets: list[list[str]] = [[] for _ in range(len(members) // _PER_BUCKET + 1)]
    for member in members:
        buckets[zlib.crc32(member.encode(errors="replace")) % len(buckets)].append(member)
    used = set("".join(members))
    outer, inner = itertools.islice((each for each in (*";,~!", *map(chr, _PRIVATE_USE)) if each not in used), 2)
    # An empty bucket would be read as holding the empty string. A member in the wrong bucket does no harm.
    whole = outer.join(inner.join(bucket or members[:1]) for bucket in buckets)
    number = f"CAST(crc32(CAST({text} AS BINARY)) % {len(buckets)} AS INT) + 1"
    bucket = f"element_at(split({sql.string(whole)}, '{outer}'), {number})"
    return f"array_contains(split({bucket}, '{inner}'), {text})"
