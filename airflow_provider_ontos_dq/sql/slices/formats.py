"""Takes a ``strftime`` format apart, to find and to recognise the dates that it writes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import date, time

from ...errors import BrokenCheck
from ...model.periods import Grain

_CODE = re.compile(r"(%[-_0^#:EO]*.)", re.S)
_SHORTHANDS = {
    "%F": "%Y-%m-%d",
    "%D": "%m/%d/%y",
    "%T": "%H:%M:%S",
    "%X": "%H:%M:%S",
    "%R": "%H:%M",
    "%r": "%I:%M:%S %p",
}
_HOUR_CODES = "HIklpP"
_WITHIN = {Grain.HOUR: "MSfcszZ", Grain.DAY: f"MSfcszZ{_HOUR_CODES}"}
"""The codes that change within an hour, and within a day."""
_SORTED = ["%Y", "%m", "%d", "%H", "%M", "%S", "%f"]

_FOURTH = "(0[48]|[2468][048]|[13579][26])"
_YEAR = {"Y": "[0-9]{4}", "y": "[0-9]{2}"}
_LEAP_YEAR = {"Y": f"([0-9]{{2}}{_FOURTH}|{_FOURTH}00)", "y": f"({_FOURTH}|00)"}
_DATES = (
    (_YEAR, range(1, 13), range(1, 29)),
    (_YEAR, (1, *range(3, 13)), (29, 30)),
    (_YEAR, (1, 3, 5, 7, 8, 10, 12), (31,)),
    (_LEAP_YEAR, (2,), (29,)),
)
"""Every date of the calendar, as years, months and days."""


def spelled_out(date_format: str) -> str:
    """Return the format without shorthands such as ``%F``, which ``strptime`` does not read."""
    return _CODE.sub(lambda code: _SHORTHANDS.get(code[0], code[0]), date_format)


def _pieces(date_format: str) -> list[str]:
    """Return the format's text and codes in turn, so that the codes have the odd places."""
    return _CODE.split(spelled_out(date_format))


def ends(date_format: str, unit: Grain) -> tuple[str, str] | None:
    """Return the formats before and after the codes that change within a day or an hour, or None if there are none."""
    pieces = _pieces(date_format)
    codes = {at: pieces[at][-1] for at in range(1, len(pieces), 2)}
    finer = [at for at, code in codes.items() if code in _WITHIN[unit]]
    if not finer:
        return None
    head, tail = "".join(pieces[: finer[0]]), "".join(pieces[finer[-1] + 1 :])
    unfit = "cs" if unit is Grain.DAY else "cszZ"  # An offset in the text may not be that of the run's zone.
    if len(finer) <= (finer[-1] - finer[0]) // 2 or set(unfit) & set(codes.values()) or "%" not in head + tail:
        raise BrokenCheck(
            f"A whole {unit} cannot be found with the partition format {date_format}. "
            "Write the date and the time apart, as in %Y-%m-%d-%H, or name a date or timestamp column."
        )
    return head, tail if "%" in tail else ""


def sorts_by_time(date_format: str) -> bool:
    """Return True if a later moment is always written as a greater text."""
    codes = _pieces(date_format)[1::2]
    return codes == _SORTED[: len(codes)]


def any_date(date_format: str, unit: Grain) -> str:
    """Return a regular expression for every text that belongs to some day or hour."""
    around = ends(date_format, unit)
    parts = [_pieces(part) for part in around or (date_format,)]

    def pattern(piece: str, years: dict[str, str], months: Iterable[int], days: Iterable[int]) -> str:
        code = piece[-1] if _CODE.fullmatch(piece) else ""
        if code in years:
            return years[code]
        if not code:
            return _escaped(piece)
        if code in "mbBh":
            samples: list[date] | list[time] = [date(2001, month, 1) for month in months]
        elif code in "de":
            samples = [date(2001, 1, day) for day in days]
        elif code in _HOUR_CODES:
            samples = [time(hour) for hour in range(24)]
        else:  # Such as a weekday, which has no bearing on whether the date exists.
            return ".+"
        return f"({'|'.join(dict.fromkeys(_escaped(sample.strftime(piece)) for sample in samples))})"

    options = (".*".join("".join(pattern(piece, *dates) for piece in part) for part in parts) for dates in _DATES)
    return f"({'|'.join(dict.fromkeys(options))})"


def outline(text: str) -> str:
    """Return a regular expression for any date that is written like this one."""
    runs = re.finditer(r"([0-9]+)|([^\W\d_]+)|.", text, re.S)
    return "".join(f"[0-9]{{{len(run[0])}}}" if run[1] else r"\p{L}+" if run[2] else _escaped(run[0]) for run in runs)


def _escaped(text: str) -> str:
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):X}}}" for char in text)
