"""``ontos-dq diff`` on data, and it and ``check`` as jobs on the double of Databricks."""

import json
from datetime import date, timedelta

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from markdown_it import MarkdownIt

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.runner import main as runner
from airflow_provider_ontos_dq.runner.engine.sail.engine import SailEngine
from tests.doubles.databricks import on_jvm
from tests.drafting.test_services import databricks, left_in  # noqa: F401

CONTRACT = """
apiVersion: v3.1.0
id: shop
schema:
- name: orders
  physicalName: main.shop.orders
  properties:
  - {name: day, logicalType: date, partitioned: true}
  - {name: region}
  - {name: amount, logicalType: integer, logicalTypeOptions: {maximum: 100}, required: true}
- name: regions
  physicalName: main.shop.regions
  properties: [{name: code, required: true}]
"""
STRICTER = CONTRACT.replace("maximum: 100}, required: true", "maximum: 50}")
AMOUNTS = [[10, 20], [60, 70], [None, 20], [200, 10], [60, 5]]
"""By day: always open, newly blocked, newly open, always blocked, and newly blocked in one region."""
RANGE = "--from 2026-03-01 --to 2026-03-05"


def orders(amounts=AMOUNTS):
    return pa.Table.from_pylist(
        [
            {"day": date(2026, 3, 1) + timedelta(day), "region": region, "amount": amount}
            for day, pair in enumerate(amounts)
            for region, amount in zip(("eu", "<b>|us"), pair, strict=True)
        ]
    )


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_deltalake("orders", orders())
    write_deltalake("regions", pa.table({"code": ["eu"]}))

    def run(line, old=CONTRACT, new=STRICTER):
        for name, text in (("old", old), ("new", new)):
            (tmp_path / f"{name}.yaml").write_text(text)
            main(["compile", "--contract", f"{name}.yaml", "--out", name])
        capsys.readouterr()
        code, (out, err) = main(line.split()), capsys.readouterr()
        return code, json.loads(out) if "--format json" in line and out else out or err

    return run


def places(found, name):
    return [(each["schema"], each["partition"]) for each in found[name]]


def assert_the_five_days(found):
    assert places(found, "newly_blocked") == [("orders", "2026-03-02"), ("orders", "2026-03-05")]
    assert places(found, "newly_open") == [("orders", "2026-03-03")]
    assert [each["checks"] for each in found["newly_blocked"]] == [
        [{"name": "orders.amount.maximum", "violations": rows}] for rows in (2, 1)
    ]
    assert (found["still_open"], found["still_blocked"], found["not_judged"]) == (1, 1, [])


def test_it_lists_the_slices_that_close_and_open_and_reads_only_changed_tables(command):
    code, found = command(f"diff old new --table orders=orders {RANGE} --format json")
    assert code == 1
    assert_the_five_days(found)


def test_both_plans_read_one_version(command, monkeypatch):
    run = runner.run

    def run_and_then_load(*arguments, **options):
        result = run(*arguments, **options)
        write_deltalake("orders", orders([[99, 99]]), mode="append")
        return result

    monkeypatch.setattr(runner, "run", run_and_then_load)
    assert_the_five_days(command(f"diff old new --table orders=orders {RANGE} --format json")[1])


def test_what_did_not_change_is_counted_once_and_still_closes_its_slices(command, monkeypatch):
    rule = "  quality: [{query: 'SELECT sum(amount) FROM orders', mustBeLessThan: 100}]\n  properties:\n  - {name: day"
    region = "{name: region, unique: true, logicalTypeOptions: {maxLength: 77}}"
    old, new = (
        text.replace("{name: region}", region).replace("  properties:\n  - {name: day", rule)
        for text in (CONTRACT, STRICTER)
    )
    sent, fetch = [], SailEngine.fetch
    monkeypatch.setattr(SailEngine, "fetch", lambda engine, text: sent.append(text) or fetch(engine, text))
    found = command(f"diff old new --table orders=orders {RANGE} --unique-in-partition --format json", old, new)[1]
    assert (places(found, "newly_blocked"), found["still_blocked"]) == ([("orders", "2026-03-05")], 2)
    assert [sum(part in text for text in sent) for part in ("<= 77", "bit_count", "dq_doubt")] == [1, 1, 1]


