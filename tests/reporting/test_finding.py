"""Finding things in the page: by the filter, and by an address."""

import pytest

from airflow_provider_ontos_dq.reporting.html import table_anchor
from airflow_provider_ontos_dq.reporting.page import render_page
from tests.reporting.looking import go, texts
from tests.reporting.made_up import large_plan, report_of
from tests.reporting.test_views import assigned

CRM = "https://example.com/crm#"
UNCHECKED = ", ".join(f"[ sh:path :p{n} ; sh:minLenght 2 ; sh:severity sh:Warning ]" for n in range(10, 28))
SHAPES = f"""
@prefix : <{CRM}> . @prefix sh: <http://www.w3.org/ns/shacl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Buyer rdfs:subClassOf :Party .
:PartyRules sh:targetClass :Party ; sh:property [ sh:path :code ; sh:minLength 2 ] .
:OrderRules sh:targetClass :Order ; sh:property [ sh:path :code ; sh:minLength 2 ], {UNCHECKED} .
:LineRules sh:targetClass :OrderLine ; sh:property [ sh:path :code ; sh:minLength 2 ] .
"""


@pytest.fixture
def page(checker, show):
    """A real run. Orders and their lines fail, Order has 18 unchecked constraints, and the buyers cannot be read."""
    others = [f"p{n}" for n in range(10, 28)]
    columns = ", ".join(f"{{name: {name}, {assigned(name)}}}" for name in ("code", *others))
    schemas = (
        f"- {{name: t{n}, {assigned(name)}, properties: [{columns}]}}\n"
        for n, name in enumerate(("Order", "OrderLine", "Buyer"), 1)
    )
    plan = checker.plan("".join(schemas), shape_files=[checker.file("shapes.ttl", SHAPES)])
    rows = {name: ["x"] for name in ("code", *others)}
    report = checker.run(plan, {"t1": rows, "t2": rows, "t3": checker.file("t3.parquet", "This is no Parquet.")})
    return show(render_page(plan, report))


def test_the_last_of_many_unchecked_constraints_is_found_and_its_shape_counts_them(page):
    for word in ("p27", f"{CRM}p27"):
        page.get_by_label("Filter checks").fill(word)
        for view in ("Findings", "By meaning", "By place", "Not checked"):
            go(page, view)
            (found,) = texts(page, ".item")
            assert ("18 constraints" if view == "Findings" else "p27") in found
    page.get_by_label("Filter checks").fill("OrderRules")
    go(page, "Shapes")
    assert texts(page, "td .count") == ["1 failed 18 unchecked"]


def test_a_class_is_found_by_its_whole_iri_even_if_its_table_could_not_be_read(page):
    for word, findings, notices in (
        (f"{CRM}Order", ["t1"], []),
        (f"<{CRM}OrderLine>", ["t2"], []),
        ("order", ["t1", "t2"], []),
        ("https://example.com/other#Order", [], []),
        ("Party", [], ["t3"]),
        (f"{CRM}Party", [], ["t3"]),
        (f"{CRM}Buyer", [], ["t3"]),
    ):
        page.get_by_label("Filter checks").fill(word)
        found = [
            [each.split()[0][-2:] for each in texts(page, f"{row} .what > .soft")] for row in (".finding", ".reason")
        ]
        assert found == [findings, notices], word


def test_a_passed_table_of_a_failed_run_has_an_address_that_opens_on_it(show):
    plan = large_plan(tables=30, checks=5)
    page, passed = show(render_page(plan, report_of(plan, {plan.tables[0].checks[0].name: 1}))), plan.tables[20]
    page.evaluate("hash => { location.hash = hash }", table_anchor(passed.contract, passed.schema))
    page.reload()
    page.requested[:] = page.requested[:1]
    assert texts(page, "summary:focus") == ["passed main.sales.t20 100 rows 5 passed"]
    assert page.locator("summary:focus").bounding_box()["y"] < 900
