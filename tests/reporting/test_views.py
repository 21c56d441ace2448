"""What the views by meaning and of unchecked constraints show, with ranges and overrides."""

from dataclasses import replace
from xml.etree.ElementTree import fromstring

import pytest

from airflow_provider_ontos_dq.model.measures import Expected
from airflow_provider_ontos_dq.model.overrides import Overridden, Override, OverrideState, OverrideUse
from airflow_provider_ontos_dq.model.plan import Severity
from airflow_provider_ontos_dq.model.verdicts import Status
from airflow_provider_ontos_dq.reporting.junit import render_junit
from airflow_provider_ontos_dq.reporting.page import render_page
from airflow_provider_ontos_dq.reporting.text import render_report
from tests.reporting.looking import MARKUP, go, texts
from tests.reporting.made_up import AMOUNT, EMAIL, periods, report_of, sales_plan, sliced_report

SHAPES = """
@prefix : <https://example.com/crm#> . @prefix sh: <http://www.w3.org/ns/shacl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Buyer rdfs:subClassOf :Party .
:PartyRules sh:targetClass :Party ; sh:property [ sh:path :fullName ; sh:node :Readable ] .
:Readable sh:minLength 2 ; sh:node :Short . :Short sh:maxLength 9 .
:BuyerRules sh:targetClass :Buyer ; sh:property [ sh:path :fullName ; sh:minCount 1 ] .
:LeadRules sh:targetClass :Lead ;
    sh:property [ sh:path :fullName ; sh:minCount 1 ],
    [ sh:path :fullName ; sh:minLenght 2 ; sh:severity sh:Warning ] .
:VendorRules sh:targetClass :Vendor ; sh:property [ sh:path :fullName ; sh:minCount 1 ] .
"""


def assigned(name):
    kind = "http://databricks.com/ontology/uc/semanticAssignment"
    return f'authoritativeDefinitions: [{{type: "{kind}", url: "https://example.com/crm#{name}"}}]'


@pytest.fixture
def crm(checker, show):
    """A real run, in which t1 fails its superclass's shape, t2 has an unchecked constraint and t3 is empty."""
    schemas = (
        f"- {{name: t{n}, {assigned(name)}, properties: [{{name: v, {assigned('fullName')}}}]}}\n"
        for n, name in enumerate(("Buyer", "Lead", "Vendor"), 1)
    )
    plan = checker.plan("".join(schemas), shape_files=[checker.file("shapes.ttl", SHAPES)])
    tables = {"t1": {"v": ["Ada", "x"]}, "t2": {"v": ["Bo"]}, "t3": checker.file("t3.csv", "v\n")}
    return show(render_page(plan, checker.run(plan, tables)))


def test_a_class_shows_all_that_is_wrong_with_its_tables(crm):
    go(crm, "By meaning")
    heads = {head.split()[1]: head.split()[0] + head.partition("crm#")[2] for head in texts(crm, ".group > summary")}
    assert heads == {
        "Buyer": "failedBuyer 1 failed 2 passed",
        "Party": "failedParty 1 failed",
        "Lead": "warnedLead 1 unchecked 2 passed",
        "Vendor": "failedVendor 2 untested",
    }
    assert "There are no rows" in crm.locator("#meaning .group", has_text="crm#Vendor").inner_text()

    go(crm, "Findings")
    source = crm.locator(".finding .pair pre").first.inner_text()
    assert ("sh:minLength 2" in source, "sh:maxLength 9" in source) == (True, True)
    for word in ("buyer", "Party", "fullName", "PartyRules", "https://example.com/crm#Buyer", "Vendor"):
        crm.get_by_label("Filter checks").fill(word)
        assert len(texts(crm, ".finding")) == (word != "Vendor"), word
        assert len(texts(crm, ".reason")) == (word in ("Vendor", "fullName")), word

    go(crm, "Not checked")
    assert texts(crm, "tbody tr") == []
    crm.get_by_label("Filter checks").fill("lead minLenght")
    assert texts(crm, "tbody td")[2:4] == ["t2", "Lead"]
    crm.get_by_text("Source").locator("visible=true").click()
    assert "sh:minLenght 2" in texts(crm, "pre")[0]


