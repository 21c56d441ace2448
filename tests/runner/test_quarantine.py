from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from airflow_provider_ontos_dq.model.overrides import Override
from airflow_provider_ontos_dq.model.spec import Partitioning, Policy, Quarantine
from tests.checking import ALWAYS_OPEN

CONTRACT = """
    - name: t
      properties:
      - {name: day, partitioned: true}
      - {name: id, unique: true}
      - name: v
        required: true
        quality: [{id: small, metric: invalidValues, mustBe: 0, severity: warning, arguments: {validValues: [1]}}]
"""
ROWS = {"day": ["a", "a", "a", "a", "b", "b"], "id": [1, 1, 2, 3, 1, 4], "v": [None, 9, 9, 1, 1, None]}


@pytest.fixture
def split(checker, tmp_path):
    def run(rows, *partitions, failing="failing"):
        targets = {"t": Quarantine(str(tmp_path / failing), str(tmp_path / "passing"))}
        options = {"partitions": partitions, "quarantine": targets, "policy": Policy(unique_in_table=False)}
        return checker.run(checker.plan(CONTRACT), {"t": rows}, gates=ALWAYS_OPEN, **options)

    return run


def read(path):
    """The rows, with no column of quarantine's but the failed checks."""
    table = DeltaTable(path).to_pyarrow_table()
    rows = table.select([name for name in table.column_names if name == "dq_failed_checks" or "dq_" not in name])
    return sorted(((row.pop("day"), *row.values()) for row in rows.to_pylist()), key=str)


def test_the_halves_add_up_and_a_rerun_replaces_only_its_partition(split, tmp_path):
    assert [(result.verdict, result.reason) for result in split(ROWS, "a", "b").results] == [("failed", "")] * 2
    assert read(tmp_path / "passing") == [("a", 2, 9), ("a", 3, 1), ("b", 1, 1)]
    assert read(tmp_path / "failing") == [
        ("a", 1, 9, ["t.id.unique", "t.v.small"]),
        ("a", 1, None, ["t.id.unique", "t.v.required"]),
        ("b", 4, None, ["t.v.required"]),
    ]

    assert split({"day": ["a", "a"], "id": [6, 7], "v": [1, 1]}, "a").verdict == "passed"
    assert read(tmp_path / "passing") == [("a", 6, 1), ("a", 7, 1), ("b", 1, 1)]
    assert read(tmp_path / "failing") == [("b", 4, None, ["t.v.required"])]

    assert split({"day": ["c"], "id": [8], "v": [1]}).verdict == "passed"
    assert read(tmp_path / "passing") == [("a", 6, 1), ("a", 7, 1), ("b", 1, 1), ("c", 8, 1)]


def test_no_row_passes_while_a_check_is_broken(split, tmp_path):
    assert "Quarantine was not written" in split({"day": ["a"], "id": [1]}).results[0].reason
    assert not (tmp_path / "passing").exists()


@pytest.mark.parametrize("place", ["x/../input", "input/bad", ".", "passing/bad"])
def test_the_checked_table_is_never_overwritten(split, tmp_path, place):
    write_deltalake(tmp_path / "input", pa.table(ROWS))
    report = split(tmp_path / "input", failing=place)
    assert report.verdict == "broken"
    assert "would overwrite" in report.results[0].reason
    assert len(read(tmp_path / "input")) == 6


def test_runs_of_a_backfill_write_side_by_side(checker, tmp_path):
    days = [f"d{number}" for number in range(6)]
    write_deltalake(tmp_path / "input", pa.table({"day": days * 2, "id": range(12), "v": [1] * 6 + [None] * 6}))
    plan, targets = checker.plan(CONTRACT), {"t": Quarantine(str(tmp_path / "failing"), str(tmp_path / "passing"))}

    def run(day):
        return (
            checker.run(plan, {"t": tmp_path / "input"}, partitions=(day,), quarantine=targets, gates=ALWAYS_OPEN)
            .results[0]
            .reason
        )

    with ThreadPoolExecutor(len(days)) as pool:
        assert list(pool.map(run, days)) == [""] * 6
    assert [[row[0] for row in read(tmp_path / half)] for half in ("passing", "failing")] == [days, days]


def test_two_tables_do_not_share_a_quarantine(checker, tmp_path):
    plan = checker.plan("\n".join(f"- {{name: {name}, properties: [{{name: v, required: true}}]}}" for name in "tu"))
    targets = dict.fromkeys("tu", Quarantine(str(tmp_path / "failing")))
    report = checker.run(plan, {"t": {"v": [None, 1]}, "u": {"v": [1]}}, quarantine=targets)
    assert ["would overwrite" in result.reason for result in report.results] == [True, True]


