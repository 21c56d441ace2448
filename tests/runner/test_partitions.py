from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.model.changes import ChangedSince
from airflow_provider_ontos_dq.model.spec import Partitioning, Policy
from airflow_provider_ontos_dq.workflow.row_choice import row_filters
from tests.checking import by_name

CONTRACT = "- {name: t, properties: [{name: v, required: true}]}"
BY_DAY = "- {name: t, properties: [{name: p, partitioned: true}, {name: v, required: true, unique: true}]}"
DAYS = ("2026-03-28", "2026-03-29", "2026-03-30")


def utc(day, hour, minute=0):
    return datetime(2026, 3, day, hour, minute, tzinfo=UTC)


# Each has two rows on the first day, none on the second, one on the third, and one outside.
LAYOUTS = {
    "date": ({"p": [date(2026, 3, d) for d in (28, 28, 30, 31)]}, {}),
    "timestamp": ({"p": [utc(28, 0), utc(28, 23, 59), utc(30, 0), utc(31, 0)]}, {}),
    "zone, over a clock change": (
        {"p": [utc(27, 23), utc(28, 22, 59), utc(29, 22), utc(30, 22)]},
        {"timezone": "Europe/Berlin"},
    ),
    "no zone": ({"p": [datetime(2026, 3, d, 23) for d in (28, 28, 30, 31)]}, {"timezone": "Asia/Tokyo"}),
    "string": ({"p": ["2026-03-28", "2026-03-28", "2026-03-30", None]}, {}),
    "formatted": ({"p": ["28/03/26", "28/03/26", "30/03/26", "x"]}, {"format": "%d/%m/%y"}),
    "integer": ({"p": [20260328, 20260328, 20260330, 20250328]}, {}),
    "hours": ({"p": ["2026-03-28-14", "2026-03-28-00", "2026-03-30-23", "2026-03-31-00"]}, {"format": "%Y-%m-%d-%H"}),
    "time first": ({"p": ["14:05 28.3.26", "0:00 28.3.26", "23:59 30.3.26", "x"]}, {"format": "%-H:%M %d.%-m.%y"}),
    "integer hours": ({"p": [2026032814, 2026032800, 2026033023, 2026033100]}, {"format": "%Y%m%d%H"}),
    "hours after a zero": ({"p": [3282614, 3282600, 3302623, 3282500]}, {"format": "%m%d%y%H"}),
    "three integers": ({"y": [2026] * 4, "m": pa.array([3, 3, 3, 4], pa.int8()), "d": [28, 28, 30, 28]}, {}),
    "three strings": ({"day": ["28", "28", "30", "x"], "month": ["03", "3", "03", "03"], "year": ["2026"] * 4}, {}),
}
WITH_A_ROW_IN_NO_PARTITION = ("string", "formatted", "time first", "three strings")


def summary(report):
    return [(r.partition, r.rows, by_name(r)["t.v.required"].violations, r.verdict) for r in report.results]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_partition_gets_its_own_verdict(checker, layout):
    columns, settings = LAYOUTS[layout]
    plan, tables = checker.plan(CONTRACT), {"t": {**columns, "v": [None, 1, 1, None]}}
    partitioning = Partitioning(tuple(columns), **settings)
    good = "warned" if layout in WITH_A_ROW_IN_NO_PARTITION else "passed"
    expected = [(DAYS[0], 2, 1, "failed"), (DAYS[1], 0, 0, "failed"), (DAYS[2], 1, 0, good)]
    assert summary(checker.run(plan, tables, partitions=DAYS, partitioning=partitioning)) == expected
    assert summary(checker.run(plan, tables, partitions=DAYS[::2], partitioning=partitioning)) == expected[::2]
    assert summary(checker.run(plan, tables, partitions=DAYS[2:], partitioning=partitioning)) == expected[2:]


