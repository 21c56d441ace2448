"""Folders of Parquet files: every file is read at its full width, or the run is broken and names the file."""

import re
import uuid
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from airflow_provider_ontos_dq.model.spec import Policy
from airflow_provider_ontos_dq.runner.engine.sail import parquet
from tests.checking import by_name

CONTRACT = """
    - name: t
      properties:
      - {name: day, partitioned: true}
      - {name: amount, logicalType: integer, logicalTypeOptions: {minimum: 0, maximum: 100}}
"""
NAN = float("nan")


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


@pytest.fixture
def folder(tmp_path):
    """Eleven good days: one more than Sail looks at."""
    for day in range(1, 12):
        put(tmp_path / f"t/day=2026-01-{day:02}/part.parquet", amount=pa.array([1], pa.int32()))
    return tmp_path / "t"


def check(checker, folder, **options):
    return checker.run(checker.plan(CONTRACT), {"t": folder}, **options).results[0]


@pytest.mark.parametrize(
    ("place", "columns", "failing"),
    [
        ("day=2026-01-12", {"Amount": [-5]}, "t.amount.minimum"),
        ("day=2026-01-12", {"amount": [9 * 10**9]}, "t.amount.maximum"),
        ("day=2026-01-12", {"amount": pa.array([2**32 - 1], pa.uint32())}, "t.amount.maximum"),
        ("late/day=2026-01-12", {"amount": [-5]}, "t.amount.minimum"),
        ("day=2026-01-12/retry", {"amount": [-5]}, "t.amount.minimum"),
        ("DAY=2026-01-12", {"amount": [-5]}, "t.amount.minimum"),
        ("day=2026-01-12", {"amount": [-5], "day": ["2026-01-12"]}, "t.amount.minimum"),
        (".", {"amount": [-5], "day": ["2026-01-12"]}, "t.amount.minimum"),
    ],
)
def test_the_odd_file_is_checked(checker, folder, place, columns, failing):
    put(folder / place / "odd.parquet", **columns)
    whole, day = check(checker, folder), check(checker, folder, partitions=("2026-01-12",))
    assert [(r.rows, by_name(r)[failing].violations) for r in (whole, day)] == [(12, 1), (1, 1)]


@pytest.mark.parametrize(
    ("place", "content", "cause"),
    [
        ("day=2026-01-12/odd", {"amount": [-0.5, 19.99]}, "Column amount is double in"),
        ("day=2026-01-12/odd", {"amount": ["-5"]}, "Column amount is string in"),
        ("day=2026-01-12/odd", {"amt": [-5]}, "If a column was renamed"),
        ("odd", {"amount": [-5]}, "lies in no folder named day="),
        ("day=2026-01-12/day=2026-01-13/odd", {"amount": [1]}, "two folders"),
        ("day=2026-01-12/odd", b"", "0 bytes"),
        ("day=2026-01-12/odd", b"PAR1 and then the disk was full", "as Parquet"),
        ("day=2026-01-12/odd", "gone", "a link to nothing"),
        ("odd", ".", "the same folder"),
    ],
)
def test_a_file_that_cannot_be_read_whole_is_named(checker, folder, place, content, cause):
    path = folder / place
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        put(path, **content)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.symlink_to(content)
    result = check(checker, folder)
    assert result.verdict == "broken"
    assert cause in result.reason
    assert str(path) in result.reason


def test_a_renamed_field_of_a_struct_is_found(checker, tmp_path):
    put(tmp_path / "t/a", day=["a"], amount=[1], home=[{"zip": 1}])
    put(tmp_path / "t/b", day=["a"], amount=[1], home=[{"code": 1}])
    assert "has the column home.zip and lacks home.code" in check(checker, tmp_path / "t").reason


def test_what_is_skipped_or_filled_in_is_noted(checker, folder):
    (folder / "_SUCCESS").touch()
    (folder / "day=2026-01-01/.part.parquet.crc").write_text("x")
    assert check(checker, folder).notes == ()
    put(folder / "_temporary/0/part.parquet", amount=[-5])
    put(folder / "day=2026-01-12/part.parquet", amount=[1], channel=["web"])
    result = check(checker, folder)
    assert (result.rows, result.verdict) == (12, "passed")
    hidden, missing = result.notes
    assert str(folder / "_temporary") in hidden
    assert "have no column channel" in missing


def test_rows_that_the_engine_did_not_read_break_the_run(checker, folder, monkeypatch):
    read_group = parquet._read_group
    monkeypatch.setattr(parquet, "_read_group", lambda spark, files, *rest: read_group(spark, files[1:], *rest))
    assert "hold 11 rows, and the engine read 10" in check(checker, folder).reason


