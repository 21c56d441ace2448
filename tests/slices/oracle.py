"""Generated tables and runs of every kind of slice, with the results that plain Python gives for them."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq

from airflow_provider_ontos_dq.model.spec import Partitioning, Policy, RunSpec, Sampling
from airflow_provider_ontos_dq.workflow.row_choice import (
    partitions_between,
    row_filters,
    valid_partitioning,
    window_between,
)

# Each zone with a moment at which its clock changes, or a month ends.
ZONES = [
    ("Europe/Berlin", "2026-10-25T01:00Z"),
    ("America/New_York", "2026-03-08T07:00Z"),
    ("Asia/Kathmandu", "2028-02-29T18:15Z"),
    ("America/Havana", "2026-11-01T05:00Z"),  # The hour after midnight comes twice.
    ("UTC", "2027-01-01T00:00Z"),
    ("America/Santiago", "2026-09-06T04:00Z"),  # There is no midnight.
    ("Australia/Lord_Howe", "2026-10-03T15:30Z"),  # The clock moves by half an hour.
]
MINUTE, HOUR, DAY, MONTH = range(4)
GRAINS = {"hour": HOUR, "day": DAY, "month": MONTH}
WRITTEN = {
    "instant": lambda local: local.astimezone(UTC),
    "wall": lambda local: local.replace(tzinfo=None),
    "date": lambda local: local.date(),
    "text_ts": lambda local: local.isoformat() if local.minute % 2 else str(local.replace(tzinfo=None)),
    "text_date": lambda local: str(local.date()),
    "iso_day": lambda local: str(local.date()),
    "iso_month": lambda local: f"{local:%Y-%m}",
    "dashed": lambda local: f"{local:%Y-%m-%d-%H}",
    "minutes": lambda local: f"{local:%Y/%m/%d %H:%M}",
    "us": lambda local: local.strftime("%I:%M %p %b %-d, %Y"),
    "number": lambda local: int(f"{local:%Y%m%d}"),
    "number_hour": lambda local: int(f"{local:%d%m%y%H}"),
    "year": lambda local: local.year,
    "month": lambda local: f"{local.month:02}" if local.day % 2 else str(local.month),
    "day": lambda local: local.day,
    "hour": lambda local: local.hour,
    "hr": lambda local: f"{local.hour:02}",
}
# The columns, their format, and the finest time that they tell apart.
LAYOUTS = [
    (("instant",), None, MINUTE),
    (("wall",), None, MINUTE),
    (("text_ts",), None, MINUTE),
    (("minutes",), "%Y/%m/%d %R", MINUTE),
    (("dashed",), "%Y-%m-%d-%H", HOUR),
    (("us",), "%I:%M %p %b %-d, %Y", HOUR),
    (("number_hour",), "%d%m%y%H", HOUR),
    (("year", "month", "day", "hour"), None, HOUR),
    (("date", "hr"), None, HOUR),
    (("hour", "number"), None, HOUR),
    (("date",), None, DAY),
    (("text_date",), None, DAY),
    (("iso_day",), None, DAY),
    (("number",), None, DAY),
    (("day", "month", "year"), None, DAY),
    (("iso_month",), None, MONTH),
    (("year", "month"), None, MONTH),
]
REGIONS = ["emea", "EMEA", "", "-", "1:x", "o'k\\", "🙂", None]
FILTERS = {
    "NOT deleted": lambda row: row["deleted"] is False,
    "region <> 'emea' OR tier = 1 -- a comment": lambda row: row["region"] not in ("emea", None) or row["tier"] == 1,
}
CONTRACT = """
- name: t
  properties:
  - {name: v, required: true}
  - {name: k, unique: true}
  - {name: text_ts, logicalType: timestamp}
  - {name: text_date, logicalType: date}