def test_the_table_may_gain_a_column_and_its_failing_rows_may_be_checked_again(split, tmp_path):
    split(ROWS, "a", "b")
    again = {"day": ["a", "a"], "id": [7, 8], "v": [None, 1], "dq_failed_checks": [["old"]] * 2, "new": [5, 5]}
    assert split(again, "a").results[0].reason == ""
    assert read(tmp_path / "failing") == [("a", 7, None, ["t.v.required"], 5), ("b", 4, None, ["t.v.required"], None)]


def test_the_rows_are_written_at_the_path_as_it_is_spelt(split, tmp_path):
    split(ROWS, "b", failing="bad rows #1")
    (tmp_path / "bad rows #1").rename(tmp_path / "moved")
    assert read(tmp_path / "moved") == [("b", 4, None, ["t.v.required"])]


@pytest.mark.parametrize("partitions", [(), ("a",)])
@pytest.mark.parametrize("holding", ["another table", "files"])
def test_other_data_is_neither_replaced_nor_hidden(split, tmp_path, holding, partitions):
    if holding == "files":
        (tmp_path / "passing").mkdir()
        pq.write_table(pa.table(ROWS), tmp_path / "passing/part-0.parquet")
    else:
        write_deltalake(tmp_path / "passing", pa.table({"day": ["a"], "order": [1], "amount": [2]}))
    before = sorted((tmp_path / "passing").rglob("*"))
    (result,) = split(ROWS, *partitions).results
    assert result.verdict == "broken"
    assert f"passing holds {holding}" in result.reason
    assert sorted((tmp_path / "passing").rglob("*")) == before
    assert not (tmp_path / "failing").exists()


BY_TIME = "- {name: t, properties: [{name: day, partitioned: true}, {name: v, required: true}]}"


def stored(path, *columns):
    """Not through Sail's Delta reader or deltalake's, which both trust the statistics."""
    files = DeltaTable(path).file_uris()
    rows = (row for file in files for row in pq.ParquetFile(file).read(list(columns)).to_pylist())
    return sorted(tuple(map(str, row.values())) for row in rows)


@pytest.mark.parametrize("by", [pa.timestamp("us", "UTC"), pa.date32()])
@pytest.mark.parametrize("first", [("2026-01-01", "2026-01-02"), ()], ids=["both days", "whole table"])
def test_a_rerun_leaves_the_numbers_of_other_days_as_they_are(checker, tmp_path, by, first):
    days = pa.array([datetime(2026, 1, 1), datetime(2026, 1, 2)]).cast(by)
    exact = pa.array([Decimal(1), Decimal("1.000000000000000001")], pa.decimal128(20, 18))
    table, targets = {"day": days, "x": [9.0, float("nan")], "d": exact}, {"t": Quarantine(None, str(tmp_path / "q"))}
    for partitions, v in ((first, [1, 2]), (("2026-01-01",), [3, 4])):
        report = checker.run(checker.plan(BY_TIME), {"t": {**table, "v": v}}, partitions=partitions, quarantine=targets)
        assert report.verdict == "passed", report.results[0].reason
    assert stored(tmp_path / "q", "v", "x", "d") == [
        ("2", "nan", "1.000000000000000001"),
        ("3", "9.0", "1.000000000000000000"),
    ]


def test_days_that_share_files_are_rewritten_side_by_side(checker, tmp_path):
    days = [datetime(2026, 1, day) for day in range(1, 5)]
    pq.write_table(pa.table({"day": days * 2, "v": [1.0] * 4 + [None] * 4}), tmp_path / "input")
    plan, targets = checker.plan(BY_TIME), {"t": Quarantine(str(tmp_path / "failing"), str(tmp_path / "passing"))}

    def run(*asked):
        partitions = tuple(f"{day:%Y-%m-%d}" for day in asked)
        return (
            checker.run(plan, {"t": tmp_path / "input"}, partitions=partitions, quarantine=targets, gates=ALWAYS_OPEN)
            .results[0]
            .reason
        )

    run(*days)
    with ThreadPoolExecutor(len(days)) as pool:
        assert list(pool.map(run, days)) == [""] * 4
    for half in ("passing", "failing"):
        assert stored(tmp_path / half, "day") == [(str(day),) for day in days]


