"""One table, written in many layouts, gives the counts that plain Python gives, or the run is broken.

LAYOUT_CASES sets the number of cases, and LAYOUT_SEED the first one's seed.
"""

import math
import os
import random
import shutil
import uuid
from collections import Counter
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.model.spec import EngineKind, Partitioning, RunSpec, Sampling
from airflow_provider_ontos_dq.runner.engine.sail import statistics
from airflow_provider_ontos_dq.runner.evaluate import counting
from airflow_provider_ontos_dq.workflow.options import RunOptions
from tests.jvm import spark_python
from tests.proof.project import run_on_jvm

CASES, FIRST = int(os.environ.get("LAYOUT_CASES", "30")), int(os.environ.get("LAYOUT_SEED", "0"))
NAN, NOON, LONG = float("nan"), datetime(2026, 1, 2, 12, tzinfo=timezone.utc), "a" * 70
CONTRACT = """
    - name: t
      quality:
      - {id: query, type: sql, mustBe: 0, query: "SELECT count(*) FROM t WHERE %s"}
      properties:
      - {name: p, partitioned: true}
      - {name: n, required: true, logicalTypeOptions: {minimum: 0, maximum: 100}}
      - {name: x, logicalTypeOptions: {maximum: 5}}
      - {name: d, logicalTypeOptions: {maximum: 1}}
      - {name: s, logicalTypeOptions: {maxLength: 70}}
      - {name: at, required: true, logicalType: timestamp, logicalTypeOptions: {maximum: "2026-01-02T12:00:00Z"}}
      - {name: cents, logicalTypeOptions: {minimum: -0.07, maximum: 9999999999999.98}}
      - {name: day, logicalType: date, logicalTypeOptions: {minimum: "2026-01-02"}}
      - name: code
        required: true
        logicalTypeOptions: {pattern: "^[aé]"}
        quality: [{metric: invalidValues, mustBe: 0, arguments: {validValues: [a, é]}}]
      - {name: id, unique: true}
      - {name: name, unique: true, required: true}
      - {name: home, properties: [{name: zip, logicalTypeOptions: {minimum: 0}}, {name: floor}]}
"""
VALUES = {
    "p": ["2026-01-02", "a", "R&D", "10:00", "a%20b", "Köln x", "x/y", None],
    "n": [1, 100, -5, 200, 70_000, 9 * 10**9, None],
    "x": [1.0, 9.5, 0.1, -0.0, NAN, -NAN, math.inf, None],
    "d": [Decimal(1), Decimal("0.5"), Decimal("1.000000000000000001"), Decimal("12.25"), None],
    "s": ["", "é", LONG, LONG + "a", LONG + "b", None],
    "at": [NOON, NOON + timedelta(microseconds=1), NOON + timedelta(milliseconds=1), None],
    "home": [{"zip": 1, "floor": -1}, {"zip": -1, "floor": 1}, {"zip": None, "floor": 300}, None],
    "tags": [[], [1], [300, None], None],
    "cents": [Decimal("-0.07"), Decimal("-0.08"), Decimal("9999999999999.98"), Decimal("9999999999999.99"), None],
    "day": [date(2026, 1, 1), date(2026, 1, 2), date(2026, 1, 3), None],
    "code": ["a", "é", "a ", "A", "", None],
    "id": [-(2**63), -1, 5, 2**53, 2**53 + 1, 2**63 - 1, None],
    "name": ["", "a", "it's", "é", LONG + "a", LONG + "b", None],
    "shop": ["x", "y", None],
}
TYPES = {
    "p": [pa.string()],
    "n": [pa.int64(), pa.int32(), pa.int16(), pa.int8(), pa.uint8(), pa.uint32()],
    "x": [pa.float64(), pa.float32()],
    "d": [pa.decimal128(20, 18), pa.decimal128(4, 2), pa.decimal128(12, 1)],
    "s": [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())],
    "at": [pa.timestamp("us", "UTC"), pa.timestamp("ns", "Asia/Tokyo"), pa.timestamp("ms", "UTC")],
    "home": [pa.struct({"zip": pa.int64(), "floor": pa.int64()}), pa.struct({"floor": pa.int16(), "zip": pa.int8()})],
    "tags": [pa.list_(pa.int64()), pa.large_list(pa.int16())],
    "cents": [pa.decimal128(15, 2)],
    "day": [pa.date32()],
    "code": [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())],
    "id": [pa.int64(), pa.int32(), pa.int8()],
    "name": [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())],
    "shop": [pa.string()],
}
"""The first type of a column holds all its values."""
SCHEMA = pa.schema({name: types[0] for name, types in TYPES.items()})
FAILS = {
    "t.n.minimum": ("n", lambda n: n < 0),
    "t.n.maximum": ("n", lambda n: n > 100),
    "t.x.maximum": ("x", lambda x: not x <= 5),
    "t.d.maximum": ("d", lambda d: d > 1),
    "t.s.maxLength": ("s", lambda s: len(s) > 70),
    "t.home.zip.minimum": ("home", lambda home: home["zip"] == -1),
    "t.at.maximum": ("at", lambda at: at > NOON),
    "t.cents.minimum": ("cents", lambda cents: cents < Decimal("-0.07")),
    "t.cents.maximum": ("cents", lambda cents: cents > Decimal("9999999999999.98")),
    "t.day.minimum": ("day", lambda day: day < date(2026, 1, 2)),
    "t.code.pattern": ("code", lambda code: not code.startswith(("a", "é"))),
    "t.code.invalidValues": ("code", lambda code: code not in ("a", "é")),
}
QUERIES = {
    "x > 10": ("x", lambda x: not x <= 10),
    "x != 1": ("x", lambda x: x != 1),
    "x < 0": ("x", lambda x: x < 0),
    "d > 1": ("d", lambda d: d > 1),
    "n > 1000": ("n", lambda n: n > 1000),
    f"s > '{LONG}a'": ("s", lambda s: s > LONG + "a"),
    "t.at > TIMESTAMP '2026-01-02 12:00:00Z'": ("at", lambda at: at > NOON),
    "home.floor > 0": ("home", lambda home: home["floor"] > 0),
    "array_contains(tags, 300)": ("tags", lambda tags: 300 in tags),
}


