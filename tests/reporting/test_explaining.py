"""What the page says of a failure: its cause, the query for its rows, and how a value was measured."""

from xml.etree.ElementTree import fromstring

import pytest

from airflow_provider_ontos_dq.model.causes import Cause
from airflow_provider_ontos_dq.model.measures import Expected, Unit
from airflow_provider_ontos_dq.model.verdicts import Status
from airflow_provider_ontos_dq.reporting.junit import render_junit
from airflow_provider_ontos_dq.reporting.page import render_page
from airflow_provider_ontos_dq.reporting.text import render_report
from tests.measured import shop
from tests.reporting.looking import MARKUP, texts
from tests.reporting.made_up import AMOUNT, EMAIL, days, report_of, sales_plan

PHONE = {"width": 360, "height": 700}


def failing(violations=15, value="b7.json", query="SELECT * FROM customers"):
    causes = (Cause("source_file", value, failing=14, rows=20),)
    return {"rows": 1000, EMAIL: {"status": Status.FAILED, "violations": violations, "causes": causes, "query": query}}


def test_a_failed_check_names_its_cause_and_its_query_can_be_copied(show):
    query = f"SELECT *\nFROM customers\nWHERE  note <> '{MARKUP}'"
    page = show(render_page(sales_plan(), report_of(sales_plan(), failing(value=MARKUP, query=query))))
    assert texts(page, ".causes li") == [
        f"14 of the 15 failing rows have source_file = {MARKUP}, which holds 2% of the rows."
    ]
    assert page.locator("img, #injected").count() == 0
    page.get_by_role("button", name="Copy").click()
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.locator("textarea").press("Control+V")
    assert page.locator("textarea").input_value() == query


def test_each_partition_has_its_own_cause_and_query(show):
    found = [failing(15, "a.json", "SELECT 1"), {}, failing(40, "c.json", "SELECT 3")]
    page = show(render_page(sales_plan(), report_of(sales_plan(), partitions=dict(zip(days(3), found, strict=True)))))
    page.get_by_label("2026-01-01: failed").click()
    for row in (".line", ".finding"):
        page.locator(f"{row}:visible > summary").click()
    assert texts(page, ".query pre") == ["SELECT 1", "SELECT 3"]
    assert [line.partition(", which")[0] for line in texts(page, ".causes li")] == [
        "14 of the 15 failing rows have source_file = a.json",
        "14 of the 40 failing rows have source_file = c.json",
    ]
    assert texts(page, ".finding h3")[0].startswith("Likely cause in 2026-01-03, the worst.")


def test_long_queries_of_many_partitions_are_left_out_and_never_cut():
    query = f"SELECT {'x' * 20_000} FROM customers"
    html = render_page(sales_plan(), report_of(sales_plan(), partitions=dict.fromkeys(days(365), failing(query=query))))
    assert html.count("SELECT x") == html.count(query) == 1
    assert "The query is in the JSON report." in html


@pytest.mark.parametrize("samples", [False, True])
def test_the_log_and_junit_get_a_causes_value_only_with_samples(samples):
    report = report_of(sales_plan(), failing())
    junit = "".join(fromstring(render_junit(sales_plan(), report, samples)).itertext())
    for view in (render_report(report, samples), junit):
        assert ("source_file" in view, "b7.json" in view) == (True, samples)


def test_a_measured_check_shows_its_value_and_how_it_was_measured(checker, show, tmp_path):
    plan = checker.plan(shop.SCHEMAS)
    report = checker.run(plan, shop.write_tables(tmp_path), partitions=shop.DAYS[:4], as_of="2026-06-01T00:00:00Z")
    page = show(render_page(plan, report, executed={table.key: [] for table in plan.tables}))
    for name, value, method in (
        ("orders.at.freshness", "12 h (expected at most 4 h)", "The age of the newest value of at,"),
        ("orders.rowCountAnomaly", "20 (expected ", "The number of rows, against the range"),
        ("orders.revenue", "389.61 (expected ", "sum(amount) of this table, against sum(amount) of the same slice"),
    ):
        check = page.locator(".finding", has=page.get_by_text(name, exact=True))
        check.locator("summary").click()
        text = " ".join(check.inner_text().split())
        assert f"Measured {value}" in text
        assert f"How it was measured {method}" in text
        assert "DQX" not in text

    # One row of 40 is missing on the last day, and the day before has half the rows on both sides.
    check = page.locator(".finding", has=page.get_by_text("orders.reconcile", exact=True))
    check.locator("summary").click()
    *agreeing, short = (dot.bounding_box()["y"] for dot in check.locator(".dot").all())
    assert len(set(agreeing)) == 1
    assert short - agreeing[0] == pytest.approx(100, abs=2)
    assert check.locator("svg text").all_text_contents() == ["-1", "0"]


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    ("value", "expected"),
    [(1_081_845, Expected(0, 600_000, unit=Unit.SECONDS)), (2e12, Expected(1e12, 1.55e12, 1.2e12))],
)
def test_a_chart_keeps_its_labels_whole_on_a_phone(show, value, expected, count):
    found = {AMOUNT: {"status": Status.FAILED, "measured": value, "expected": expected}}
    page = show(
        render_page(sales_plan(), report_of(sales_plan(), partitions=dict.fromkeys(days(count), found))), viewport=PHONE
    )
    page.locator(".finding").evaluate("check => { check.open = true }")
    card, labels = page.locator(".finding").bounding_box(), page.locator(".finding svg text").all()
    assert expected.unit.show(value) in [label.text_content() for label in labels]
    for box in (label.bounding_box() for label in labels):
        assert card["x"] <= box["x"] <= card["x"] + card["width"] - box["width"]


def test_the_log_has_the_worst_queries_whole():
    found = {day: failing(n, query=f"SELECT {n},\n{'x' * 5000}") for n, day in enumerate(days(5), 20)}
    text = render_report(report_of(sales_plan(), partitions=found))
    assert f"-- The failing rows of {EMAIL}, 2026-01-05\nSELECT 24,\n{'x' * 5000};\n" in text
    assert (text.count("SELECT"), text.endswith("and 2 more queries in the report")) == (3, True)


def test_a_stored_page_gives_the_command_for_rows_that_have_no_query(recorder):
    report = recorder.add(failing(query=None), page=True)
    page = recorder.store.read(f"runs/{report.run}/report.html").decode()
    assert f"ontos-dq rows --store STORE --run {report.run} --check {EMAIL} --out rows.parquet" in page