@pytest.mark.parametrize("kind", ["hive", "delta"])
@pytest.mark.parametrize("days", [DAYS[:1], DAYS[:2]])
def test_other_partitions_are_not_read(checker, tmp_path, kind, days):
    table, path = pa.table({"p": [date.fromisoformat(day) for day in DAYS * 2], "v": range(6)}), tmp_path / "t"
    if kind == "delta":
        write_deltalake(path, table, partition_by=["p"])
    else:
        pq.write_to_dataset(table, path, ["p"])
    (other,) = path.glob(f"p={DAYS[2]}/*.parquet")
    data = other.read_bytes()  # The footer stays, since a schema may be read from it.
    footer = int.from_bytes(data[-8:-4], "little") + 8
    other.write_bytes(data[:4] + b"\xff" * (len(data) - footer - 4) + data[-footer:])
    plan = checker.plan(BY_DAY.replace("name: p,", "name: p, physicalType: DATE,"))
    assert checker.run(plan, {"t": path}, partitions=days, policy=Policy(unique_in_table=False)).verdict == "passed"
    assert checker.run(plan, {"t": path}, partitions=days).verdict == "broken"
    day, value = "{name: p, physicalType: DATE, partitioned: true, primaryKey: true}", "{name: v, primaryKey: true}"
    key_with_day = checker.plan(f"- {{name: t, properties: [{day}, {value}]}}")
    assert checker.run(key_with_day, {"t": path}, partitions=days).verdict == "passed"


@pytest.mark.parametrize(
    ("ddl", "values", "drift"),
    [
        ("INT", [20260328, None], ""),
        ("DATE", [date(2026, 3, 28), None], ""),
        ("TIMESTAMP", [utc(28, 10), None], ""),
        ("DATE", ["2026-03-28", "soon", None], "Column p is string, not date."),
    ],
)
def test_a_folders_name_has_the_declared_type_and_may_be_null(checker, tmp_path, ddl, values, drift):
    pq.write_to_dataset(pa.table({"p": values, "v": range(len(values))}), tmp_path / "t", ["p"])
    plan = checker.plan(
        f"- {{name: t, properties: [{{name: p, physicalType: {ddl}, partitioned: true, required: true}}]}}"
    )
    whole = by_name(checker.run(plan, {"t": tmp_path / "t"}).results[0])
    assert (whole["t.schema"].detail, whole["t.p.required"].violations) == (drift, 1)
    assert checker.run(plan, {"t": tmp_path / "t"}, partitions=DAYS[:1]).results[0].rows == 1


def test_an_empty_partition_can_be_allowed(checker):
    tables = {"t": {"p": ["a"], "v": [1]}}
    assert "no rows" in checker.run(checker.plan(BY_DAY), tables, partitions=("b",)).results[0].reason
    assert (
        checker.run(checker.plan(BY_DAY), tables, partitions=("b",), policy=Policy(allow_empty=True)).verdict
        == "passed"
    )


def test_a_partitions_value_stays_text(checker):
    value = "a' OR '1'='1\\"
    report = checker.run(checker.plan(BY_DAY), {"t": {"p": [value, "a"], "v": [1, None]}}, partitions=(value,))
    assert summary(report) == [(value, 1, 0, "passed")]


@pytest.mark.parametrize("values", [[1, 2, 1, 3, 3], [[1], [2], [1, 4], [3], [5, 3]]], ids=["scalars", "arrays"])
@pytest.mark.parametrize(("in_table", "counts", "scope"), [(False, [0, 2], "partition"), (True, [1, 3], "whole table")])
def test_uniqueness_says_where_it_was_judged(checker, values, in_table, counts, scope):
    tables = {"t": {"p": ["a", "a", "b", "b", "b"], "v": values}}
    report = checker.run(checker.plan(BY_DAY), tables, partitions=("a", "b"), policy=Policy(unique_in_table=in_table))
    checks = [by_name(result)["t.v.unique"] for result in report.results]
    assert [check.violations for check in checks] == [len(check.samples) for check in checks] == counts
    assert checks[0].detail.startswith(f"Judged within the {scope}.")
    assert ["--unique-in-partition" in check.detail for check in checks] == [in_table] * 2


TWICE = {"p": [date(2026, 3, 28), date(2026, 3, 29)], "v": [1, 1], "region": ["a", "b"]}


@pytest.mark.parametrize(
    "rule",
    [
        "properties: [{name: v, primaryKey: true}, DAY]",
        "properties: [{name: v, unique: true}, DAY]",
        "properties: [{name: v, quality: [{metric: duplicateValues, mustBe: 0}]}, DAY]",
    ],
)
@pytest.mark.parametrize(
    "rows",
    [
        {"partitions": DAYS[:1]},
        {"partitions": DAYS[:2]},
        {"partitions": ("2026-03-28T00:00:00Z/2026-03-29T00:00:00Z",)},
        {"partitions": DAYS[:1], "partitioning": Partitioning(split_by=["region"])},
        {"partitions": DAYS[:1], "where": row_filters({"t": "v > 0"})},
    ],
    ids=["one day", "both days", "window", "segments", "filter"],
)
def test_a_key_that_was_delivered_on_two_days_fails_unless_they_are_snapshots(checker, rule, rows):
    plan = checker.plan(f"- {{name: t, {rule.replace('DAY', '{name: p, partitioned: true}')}}}")
    for result in checker.run(plan, {"t": TWICE}, **rows).results:
        (failed,) = [check for check in result.checks if check.status == "failed"]
        assert (result.verdict, failed.violations) == ("failed", 1)
        assert "Policy(unique_in_table=False) or --unique-in-partition" in failed.detail
    assert checker.run(plan, {"t": TWICE}, policy=Policy(unique_in_table=False), **rows).verdict == "passed"


