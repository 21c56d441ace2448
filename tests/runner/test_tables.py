import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from airflow_provider_ontos_dq.runner.engine.errors import describe
from airflow_provider_ontos_dq.runner.evaluate import counting
from tests.checking import by_name

CONTRACT = "- {name: t, properties: [{name: v, required: true, unique: true}]}"


def test_the_newest_delta_version_is_recorded_and_an_older_one_can_be_asked_for(checker, tmp_path):
    write_deltalake(tmp_path / "t", pa.table({"v": [1, None]}))
    write_deltalake(tmp_path / "t", pa.table({"v": [1, 2, 3]}), mode="overwrite")
    plan, tables = checker.plan(CONTRACT), {"t": tmp_path / "t"}
    runs = [checker.run(plan, tables, versions=versions).results[0] for versions in ({}, {"shop/t": 0}, {"t": 2})]
    assert [(r.version, r.rows, r.verdict) for r in runs] == [
        (1, 3, "passed"),
        (0, 2, "failed"),
        (None, None, "broken"),
    ]
    assert "has no Delta version 2" in runs[2].reason


def test_a_write_between_two_passes_is_not_seen(checker, tmp_path, monkeypatch):
    write_deltalake(tmp_path / "t", pa.table({"v": [1, 2]}))
    count_duplicates = counting.group

    def after_a_write(*arguments):
        write_deltalake(tmp_path / "t", pa.table({"v": [1, 2]}), mode="append")
        return count_duplicates(*arguments)

    monkeypatch.setattr(counting, "group", after_a_write)
    result = checker.run(checker.plan(CONTRACT), {"t": tmp_path / "t"}).results[0]
    assert (result.version, result.verdict) == (0, "passed")
    assert len(list(tmp_path.glob("t/_delta_log/*.json"))) == 2


@pytest.mark.parametrize("fault", ["absent", "empty folder", "not parquet", "no path"])
def test_an_unreadable_table_is_broken_and_hides_no_other(checker, tmp_path, fault):
    path = tmp_path / "data.parquet"
    if fault == "empty folder":
        path.mkdir()
    elif fault == "not parquet":
        path.write_text("hello")
    plan = checker.plan(CONTRACT + "\n- {name: u, properties: [{name: v, required: true}]}")
    report = checker.run(plan, {"u": {"v": [None, 1]}} | ({} if fault == "no path" else {"t": path}))
    assert [result.verdict for result in report.results] == ["broken", "failed"]
    assert ("Cannot read table t" if fault == "no path" else str(path)) in report.results[0].reason


def test_a_missing_column_breaks_only_its_checks_even_with_no_rows(checker):
    plan = checker.plan("- {name: t, properties: [{name: v, required: true}, {name: user, required: true}]}")
    checks = by_name(checker.run(plan, {"t": {"v": pa.array([], pa.int64())}}).results[0])
    assert (checks["t.v.required"].status, checks["t.user.required"].status) == ("untested", "broken")
    assert "Column user is missing" in checks["t.user.required"].detail


def test_a_check_that_throws_hides_no_other(checker):
    too_big = "logicalTypeOptions: {pattern: '((a{1000}){1000}){1000}'}"
    plan = checker.plan(
        f"- {{name: t, properties: [{{name: a, required: true}}, {{name: v, required: true, {too_big}}}]}}"
    )
    result = checker.run(plan, {"t": {"a": [1, None], "v": ["x", None]}}).results[0]
    assert result.rows == 2
    assert {check.name: (check.status, check.violations) for check in result.checks} == {
        "t.a.required": ("failed", 1),
        "t.schema": ("passed", None),
        "t.v.pattern": ("broken", None),
        "t.v.required": ("failed", 1),
    }


def test_a_path_for_an_unknown_schema_is_not_ignored(checker):
    report = checker.run(checker.plan(CONTRACT), {"t": {"v": [1]}, "tt": {"v": [1]}})
    assert (report.verdict, report.error) == ("broken", "No schema is named 'tt'. The schemas are: t.")


def test_a_delta_table_is_never_read_as_parquet(checker, tmp_path):
    write_deltalake(tmp_path / "t", pa.table({"v": [1], "p": ["a"]}), partition_by=["p"])
    places = (tmp_path / "t/p=a", (tmp_path / "t").as_uri())
    part, url = (checker.run(checker.plan(CONTRACT), {"t": place}).results[0] for place in places)
    assert (part.verdict, url.verdict) == ("broken", "broken")
    assert "only a part of the Delta table" in part.reason
    assert "reads no URL" in url.reason
    assert "is a Delta table" in checker.run(checker.plan(CONTRACT), {"t": tmp_path}).results[0].reason


def write(kind, path, **columns):
    if kind == "delta":
        write_deltalake(path, pa.table(columns))
    else:
        pq.write_table(pa.table(columns), path)


@pytest.mark.parametrize("kind", ["parquet", "delta"])
@pytest.mark.parametrize("name", ["a[1]", "a*", "a%31", "a1#x", "Köln data", "_a", ".a"])
def test_a_path_is_no_url_and_no_pattern(checker, tmp_path, kind, name):
    write(kind, tmp_path / "a1", v=[1])
    write(kind, tmp_path / "new", v=[1, None])
    result = checker.run(checker.plan(CONTRACT), {"t": (tmp_path / "new").rename(tmp_path / name)}).results[0]
    assert (result.rows, result.verdict) == (2, "failed")


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_nan_is_seen_beside_a_single_number(checker, tmp_path, kind):
    write(kind, tmp_path / "t", v=[1.0, float("nan")])
    if kind == "delta":
        write_deltalake(tmp_path / "t", pa.table({"v": [9.0] * 3}), mode="append")
    plan = checker.plan("- {name: t, properties: [{name: v, logicalTypeOptions: {maximum: 5}}]}")
    report = checker.run(plan, {"t": tmp_path / "t"}, versions={"t": 0} if kind == "delta" else {})
    assert by_name(report.results[0])["t.v.maximum"].violations == 1


@pytest.mark.parametrize(
    "message",
    [
        "Cast error: Can't cast value 4711 to type Int8",
        "Cast error: Cannot cast string 'O' 4711, x' to value of Int32 type",
        "Invalid argument error: 4711.5 is too large to store in a Decimal128 of precision 3",
        "invalid timestamp: 4711",
        '[CAST_OVERFLOW] The value 4711L of the type "BIGINT" cannot be cast to "TINYINT"',
        "[NUMERIC_VALUE_OUT_OF_RANGE] 4711.5 cannot be represented as Decimal(3, 1)",
    ],
)
def test_an_engines_error_loses_the_value_it_quotes(message):
    text = describe(ValueError(message))
    assert "4711" not in text
    assert text[:12] == message[:12]


@pytest.mark.parametrize("condition", ["amout < 0", "o.amout < 0"])
def test_a_misspelt_column_in_a_query_is_named(checker, condition):
    rule = f'{{name: q, type: sql, query: "SELECT count(*) FROM {{object}} o WHERE {condition}", mustBe: 0}}'
    plan = checker.plan(f"- {{name: t, properties: [{{name: amount}}], quality: [{rule}]}}")
    check = by_name(checker.run(plan, {"t": {"amount": [1]}}).results[0])["t.q"]
    assert (check.status.value, check.detail.split(". ")[0]) == ("broken", "Unknown column: amout")
