"""Translates XPath and ECMA-262 regular expressions, so that Java and Rust both give the author's answer.

Every shorthand, dot, anchor and case variant is spelled out, since the engines differ on each of them.
elementpath supplies the Unicode blocks. Its parser is not used: it refuses lookahead, and emits Python's dialect.
"""

from __future__ import annotations

import functools
import math
import re
import sys
from dataclasses import dataclass, replace

from ...model.constraints import Pattern
from ...sql.datatypes import NAME_RANGES, NAME_START_RANGES
from . import java_stack
from .charsets import CharSet, Range, complement, merged, with_other_cases

MAX_LENGTH = 20_000
MAX_NESTING = 50
MAX_REPEAT = 100_000

_CATEGORY = re.compile(r"L[ultmo]?|M[nce]?|N[dlo]?|P[cdseifo]?|Z[slp]?|S[mcko]?|C[cfon]?")
_QUANTIFIER = re.compile(r"[?*+]|\{([0-9]{1,9})(?:,([0-9]{0,9}))?\}")
_GROUP = re.compile(r"\?(?::|=|!|<=|<!|<[A-Za-z_][A-Za-z0-9_]*>)")
_CODE_POINT = re.compile(r"u([0-9A-Fa-f]{4})|x([0-9A-Fa-f]{2})|[ux]\{([0-9A-Fa-f]{1,6})\}")
_ASSERTION = java_stack.Stack(most=2, base=2)
_CONTROLS = {"n": 0x0A, "r": 0x0D, "t": 0x09, "f": 0x0C, "v": 0x0B}


def _ranges(text: str) -> tuple[Range, ...]:
    """Return the set given by pairs of first and last characters."""
    return merged((ord(low), ord(high)) for low, high in zip(text[::2], text[1::2], strict=True))


def _both(letter: str, ranges: tuple[Range, ...]) -> dict[str, CharSet]:
    return {letter: CharSet(ranges), letter.upper(): CharSet(complement(ranges))}


@dataclass(frozen=True, eq=False)
class Dialect:
    shorthands: dict[str, CharSet]
    line_ends: tuple[Range, ...]
    subtraction: bool


XPATH = Dialect(
    shorthands={
        "d": CharSet(categories=(r"\p{Nd}",)),
        "D": CharSet(categories=(r"\P{Nd}",)),
        "w": CharSet(categories=(r"\p{L}", r"\p{M}", r"\p{N}", r"\p{S}")),
        "W": CharSet(categories=(r"\p{P}", r"\p{Z}", r"\p{C}")),
        **_both("s", _ranges("\t\n\r\r  ")),
        **_both("i", NAME_START_RANGES),
        **_both("c", NAME_RANGES),
    },
    line_ends=_ranges("\n\n\r\r"),
    subtraction=True,
)
ECMA = Dialect(
    shorthands={
        **_both("d", _ranges("09")),
        **_both("w", _ranges("09AZ__az")),
        **_both(
            "s",
            _ranges(
                "\t\r  \xa0\xa0\u1680\u1680\u2000\u200a\u2028\u2029\u202f\u202f\u205f\u205f\u3000\u3000\ufeff\ufeff"
            ),
        ),
    },
    line_ends=_ranges("\n\n\r\r\u2028\u2029"),
    subtraction=False,
)
_ASCII_WORD = "[0-9A-Z_a-z]"
_BOUNDARY = f"(?<={_ASCII_WORD})(?!{_ASCII_WORD})|(?<!{_ASCII_WORD})(?={_ASCII_WORD})"


class RegexError(ValueError):
    pass


@dataclass(frozen=True)
class _Piece:
    java: str
    rust: str | None
    chars: CharSet | None = None
    """Set when it matches exactly one character."""
    frames: java_stack.Stack = _ASSERTION
    unbounded: bool = False
    repeatable: bool = True


def _one_of(chars: CharSet) -> _Piece:
    text = chars.render()
    return _Piece(text, text, chars, java_stack.Stack(shortest=1, varies=chars.may_be_astral))


def _joined(pieces: list[_Piece], separator: str) -> _Piece:
    if len(pieces) == 1:
        return pieces[0]
    rust = [piece.rust for piece in pieces if piece.rust is not None]
    return _Piece(
        separator.join(piece.java for piece in pieces),
        separator.join(rust) if len(rust) == len(pieces) else None,
        frames=(java_stack.choice if separator else java_stack.sequence)([piece.frames for piece in pieces]),
        unbounded=any(piece.unbounded for piece in pieces),
    )


@functools.lru_cache(maxsize=4096)
def translate(pattern: str, flags: str = "", dialect: Dialect = XPATH) -> Pattern:
    """Return the pattern in both engines' dialects. Raises `RegexError` for an invalid pattern or flag."""
    if unknown := sorted(set(flags) - set("smixq")):
        raise RegexError(f"{unknown[0]!r} is not a flag; the flags are s, m, i, x and q")
    if len(pattern) > MAX_LENGTH:
        raise RegexError(f"it is longer than the limit of {MAX_LENGTH:,} characters")
    if "q" in flags:
        pattern, flags = re.sub(r"([\\.^$|?*+()\[\]{}])", r"\\\1", pattern), "i" if "i" in flags else ""
    elif "x" in flags:
        pattern = _without_spaces(pattern)
    parser = _Parser(pattern, flags, dialect)
    piece = parser.choice(0)
    if parser.peek():
        raise parser.error("')' closes no group")
    return Pattern(piece.java, piece.rust, piece.frames.longest_safe_text)