def test_a_key_that_recurs_within_its_partition_is_not_taken_for_a_snapshot(checker):
    (result,) = checker.run(checker.plan(BY_DAY), {"t": {"p": ["a", "a"], "v": [1, 1]}}, partitions=("a",)).results
    assert (result.verdict, by_name(result)["t.v.unique"].detail) == ("failed", "Judged within the whole table.")


def test_snapshots_are_named_table_by_table(checker):
    plan, tables = checker.plan(f"{BY_DAY}\n{BY_DAY.replace('name: t', 'name: u')}"), {"t": TWICE, "u": TWICE}
    report = checker.run(plan, tables, partitions=DAYS[:1], policy=Policy(unique_in_table={"u": False}))
    assert [result.verdict for result in report.results] == ["failed", "passed"]
    report = checker.run(plan, tables, partitions=DAYS[:1], policy=Policy(unique_in_table={"x": False}))
    assert "No schema is named 'x'" in report.error


@pytest.mark.parametrize(
    ("declared", "value", "refused"),
    [
        ("logicalType: date", "2026-01-O5", True),
        ("physicalType: DATE", "emea", True),
        ("physicalType: TIMESTAMP", "2026-1-5", True),
        ("logicalType: date, physicalType: STRING", "2026-02-30", True),
        ("description: untyped", "2026-01-O5", True),
        ("description: untyped", "emea", False),
        ("logicalType: string", "2026-01-O5", False),
        ("logicalType: date, logicalTypeOptions: {format: yyyy.MM.dd}, physicalType: STRING", "2026.01.05", False),
        ("logicalType: date", "2026-01-05", False),
    ],
)
def test_a_slip_in_a_date_is_refused_before_anything_is_recorded(checker, capsys, declared, value, refused):
    checker.plan(f"- {{name: t, properties: [{{name: p, partitioned: true, {declared}}}]}}")
    table, store = checker.file("t.csv", "p\n2026-01-05\n"), checker.folder / "store"
    main(
        [
            "check",
            f"--contract={checker.folder}/shop.yaml",
            f"--table=t={table}",
            f"--partition={value}",
            f"--store={store}",
        ]
    )
    assert (f"The partition {value!r} is no date" in capsys.readouterr().err) == refused
    assert bool([*store.rglob("report.json")]) != refused


def test_a_table_without_partitions_is_checked_once_and_counts_for_all(checker):
    plan = checker.plan(BY_DAY + "\n- {name: u, properties: [{name: v, required: true}]}")
    report = checker.run(plan, {"t": {"p": ["a", "b"], "v": [1, 2]}, "u": {"v": [1, None]}}, partitions=("a", "b"))
    assert [(r.schema, r.partition, r.verdict) for r in report.results] == [
        ("t", "a", "passed"),
        ("t", "b", "passed"),
        ("u", None, "failed"),
    ]
    assert report.partition_verdicts == {"a": "failed", "b": "failed"}


@pytest.mark.parametrize(
    ("contract", "column", "value", "settings", "complaint"),
    [
        (CONTRACT, ["a"], "a", {}, "no table has a partition column"),
        (BY_DAY, ["a"], "a", {"columns": ("typo",)}, "No table has the partition column typo"),
        (BY_DAY, [date(2026, 1, 2)], "2026-1-2", {}, "Write it as YYYY-MM-DD"),
        (BY_DAY, [1], "x", {}, "is no integer"),
        (BY_DAY, [1772323200], "2026-03-01", {"format": "%s"}, "A whole day cannot be found"),
        (BY_DAY, [1.5], "1.5", {}, "The partition column p is double"),
        (BY_DAY, [utc(1, 0)], "2026-03-01", {"timezone": "Mars"}, "'Mars' is no time zone"),
    ],
)
def test_a_partition_that_cannot_be_found_is_broken(checker, contract, column, value, settings, complaint):
    tables = {"t": {"p": column, "v": [1]}}
    report = checker.run(checker.plan(contract), tables, partitions=(value,), partitioning=Partitioning(**settings))
    assert report.verdict == "broken"
    assert complaint in report.results[0].reason


