"""What Chromium shows while people fix and clear runs under a real scheduler.

The runs that the tests start from are triggered at once, to keep the lane short.
"""

import copy
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from tests.doubles.ontos import OntosDouble
from tests.reporting.looking import texts
from tests.scheduler.scene import Scene
from tests.world import SALES

pytestmark = pytest.mark.scheduler

JANUARY, FEBRUARY = "2026-01-02", "2026-02-02"
CONTRACT = (SALES / "customers.odcs.yaml").read_text()
RENAMED = CONTRACT.replace("physicalType: table", "physicalType: table\n    physicalName: clients")


@pytest.fixture(scope="module")
def site(stack, shown_workspace):
    folder, edited = stack.home / "scenes/pages", stack.home / "edited.odcs.yaml"
    with OntosDouble() as ontos:
        scene = Scene(stack, "pages", ontos, shown_workspace, folder)
        scene.findings = {JANUARY: "failed", FEBRUARY: "failed"}
        stack.wait(lambda: len(stack.query("SELECT 1 FROM serialized_dag WHERE dag_id ~ '^pages'")) == 3, "the DAGs")

        def trigger(dag_id, day, **fields):
            other = copy.copy(scene)
            other.dag_id = dag_id
            return other.trigger(day, **fields)

        edited.write_text(CONTRACT)
        first, january, february = (
            trigger("pages_edited", "2026-03-01"),
            scene.trigger(JANUARY),
            scene.trigger(FEBRUARY),
        )
        refused = trigger("pages_form", None, conf={"class": "Customer", "partition": "2026-1-2"})
        first.until("dq.run", "success")
        edited.write_text(RENAMED.replace("status: active", "status: [active"))
        slipped = trigger("pages_edited", "2026-03-02")
        yield SimpleNamespace(
            scene=scene, edited=edited, january=january, february=february, refused=refused, slipped=slipped
        )


def report(visit, run):
    return visit("/ontos-dq/report", dag_id=run.dag_id, run_id=run.run_id)


def test_the_tab_says_why_a_form_was_refused_and_no_table_turns_broken(site, visit):
    page = report(visit, site.refused.finish())
    assert texts(page, "h1, .failure p") == ["No result for this DAG run", "form failed:"]
    assert "2026-1-2" in texts(page, ".failure pre")[0]
    assert "No result is recorded" in texts(visit("/ontos-dq/", dag_id="pages_form"), ".empty")[0]


def test_an_open_tab_follows_a_fix_that_also_renames_the_table(site, visit):
    run = site.slipped.finish()
    page = visit(f"/dags/pages_edited/runs/{quote(run.run_id)}/plugin/data-quality")
    tab = page.frame_locator('iframe[title="Data quality"]')
    tab.get_by_role("heading", name="Broken", exact=True).wait_for()

    site.edited.write_text(RENAMED)
    run.clear("dq")
    run.until("dq.run", "success").finish()
    tab.locator("body", has_not_text="has not ended").get_by_role("heading", name="Passed", exact=True).wait_for()
    current, *replaced = texts(tab, ".run-bar li")
    assert current == "passed dq.run 2026-03-02"
    assert {(each.split()[0], "replaced" in each) for each in replaced} == {("broken", True)}
    overview = visit("/ontos-dq/", dag_id="pages_edited")
    assert texts(overview, "tbody .badge, tbody b") == ["passed", "main.sales.clients"]


def test_a_day_stays_held_back_until_it_is_fixed_itself(site, visit):
    for run in (site.january, site.february):
        assert run.finish().state == "failed"
    assert texts(visit("/ontos-dq/", dag_id="pages"), ".held") == [f"Still held back: {JANUARY}"]
    # They ran at once. If January's came first, February's failure continues it.
    first_failures = [site.scene.report(run).started_at for run in (site.january, site.february)]

    site.scene.findings = {FEBRUARY: "failed"}
    site.january.clear("dq.run").until_try("dq.run", 2).finish()
    overview = visit("/ontos-dq/", dag_id="pages")
    assert texts(overview, "tbody .badge, .extent, .held") == ["failed", FEBRUARY]
    page = report(visit, site.january)
    assert texts(page, "h1, .held p") == ["Passed", f"main.sales.customers: {FEBRUARY}"]
    assert "Recovered" not in page.locator("main").text_content()

    site.february.clear("dq.run").until_try("dq.run", 2).finish()
    page = report(visit, site.february)
    (count,) = texts(page, ".finding .count")
    assert any(f"ince {moment[:16].replace('T', ' ')} UTC" in count for moment in first_failures), count
    page.get_by_role("link", name="History").click()
    assert (len(texts(page, "#history tbody tr")), len(texts(page, "tr.replaced"))) == (4, 2)
    assert page.locator("#history .chart .hollow").count() == 2