def test_an_unchanged_check_is_counted_again_on_other_rows(command):
    new = CONTRACT.replace(", partitioned: true", "") + "- {name: more, properties: [{name: day, partitioned: true}]}"
    line = "diff old new --table orders=orders --table more=orders --from 2026-03-01 --to 2026-03-02 --format json"
    assert places(command(line, new=new)[1], "newly_blocked")[:2] == [
        ("orders", "2026-03-01"),
        ("orders", "2026-03-02"),
    ]


def test_the_markdown_keeps_a_segment_s_value_as_text(command):
    _, text = command(f"diff old new --table orders=orders {RANGE} --split-by region --format markdown")
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert "Of 10 slices in the changed tables, 3 would newly close and 1 would newly open" in page
    assert "<td>2026-03-02, region=&lt;b&gt;|us</td>" in page
    assert "orders.amount.maximum: 3 slices, 3 failing rows" in page


def test_a_warning_beside_the_blocking_rule_closes_nothing_unless_warnings_do(command):
    rule = "quality: [{name: small, severity: warning, engine: ontos-dq, implementation: {expression: amount < 15}}]"
    tried, line = CONTRACT.replace("100}, ", f"100}}, {rule}, "), f"diff old new --table orders=orders {RANGE}"
    assert "0 would newly close" in command(line, new=tried)[1]
    assert "orders, 2026-03-01: orders.amount.small (1 row)" in command(f"{line} --fail-on warn", new=tried)[1]


def test_a_new_table_an_unchecked_rule_and_a_lost_partition_column_count(command):
    old = CONTRACT.partition("- name: regions")[0]
    new = STRICTER.replace(", partitioned: true", "").replace("name: code,", "name: code, nullable: false,")
    new += "- {name: more, properties: [{name: day, partitioned: true}]}"
    tables = "--table orders=orders --table regions=regions --table more=orders"
    _, found = command(f"diff old new {tables} --from 2026-03-01 --to 2026-03-02 --format json", old, new)
    assert places(found, "newly_blocked") == [("orders", "2026-03-01"), ("orders", "2026-03-02"), ("regions", None)]
    assert found["newly_blocked"][2]["checks"] == [{"name": "regions.code.nullable.key.unchecked", "violations": None}]


def test_slices_that_no_rule_judged_have_no_totals(command):
    code, said = command(f"diff old new --table orders=nowhere {RANGE}")
    assert (code, "Not judged (5)" in said, "In all" in said) == (2, True, False)


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        ("--table orders=nowhere", 2, "1 could not be judged"),
        (RANGE, 2, "no data to be tried on"),
        ("--table order=orders", 2, "No schema is named 'order'"),
        ("--table orders=orders --cluster-id 1", 2, "is for Databricks"),
    ],
)
def test_what_cannot_be_tried_is_no_answer(command, flags, code, said):
    found, output = command(f"diff old new {flags}")
    assert (found, said in output) == (code, True), output


@pytest.fixture
def workspace(command, databricks, tmp_path):  # noqa: F811
    for name in ("orders", "regions"):
        databricks.register_table(f"main.shop.{name}", tmp_path / name)
    return databricks


@pytest.mark.jvm
def test_on_databricks_one_job_tries_both_plans_and_leaves_nothing(command, workspace):
    workspace.compute = on_jvm()
    assert_the_five_days(command(f"diff old new --store {workspace.volume} {RANGE} --format json")[1])
    assert len(workspace.jobs.runs) == 1
    assert left_in(workspace) == []


def test_check_runs_on_databricks_and_is_a_gate_there_too(command, workspace, tmp_path):
    check = f"check --contract old.yaml --store {workspace.volume} --partition"
    assert command(f"{check} 2026-03-01")[0] == 0
    code, report = command(f"{check} 2026-03-04 --format json --html page.html")
    assert (code, report["results"][0]["table"], report["results"][0]["rows"]) == (1, "main.shop.orders", 2)
    assert "orders.amount.maximum" in (tmp_path / "page.html").read_text()
    assert places(command(f"held --store {workspace.volume} --format json")[1], "held") == [("orders", "2026-03-04")]

    workspace.break_next_run()
    assert command(f"{check} 2026-03-01")[0] == 2