def test_three_columns_that_are_no_date_are_not_taken_for_one(checker):
    columns = {"country": ["DE"], "year": [2026], "month": [3]}
    settings = {"partitioning": Partitioning(tuple(columns)), "policy": Policy(allow_empty=True)}
    report = checker.run(checker.plan(CONTRACT), {"t": {**columns, "v": [None]}}, partitions=DAYS[:1], **settings)
    assert report.verdict == "broken"
    assert "is partitioned by country, year, month" in report.results[0].reason


@pytest.mark.parametrize(
    ("stored", "date_format", "verdict"),
    [
        ("2026-01-05", None, "passed"),
        ("05 Jan 2026", "%d %b %Y", "passed"),
        (20260105, None, "passed"),
        ("20260105", None, "broken"),
        ("2026-01-05-14", "%Y-%m-%d-%H", "passed"),
        ("2026010514", "%Y-%m-%d-%H", "broken"),
        (260105, None, "broken"),
    ],
)
def test_allowing_empty_partitions_does_not_hide_a_wrong_format(checker, stored, date_format, verdict):
    options = {"partitions": DAYS, "partitioning": Partitioning(format=date_format), "policy": Policy(allow_empty=True)}
    assert checker.run(checker.plan(BY_DAY), {"t": {"p": [stored], "v": [1]}}, **options).verdict == verdict


@pytest.mark.parametrize(
    ("stored", "asked", "verdict"),
    [
        *(
            ("2026-01-02", asked, "broken")
            for asked in ("20260102", "2026-1-2", "2026-01", "{ ds }", "2026-01-02T00:00")
        ),
        ("20260102", "yesterday", "broken"),
        ("20260102", "20260103", "passed"),
        ("2026-01-02-05", "2026-01-02-06", "passed"),
        ("store-9", "store-10", "passed"),
    ],
)
def test_allowing_empty_partitions_does_not_hide_a_misspelt_day(checker, stored, asked, verdict):
    plan, table = checker.plan(BY_DAY), {"t": {"p": [stored], "v": [1]}}
    for partitions in ((asked,), (stored, asked)):
        assert checker.run(plan, table, partitions=partitions, policy=Policy(allow_empty=True)).verdict == verdict


def test_one_hour_can_be_asked_for_in_the_columns_own_format(checker):
    table, hourly = {"p": ["2026-03-28-14", "2026-03-28-00"], "v": [None, 1]}, Partitioning(format="%Y-%m-%d-%H")
    report = checker.run(checker.plan(BY_DAY), {"t": table}, partitions=("2026-03-28-14",), partitioning=hourly)
    assert summary(report) == [("2026-03-28-14", 1, 1, "failed")]


@pytest.mark.parametrize("partitions", [(), ("a",)])
def test_a_delta_table_whose_data_file_is_gone_is_broken(checker, tmp_path, partitions):
    write_deltalake(tmp_path / "t", pa.table({"p": ["a", "a"], "v": [1, 2]}), partition_by=["p"])
    columns = "[{name: p, partitioned: true}, {name: v, logicalType: integer}]"
    plan = checker.plan(f"- {{name: t, properties: {columns}, quality: [{{metric: rowCount, mustBeGreaterThan: 1}}]}}")
    assert checker.run(plan, {"t": tmp_path / "t"}, partitions=partitions).verdict == "passed"
    next(tmp_path.glob("t/*/*.parquet")).unlink()
    assert checker.run(plan, {"t": tmp_path / "t"}, partitions=partitions).verdict == "broken"


def test_a_changed_row_fails_if_an_unchanged_one_of_another_day_has_its_key(checker, tmp_path):
    path, feed = tmp_path / "t", {"delta.enableChangeDataFeed": "true"}
    write_deltalake(path, pa.table({"p": ["a", None], "v": [1, 2]}), configuration=feed)
    write_deltalake(path, pa.table({"p": ["b"], "v": [1]}), mode="append")
    (result,) = checker.run(
        checker.plan(BY_DAY), {"t": path}, partitions=("b",), changed_since=ChangedSince({"t": 0})
    ).results
    checks = by_name(result)
    assert (result.verdict, result.changes.full_check) == ("failed", None)
    assert (checks["t.v.unique"].violations, checks["t.inPartition"].violations) == (1, 1)
