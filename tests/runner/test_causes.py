"""Which values a failed check names as its causes, which it must not, and what finding them costs."""

import itertools
import logging
import random
from collections import Counter
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from airflow_provider_ontos_dq.judging.causes import Tally, common_in_failing, shared_by_failing
from airflow_provider_ontos_dq.model.causes import FILE, Cause, columns_sentence
from airflow_provider_ontos_dq.model.changes import ChangedSince
from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.model.spec import EngineKind, Partitioning, RunSpec, Sampling
from airflow_provider_ontos_dq.runner.output import causes, drawing
from airflow_provider_ontos_dq.workflow.options import RunOptions
from tests.checking import by_name
from tests.jvm import spark_python
from tests.proof.project import run_on_jvm
from tests.runner.test_steps import sent  # noqa: F401

ORDERS = """
- name: orders
  properties:
  - {name: day, physicalType: date, partitioned: true}
  - {name: amount, physicalType: bigint, logicalTypeOptions: {minimum: 0}}
"""
DAYS = [date(2026, 3, 1) + timedelta(number) for number in range(10)]
B7 = Cause("source_file", "b7.json", 14, 20)
COUNTRIES = ["DE", "FR", "NL", "PL", "ES"]


def orders(size=1000, day=DAYS[0], bad=7, **more):
    """Each file has 20 rows. Of the 15 bad rows, 14 are in one file."""
    failing = {*range(20 * bad, 20 * bad + 14), 900}
    return {
        "day": [day] * size,
        "id": [f"{day}-{row}" for row in range(size)],
        "amount": [-1 if row in failing else row % 9 for row in range(size)],
        "country": [COUNTRIES[row % 5] for row in range(size)],
        "source_file": [f"b{row // 20}.json" for row in range(size)],
        **more,
    }


def together(*tables):
    return {name: [value for table in tables for value in table[name]] for name in tables[0]}


def found(checker, table, contract=ORDERS, check="orders.amount.minimum", **options):
    return by_name(checker.run(checker.plan(contract), {"orders": table}, **options).results[-1])[check].causes


def test_the_report_says_what_the_failing_rows_share(checker):
    report = Report.from_json(checker.run(checker.plan(ORDERS), {"orders": orders()}).to_json())
    check = by_name(report.results[0])["orders.amount.minimum"]
    assert check.causes == (B7,)
    assert '"causes":[{"column":"source_file","value":"b7.json","failing":14,"rows":20}]' in report.to_json()
    assert B7.sentence(15, 1000) == "14 of the 15 failing rows have source_file = b7.json, which holds 2% of the rows."
    assert columns_sentence(check.causes) == "Likely cause: see source_file."


def test_rows_that_were_sent_many_times_are_no_evidence(checker):
    """That three of four rows are in one of five countries is chance, however often they were delivered."""
    once = orders(10_000) | {"amount": [-1 if row in (100, 2005, 5010, 7001) else 1 for row in range(10_000)]}
    assert found(checker, together(*[once] * 20)) == ()


def test_without_samples_a_cause_has_no_value(checker):
    report = checker.run(checker.plan(ORDERS), {"orders": orders()}, sampling=Sampling(rows=0))
    assert by_name(report.results[0])["orders.amount.minimum"].causes == (replace(B7, value=None),)
    assert "b7" not in report.to_json()
    assert "have one value of source_file" in B7.without_value().sentence(15, 1000)


def test_the_results_table_gets_no_value(checker):
    path = checker.folder / "results"
    assert found(checker, orders(), results_table=str(path)) == (B7,)
    rows = checker.spark.read.format("delta").load(str(path)).collect()
    assert [row["failing_rows"] for row in rows if row["status"] == "failed"] == [15]
    assert "b7.json" not in str(rows)


