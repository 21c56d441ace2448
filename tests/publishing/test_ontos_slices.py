"""What Ontos shows for hours, segments, filters, changed rows, attempts and overrides."""

import json
import random
from dataclasses import replace

import pytest
from rdflib import RDFS

from airflow_provider_ontos_dq.history.current import Timeline
from airflow_provider_ontos_dq.history.entry import Entry, TaskRef
from airflow_provider_ontos_dq.model.changes import Changes, FoundBy
from airflow_provider_ontos_dq.ontos.publishing import index
from airflow_provider_ontos_dq.ontos.publishing.status import run_entry
from airflow_provider_ontos_dq.store.folder import FolderStore
from tests.doubles.ontos.fixtures import client, ontos
from tests.history.test_current import SEEDS
from tests.publishing.ontos_runs import later, plan_of, report_of
from tests.publishing.slices import split, undecided, waived, with_fields
from tests.publishing.test_ontos import BAD_EMAIL, GREEN, broken, scene

__all__ = ["client", "ontos", "scene"]

DAY = "2026-01-02"


def comments(ontos):
    return " ".join(ontos.knowledge.graph().objects(None, RDFS.comment))


def test_each_hour_has_its_items_and_a_bad_one_stays_named_until_it_is_mended(scene, ontos):
    bad = scene.run(f"{DAY}T09", failing=["email"])
    scene.assert_shows(scene.run(f"{DAY}T10"), GREEN)
    assert {item["measured_at"] for item in scene.items} == {f"{DAY}T09:00:00Z", f"{DAY}T10:00:00Z"}
    assert f"partition {DAY}T10; other slices held back: 1**" in scene.note
    assert f"Still held back: {DAY}T09" in scene.note
    assert "Other slices of the table are held back." in comments(ontos)
    scene.run(f"{DAY}T09")
    scene.publish(bad)
    assert "held back" not in scene.note + comments(ontos)


def test_the_segments_of_a_partition_count_together(scene):
    good, bad = report_of(scene.plan, DAY), report_of(scene.plan, DAY, failing=["email"])
    report = split(amer=good, apac=bad, emea=bad, nordics=good)
    scene.publish(report)
    scene.assert_shows(report, BAD_EMAIL)
    assert f"partition {DAY}, 400 rows" in scene.note
    assert "**6 rows failed**" in scene.note
    assert "Segments held back: region=apac, region=emea" in scene.note


def test_an_absent_segment_leaves_no_green_score(scene):
    scene.publish(split(emea=report_of(scene.plan, DAY), apac=report_of(scene.plan, DAY, rows=0)))
    assert (set(scene.scores.values()), scene.verdicts("Customer")) == ({0}, ["Failed"])
    assert "Reason: region=apac: There are no rows" in scene.note


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"where": "NOT deleted", "left_out": 900}, "rows where NOT deleted"),
        ({"changes": Changes(since=4, found_by=FoundBy.CHANGE_FEED, total_rows=1000)}, "rows changed since version 4"),
    ],
)
def test_a_pass_on_some_rows_does_not_hide_a_failure_or_stand_for_all(scene, ontos, fields, words):
    task = TaskRef("daily", "first", "dq.run")
    bad = report_of(scene.plan, DAY, failing=["email"])
    scene.publish(bad, task=task)
    scene.publish(with_fields(report_of(scene.plan, DAY), **fields), task=replace(task, dag_id="on_demand"))
    scene.assert_shows(bad, BAD_EMAIL)
    assert f"Conformity, partition {DAY}: run failed" in [item["title"] for item in scene.items]

    cleared = with_fields(report_of(scene.plan, DAY), **fields)
    scene.publish(cleared, task=task)
    scene.assert_shows(cleared, GREEN)
    assert scene.note.startswith(f"**PASSED: 2 of 2 checks passed; partition {DAY}; only {words}**")
    assert f"{words}, 100 rows of 1,000" in scene.note
    assert "Only some of the rows were checked." in comments(ontos)


