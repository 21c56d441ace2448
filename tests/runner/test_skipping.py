"""A run reads only what could fail, and its counts are still exact."""

import json
import re
import uuid
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from airflow_provider_ontos_dq.model.causes import Cause
from airflow_provider_ontos_dq.model.spec import Sampling
from airflow_provider_ontos_dq.runner.engine.sail import statistics
from airflow_provider_ontos_dq.runner.engine.sail.engine import SailEngine
from airflow_provider_ontos_dq.runner.output.causes import CauseFinder
from airflow_provider_ontos_dq.workflow.row_choice import row_filters
from tests.checking import by_name

pytestmark = pytest.mark.usefixtures("skipping")

RANGES = """
- name: t
  properties: [{name: n, classification: public, required: true, logicalTypeOptions: {minimum: 0}}]
"""
KEY = "- {name: t, properties: [{name: day, partitioned: true}, {name: %s, unique: true}]}"
CODES = """
- name: t
  properties:
  - {name: code, required: true, logicalTypeOptions: {pattern: "^[a-z]+$", minLength: 2}}
"""


@pytest.fixture
def share_read(checker):
    """Runs a plan, and returns its checks and the share of the table's bytes that this process, and so Sail, read."""
    if not Path("/proc/self/io").exists():
        pytest.skip("Only Linux counts the bytes that a process reads.")

    def read():
        return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])

    def run(contract, path, **options):
        plan = checker.plan(contract)
        checker.run(plan, {"t": path}, **options)  # It imports what it needs.
        before = read()
        (result,) = checker.run(plan, {"t": path}, **options).results
        return by_name(result), (read() - before) / sum(file.stat().st_size for file in path.rglob("*.parquet"))

    return run


@pytest.fixture
def queries(monkeypatch):
    """The queries that reach Sail, which takes every table for a large one."""
    sent, send = [], SailEngine.sql
    monkeypatch.setattr(statistics, "MANY_ROWS", 1)
    monkeypatch.setattr(SailEngine, "sql", lambda engine, text: sent.append(text) or send(engine, text))
    return sent


def write(path, kind, parts):
    path.mkdir()
    for number, part in enumerate(parts):
        if kind == "delta":
            write_deltalake(path, pa.table(part), mode="append")
        else:
            pq.write_table(pa.table(part), path / f"{number:02}.parquet", use_dictionary=False)
    return path


def large_numbers(files=4, rows=1_000_000):
    return [np.random.default_rng(number).integers(2**62, size=rows) for number in range(files)]


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_only_the_files_in_which_a_range_could_fail_are_decoded(share_read, tmp_path, kind):
    parts = [*({"n": numbers} for numbers in large_numbers(1, 4_000_000)), {"n": [-1, None, 3]}]
    checks, share = share_read(RANGES, write(tmp_path / "t", kind, parts), sampling=Sampling(rows=1))
    assert [checks[f"t.n.{name}"].violations for name in ("minimum", "required")] == [1, 1]
    assert checks["t.n.minimum"].samples == ({"key": {}, "values": {"n": "-1"}},)
    assert share < 0.25


