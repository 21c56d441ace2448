"""Writes and reads a report's JSON a line at a time, since a backfill's report can have millions of check results.

The file is plain JSON, with each check's result on a line of its own. Most of those lines repeat, so each is encoded
or decoded once. A report in any other layout has no such lines, and is read as a whole.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from .codec import decode, encode, load_document, stored_members

if TYPE_CHECKING:
    from .report import CheckResult, TableResult

T = TypeVar("T")

_CHECK_START = b'{"name":'
_dumps = json.JSONEncoder(separators=(",", ":"), default=encode, check_circular=False).encode


def report_chunks(head: Mapping[str, Any], results: Sequence[TableResult]) -> Iterator[bytes]:
    """Yield a report's JSON in parts. ``head`` has all its fields but ``results``."""
    known: dict[int, bytes] = {}

    def line(check: CheckResult) -> bytes:
        text = _dumps(stored_members(check)).encode()
        if not check.samples:
            known[id(check)] = text
        return text

    yield f'{json.dumps(head)[:-1]}, "results": ['.encode()
    for at, result in enumerate(results):
        checks = b",\n".join([known.get(id(check)) or line(check) for check in result.checks])
        start = f'{"," if at else ""}\n{_dumps(stored_members(result, "checks"))[:-1]},"checks":[\n'
        yield b"".join((start.encode(), checks, b"\n]}"))
    yield b"\n]}"


def read_report(cls: type[T], check_cls: type[CheckResult], lines: Iterable[bytes], newest_format: int) -> T:
    """Return the report in a file's lines. Equal check results become one object."""
    checks: list[CheckResult] = []
    known: dict[bytes, bytes] = {}
    rest = bytearray()  # The document, with a position in ``checks`` for each line that is a check's result.

    def replaced(line: bytes) -> bytes:
        if not line.startswith(_CHECK_START):
            return line
        text = line.rstrip(b",\r\n")
        try:
            checks.append(decode(check_cls, json.loads(text)))
        except ValueError:
            return line  # Reading the document says what is wrong.
        position = b"%d%b" % (len(checks) - 1, line[len(text) :])
        if not checks[-1].samples:
            known[line] = position
        return position

    for line in lines:
        rest += known.get(line) or replaced(line)
    return load_document(cls, rest, newest_format, unpack=_with_checks(checks) if checks else None)


def _with_checks(checks: Sequence[CheckResult]) -> Callable[[Any], Any]:
    def unpack(data: Any) -> Any:
        for result in data["results"]:
            result["checks"] = [checks[each] if type(each) is int else each for each in result["checks"]]
        return data

    return unpack