def make_rows(rng):
    """Few distinct values in each column, so that a file's minimum is often its maximum."""
    pools = {name: rng.sample(values, rng.randint(1, 3)) for name, values in VALUES.items()}
    return [{name: rng.choice(pool) for name, pool in pools.items()} for _ in range(rng.randint(1, 14))]


def expected(rows, table, query):
    def count(column, fails):
        return sum(row[column] is not None and fails(row[column]) for row in rows)

    nulls = {f"t.{name}.required": sum(row[name] is None for row in rows) for name in ("n", "at", "code", "name")}
    counts = {name: count(*rule) for name, rule in FAILS.items()}
    for name in ("id", "name"):
        recurring = [value for value, times in Counter(row[name] for row in table).items() if times > 1]
        counts[f"t.{name}.unique"] = count(name, recurring.__contains__)
    return {"rows": len(rows), "t.query": count(*QUERIES[query]), **nulls, **counts}


def narrowed(rng, name, values):
    """The values in one of their column's types that holds them exactly."""
    full = pa.array(values, TYPES[name][0])
    try:
        narrow = pa.array(values, rng.choice(TYPES[name]))
        return narrow if str(narrow.cast(full.type).to_pylist()) == str(full.to_pylist()) else full
    except (pa.ArrowException, OverflowError):
        return full


def write_file(rng, path, rows, names, varied):
    columns = {name: pa.array([row[name] for row in rows], TYPES[name][0]) for name in names}
    if varied:
        respell = rng.choice([str.lower, str.upper, str.title])
        columns = {respell(n): narrowed(rng, n, [row[n] for row in rows]) for n in rng.sample(names, len(names))}
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"write_statistics": rng.random() < 0.7, "write_page_index": rng.random() < 0.5}
    options |= rng.choice([{}, {"use_dictionary": False}, {"dictionary_pagesize_limit": 1, "write_batch_size": 1}])
    pq.write_table(pa.table(columns), path, row_group_size=rng.choice([1, 2, 100]), **options)