@pytest.mark.parametrize(
    ("v", "cause"), [([0.5], "v is double in the checked table"), ([2**40], "v as int, not bigint")]
)
def test_a_value_is_never_narrowed_to_the_stored_type(split, tmp_path, v, cause):
    split({"day": ["a"], "id": [1], "v": pa.array([1], pa.int32())}, "a")
    assert cause in split({"day": ["a"], "id": [1], "v": v}, "a").results[0].reason
    assert read(tmp_path / "passing") == [("a", 1, 1)]


def test_a_column_in_another_case_or_a_narrower_type_is_the_same_column(split, tmp_path):
    split({"day": ["a"], "id": [1], "v": [1]}, "a")
    assert split({"V": pa.array([1], pa.int8()), "ID": [2], "day": ["b"]}, "b").verdict == "passed"
    assert read(tmp_path / "passing") == [("a", 1, 1), ("b", 2, 1)]


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {"never set": pa.nulls(1), "s": [{"a=b": None, "n": 1.5}], "took": [timedelta(1)]},
        {"m": pa.array([[("k", 1.5)]], pa.map_(pa.string(), pa.float64())), "b": [b"\xff"], "l": [[[1.5]]]},
    ],
    ids=["only the partition column", "types that Delta lacks", "nested"],
)
def test_any_table_can_be_quarantined(checker, tmp_path, columns):
    plan = checker.plan("- {name: t, properties: [{name: day, partitioned: true, required: true}]}")
    targets = {"t": Quarantine(str(tmp_path / "failing"), str(tmp_path / "passing"))}
    for _ in range(2):
        (result,) = checker.run(plan, {"t": {"day": ["a"], **columns}}, partitions=("a",), quarantine=targets).results
        assert (result.verdict, result.reason) == ("passed", "")
    assert {field.name for field in DeltaTable(tmp_path / "passing").schema().fields} == {"day", *columns}


@pytest.mark.parametrize(
    ("values", "asked", "declared", "settings"),
    [
        (["R&D 10:00", "a"], "R&D 10:00", "string", {}),
        (["2026-01-01-14", "2026-01-02-00"], "2026-01-01", "string", {"format": "%Y-%m-%d-%H"}),
        (["2026-01-02T01:00:00Z", "2026-01-02T01:00:00"], "2026-01-01", "timestamp", {"timezone": "America/Lima"}),
        (["2026-01-01 10:00", "2026-01-02T01:00:00"], "2026-01-01", "date, physicalType: string", {}),
        (["01.01.2026", "02.01.2026"], "2026-01-01", "date, format: dd.MM.yyyy", {}),
        (["1.1.2026 23:00 Z", "2.1.2026 01:00 Z"], "2026-01-01", "timestamp, format: d.M.yyyy HH:mm Z", {}),
    ],
)
def test_a_rerun_replaces_its_own_rows_however_they_are_found(checker, tmp_path, values, asked, declared, settings):
    plan = checker.plan(BY_TIME.replace("partitioned: true", f"partitioned: true, logicalType: {declared}"))
    options = {"quarantine": {"t": Quarantine(None, str(tmp_path / "q"))}, "partitioning": Partitioning(**settings)}
    for partitions, v in (((), 1), ((asked,), 2)):
        table = checker.file("t.csv", "day,v\n" + "".join(f"{value},{v}\n" for value in values))
        assert checker.run(plan, {"t": table}, partitions=partitions, **options).results[0].reason == ""
    assert stored(tmp_path / "q", "day", "v") == sorted([(values[0], "2"), (values[1], "1")])


def test_no_row_is_written_as_passing_until_a_blocking_unchecked_rule_is_waived(checker, tmp_path):
    plan = checker.plan("- {name: t, properties: [{name: x, nullable: false}, {name: v, required: true}]}")

    def run(**options):
        targets = {"t": Quarantine(str(tmp_path / "failing"), str(tmp_path / "passing"))}
        return checker.run(
            plan, {"t": {"x": [1, None], "v": [None, 1]}}, quarantine=targets, gates=ALWAYS_OPEN, **options
        ).results[0]

    result = run()
    assert (result.verdict, (tmp_path / "passing").exists()) == ("failed", False)
    assert "Quarantine was not written" in result.notes[0]
    run(overrides=(Override(plan.unchecked[0].check, severity="warning", reason="Known"),))
    run(overrides=(Override("t.v.*", severity="warning", reason="It would move the failing row"),))
    halves = [DeltaTable(tmp_path / half).to_pyarrow_table()["x"].to_pylist() for half in ("failing", "passing")]
    assert halves == [[1], [None]]
