"""Rows whose partition column is NULL are in no partition."""

import pytest
from deltalake import DeltaTable

from airflow_provider_ontos_dq import Override
from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.model.spec import Partitioning, Sampling
from airflow_provider_ontos_dq.workflow.row_choice import row_filters
from tests.checking import by_name

ROWS = {"day": ["2026-01-01", "2026-01-02", *[None] * 400], "v": [1, 2, *[None] * 400]}


@pytest.mark.parametrize("partitions", [("2026-01-01",), ("2026-01-01", "2026-01-02")])
def test_a_required_partition_column_counts_them_in_every_partition(checker, partitions):
    plan = checker.plan(
        "- {name: t, properties: [{name: day, partitioned: true, required: true}, {name: v, required: true}]}"
    )
    report = checker.run(plan, {"t": ROWS}, partitions=partitions)
    for result in report.results:
        checks = by_name(result)
        assert (result.verdict, result.rows) == ("failed", 1)
        assert (checks["t.day.required"].violations, checks["t.v.required"].violations) == (400, 0)
        assert checks["t.day.required"].detail.startswith("400 rows of the table cannot be in any partition")
        assert [sample["values"] for sample in checks["t.day.required"].samples] == [{"day": None}] * 5
        assert "t.inPartition" not in checks


def test_they_only_warn_if_the_column_may_be_null(checker):
    day = "{name: day, partitioned: true, logicalTypeOptions: {minLength: 10}}"
    report = checker.run(checker.plan(f"- {{name: t, properties: [{day}]}}"), {"t": ROWS}, partitions=("2026-01-01",))
    assert (report.verdict, by_name(report.results[0])["t.inPartition"].violations) == ("warned", 400)


SLIPPED = "day,x\n2026-03-01,1\n01/03/2026,-5\n,-6\n"


def slipped(checker, day="", **options):
    plan = checker.plan(
        f"- {{name: t, properties: [{{name: day, partitioned: true, {day}}}, {{name: x, primaryKey: true}}]}}"
    )
    return checker.run(plan, {"t": checker.file("t.csv", SLIPPED)}, partitions=("2026-03-01",), **options).results[0]


@pytest.mark.parametrize(
    ("day", "verdict", "name"),
    [
        ("", "warned", "t.inPartition"),
        ("logicalType: date", "warned", "t.inPartition"),
        ("required: true", "failed", "t.day.required"),
    ],
)
def test_they_are_counted_and_sampled(checker, day, verdict, name):
    result = slipped(checker, day)
    check = by_name(result)[name]
    assert (result.verdict, result.rows, check.violations) == (verdict, 1, 2)
    assert {each["key"]["x"]: each["values"]["day"] for each in check.samples} == {"-5": "01/03/2026", "-6": None}


def test_their_samples_are_masked_or_off_like_any_other(checker):
    samples = by_name(slipped(checker, "classification: restricted"))["t.inPartition"].samples
    assert {each["values"]["day"] for each in samples} == {"***", None}
    assert by_name(slipped(checker, sampling=Sampling(rows=0)))["t.inPartition"].samples == ()


def test_a_filter_that_leaves_them_out_ends_the_warning(checker):
    assert slipped(checker, where=row_filters({"t": "day LIKE '2%'"})).verdict == "passed"


@pytest.mark.parametrize(
    "columns", [{"dt": ["2026-01-02"] * 2}, {"year": [2026] * 2, "month": [1] * 2, "day": [2] * 2}], ids=["dt", "parts"]
)
@pytest.mark.parametrize(
    ("grain", "partition", "rows", "verdict"),
    [("day", "2026-01-02", 2, "passed"), ("hour", "2026-01-02T03", 1, "warned")],
)
def test_a_row_with_no_hour_is_still_in_its_day(checker, columns, grain, partition, rows, verdict):
    plan, table = (
        checker.plan("- {name: t, properties: [{name: hour, logicalType: integer}]}"),
        {**columns, "hour": [3, None]},
    )
    partitioning = Partitioning(tuple(table), grain=grain)
    (result,) = checker.run(plan, {"t": table}, partitions=(partition,), partitioning=partitioning).results
    assert (result.rows, result.verdict) == (rows, verdict)


