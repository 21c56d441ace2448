"""Hours, months, windows, segments, filters and changed rows, in the page, the text and the JUnit file."""

from datetime import timedelta
from xml.etree.ElementTree import fromstring

from airflow_provider_ontos_dq.model.changes import Changes, FoundBy
from airflow_provider_ontos_dq.model.periods import Period
from airflow_provider_ontos_dq.model.verdicts import Status
from airflow_provider_ontos_dq.reporting.junit import render_junit
from airflow_provider_ontos_dq.reporting.page import render_page
from airflow_provider_ontos_dq.reporting.text import render_report
from tests.reporting.looking import MARKUP, texts
from tests.reporting.made_up import EMAIL, START, TIER, large_plan, periods, report_of, sales_plan, sliced_report

UNIQUE = "customers.customer_id.unique"


def box(page, name):
    return page.locator(f'.day[title^="{name}: "]').bounding_box()


def test_hours_keep_their_columns_when_the_clock_changes(show):
    spring, autumn = (periods(first, 60, "Europe/Berlin") for first in ("2026-03-28T00", "2026-10-24T00"))
    found = {"2026-10-25T02+01:00": {EMAIL: 3}, "2026-03-29T03": {"rows": 0}}
    page = show(render_page(sales_plan(), sliced_report(sales_plan(), [*autumn, *spring], found)))
    assert texts(page, ".headline") == ["Of 120 partitions, 1 failed and 1 had no rows."]
    assert "Time zone Europe/Berlin" in texts(page, ".verdict dl div")
    assert page.locator(".day").count() == 120
    for before, after in (("2026-03-28T03", "2026-03-29T03"), ("2026-10-24T03", "2026-10-25T03")):
        assert box(page, before)["x"] == box(page, after)["x"]
    summer, winter, usual = (box(page, f"2026-10-2{end}") for end in ("5T02+02:00", "5T02+01:00", "4T02"))
    assert usual["x"] == summer["x"] < winter["x"] < usual["x"] + usual["width"]
    page.locator(".shortcuts a").last.click()
    assert texts(page, ".partition") == [f"2026-10-25T02+01:00 failed 200 rows failed {EMAIL} 3 rows (3%)"]


def test_months_are_laid_out_by_year(show):
    page = show(render_page(sales_plan(), sliced_report(sales_plan(), periods("2025-11", 4), {"2026-01": {TIER: 1}})))
    assert (texts(page, ".sheet h3"), texts(page, ".day")) == (["2025", "2026"], ["Nov", "Dec", "Jan", "Feb"])
    assert texts(page, ".day.warned") == ["Jan"]


def test_a_day_shows_its_segments_and_a_segment_its_days(show):
    found = {
        "2026-01-02, region=emea": {EMAIL: 4, "value": "from emea"},
        "2026-01-02, region=apac": {EMAIL: 1, "value": "from apac"},
        f"2026-01-03, region={MARKUP}": {"rows": 0},
    }
    report = sliced_report(sales_plan(), periods("2026-01-01", 3), found, ["apac", "emea", MARKUP])
    page = show(render_page(sales_plan(), report))
    assert texts(page, ".headline") == ["Of 3 partitions, 1 failed and 1 had rows missing."]
    assert texts(page, ".segments tbody tr") == [
        f"failed region={MARKUP} 1 no rows (failed) 2 passed 400 2026-01-03",
        "failed region=apac 1 failed 2 passed 600 2026-01-02",
        "failed region=emea 1 failed 2 passed 600 2026-01-02",
    ]
    page.get_by_label("2026-01-02: failed").click()
    assert texts(page, ".line") == [f"failed {EMAIL} region=emea 4 rows (4%)", f"failed {EMAIL} region=apac 1 row (1%)"]
    page.locator(".line:visible summary").last.click()
    assert texts(page, ".samples tbody tr") == ["0 from apac"]
    assert page.locator("img, #injected").count() == 0

    text, junit = render_report(report), fromstring(render_junit(sales_plan(), report))
    assert text.startswith("Verdict: failed (9 slices: 6 passed, 3 failed)\n")
    assert "main.sales.customers, partition 2026-01-02, region=emea: 100 rows" in text
    failures = {case.get("name"): case.findtext("failure") for case in junit.iter("testcase")}
    assert "Slices: 2026-01-02, region=apac; 2026-01-02, region=emea" in failures[EMAIL]
    assert "There are no rows" in failures[f"orders 2026-01-03, region={MARKUP}"]


def test_the_segments_of_one_window_are_chosen_by_name(show):
    window = Period.window(START, START + timedelta(minutes=90))
    report = sliced_report(sales_plan(), [window], {f"{window.name}, region=b": {TIER: 2}}, "ab")
    page = show(render_page(sales_plan(), report))
    assert (texts(page, ".headline"), texts(page, ".day")) == (["Of 2 segments, 1 warned."], ["region=a", "region=b"])
    assert "Window" in texts(page, ".verdict dt")
    assert "customers, window 2026-01-01T06:00:00Z/2026-01-01T07:30:00Z, region=b: 100 rows" in render_report(report)


def test_every_format_says_which_rows_were_checked(show):
    changes = Changes(since=4, until=6, last_good=True, found_by=FoundBy.CHANGE_FEED, total_rows=20_000)
    on_all_rows = {"status": Status.FAILED, "violations": 400, "rows": 20_000}
    fields = {"changes": changes, "where": f"note <> '{MARKUP}'", "left_out": 12}
    report = report_of(sales_plan(), {"rows": 200, EMAIL: 2, UNIQUE: on_all_rows, "fields": fields})
    page = show(render_page(sales_plan(), report))
    junit = "".join(fromstring(render_junit(sales_plan(), report)).itertext())
    for view in (page.locator("main").inner_text(), render_report(report), junit):
        assert f"Only rows where note <> '{MARKUP}' were checked. The filter left out 12 rows." in view
        assert changes.text in view
        assert "2 rows (1%)" in view
        assert "400 rows (2%)" in view
    assert "2 tables 400 changed rows of 40,000, 24 left out" in texts(page, ".verdict dl div")
    assert "customers: 200 changed rows of 20,000, 12 left out, " in render_report(report)


def test_no_change_is_not_called_an_empty_table():
    changes = Changes(since=4, until=4, found_by=FoundBy.SAME_VERSION, total_rows=50)
    html = render_page(sales_plan(), report_of(sales_plan(), {"rows": 0, "fields": {"changes": changes}}))
    assert "No rows have changed in main.sales.customers" in html
    assert "There are no rows in" not in html


def test_two_hundred_tables_open_on_those_that_did_not_pass(show):
    plan = large_plan(tables=200, checks=12)
    failing = plan.tables[170].checks[0].name
    html = render_page(plan, report_of(plan, {failing: 5}))
    assert len(html) < 6_000_000
    page = show(html)
    assert texts(page, ".headline") == ["Of 200 tables, 1 failed. Of 2,400 checks, 1 failed."]
    assert texts(page, ".tables summary, .tables [open] .chip") == [
        "1 table failed",
        "main.sales.t170",
        "199 tables passed",
    ]
    page.get_by_text("199 tables passed").click()
    page.get_by_role("link", name="main.sales.t199").click()
    assert len(texts(page, "[id$=t199] .check")) == 12