def pieces(rng, rows):
    size = rng.choice([1, 2, 5, 100])
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def one_file(rng, path, rows):
    write_file(rng, path, rows, list(VALUES), varied=True)


def files(rng, path, rows):
    parts = pieces(rng, rows)
    odd = rng.choices(range(len(parts)), k=2)
    for number, part in enumerate(parts):
        write_file(rng, path / rng.choice(["", "late"]) / f"{number:02}", part, list(VALUES), number in odd)


def folders(rng, path, rows):
    for value in dict.fromkeys(row["p"] for row in rows):
        folder = "p=" + ("__HIVE_DEFAULT_PARTITION__" if value is None else quote(value, safe=rng.choice(["", " &"])))
        for number, part in enumerate(pieces(rng, [row for row in rows if row["p"] == value])):
            place = path / rng.choice(["", "", "late"]) / folder / f"{number}.parquet"
            write_file(rng, place, part, list(VALUES)[rng.random() < 0.9 :], rng.random() < 0.2)


def delta(rng, path, rows):
    options = {"partition_by": rng.choice([None, ["p"]])}
    if rng.random() < 0.3:
        options["configuration"] = {"delta.dataSkippingNumIndexedCols": "0"}
    cut = rng.randint(0, len(rows))
    steps = [(make_rows(rng), "append"), (rows[cut:], "overwrite"), (rows[:cut], "append")]
    for part, mode in steps[rng.randint(0, 1) :]:
        write_deltalake(path, pa.Table.from_pylist(part, SCHEMA), mode=mode, **options)
        if rng.random() < 0.2:
            DeltaTable(path).create_checkpoint()


def with_deletion_vectors(spark):
    def deleted(rng, path, rows):
        """The files' statistics also cover rows that are gone."""
        stored = [*rows, *(row | {"shop": "gone"} for row in make_rows(rng))]
        for part in pieces(rng, rng.sample(stored, len(stored))):
            settings = {"delta.enableDeletionVectors": "true"}
            write_deltalake(path, pa.Table.from_pylist(part, SCHEMA), mode="append", configuration=settings)
        name = f"t{uuid.uuid4().hex}"
        spark.sql(f"CREATE TABLE {name} USING delta LOCATION '{path}'").collect()
        spark.sql(f"DELETE FROM {name} WHERE shop = 'gone'").collect()

    return deleted


def damaged(rng, path, rows):
    """The last row is in a file that differs in a way that may be refused."""
    (folders if rng.random() < 0.5 else files)(rng, path, rows[:-1] or rows)
    if not rows[:-1]:
        return
    last = pa.Table.from_pylist(rows[-1:], SCHEMA)
    fault = rng.choice(["renamed", "double", "cut short", "empty"])
    if fault == "renamed":
        last = last.rename_columns({"n": "number"})
    elif fault == "double":
        last = last.set_column(1, "n", last["n"].cast(pa.float64()))
    pq.write_table(last, path / "zz")
    if fault in ("cut short", "empty"):
        os.truncate(path / "zz", 0 if fault == "empty" else 100)


def damaged_delta(rng, path, rows):
    """A file is gone or cut short, which the log does not show."""
    write_deltalake(path, pa.Table.from_pylist(rows, SCHEMA))
    (file,) = path.glob("*.parquet")
    if rng.random() < 0.5:
        file.unlink()
    else:
        os.truncate(file, 100)


def plain_files(rng, path, rows):
    """Spark merges no types."""
    for number, part in enumerate(pieces(rng, rows)):
        write_file(rng, path / f"{number}.parquet", part, list(VALUES), varied=False)