def _without_spaces(pattern: str) -> str:
    kept, depth, escaped = [], 0, False
    for char in pattern:
        if depth == 0 and char in " \t\n\r":
            continue
        if not escaped:
            depth = max(0, depth + (char == "[") - (char == "]"))
        escaped = char == "\\" and not escaped
        kept.append(char)
    return "".join(kept)


class _Parser:
    def __init__(self, text: str, flags: str, dialect: Dialect) -> None:
        self.text, self.flags, self.dialect = text, flags, dialect
        self.at = 0
        self.groups = 0
        self.closed: set[int] = set()
        self.capturing = bool(re.search(r"\\[1-9]", text))
        if leading := re.match(r"\(\?([smi]+)\)", text):  # Not XPath, but widely written and unambiguous.
            self.flags += leading[1]
            self.at = leading.end()

    def error(self, problem: str) -> RegexError:
        return RegexError(f"{problem}, at character {min(self.at + 1, len(self.text))}")

    def peek(self, ahead: int = 0) -> str:
        return self.text[self.at + ahead : self.at + ahead + 1]

    def accept(self, text: str) -> bool:
        found = self.text.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def match(self, regex: re.Pattern[str]) -> re.Match[str] | None:
        if found := regex.match(self.text, self.at):
            self.at = found.end()
        return found

    def next(self, expected: str) -> str:
        if not (char := self.peek()):
            raise self.error(f"the pattern ends where {expected} should follow")
        self.at += 1
        return char

    def characters(self, low: int, high: int) -> CharSet:
        return CharSet(with_other_cases(low, high) if "i" in self.flags else ((low, high),))

    def choice(self, depth: int) -> _Piece:
        if depth > MAX_NESTING:
            raise self.error(f"groups nest deeper than the limit of {MAX_NESTING}")
        branches = [self.branch(depth)]
        while self.accept("|"):
            branches.append(self.branch(depth))
        sets = [branch.chars for branch in branches if branch.chars and branch.chars.plain]
        if len(sets) == len(branches) > 1:  # Java repeats a class in a loop, but (a|b)* on its stack.
            return _one_of(functools.reduce(CharSet.__or__, sets))
        return _joined(branches, "|")

    def branch(self, depth: int) -> _Piece:
        pieces = []
        while self.peek() not in ("", "|", ")"):
            pieces.append(self.repeated(self.atom(depth)))
        return _joined(pieces, "")

    def repeated(self, atom: _Piece) -> _Piece:
        if not (found := self.match(_QUANTIFIER)):
            return atom
        low, high = int(found[1] or 0), int(found[2] or found[1] or 0)
        if high < low or high > MAX_REPEAT:
            raise self.error(f"{found[0]} must count upward, to at most {MAX_REPEAT:,}")
        if not atom.repeatable:
            atom = _wrapped("(?:", atom)
        endless = found[0] in "*+" or found[2] == ""
        suffix = f"{found[0]}?" if self.accept("?") else found[0]
        rounds = (low + (found[0] == "+"), math.inf if endless else max(high, found[0] == "?"))
        frames = atom.frames.repeated(*rounds, one_class=atom.chars is not None)
        rust = None if atom.rust is None else atom.rust + suffix
        return _Piece(atom.java + suffix, rust, frames=frames, unbounded=atom.unbounded or endless)

    def atom(self, depth: int) -> _Piece:
        char = self.next("a character")
        if char == "(":
            return self.group(depth)
        if char == "[":
            return _one_of(self.bracket(depth))
        if char == "\\":
            return self.assertion() or _one_of(self.as_set(self.escaped()))
        if char == ".":
            return _one_of(CharSet(() if "s" in self.flags else self.dialect.line_ends, negated=True))
        if char in "^$":
            lines = {"^": (r"(?<![^\n])", "(?m:^)"), "$": (r"(?![^\n])", "(?m:$)")}
            java, rust = lines[char] if "m" in self.flags else [{"^": "^", "$": r"\z"}[char]] * 2
            return _Piece(java, rust, repeatable=False)
        if char in "?*+" or (char == "{" and (self.dialect is XPATH or _QUANTIFIER.match(self.text, self.at - 1))):
            self.at -= 1
            raise self.error(f"{char!r} repeats nothing; write \\{char} for the character itself")
        return _one_of(self.as_set(ord(char)))

    def group(self, depth: int) -> _Piece:
        kind = found[0] if (found := self.match(_GROUP)) else ""
        if not kind and self.peek() == "?":
            raise self.error("this kind of group is not supported")
        number = self.groups = self.groups + (not kind or kind.endswith(">"))
        inner = self.choice(depth + 1)
        if not self.accept(")"):
            raise self.error("a group is not closed")
        if kind in ("?=", "?!", "?<=", "?<!"):
            if "<" in kind and inner.unbounded:
                raise self.error("a lookbehind must have a bounded length")
            frames = replace(inner.frames.within(3), shortest=0)
            return _Piece(f"({kind}{inner.java})", None, frames=frames, repeatable=False)
        if kind != "?:" and self.capturing:
            self.closed.add(number)
            # The empty group tells a back-reference whether this one took part.
            return replace(
                inner,
                java=f"(?:(?<g{number}>{inner.java})(?<t{number}>))",
                chars=None,
                frames=inner.frames.within(6),
                repeatable=True,
                rust=_wrapped("(?:", inner).rust,
            )
        return inner if inner.chars else _wrapped("(?:", inner)

    def assertion(self) -> _Piece | None:
        """Parse what follows a backslash, when it is not a character or a class."""
        if "1" <= self.peek() <= "9":
            number = int(self.next("a digit"))
            while "0" <= self.peek() <= "9" and number * 10 + int(self.peek()) <= self.groups:
                number = number * 10 + int(self.next("a digit"))
            if number not in self.closed:
                raise self.error(f"\\{number} refers to no group before it")
            same = f"(?{'iu' * ('i' in self.flags)}:\\k<g{number}>)"
            return _Piece(
                f"(?:{same}|(?!\\k<t{number}>))", None, frames=java_stack.Stack(7, 7, varies=True), unbounded=True
            )
        if self.dialect is ECMA and self.peek() in ("b", "B"):
            letter = self.next("a letter")
            java = f"(?{':' if letter == 'b' else '!'}{_BOUNDARY})"
            return _Piece(java, f"(?-u:\\{letter})", frames=java_stack.Stack(6, 6, varies=True), repeatable=False)
        return None

    def as_set(self, item: int | CharSet) -> CharSet:
        return self.characters(item, item) if isinstance(item, int) else item

    def escaped(self) -> int | CharSet:
        if found := self.match(_CODE_POINT):
            code = int(found[1] or found[2] or found[3], 16)
            if code > sys.maxunicode or 0xD800 <= code <= 0xDFFF:
                raise self.error(f"\\{found[0]} is not a character; write the character itself")
            return code
        char = self.next("an escaped character")
        if char in self.dialect.shorthands:
            return self.dialect.shorthands[char]
        if char in "pP":
            return self.unicode_property(negated=char == "P")
        if char.isalnum() and char not in _CONTROLS:
            raise self.error(f"\\{char} has no meaning in this dialect")
        return _CONTROLS.get(char, ord(char))

    def unicode_property(self, negated: bool) -> CharSet:
        from elementpath.regex import unicode_block

        name = found[1] if (found := self.match(re.compile(r"\{([A-Za-z0-9-]+)\}"))) else ""
        if _CATEGORY.fullmatch(name):
            return CharSet(categories=(f"\\{'P' if negated else 'p'}{{{name}}}",))
        try:
            block = unicode_block(name[2:] if name.startswith("Is") else "")
        except KeyError:
            raise self.error(f"{name!r} is no Unicode category or block") from None
        ranges = merged((p, p) if isinstance(p, int) else (p[0], p[1] - 1) for p in block.codepoints)
        return CharSet(complement(ranges) if negated else ranges)

    def bracket(self, depth: int) -> CharSet:
        if depth > MAX_NESTING:
            raise self.error(f"classes nest deeper than the limit of {MAX_NESTING}")
        negated, minus = self.accept("^"), None
        members: list[CharSet] = []
        while not self.accept("]"):
            if minus:
                raise self.error("']' must follow a subtracted class")
            if self.dialect.subtraction and members and self.accept("-["):
                minus = self.bracket(depth + 1)
            else:
                members.append(self.member())
        if not members and self.dialect is XPATH:
            raise self.error("a class is empty; write \\] for the character itself")
        ranges = merged(piece for member in members for piece in member.ranges)
        categories = dict.fromkeys(name for member in members for name in member.categories)
        return CharSet(ranges, tuple(categories), negated, minus)

    def member(self) -> CharSet:
        low = self.class_character()
        no_range_before = ("]", "[" if self.dialect.subtraction else "")
        if isinstance(low, int) and self.peek() == "-" and self.peek(1) not in no_range_before:
            self.at += 1
            high = self.class_character()
            if not isinstance(high, int) or high < low:
                raise self.error("a range must run from a character up to another")
            return self.characters(low, high)
        return self.as_set(low)

    def class_character(self) -> int | CharSet:
        char = self.next("']'")
        if char == "[" and self.dialect.subtraction:
            raise self.error("write \\[ for the character itself inside a class")
        return self.escaped() if char == "\\" else ord(char)


def _wrapped(opening: str, inner: _Piece) -> _Piece:
    rust = None if inner.rust is None else f"{opening}{inner.rust})"
    frames = inner.frames.within(2)
    return replace(inner, java=f"{opening}{inner.java})", rust=rust, chars=None, frames=frames, repeatable=True)
