"""The page in a real browser."""

import re
from dataclasses import replace

import pytest

from airflow_provider_ontos_dq.model.plan import Source, Unchecked
from airflow_provider_ontos_dq.reporting.page import render_error_page, render_page
from tests.reporting.looking import MARKUP, go, texts
from tests.reporting.made_up import (
    AMOUNT,
    EMAIL,
    EX,
    TIER,
    broken_report_of,
    days,
    edited,
    large_plan,
    report_of,
    sales_plan,
)

BAD = {EMAIL: 3, TIER: 20, AMOUNT: 5}
LEAST_CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((v) => v / 255)
    .map((v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (e) => getComputedStyle(e).backgroundColor.endsWith(", 0)")
    ? behind(e.parentElement) : getComputedStyle(e).backgroundColor;
  const ratios = [...document.querySelectorAll("main *:not(svg *)")]
    .filter((e) => [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim()))
    .map((e) => light(getComputedStyle(e).color) / light(behind(e)));
  return [Math.min(...ratios.map((r) => Math.max(r, 1 / r))), light(behind(document.body))];
}"""


def sales_page(found=None, partitions=None, plan=None, **options):
    plan = plan or sales_plan()
    return render_page(plan, report_of(plan, found, partitions=partitions), **options)


def test_it_opens_on_the_verdict_and_what_broke_where_and_since_when(show, recorder):
    for found in ({TIER: 1}, {EMAIL: 1, TIER: 1}, {EMAIL: 2, TIER: 1, "orders.status.in": 1}):
        recorder.add(found)
    report = recorder.add(BAD, page=True)
    page = show(recorder.store.read(f"runs/{report.run}/report.html").decode())
    assert texts(page, ".lead h1, .headline") == ["Failed", "Of 16 checks, 2 failed and 1 warned."]
    assert texts(page, "summary") == [
        "failed amount must be at least 0. main.sales.orders › amount · sh:minInclusive 5 rows (5%) New in this run",
        "failed Not an email address main.sales.customers › email · sh:pattern 3 rows (3%) "
        "Since 2026-01-02 06:00 UTC, 3 runs in a row",
        'warned tier must be one of ( "gold" "silver" "bronze" ). main.sales.customers › tier · sh:in 20 rows (20%) '
        "At least since 2026-01-01 06:00 UTC, 4 runs in a row",
    ]
    assert texts(page, ".notice") == ["Recovered in this run: orders.status.in"]
    go(page, "History")
    assert len(texts(page, "tbody tr")) == page.locator("#history .dot title").count() == 4


def test_a_check_shows_its_samples_its_source_beside_its_rule_and_its_links(show):
    plan = sales_plan()
    plan = replace(plan, contracts=tuple(replace(c, ontos_id=f"id/{c.id}") for c in plan.contracts))
    ran = {"customers/customers": [{"name": EMAIL, "check": {"function": "as_it_ran"}}]}
    links = {"Databricks run": "https://example.com/run/1"}
    page = show(sales_page({EMAIL: 2}, plan=plan, executed=ran, links=links, ontos_url="https://ontos.example.com/"))
    assert texts(page, ".samples tr") == ["id (key) email", "0 a secret value", "1 a secret value"]
    source, rule = page.locator("pre:visible").all()
    assert "sh:pattern" in source.inner_text()
    assert "function: as_it_ran" in rule.inner_text()
    assert source.bounding_box()["y"] == rule.bounding_box()["y"]
    assert [link.get_attribute("href") for link in page.locator(".finding a").all()] == [
        "https://ontos.example.com/concepts/browser/https%3A%2F%2Fexample.com%2Fsales%23Customer",
        "https://ontos.example.com/concepts/browser/https%3A%2F%2Fexample.com%2Fsales%23email",
        "https://ontos.example.com/data-contracts/id%2Fcustomers",
        "https://example.com/run/1",
    ]


def test_every_check_is_found_by_meaning_and_by_place(show):
    left = Unchecked("sh:sparql", f"{EX}OrderShape", "SPARQL cannot be run.", "orders", "orders")
    plan = replace(sales_plan(), unchecked=(left,))
    names = sorted(check.name for table in plan.tables for check in table.checks)
    page = show(sales_page(BAD, plan=plan))
    for view, groups, part in (
        ("By meaning", ["Customer", "Order"], "customerId"),
        ("By place", ["main.sales.customers", "main.sales.orders"], "customer_id"),
    ):
        go(page, view)
        assert texts(page, ".group > summary b") == groups
        assert part in texts(page, ".part > h3")
        assert sorted(texts(page, ".check > summary .soft")) == names
        for name, words in ((EMAIL, "Not an email address"), ("orders.status.in", "function: is_in_list")):
            check = page.locator(".check:visible", has=page.locator("summary", has_text=name))
            check.locator("summary").press("Enter")
            check.get_by_text(words).wait_for()
    go(page, "Not checked")
    assert texts(page, "tbody tr") == ["sh:sparql OrderShape orders Order SPARQL cannot be run."]
    go(page, "Shapes")
    assert texts(page, "tbody tr") == [
        "CustomerShape Customers › customers Customer main.sales.customers 1 failed 1 warned 5 passed",
        "OrderShape Orders › orders Order main.sales.orders 1 failed 1 unchecked 6 passed",
    ]
    page.go_back()
    page.locator("#unchecked").wait_for()


def test_a_backfill_is_a_calendar_that_works_by_keyboard(show):
    found = {"2026-03-04": {EMAIL: 7}, "2026-03-11": {"rows": 0}, "2026-12-31": {TIER: 1}}
    found["2026-06-01"] = {EMAIL: 2, "value": "another day's value"}
    page = show(sales_page(partitions={day: found.get(day, {}) for day in days(365)}))
    assert texts(page, ".headline") == ["Of 365 partitions, 2 failed, 1 had no rows and 1 warned."]
    assert (page.locator(".sheet").count(), page.locator(".day").count()) == (12, 365)
    wednesday = page.locator(".sheet").nth(2).get_by_text("W").bounding_box()
    assert page.get_by_label("2026-03-04: failed").bounding_box()["x"] == wednesday["x"]

    page.get_by_label("Filter checks").focus()
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert re.match("2026-03-11 failed 0 rows .* There are no rows", *texts(page, ".partition"))
    for key in ("ArrowUp", "Enter"):
        page.keyboard.press(key)
    assert texts(page, ".partition") == [f"2026-03-04 failed 200 rows failed {EMAIL} 7 rows (7%)"]
    page.locator(".line:visible summary").press("Enter")
    assert texts(page, ".samples tr") == ["id (key) email", *(f"{n} a secret value" for n in range(5))]
    page.get_by_role("link", name="This check in the whole run").click()
    assert texts(page, ".finding[open] .count b") == ["9 rows (4.5%)"]
    assert texts(page, ".finding .samples tr")[-1] == "2026-06-01 1 another day's value"


def test_a_thousand_checks_are_filtered_in_a_page_of_modest_size(show):
    plan = large_plan()
    failing = {check.name: 5 for table in plan.tables for check in table.checks[::5]}
    html = sales_page(failing, plan=plan)
    assert len(html) < 2_500_000
    page = show(html)
    go(page, "By place")
    assert page.locator(".group[open]:visible").count() == 1
    page.get_by_label("Filter checks").fill("sales.t17 TIER")
    wanted = [check.name for check in plan.tables[17].checks if check.column == "tier"]
    assert sorted(texts(page, ".check > summary .soft")) == sorted(wanted) != []
    page.get_by_label("Filter checks").fill("nothing like it")
    assert texts(page, ".empty") == ["Nothing here matches the filter."]


def test_the_size_is_bounded_when_everything_fails_every_day():
    plan = large_plan(tables=1, checks=100)
    failing = dict.fromkeys((check.name for check in plan.tables[0].checks), 1)
    assert len(render_page(plan, report_of(plan, partitions=dict.fromkeys(days(365), failing)))) < 3_000_000


def test_markup_stays_text_everywhere(show, recorder):
    source = Source(MARKUP, MARKUP, MARKUP, MARKUP)
    plan = edited(sales_plan(), EMAIL, name=MARKUP, message=MARKUP, column=MARKUP, tags=(MARKUP,), sources=(source,))
    tables = (replace(plan.tables[0], table=MARKUP, shapes=(MARKUP,), classes=(MARKUP,)), plan.tables[1])
    contracts = tuple(replace(contract, name=MARKUP, ontos_id=MARKUP) for contract in plan.contracts)
    unchecked = (Unchecked(MARKUP, MARKUP, MARKUP),)
    plan = replace(plan, tables=tables, contracts=contracts, unchecked=unchecked, environment=MARKUP)
    recorder.add(plan=plan)
    recorder.add(plan=plan, error=MARKUP)
    report = recorder.add(plan=plan, partitions={MARKUP: {MARKUP: 1}, "b": {TIER: MARKUP}}, value=MARKUP + "\ud800")
    links = {"script": "javascript:alert(1)", "data": "data:text/html,x", MARKUP: 'https://example.com/"onclick="x'}
    context = recorder.history.context(recorder.history.entries()[-1])
    html = render_page(plan, report, links=links, ontos_url="javascript:alert(1)//", context=context)
    for other in (
        render_page(plan, broken_report_of(plan, error=MARKUP)),
        render_error_page(MARKUP),
        html,
    ):
        page = show(other)
        assert page.locator("img, #injected, [onclick], [onerror]").count() == 0
        assert MARKUP in page.locator("main").inner_text()
    assert page.locator("samp").nth(1).text_content() == MARKUP + "?"
    assert page.locator("a:not([href^='#']):not([href^='https://example.com/'])").count() == 0


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_it_is_legible_on_a_phone_in_light_and_dark(show, scheme, is_dark):
    found = dict(zip(days(5), ({}, {TIER: 1}, {EMAIL: 1}, {AMOUNT: "No such column."}, {"rows": 0}), strict=True))
    page = show(sales_page(partitions=found), color_scheme=scheme, viewport={"width": 360, "height": 700})
    contrast, background = page.evaluate(LEAST_CONTRAST)
    assert contrast >= 4.5
    assert (background < 0.2) is is_dark
    shape = """e => { const s = getComputedStyle(e), edge = getComputedStyle(e, "::after").borderStyle;
        return [s.borderRadius, s.boxShadow != 'none', s.fontWeight, edge] + '' }"""
    assert len({day.evaluate(shape) for day in page.locator(".day").all()}) == 5
    page.locator(".finding summary").last.click()
    for view in ("Findings", "By meaning", "By place", "Not checked", "Shapes"):
        go(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view


def test_without_scripts_it_is_one_long_page(show):
    page = show(sales_page(BAD), java_script_enabled=False)
    assert texts(page, ".title") == ["By meaning", "By place", "Not checked", "Shapes"]
    assert len(texts(page, ".finding > summary")) == 3


@pytest.mark.parametrize(
    ("found", "verdict", "headline"),
    [
        ({}, "Passed", "16 checks passed."),
        ({"rows": 0}, "Failed", "There are no rows in main.sales.customers, main.sales.orders. 16 checks passed."),
        (OSError("Cannot read it."), "Broken", "Of 16 checks, 16 could not run."),
    ],
)
def test_the_headline_explains_the_verdict(show, found, verdict, headline):
    page = show(sales_page(found))
    assert texts(page, ".lead h1, .headline") == [verdict, headline]
    assert len(texts(page, ".reason")) == (0 if verdict == "Passed" else 2)
