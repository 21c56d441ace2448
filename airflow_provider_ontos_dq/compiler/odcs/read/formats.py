"""Translates ``logicalTypeOptions.format`` to a test, for strings, numbers and dates."""

from __future__ import annotations

import re

from ....errors import NotCheckable
from ....model import constraints as c
from ....sql.datatypes import ABSOLUTE_IRI

_LABEL = "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_OCTET = "(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_IPV4 = f"{_OCTET}([.]{_OCTET}){{3}}"
_HEX = "[0-9A-Fa-f]"
_H16 = f"{_HEX}{{1,4}}"
_LS32 = f"({_H16}:{_H16}|{_IPV4})"
_IPV6_TAILS = (*(f"({_H16}:){{{n}}}{_LS32}" for n in (4, 3, 2, 1)), _LS32, _H16, "")
_IPV6 = "|".join(  # The grammar of RFC 3986, row by row.
    [f"({_H16}:){{6}}{_LS32}", f"::({_H16}:){{5}}{_LS32}"]
    + [f"(({_H16}:){{0,{n}}}{_H16})?::{tail}" for n, tail in enumerate(_IPV6_TAILS)]
)
_PATTERNS = {
    "email": rf"[^@\x00-\x20]{{1,64}}@{_LABEL}([.]{_LABEL}){{1,126}}",
    "hostname": f"{_LABEL}([.]{_LABEL}){{0,126}}",
    "uuid": f"{_HEX}{{8}}(-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "uri": ABSOLUTE_IRI,
    "ipv4": _IPV4,
    "ipv6": f"({_IPV6})",
}
_DATATYPES = {
    "byte": "base64Binary",
    "date": "date",
    "date-time": "dateTime",
    **{f"i{bits}": name for bits, name in ((8, "byte"), (16, "short"), (32, "int"), (64, "long"))},
    **{f"u{bits}": f"unsigned{name}" for bits, name in ((8, "Byte"), (16, "Short"), (32, "Int"), (64, "Long"))},
    "i128": "integer",
    "u128": "nonNegativeInteger",
    "f32": "float",
    "f64": "double",
}


def format_test(name: str) -> c.Test | None:
    """Return the test for a named format such as ``email``, or None for a format that any text meets."""
    if name in _PATTERNS:
        whole = f"^{_PATTERNS[name]}\\z"
        return c.Pattern(whole, whole)
    if name in _DATATYPES:
        return c.Datatype(_DATATYPES[name])
    if name in ("password", "binary"):
        return None
    raise NotCheckable(f"The format {name!r} is not known. State it as a pattern.")


def formatted(pattern: str, test: c.Test, zone: str = "UTC") -> c.Test:
    """Return a test that text is a moment in a Java date pattern, and that this moment passes ``test``.

    ``zone`` is the time zone of the text if the pattern has none.
    """
    patterns, has_offset = java_formats(pattern)
    tests = tuple(c.Formatted(each, test, "UTC" if has_offset else zone) for each in patterns)
    return tests[0] if len(tests) == 1 else c.AnyOf(tests)


def java_formats(pattern: str) -> tuple[tuple[str, ...], bool]:
    """Return the Java date patterns that a contract's pattern means, and whether text in them tells its offset.

    The specification's own examples write ``YYYY-MM-DD``, a bare ``T``, and ``Z`` for any offset, which Java does not.
    """
    pieces = re.findall(r"('[^']*'|(.)\2*)", pattern)
    words = [word for word, _ in pieces]
    meant = {"T": "'T'", "YYYY": "yyyy", "YY": "yy"} | ({"DD": "dd"} if "MM" in words else {})
    has_offset = "'Z'" in words or any(letter and letter in "VzOXxZ" for _, letter in pieces)
    offsets = ("XXX", "XX") if "Z" in words else ("",)
    patterns = ("".join((meant | {"Z": offset}).get(word, word) for word in words) for offset in offsets)
    return tuple(patterns), has_offset