def measured(value):
    status = Status.PASSED if 720 <= value <= 1080 else Status.FAILED
    return {AMOUNT: {"status": status, "measured": value, "expected": Expected(720, 1080, 900)}}


def test_a_value_is_drawn_beside_its_expected_range(show):
    page = show(render_page(sales_plan(), report_of(sales_plan(), measured(450))))
    assert texts(page, ".finding .count b") == ["450 (expected 720 to 1,080)"]
    dot, band = (page.locator(f".range:visible {part}").bounding_box() for part in (".dot", ".band"))
    assert (band["x"] - dot["x"] - dot["width"] / 2) / band["width"] == pytest.approx(270 / 360, abs=0.01)


def test_too_little_history_is_unchecked_and_a_long_run_keeps_its_outlier(show):
    hours, short = periods("2026-01-01T00", 900), {AMOUNT: {"status": Status.UNCHECKED, "detail": "Only 2 earlier."}}
    found = {each.name: short if n < 3 else measured(900) for n, each in enumerate(hours)}
    report = sliced_report(sales_plan(), hours[:5], found)
    page = show(render_page(sales_plan(), report))
    go(page, "Not checked")
    assert "Only 2 earlier. 2026-01-01T00; 2026-01-01T01; 2026-01-01T02" in texts(page, "tbody tr")[0]
    go(page, "By place")
    assert f"unchecked sh:minInclusive {AMOUNT} in 3 of 5 partitions" in texts(page, ".check > summary")
    assert f"unchecked  {AMOUNT}    Only 2 earlier." in render_report(report)
    skipped = fromstring(render_junit(sales_plan(), report)).find(f".//testcase[@name='{AMOUNT}']/skipped")
    assert skipped.get("message") == "Not checked in 3 of 5 partitions: Only 2 earlier."

    html = render_page(sales_plan(), sliced_report(sales_plan(), hours, found | {hours[500].name: measured(5)}))
    assert f"<title>{hours[500].name}: 5 (expected 720 to 1,080)</title>" in html
    assert html.count('class="band"') < 402


def test_every_format_shows_an_override_and_the_result_without_it(show):
    waiver = Override(EMAIL, severity="warning", reason=MARKUP, until="2026-03-31")
    without = Overridden(waiver, Severity.ERROR, Status.FAILED)
    waived = {"status": Status.FAILED, "violations": 3, "severity": Severity.WARNING, "override": without}
    uses = (
        OverrideUse(waiver, OverrideState.APPLIED, 1),
        OverrideUse(Override("orders.*", tolerance=5, reason="Old", until="2025-01-01"), OverrideState.EXPIRED),
        OverrideUse(Override("odres.*", severity="info", reason="Typo"), OverrideState.UNMATCHED),
    )
    report = replace(report_of(sales_plan(), {EMAIL: waived}), overrides=uses)
    page, junit = show(render_page(sales_plan(), report)), fromstring(render_junit(sales_plan(), report))
    for view in (page.locator("main").inner_text(), render_report(report), "".join(junit.itertext())):
        assert f"Without its override: failed. Overridden with severity warning until 2026-03-31: {MARKUP}" in view
        assert [use.text in view for use in uses] == [True] * 3
    assert texts(page, ".lead h1, .headline") == [
        "Warned",
        "Of 16 checks, 1 warned. Overrides waive 1 failure. Without that, the run would have failed.",
    ]
    assert texts(page, ".finding .badge, .overrides .badge") == ["waived", "expired", "unmatched", "applied"]
    assert (junit.get("failures"), junit.get("skipped")) == ("0", "2")


def test_a_waiver_with_no_end_says_so():
    waiver = Override(EMAIL, severity="warning", reason="The feed is old")
    without = Overridden(waiver, Severity.ERROR, Status.FAILED)
    waived = {"status": Status.FAILED, "violations": 3, "severity": Severity.WARNING, "override": without}
    report = report_of(sales_plan(), {EMAIL: waived})
    for view in (render_page(sales_plan(), report), render_report(report), render_junit(sales_plan(), report).decode()):
        assert "Overridden with severity warning and no end date: The feed is old" in view