TWO_RANGES = """
- name: t
  properties: [{name: n, logicalTypeOptions: {minimum: 0}}, {name: wide, logicalTypeOptions: {minimum: 0}}]
"""


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_a_column_that_fails_in_every_file_does_not_make_the_others_be_decoded(share_read, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(CauseFinder, "find", lambda *_: {})  # Causes are sought in all columns.
    parts = [{"n": np.arange(len(wide)) % 100 - 1, "wide": wide} for wide in large_numbers(16, 500_000)]
    parts[-1]["wide"][-1] = -1
    path = write(tmp_path / "t", kind, parts)
    checks, share = share_read(TWO_RANGES, path, sampling=Sampling(0))
    assert [checks[f"t.{name}.minimum"].violations for name in ("n", "wide")] == [80_000, 1]
    assert share < 0.6


@pytest.mark.parametrize("failing", [0, 1, 98, 99, 100, 101, 500])
def test_a_failure_behind_many_of_another_column_is_counted(checker, tmp_path, failing):
    """By its bounds, every row of the first file fails, but most are NULL."""
    first = pa.array([-1] * failing + [None] * 600, pa.int64())
    parts = [{"n": first, "wide": [0] * len(first)}, {"n": [0], "wide": [-1]}]
    report = checker.run(checker.plan(TWO_RANGES), {"t": write(tmp_path / "t", "parquet", parts)})
    assert [by_name(report.results[0])[f"t.{name}.minimum"].violations for name in ("n", "wide")] == [failing, 1]


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_statistics_without_a_number_of_nulls_hide_no_null(checker, tmp_path, kind):
    (file,) = write(tmp_path / "t", kind, [{"n": [1, None, None, None, 5]}]).glob("*.parquet")
    # In Thrift, this makes the count of three NULLs one of distinct values.
    file.write_bytes(file.read_bytes().replace(b"\x16\x06\x28", b"\x26\x06\x18"))
    assert not pq.read_metadata(file).row_group(0).column(0).statistics.has_null_count
    queries = (
        f"SELECT count(*) FROM t WHERE {each}" for each in ("n IS NULL", "n <=> NULL", "NOT n <=> 1 AND NOT n <=> 5")
    )
    rules = [{"id": f"q{number}", "query": query, "mustBe": 0} for number, query in enumerate(queries)]
    plan = checker.plan(f"{RANGES}  quality: {json.dumps(rules)}")
    checks = by_name(checker.run(plan, {"t": file.parent}, sampling=Sampling(rows=5)).results[0])
    assert (checks["t.n.required"].violations, len(checks["t.n.required"].samples)) == (3, 3)
    assert [checks[f"t.q{number}"].measured for number in range(3)] == [3, 3, 3]
    assert checker.run(plan, {"t": file.parent}, where=row_filters({"t": "n IS NULL"})).results[0].rows == 3


def test_a_long_decimal_is_not_judged_by_its_rounded_bounds(checker, tmp_path, queries):
    path = write(tmp_path / "t", "delta", [{"n": [Decimal("1.000000000000000001"), Decimal(1)]}])
    plan = checker.plan(RANGES.replace("minimum: 0", "maximum: 1"))
    assert by_name(checker.run(plan, {"t": path}, sampling=Sampling(0)).results[0])["t.n.maximum"].violations == 1
    assert not any("WHERE" in query for query in queries)  # Spark would believe the log.


@pytest.mark.parametrize("kind", ["parquet", "delta"])
@pytest.mark.parametrize(
    ("last", "failing"), [("ok", [0, 0, 0]), ("X", [0, 1, 1]), ("x", [0, 0, 1]), (None, [1, 0, 0])]
)
def test_a_column_of_few_values_is_scanned_only_for_what_one_of_them_fails(
    checker, tmp_path, queries, kind, last, failing
):
    path = write(tmp_path / "t", kind, [{"code": ["ab", "cd"] * 50}, {"code": ["ab", last]}])
    checks = by_name(checker.run(checker.plan(CODES), {"t": path}, sampling=Sampling(0)).results[0])
    assert [checks[f"t.code.{name}"].violations for name in ("required", "pattern", "minLength")] == failing
    assert not any(part in queries[-1] for part in ("RLIKE", "length("))
    assert queries[-1].count(f"IN ('{last}')") == sum(failing[1:])


@pytest.mark.parametrize(
    "bad",
    [["it's", "a\\b", "${x}"], ["a\0b", "a\nb", "É"], ["A", "B", "C", "D"], ["", " "], ["X", "ann@example.com"]],
)
def test_the_rows_of_each_failing_value_are_counted(checker, tmp_path, queries, bad):
    path = write(tmp_path / "t", "parquet", [{"code": ["ab", None, *bad] * 7}, {"code": ["cd", bad[0]]}])
    checks = by_name(checker.run(checker.plan(CODES), {"t": path}, sampling=Sampling(0)).results[0])
    assert [checks[f"t.code.{name}"].violations for name in ("required", "pattern")] == [7, 7 * len(bad) + 1]
    assert not any("example.com" in query for query in queries)


def test_a_stored_column_does_not_stand_for_the_folder_that_replaces_it(checker, tmp_path, queries):
    (tmp_path / "t").mkdir()
    write(tmp_path / "t/code=X", "parquet", [{"code": ["ok"], "n": [1]}])
    assert by_name(checker.run(checker.plan(CODES), {"t": tmp_path / "t"}).results[0])["t.code.pattern"].violations == 1


def test_a_table_with_column_mapping_is_scanned(checker, tmp_path, queries):
    name, mapped = f"t{uuid.uuid4().hex}", "TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
    checker.spark.sql(f"CREATE TABLE {name} (code STRING) USING delta LOCATION '{tmp_path}/t' {mapped}").collect()
    checker.spark.sql(f"INSERT INTO {name} VALUES ('ok'), ('X'), (NULL)").collect()
    checks = by_name(checker.run(checker.plan(CODES), {"t": tmp_path / "t"}).results[0])
    assert [checks[f"t.code.{name}"].violations for name in ("required", "pattern")] == [1, 1]


@pytest.mark.parametrize("recurs", [False, True])
def test_a_days_rising_keys_are_sought_only_in_the_files_that_could_hold_them(share_read, tmp_path, recurs):
    days = np.split(np.sort(np.concatenate(large_numbers())), 4)
    parts = [{"day": pa.repeat("old", len(ids)), "id": ids} for ids in days]
    parts += [{"day": ["new"] * 3, "id": [2**62, 2**62 + 1, 2**62 + 2]}, {"day": ["old"], "id": [2**62 + 3 - recurs]}]
    checks, share = share_read(KEY % "id", write(tmp_path / "t", "delta", parts), partitions=("new",))
    assert (checks["t.id.unique"].violations, len(checks["t.id.unique"].samples)) == (recurs, recurs)
    assert share < 0.5


def test_a_key_is_not_unique_beside_a_lost_file_of_another_day(checker, tmp_path):
    path = write(tmp_path / "t", "delta", [{"day": ["old"], "id": [1]}])
    (file,) = path.glob("*.parquet")
    write_deltalake(path, pa.table({"day": ["new"], "id": [2]}), mode="append")
    file.unlink()
    (result,) = checker.run(checker.plan(KEY % "id"), {"t": path}, partitions=("new",)).results
    assert (result.verdict, by_name(result)["t.id.unique"].status) == ("broken", "broken")


def test_a_timestamp_fails_although_the_log_cuts_it_to_milliseconds(checker, tmp_path):
    noon = datetime(2026, 1, 2, 12, tzinfo=timezone.utc)
    path = write(tmp_path / "t", "delta", [{"n": [noon - timedelta(1), noon + timedelta(microseconds=1)]}])
    (log,) = path.glob("_delta_log/*.json")
    cut, found = re.subn(r"(2026-01-02T12:00:00)[.0-9]*", r"\1.000", log.read_text())  # As Spark writes it.
    log.write_text(cut)
    plan = checker.plan(RANGES.replace("{minimum: 0}", "{maximum: '2026-01-02T12:00:00Z'}, logicalType: timestamp"))
    assert (found, by_name(checker.run(plan, {"t": path}).results[0])["t.n.maximum"].violations) == (1, 1)


@pytest.mark.parametrize(
    "values",
    [
        (pa.array([7], pa.int8()), pa.array([7], pa.int64())),
        (pa.array([7], pa.uint32()), pa.array([7], pa.int32())),
        (pa.array(["é" * 20]).dictionary_encode(), pa.array(["é" * 20], pa.large_string())),
    ],
)
def test_a_key_recurs_although_two_files_store_it_in_different_types(checker, tmp_path, values):
    path = write(tmp_path / "t", "parquet", [{"day": ["a"], "id": each} for each in values])
    assert by_name(checker.run(checker.plan(KEY % "id"), {"t": path}).results[0])["t.id.unique"].violations == 2


def test_the_bounds_of_a_sensitive_key_are_in_no_query(checker, queries):
    table = {"day": ["a", "a", "b"], "email": ["ann@example.com", "bob@example.com", "bob@example.com"]}
    (result,) = checker.run(checker.plan(KEY % "email"), {"t": table}, partitions=("a",)).results
    assert by_name(result)["t.email.unique"].violations == 1
    assert not any("example.com" in query for query in queries)


def test_failures_that_are_spread_evenly_get_their_cause_from_the_first_rows(share_read, tmp_path):
    rng = np.random.default_rng(0)
    shops = [rng.integers(10, size=1_000_000) for _ in range(4)]
    parts = [
        {"shop": shop, "n": -1 * (shop == 7), "wide": wide} for shop, wide in zip(shops, large_numbers(), strict=True)
    ]
    path = tmp_path / "t"
    path.mkdir()
    for number, part in enumerate(parts):
        pq.write_table(pa.table(part), path / f"{number}.parquet", row_group_size=50_000, use_dictionary=["shop", "n"])
    failing = sum(int((shop == 7).sum()) for shop in shops)
    runs = [share_read(RANGES, path) for _ in range(2)]  # One draw in 400 is untypical by chance.
    assert {checks["t.n.minimum"].causes for checks, _ in runs} == {(Cause("shop", "7", failing, failing),)}
    assert min(share for _, share in runs) < 0.8
