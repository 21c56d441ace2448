"""From a closed gate to a loaded table, under a real scheduler and in Chromium."""

import copy
import re
from datetime import date, timedelta
from urllib.parse import quote

import pytest

from tests.doubles.ontos import OntosDouble
from tests.reporting.looking import texts
from tests.scheduler.scene import Scene
from tests.world import BAD_DAY

pytestmark = pytest.mark.scheduler

DAYS = [str(date(2026, 1, 1) + timedelta(number)) for number in range(92)]
BACKFILL, NEXT_DAYS = DAYS[:90], DAYS[90:]
BAD = [DAYS[number] for number in (1, 17, 18, 44, 70, 88)]
RELEASED = BAD[3]
MENDED = [day for day in BAD if day != RELEASED]


@pytest.fixture(scope="module")
def scenes(stack, shown_workspace):
    """Gives the scene of a DAG, whose jobs find these days bad."""
    with OntosDouble() as ontos:
        scene = Scene(stack, "held", ontos, shown_workspace, stack.home / "scenes/held")
        stack.wait(lambda: len(stack.query("SELECT 1 FROM serialized_dag WHERE dag_id ~ '^held'")) == 2, "the DAGs")

        def of(dag_id, bad):
            scene.findings.clear()
            scene.findings.update(dict.fromkeys(bad, "failed"))
            other = copy.copy(scene)
            other.dag_id = dag_id
            return other

        yield of


def written(scene, kind):
    """The lines that the DAG's loads or its notifier have written."""
    file = scene.stack.home / f"{scene.dag_id}.{kind}"
    return file.read_text().splitlines() if file.exists() else []


def days_after(heading, text):
    """The days that a text names on the lines with a heading."""
    lines = [line.partition(heading)[2] for line in re.split(r"\n| \| ", text.replace("\\", ""))]
    return sorted(re.findall(r"\d{4}-\d\d-\d\d", " ".join(lines)))


def test_a_backfill_with_six_bad_days_ends_with_every_day_loaded_once(scenes, visit):
    scene = scenes("held_backfill", BAD)

    def check(first, last):
        run = scene.trigger(None, conf={"first": first, "last": last}).finish()
        assert run.state == "success", run.describe()
        return run

    def all_agree(loaded, held):
        """Return the newest alert and Ontos's note, once these and the pages say what the loads have done."""
        assert sorted(written(scene, "loaded")) == sorted(set(loaded) - set(held))
        page = visit("/ontos-dq/held", dag_id=scene.dag_id)
        assert sorted(texts(page, ".hold:has(form) .crumbs b")) == held
        alert, (note,) = written(scene, "alerts")[-1], scene.ontos.notes(scene.customers)
        assert days_after("Held back:", alert) == days_after("eld back:", note["content_markdown"]) == held
        return alert, note["content_markdown"]

    backfill = check(BACKFILL[0], BACKFILL[-1])
    alert, _ = all_agree(BACKFILL, held=BAD)
    assert alert.partition(" | ")[0].endswith("failed; the load may run in part")

    scene.findings.clear()
    scene.findings[RELEASED] = "failed"
    check(NEXT_DAYS[0], NEXT_DAYS[0])
    alert, _ = all_agree(DAYS[:91], held=[RELEASED])
    assert alert.partition(" | ")[0].endswith("passed; the load may run")
    assert days_after("let through now:", alert) == MENDED

    address = f"/dags/{scene.dag_id}/runs/{quote(backfill.run_id)}/plugin/data-quality"
    tab = visit(address).frame_locator('iframe[title="Data quality"]')
    item = tab.locator(".hold", has_text=RELEASED)
    item.get_by_label("Reason").fill("Three test customers.")
    item.get_by_role("button", name="Release").click()
    tab.get_by_text("Released by").first.wait_for()
    assert (backfill.tries("dq.gate"), RELEASED in written(scene, "loaded")) == (1, False)

    last = check(NEXT_DAYS[1], NEXT_DAYS[1])
    alert, note = all_agree(DAYS, held=[])
    (record,) = last.xcom("dq.gate", "summary")["released"]
    assert re.fullmatch(r"Released by \S+ on .* UTC: Three test customers\.", record)
    assert (record in alert, record in note.replace("\\", "")) == (True, True)
    page = visit("/ontos-dq/report", dag_id=scene.dag_id, run_id=backfill.run_id)
    assert (texts(page, "h1"), texts(page, ".hold .record")) == (["Failed"], [record])
    assert scene.jobs()[-3:] == ["SUCCESS"] * 3
    assert [len(spec.partitions) for spec in scene.specs[-3:]] == [90, 7, 2]


def test_a_gate_that_asks_waits_for_a_person_and_records_the_answer(scenes, visit):
    scene = scenes("held_asking", [BAD_DAY])
    run = scene.trigger(BAD_DAY).until("dq.gate", "awaiting_input", "failed")
    (alert,) = written(scene, "alerts")
    assert ("the load is held back" in alert, written(scene, "loaded")) == (True, [])

    assert run.answer("dq.gate", "Release", reason="Three test customers.").finish().state == "success"
    assert written(scene, "loaded") == [BAD_DAY]
    (record,) = run.xcom("dq.gate", "summary")["released"]
    assert record.endswith("Three test customers.")
    (shown,) = texts(visit("/ontos-dq/report", dag_id=scene.dag_id, run_id=run.run_id), ".gate .remark")
    assert (record in shown, record in written(scene, "alerts")[-1]) == (True, True)