def test_a_cause_may_be_null_in_a_field_with_an_awkward_name(checker):
    nested = [{"it's `a`": None if 140 <= row < 154 else "x"} for row in range(1000)]
    first, second = found(checker, orders(meta=nested, tags=[["a"]] * 1000))
    assert (first, second) == (Cause("meta.it's `a`", None, 14, 14, is_null=True), B7)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("last_name", "n{}".format),
        ("note", lambda file: "none" if file == 7 else f"u{file}@example.com"),
        ("path", "s3://lake/last_name=n{}/part-0".format),
        ("declared", "n{}".format),
    ],
)
def test_a_sensitive_column_is_never_named(checker, column, value):
    contract = ORDERS + "  - {name: declared, classification: restricted}\n"
    table = orders(declared=["x"] * 1000) | {column: [value(row // 20) for row in range(1000)]}
    assert found(checker, table, contract) == (B7,)


@pytest.mark.parametrize("size", [1000, 60_000])
def test_a_nearly_unique_column_is_never_named(checker, size):
    table = orders(size, reference=["same" if 140 <= row < 154 else str(row) for row in range(size)])
    assert found(checker, table) == (B7,)


def test_each_slice_and_check_has_its_own_causes_from_three_queries(checker, sent):  # noqa: F811
    contract = """
    - {name: countries, properties: [{name: code}]}
    - name: orders
      properties:
      - {name: day, physicalType: date, partitioned: true}
      - {name: id, unique: true}
      - {name: amount, physicalType: bigint, logicalTypeOptions: {minimum: 0}}
      - {name: country, relationships: [{to: countries.code}]}
    """
    table = together(*(orders(day=day, bad=number) for number, day in enumerate(DAYS[:3])))
    plan, days = checker.plan(contract), tuple(map(str, DAYS[:3]))

    def run(**columns):
        sent.clear()
        tables = {"countries": {"code": COUNTRIES}, "orders": table | columns}
        report = checker.run(plan, tables, partitions=days, sampling=Sampling(rows=0))
        return report, sent["queries"]

    good, least = run(amount=[1] * 3000)
    table["id"][1200:1210] = ["again"] * 10
    table["country"][2400:2408] = ["XX"] * 8
    bad, queries = run()
    # To draw rows, to see what looks sensitive, and to count. One more groups the key, whose hashes now recur.
    assert (good.verdict, queries) == ("passed", least + 3 + 1)
    assert [
        {check.name: [(each.column, each.failing) for each in check.causes] for check in result.checks if check.causes}
        for result in bad.results[1:]
    ] == [
        {"orders.amount.minimum": [("source_file", 14)]},
        {"orders.amount.minimum": [("source_file", 14)], "orders.id.unique": [("source_file", 10)]},
        {"orders.amount.minimum": [("source_file", 14)], "orders.country.relationships": [("source_file", 8)]},
    ]


def test_a_segment_is_compared_with_itself_under_the_filter(checker):
    table, plan = orders(region=["emea"] * 500 + ["apac"] * 500), checker.plan(ORDERS)
    where = RunOptions(where={"orders": "country <> 'DE'"}).to_spec(plan, EngineKind.LOCAL, ()).where
    report = checker.run(plan, {"orders": table}, partitioning=Partitioning(split_by=["region"]), where=where)
    assert [by_name(each)["orders.amount.minimum"].causes for each in report.results] == [
        (),
        (Cause("source_file", "b7.json", 11, 16),),
    ]


def test_changed_rows_are_compared_with_each_other(checker):
    path = checker.folder / "orders"
    write_deltalake(path, pa.table(orders(amount=[1] * 1000)), configuration={"delta.enableChangeDataFeed": "true"})
    write_deltalake(path, pa.table(orders()), mode="append")
    assert found(checker, path, changed_since=ChangedSince({"orders": 0})) == (B7,)


def test_the_newest_slices_get_causes_when_there_is_no_room_for_all(checker, monkeypatch):
    monkeypatch.setattr(causes, "MAX_QUESTIONS", 2)
    table = together(*(orders(day=day) for day in DAYS[:3]))
    report = checker.run(checker.plan(ORDERS), {"orders": table}, partitions=tuple(map(str, DAYS[:3])))
    assert [by_name(each)["orders.amount.minimum"].causes for each in report.results] == [(), (B7,), (B7,)]


def test_the_counts_in_a_large_slice_are_exact(checker):
    table = orders(20_000, source_file=[f"b{row // 800}.json" for row in range(20_000)])
    (cause,) = found(checker, table)
    assert cause == Cause("source_file", "b0.json", 14, 800)
    (cause,) = found(checker, table | {"amount": [-1, -1, 1, 1, 1] * 4000, "zone": list("aabcd") * 4000})[:1]
    assert cause == Cause("zone", "a", 8000, 8000)


@pytest.mark.parametrize("file", [0, 4, 9])
@pytest.mark.parametrize("elsewhere", [0, 100], ids=["alone", "among as many others"])
def test_failing_rows_that_gather_in_one_file_of_a_large_table_get_their_cause(checker, file, elsewhere):
    rng, path = random.Random(file), checker.folder / "orders"
    path.mkdir()
    for number in range(10):
        failing = set(rng.sample(range(20_000), 2 * elsewhere + (2000 if number == file else 0)))
        rows = {"amount": [-(row in failing) for row in range(20_000)], "batch": [f"b{number}"] * 20_000}
        pq.write_table(pa.table(rows), path / f"{number}.parquet")
    assert found(checker, path) == (Cause("batch", f"b{file}", 2000 + 2 * elsewhere, 20_000),)


@pytest.mark.parametrize(
    ("usual", "odd", "text"),
    [
        (1, -7, "-7"),
        (Decimal("0.10"), Decimal("0.70"), "0.70"),
        (DAYS[0], DAYS[1], "2026-03-02"),
        (True, False, "false"),
    ],
)
def test_a_cause_may_be_a_number_a_date_or_a_boolean(checker, usual, odd, text):
    table = orders(source_file=[odd if row // 20 == 7 else usual for row in range(1000)])
    assert found(checker, table) == (replace(B7, value=text),)


def test_a_large_slice_is_read_again_only_for_a_value_that_chance_does_not_explain():
    def tally(rows, with_value):
        return {"tax": Tally(rows, rows, 2, {"7": with_value, "0": rows - with_value})}

    checked, by_chance, cause = tally(400, 36), tally(150, 27), tally(150, 45)
    assert common_in_failing(checked, by_chance, 3000) == [("tax", "7")]
    assert common_in_failing(checked, by_chance, 1_000_000) == []
    assert common_in_failing(checked, cause, 1_000_000) == [("tax", "7")]


def test_no_value_is_counted_when_none_stands_out(checker, sent):  # noqa: F811
    def queries(amounts):
        sent.clear()
        assert found(checker, orders(400, amount=amounts), sampling=Sampling(rows=0)) == ()
        return sent["queries"]

    assert queries([1 if row % 7 else -1 for row in range(400)]) == queries([1] * 400) + 1


def test_the_worst_checks_get_causes_when_there_is_no_room_for_all(checker, monkeypatch):
    monkeypatch.setattr(causes, "MAX_CHECKS", 1)
    contract = ORDERS + "  - {name: note, required: true}\n"
    table = orders(note=[None if row < 20 else "x" for row in range(1000)])
    assert found(checker, table, contract) == ()
    assert found(checker, table, contract, "orders.note.required") == (Cause("source_file", "b0.json", 20, 20),)


def test_a_wide_table_gets_its_cause(checker):
    assert found(checker, orders(**{f"c{number}": [number / 2] * 1000 for number in range(200)})) == (B7,)


def test_a_failure_to_find_causes_changes_no_result_and_logs_no_data(checker, monkeypatch, caplog):
    plan = checker.plan(ORDERS)
    (whole,) = checker.run(plan, {"orders": orders()}).results
    monkeypatch.setattr(drawing, "drawn", lambda *_, **__: "SELECT raise_error('b7.json')")
    logging.getLogger("pyspark.sql.connect.logging").disabled = False  # Any use of `dictConfig` may do this.
    (result,) = checker.run(plan, {"orders": orders()}).results
    assert result == replace(whole, checks=tuple(replace(check, causes=()) for check in whole.checks))
    assert "could not be found" in caplog.text
    assert "b7" not in caplog.text


def kept(table, keep):
    return {name: [value for row, value in enumerate(values) if keep(row)] for name, values in table.items()}


def loads(day):
    return orders(day=day, amount=[1] * 1000, source_file=[f"{day}-{row // 500}" for row in range(1000)])


@pytest.mark.parametrize(
    "rule",
    [
        "{id: size, metric: rowCount, mustBeBetween: [900, 1100]}",
        "{id: size, type: custom, engine: ontos-dq, implementation: {anomaly: rowCount, tolerance: 10}}",
    ],
)
@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (kept(loads(DAYS[-1]), lambda row: row % 5), [Cause("country", "DE", 200, 0, expected=200)]),
        (
            together(loads(DAYS[-1]), kept(loads(DAYS[-1]), lambda row: row % 5 == 1)),
            [Cause("country", "FR", 200, 400, expected=200)],
        ),
        (kept(loads(DAYS[-1]), lambda row: row % 7 > 2), []),
    ],
    ids=["lost", "doubled", "thinned"],
)
def test_a_failed_volume_names_the_value_whose_share_moved(checker, rule, last, expected):
    table = together(*map(loads, DAYS[:-1]), last)
    report = checker.run(checker.plan(f"{ORDERS}  quality: [{rule}]"), {"orders": table}, partitions=(str(DAYS[-1]),))
    check = by_name(report.results[0])["orders.size"]
    assert (check.status, list(check.causes)) == ("failed", expected)


def test_a_failed_reconciliation_names_the_value_of_the_missing_rows(checker):
    rule = "{id: same, type: custom, engine: ontos-dq, implementation: {reconcile: raw}}"
    plan = checker.plan(f"{ORDERS}  quality: [{rule}]\n- {{name: raw, properties: [{{name: day}}]}}")
    raw = together(*map(loads, DAYS[:2]))
    own = kept(raw, lambda row: row < 1000 or row % 50 != 2)
    report = checker.run(plan, {"orders": own, "raw": raw}, partitions=tuple(map(str, DAYS[:2])))
    first, second = (by_name(each)["orders.same"].causes for each in report.results if each.schema == "orders")
    assert (first, second) == ((), (Cause("country", "NL", 20, 180, expected=200),))
    assert second[0].sentence(None, 980) == "180 rows have country = NL, where about 200 would be expected."


def test_the_counts_of_a_large_volume_and_reconciliation_are_exact(checker):
    rules = """  quality:
  - {id: size, metric: rowCount, mustBeGreaterThan: 19000}
  - {id: same, type: custom, engine: ontos-dq, implementation: {reconcile: raw}}
- {name: raw, properties: [{name: day}]}
"""
    raw = together(*(orders(20_000, day, amount=[1] * 20_000) for day in DAYS[:3]))
    tables = {"orders": kept(raw, lambda row: row < 40_000 or row % 5), "raw": raw}
    report = checker.run(checker.plan(ORDERS + rules), tables, partitions=(str(DAYS[2]),))
    lost = (Cause("country", "DE", 4000, 0, expected=4000),)
    assert {check.name: check.causes for each in report.results for check in each.checks if check.causes} == {
        "orders.size": lost,
        "orders.same": lost,
    }


def test_random_failures_seldom_get_a_cause_however_many_values_are_tried():
    chance = random.Random(1)
    columns = {f"c{size}": [str(chance.randrange(size)) for _ in range(600)] for size in range(2, 200, 5)}

    def tallies(rows):
        counts = {name: Counter(values[row] for row in rows) for name, values in columns.items()}
        return {name: Tally(len(rows), len(rows), len(own), own) for name, own in counts.items()}

    checked = tallies(range(600))
    alarms = sum(bool(shared_by_failing(checked, tallies(chance.sample(range(600), 2 + n % 20)))) for n in range(400))
    assert alarms <= 8


@pytest.mark.jvm
@pytest.mark.parametrize("version", ["spark4", "spark35"])
def test_spark_finds_the_same_causes_and_names_a_file_unless_its_path_is_sensitive(checker, version):
    folder, table = checker.folder, pa.table(together(*map(loads, DAYS[:2]), orders(day=DAYS[2])))
    files = {"plain": "zone=a/{}.parquet", "folders": "last_name=n{}/part-0.parquet", "names": "{}.parquet"}
    for (name, pattern), number in itertools.product(files.items(), range(3)):
        file = folder / name / pattern.format(number)
        file.parent.mkdir(parents=True, exist_ok=True)
        rows = {"day": [DAYS[2]] * 30, "amount": [-1 if number == 1 else 1] * 30}
        pq.write_table(pa.table(rows | ({"surname": [str(number)] * 30} if name == "names" else {})), file)
    pq.write_table(table, folder / "raw")
    large = {"day": [DAYS[2]] * 20_000, "amount": [-1, 1] * 10_000, "zone": list("ab") * 10_000}
    pq.write_table(pa.table(large), folder / "large")
    pq.write_table(table.filter((pc.field("country") != "ES") | (pc.field("day") != DAYS[2])), folder / "orders")
    rules = """  - {name: id, unique: true}
  quality:
  - {id: size, metric: rowCount, mustBeGreaterThan: 900}
  - {id: same, type: custom, engine: ontos-dq, implementation: {reconcile: raw}}
- {name: raw, properties: [{name: day}]}
"""
    plan = checker.plan(ORDERS + rules + "".join(ORDERS.replace("orders", name) for name in ("large", *files)))
    paths = {name: str(folder / name) for name in ("orders", "raw", "large", *files)}
    checker.file("plan.json", plan.to_json())
    spec = RunSpec("test", plan.id, EngineKind.DATABRICKS, tables=paths, partitions=(str(DAYS[2]),))
    checker.file("spec.json", spec.to_json())
    run_on_jvm(spark_python(version), folder, "tests.runner.causes_on_jvm", folder)
    results = Report.from_json((folder / "report.json").read_text()).results
    assert {check.name: check.causes for each in results for check in each.checks if check.status == "failed"} == {
        "orders.amount.minimum": (replace(B7, failing=12, rows=16),),
        "orders.size": (Cause("country", "ES", 200, 0, expected=200),),
        "orders.same": (Cause("country", "ES", 200, 0, expected=200),),
        "plain.amount.minimum": (Cause(FILE, "zone=a/1.parquet", 30, 30),),
        "large.amount.minimum": (Cause("zone", "a", 10_000, 10_000),),
        "folders.amount.minimum": (),
        "names.amount.minimum": (),
    }


@pytest.mark.jvm
def test_pyspark_does_not_print_the_value_on_which_a_rule_throws(checker):
    rule = "  quality: [{id: sum, type: sql, query: 'SELECT sum(CAST(code AS INT)) FROM {object}', mustBe: 0}]"
    plan = checker.plan(f"- name: t\n  properties: [{{name: code}}]\n{rule}")
    pq.write_table(pa.table({"code": ["1", "ann@example.com"]}), path := checker.folder / "t")
    checker.file("plan.json", plan.to_json())
    checker.file("spec.json", RunSpec("test", plan.id, EngineKind.DATABRICKS, tables={"t": str(path)}).to_json())
    printed = run_on_jvm(spark_python("spark4"), checker.folder, "tests.runner.causes_on_jvm", checker.folder)
    report = (checker.folder / "report.json").read_text()
    assert "CAST_INVALID_INPUT" in report
    assert "example.com" not in printed + report