def choose_rows(rng, plan, rows):
    """Return a run's options, and the rows of the table that its filter keeps."""
    partitions = rng.choice([(), tuple({row["p"]: 0 for row in rng.choices(rows, k=2) if row["p"]})])
    options = {"partitions": partitions, "sampling": Sampling(0)}
    if rng.random() < 0.2:
        options["partitioning"] = Partitioning(split_by=("shop",))
    if rng.random() < 0.2:
        options["where"] = RunOptions(where={"t": "shop = 'x'"}).to_spec(plan, EngineKind.LOCAL, ()).where
        return options, [row for row in rows if row["shop"] == "x"]
    return options, rows


def differences(results, table, query):
    """Return the counts of each slice that are not plain Python's."""
    found, day = set(), VALUES["p"][0]
    named = [day] if all(result.partition == day for result in results) else VALUES["p"][:-1]
    for result in results:
        wanted = dict(result.slice.segment) | ({} if result.partition is None else {"p": result.partition})
        right = expected([row for row in table if wanted.items() <= row.items()], table, query)
        if result.partition is not None and (unassigned := sum(row["p"] not in named for row in table)):
            right["t.inPartition"] = unassigned
        found |= counts(result).items() ^ right.items()
    return found


def counts(result):
    found = {check.name: check.measured if check.violations is None else check.violations for check in result.checks}
    return {"rows": result.rows, **{name: count for name, count in found.items() if name != "t.schema"}}


@pytest.mark.usefixtures("skipping")
def test_the_layout_does_not_change_the_counts(checker, tmp_path, monkeypatch):
    monkeypatch.setattr(statistics, "MANY_ROWS", 1)
    monkeypatch.setattr(counting, "_PROBED_ROWS", 8)
    plans = {query: checker.plan(CONTRACT % query) for query in QUERIES}
    outcomes, wrong, deleted = Counter(), [], with_deletion_vectors(checker.spark)
    for seed in range(FIRST, FIRST + CASES):
        rng, path = random.Random(seed), tmp_path / str(seed) / "t"
        rows, query = make_rows(rng), rng.choice(list(QUERIES))
        layout = rng.choice([one_file, files, files, folders, folders, delta, delta, deleted, damaged, damaged_delta])
        layout(rng, path, rows)
        options, kept = choose_rows(rng, plans[query], rows)
        report = checker.run(plans[query], {"t": path}, **options)
        if report.verdict == "broken" and layout in (damaged, damaged_delta):
            outcomes[layout.__name__, "broken"] += 1
        elif not (differing := differences(report.results, kept, query)):
            outcomes[layout.__name__, "equal"] += 1
        else:
            details = [check.detail for check in report.results[0].checks if check.status == "broken"]
            wrong.append((seed, layout.__name__, query, differing, report.results[0].reason, details))
            print(wrong[-1], flush=True)
        shutil.rmtree(path.parent)
        if (seed + 1) % 250 == 0:
            print(seed + 1, dict(outcomes), flush=True)
    assert wrong == []
    assert len(outcomes) >= 5, outcomes


@pytest.mark.jvm
@pytest.mark.parametrize("version", ["spark4", "spark35"])
def test_the_layout_does_not_change_sparks_counts(checker, tmp_path, version):
    query, tables = "x > 10", {}
    plan = checker.plan(CONTRACT % query)
    (tmp_path / "plan.json").write_text(plan.to_json())
    for seed in range(FIRST, FIRST + CASES // 6):
        rng, path = random.Random(seed), tmp_path / str(seed)
        plain_files(rng, path, rows := make_rows(rng))
        options, tables[seed] = choose_rows(rng, plan, rows)
        spec = RunSpec("test", plan.id, EngineKind.DATABRICKS, tables={"t": str(path)}, **options)
        (tmp_path / f"{seed}.spec").write_text(spec.to_json())
    run_on_jvm(spark_python(version), tmp_path, "tests.runner.layouts_on_jvm", tmp_path)
    reports = {seed: Report.from_json((tmp_path / f"{seed}.report").read_bytes()) for seed in tables}
    assert {seed: differences(reports[seed].results, kept, query) for seed, kept in tables.items()} == {
        seed: set() for seed in tables
    }