"""


@dataclass
class Case:
    label: str
    settings: dict
    expected: dict
    """By partition and segment: the rows, those left out, those with no ``v``, and those whose key recurs."""

    def spec(self, plan, engine_kind, path):
        return RunSpec(
            "test", plan.id, engine_kind, tables={"t": str(path)}, sampling=Sampling(rows=0), **self.settings
        )


def cases(seed, path):
    """Write a table to ``path``, and return a case for each layout and each kind of slice that it can serve."""
    random, (name, turn) = Random(seed), ZONES[seed % len(ZONES)]
    zone, turn = ZoneInfo(name), datetime.fromisoformat(turn)
    rows = [_row(random, (turn + _distance(random)).astimezone(zone)) for _ in range(400)]
    pq.write_table(pa.Table.from_pylist([{k: v for k, v in row.items() if k != "local"} for row in rows]), path)
    return [
        _case(random, rows, zone, turn, layout, kind)
        for layout in LAYOUTS
        for kind in (*GRAINS, "window")
        if GRAINS.get(kind, DAY) >= layout[2]
    ]


def found_in(report):
    results = {}
    for result in report.results:
        checks = {check.name: check.violations for check in result.checks}
        key = (result.partition, tuple((result.segment or {}).items()))
        results[key] = (result.rows, result.left_out, checks["t.v.required"], checks["t.k.unique"])
    return results if all(result.rows is not None for result in report.results) else report.results[0].reason


def _distance(random):
    quarters = random.choice([12, 12, 200, 6000])
    return timedelta(minutes=15 * random.randint(-quarters, quarters), microseconds=random.choice([0, -1, 10**8]))


def _row(random, local):
    return {
        "local": local,
        **{name: write(local) for name, write in WRITTEN.items()},
        "v": random.choice([None, 1, 2]),
        "k": random.randrange(120),
        "region": random.choice(REGIONS),
        "tier": random.choice([1, 2]),
        "deleted": random.choice([False, False, True, None]),
    }


def _case(random, rows, zone, turn, layout, kind):
    columns, date_format, finest = layout
    split_by = random.choice([{}, {}, {"region": ["emea", "mars"]}, {"region": [], "tier": [1]}])
    where, in_table = random.choice([None, None, *FILTERS]), random.random() < 0.3
    grain = "day" if kind == "window" else kind
    partitioning = valid_partitioning(Partitioning(columns, date_format, zone.key, grain, split_by))
    if kind == "window":
        start, end = (_bound(random, zone, turn, finest, side) for side in (-1, 1))
        partitions = window_between((start, end), partitioning)
        members = {partitions[0]: [row for row in rows if start <= row["local"].astimezone(UTC) < end]}
    else:
        reach = {"hour": timedelta(hours=random.choice([3, 30])), "day": timedelta(2), "month": timedelta(35)}[kind]
        every = partitions_between([_name((turn + s * reach).astimezone(zone), kind) for s in (-1, 1)], partitioning)
        moments = (turn - reach + timedelta(minutes=15 * n) for n in range(2 * reach // timedelta(minutes=15) + 1))
        assert every == tuple(dict.fromkeys(_name(moment.astimezone(zone), kind) for moment in moments))
        partitions = random.choice([every, every, every[::2], (every[len(every) // 2],)])
        exact = None if columns == ("instant",) else 13  # Other columns do not tell a repeated hour apart.
        names = [_name(row["local"], kind)[:exact] for row in rows]
        members = {
            name: [row for row, own in zip(rows, names, strict=True) if own == name[:exact]] for name in partitions
        }
    settings = {
        "partitions": partitions,
        "partitioning": partitioning,
        "where": row_filters(where and {"t": where}),
        "policy": Policy(unique_in_table=in_table),
    }
    expected = {}
    for name, own in members.items():
        expected |= _results(name, own, rows if in_table else own, split_by, FILTERS.get(where))
    return Case(f"{zone.key} {columns} {kind} {split_by} {where} {in_table=}", settings, expected)


def _bound(random, zone, turn, finest, side):
    """A moment on one side of the clock's change, as coarse as the layout needs."""
    if finest == DAY:
        return (turn + side * timedelta(2)).astimezone(zone).replace(hour=0, minute=0).astimezone(UTC)
    local = (turn + side * timedelta(minutes=15 * random.randint(8, 12))).astimezone(zone)
    return (local if finest == MINUTE else local.replace(minute=0)).astimezone(UTC)


def _name(local, kind):
    if kind != "hour":
        return str(local.date())[: 10 if kind == "day" else 7]
    repeated = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
    return f"{local:%Y-%m-%dT%H}" + (local.isoformat()[-6:] if repeated else "")


def _results(partition, rows, scope, split_by, keeps):
    def segment(row):
        return tuple((name, None if row[name] is None else str(row[name])) for name in sorted(split_by))

    kept = [row for row in rows if not keeps or keeps(row)]
    uses = Counter(row["k"] for row in scope if not keeps or keeps(row))
    segments = {segment(row) for row in kept}
    present = {item for items in segments for item in items}
    wanted = {(name, str(value)) for name, values in split_by.items() for value in values}
    results = {}
    for items in segments | {(item,) for item in wanted - present} or [()]:
        own = [row for row in kept if segment(row) == items]
        left_out = sum(set(items) <= set(segment(row)) for row in rows) - len(own) if keeps else None
        failing = (sum(row["v"] is None for row in own), sum(uses[row["k"]] > 1 for row in own))
        results[partition, items] = (len(own), left_out, *failing)
    return results