INVALID = {
    "text": ({"p": ["2024-02-29", "2026-02-29", "n/a", "", "2026-1-2", "2026-04-31", "2026-01-02"]}, None, 5),
    "formatted": ({"p": ["29 Feb 2000", "29 Feb 1900", "2026-01-02", "02 Jan 2026"]}, "%d %b %Y", 2),
    "with hours": ({"p": ["2026-01-03-99", "2026-13-03-00", "2026-01-02-14"]}, "%Y-%m-%d-%H", 1),
    "integer": ({"p": [0, 20261301, 99991231, 20260102]}, None, 2),
    "leading zero": ({"p": [3012026, 32012026, 2012026]}, "%d%m%Y", 1),
    "parts": ({"year": [2026, 2024, 26, 2026], "month": [2, 2, 1, 1], "p_day": [29, 29, 2, 2]}, None, 2),
}


@pytest.mark.parametrize(("columns", "date_format", "invalid"), INVALID.values(), ids=INVALID)
def test_a_value_that_names_no_day_counts_as_missing(checker, columns, date_format, invalid):
    name = [*columns][-1]
    plan = checker.plan(f"- {{name: t, properties: [{{name: {name}, required: true}}]}}")
    settings = {"partitions": ("2026-01-02",), "partitioning": Partitioning(tuple(columns), date_format)}
    (result,) = checker.run(plan, {"t": columns}, **settings).results
    assert (result.rows, result.verdict, by_name(result)[f"t.{name}.required"].violations) == (1, "failed", invalid)


@pytest.mark.parametrize(
    ("limit", "verdict"),
    [
        ("mustBe: 0", "failed"),
        ("mustBeLessThan: 20, unit: percent", "failed"),
        ("mustBeLessThan: 30, unit: percent", "warned"),
    ],
)
def test_a_limit_on_nulls_holds_for_them_as_a_share_of_the_table(checker, limit, verdict):
    plan = checker.plan(
        f"- {{name: t, properties: [{{name: p, partitioned: true, quality: [{{metric: nullValues, {limit}}}]}}]}}"
    )
    assert checker.run(plan, {"t": {"p": ["a", "b", "b", None]}}, partitions=("a",)).verdict == verdict


@pytest.mark.parametrize(("tolerance", "verdict"), [(20, "failed"), (25, "warned")])
def test_an_override_that_lets_them_pass_is_a_waiver(checker, tolerance, verdict):
    plan = checker.plan("- {name: t, properties: [{name: p, partitioned: true, required: true}]}")
    waiver = Override("t.p.required", tolerance=tolerance, reason="Old rows")
    report = checker.run(plan, {"t": {"p": ["a", "b", "b", None]}}, partitions=("a",), overrides=(waiver,))
    check = by_name(report.results[0])["t.p.required"]
    assert (report.verdict, check.violations, check.override.status) == (verdict, 1, "failed")


def test_every_output_has_the_warning(checker, capsys):
    checker.plan("- {name: t, properties: [{name: day, partitioned: true}, {name: x, required: true}]}")
    folder, table = checker.folder, checker.file("t.csv", SLIPPED)
    arguments = [f"--contract={folder}/shop.yaml", f"--table=t={table}", "--partition=2026-03-01", "--fail-on=warn"]
    assert main(["check", *arguments, f"--store={folder}/store", f"--results-table={folder}/results"]) == 1
    assert "t.inPartition" in capsys.readouterr().out
    assert "01/03/2026" in next(folder.rglob("report.html")).read_text()
    rows = DeltaTable(folder / "results").to_pyarrow_table().to_pylist()
    assert [row["failing_rows"] for row in rows if row["check_name"] == "t.inPartition"] == [2]