@pytest.mark.parametrize("kind", ["hive", "delta"])
def test_a_partition_is_found_however_its_folder_is_escaped(checker, tmp_path, kind):
    values = ["R&D", "2026-01-02T10:00", "a b", "a%20b", "x/y", "Köln", "_", "a=b", "plain"]
    table = pa.table({"day": [*values, None], "amount": [-1] * 10})
    if kind == "delta":
        write_deltalake(tmp_path / "t", table, partition_by=["day"])
    else:
        pq.write_to_dataset(table, tmp_path / "t", ["day"])
    plan = checker.plan(CONTRACT)
    for asked in [*([value] for value in values[:4]), values]:
        report = checker.run(plan, {"t": tmp_path / "t"}, partitions=tuple(asked), policy=Policy(allow_empty=True))
        assert [(r.partition, r.rows, r.verdict) for r in report.results] == [(v, 1, "failed") for v in asked]


@pytest.mark.parametrize("kind", ["parquet", "delta", "delta checkpoint", "delta by Sail"])
def test_a_query_sees_the_numbers_that_statistics_leave_out(checker, tmp_path, kind):
    """The values are those of Spark, where every NaN is above all numbers."""
    x, path = [1.0, 1.0, NAN, -NAN], str(tmp_path / "t")
    exact = pa.array([Decimal("1.000000000000000001"), *[Decimal(1)] * 3], pa.decimal128(20, 18))
    table = pa.table(
        {"x": x, "s": [{"y": v} for v in x], "a": [[abs(v)] for v in x], "d": exact, "day": [date(2026, 1, 2)] * 4}
    )
    pq.write_table(table, f"{path}.parquet")
    if kind == "delta":
        write_deltalake(path, table)
    elif kind == "delta checkpoint":
        write_deltalake(path, table, partition_by=["day"])
        write_deltalake(path, table[:1].set_column(3, "d", exact[1:2]), mode="append")
        DeltaTable(path).create_checkpoint()
        (tmp_path / f"t/_delta_log/{0:020}.json").unlink()
    elif kind == "delta by Sail":
        checker.spark.read.parquet(f"{path}.parquet").write.format("delta").save(path)
    counts = {"x > 5": 2, "x != 1": 2, "x < 0": 0, "s.y > 5": 2, "a[0] > 5": 2, "d > 1": 1, "d != 1": 1}
    counts |= {"x > 5 AND year(day) > 0": 2, "d > 1 AND day IS NOT NULL": 1}
    rules = [f"{{type: sql, query: 'SELECT count(*) FROM t WHERE {c}', mustBe: {n}}}" for c, n in counts.items()]
    plan = checker.plan(f"- {{name: t, quality: [{', '.join(rules)}]}}")
    (result,) = checker.run(plan, {"t": f"{path}.parquet" if kind == "parquet" else path}).results
    assert [(check.status, check.detail) for check in result.checks] == [("passed", "")] * len(counts)


@pytest.mark.parametrize("feature", ["'delta.enableDeletionVectors' = 'true'", "'delta.columnMapping.mode' = 'name'"])
def test_a_delta_table_with_floats_keeps_its_features(checker, tmp_path, feature):
    """Such a table is read through a copy of its log."""
    name, path = f"t{uuid.uuid4().hex}", tmp_path / "t"
    for statement in (
        f"CREATE TABLE {name} (amount INT, x DOUBLE) USING delta LOCATION '{path}' TBLPROPERTIES ({feature})",
        f"INSERT INTO {name} VALUES (1, 1.0), (-1, 2.0), (200, 3.0)",
        f"DELETE FROM {name} WHERE amount < 0",
    ):
        checker.spark.sql(statement).collect()
    assert re.search(r'"deletionVector":|physicalName', "".join(f.read_text() for f in path.glob("_delta_log/*.json")))
    result = check(checker, path)
    assert (result.rows, [by_name(result)[f"t.amount.{n}"].violations for n in ("minimum", "maximum")]) == (2, [0, 1])


@pytest.mark.parametrize("x", [1, 1.5], ids=["own log", "copied log"])
@pytest.mark.parametrize("fault", ["gone", "empty"])
def test_a_delta_table_that_lost_a_file_is_broken(checker, tmp_path, fault, x):
    write_deltalake(tmp_path / "t", pa.table({"day": ["a", "b"], "amount": [1, 1], "x": [x, x]}), partition_by=["day"])
    (file,) = tmp_path.glob("t/day=b/*")
    file.unlink()
    if fault == "empty":
        file.touch()
    assert check(checker, tmp_path / "t").verdict == "broken"