def test_a_failed_compile_leaves_with_its_clear(scene):
    scene.publish(broken(scene.plan, "2026-01-31"), task=TaskRef("daily", "one", "dq.compile"))
    report = report_of(scene.plan, DAY)
    scene.publish(report, task=TaskRef("daily", "one", "dq.run"), upstream=["dq.compile"])
    scene.assert_shows(report, GREEN)
    assert "held back" not in scene.note


def test_a_waived_failure_shows_its_override_and_the_result_without_it(scene, ontos):
    scene.publish(waived(report_of(scene.plan, failing=["email"])))
    assert (scene.scores, scene.verdicts("email")) == (BAD_EMAIL, ["Warned"])
    assert "WARNED: 1 of 2 checks passed; failures waived: 1" in scene.note
    for text in (scene.note, comments(ontos)):
        assert "Without its override: failed. Overridden with severity warning until 2026-03-31" in text
    assert "The override of old.check has expired" in scene.note
    assert "The \\*feed\\* is late" in scene.note


def test_a_check_with_nothing_to_judge_by_has_not_passed(scene, ontos):
    scene.publish(undecided(report_of(scene.plan, failing=["email"])))
    assert (scene.scores, scene.verdicts("email")) == (BAD_EMAIL, ["Warned"])
    assert "customers.email: Too little history." in scene.note
    assert "Not checked: customers.email (sh:pattern)" in comments(ontos)


def test_what_an_older_file_holds_back_can_be_mended(scene, tmp_path):
    scene.run("2026-01-01", DAY, "2026-01-03", failing=[("2026-01-01", "email"), (DAY, "email")])
    (file,) = tmp_path.rglob("*.json")
    file.write_text(json.dumps({key: value for key, value in json.loads(file.read_text()).items() if key != "history"}))
    scene.run(DAY)
    assert "Still held back: 2026-01-01\n" in scene.note


def add(store, plan, report, task=None):
    entry, (contract,) = Entry.of(plan, report, task), plan.contracts
    status_index = index.StatusIndex(index.GatesReadOnce(store, [contract.id]), contract, "prod")
    status_index.add(run_entry(plan, report, contract, entry))
    return entry, status_index.status(None)


@pytest.mark.parametrize("seed", range(SEEDS // 4))
def test_the_files_that_are_kept_say_what_all_the_runs_say(tmp_path, seed):
    chance, plan, entries = random.Random(seed), plan_of("sales", ["a", "b"]), []
    for _ in range(40):
        first = chance.randrange(1, 9)
        days = [f"2026-01-{day:02}" for day in range(first, first + chance.choice([1, 1, 3]))]
        report = report_of(plan, *days, failing=[(day, "email") for day in days if chance.random() < 0.4])
        if chance.random() < 0.1:
            report = replace(broken(plan, *days), run=later())
        entry, status = add(FolderStore(tmp_path), plan, report, TaskRef("daily", days[0], "dq.run"))
        entries.append(entry)
        assert [
            (
                run.run,
                result.partition,
                result.verdict,
                [each.slice.label for each in status.holds[result.schema].others],
            )
            for run, result in status.shown
        ] == [
            (state.newest.entry.run, state.newest.partition, state.verdict, [each.label for each in state.bad])
            for state in Timeline(entries).states()
        ]
    assert len(list(tmp_path.rglob("*.json"))) < 30


def test_the_folder_stays_bounded_while_every_run_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "_MOST_HELD_BACK", 12)
    plan = plan_of("sales")
    for day in range(1, 21):
        _, status = add(FolderStore(tmp_path), plan, report_of(plan, f"2026-01-{day:02}", failing=["email"]))
    assert (len(list(tmp_path.rglob("*.json"))), status.holds["customers"].others[0].slice.label) == (13, "2026-01-19")
