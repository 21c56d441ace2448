"""What a daily run asks of Ontos and of the store, and that asking less has missed nothing."""

import pytest

from airflow_provider_ontos_dq.store.folder import FolderStore
from tests.doubles.ontos.fixtures import client_of
from tests.ontos.parcels import POST, SHAPES, compiled, parcels
from tests.publishing.ontos_runs import report_of
from tests.publishing.test_ontos import GREEN, scene

__all__ = ["scene"]


def check_names(client, **request):
    return {check.name for table in compiled(client, **request).tables for check in table.checks}


@pytest.mark.parametrize(
    ("by_name", "exports", "calls"),
    [(False, True, 6), (True, True, 7), (True, False, 8 + 2 * len(parcels()["schema"]))],
)
def test_compiling_asks_for_each_table_only_if_the_export_fails(ontos, client, by_name, exports, calls):
    ontos.add_model(SHAPES)
    key = ontos.add_contract(parcels())
    if not exports:
        ontos.contract(key)["customProperties"] = {"breaks": "the export"}
    assert "parcels.recipient.minLength" in check_names(client, contracts=["Parcels" if by_name else key])
    assert ontos.count() == calls


@pytest.mark.parametrize("role", ["publisher", "reader"])
def test_each_edit_reaches_the_next_compile(ontos, client, role):
    ontos.use_role(role)
    ontos.add_model(SHAPES)
    key = ontos.add_contract(parcels())
    seen = check_names(client, contracts=["Parcels"])

    def added():
        new = check_names(client, contracts=["Parcels"]) - seen
        seen.update(new)
        return new

    collection = ontos.knowledge.add_collection("Team")["iri"]
    ontos.knowledge.import_text(collection, "more.ttl", SHAPES.replace("minLength 2", "maxLength 9"))
    assert added() == {"parcels.recipient.maxLength"}
    ontos.link("data_contract_property", f"{key}#parcels#size", f"{POST}recipient")
    assert added() == {"parcels.size.minLength", "parcels.size.maxLength"}
    ontos.contract(key)["schema"][1]["properties"][0]["required"] = True
    assert added() == {"scans.depot.required"}


class CountedStore(FolderStore):
    calls = 0

    def __getattribute__(self, name):
        if name in ("read", "write", "create", "names", "delete"):
            self.calls += 1
        return super().__getattribute__(name)


def test_a_day_like_the_last_lists_the_status_twice_and_asks_the_gates_once(scene, tmp_path):
    scene.run("2026-01-01")
    scene.store = CountedStore(tmp_path)
    scene.assert_shows(scene.run("2026-01-02"), GREEN)
    assert scene.store.calls <= 7


def held_days(scene, count):
    return [scene.run(f"2026-01-{day:02}", failing=["email"]) for day in range(1, count + 1)]


def test_the_calls_do_not_grow_with_the_days_that_are_held(scene, tmp_path):
    held_days(scene, 14)
    scene.run("2026-02-01")
    scene.store = CountedStore(tmp_path)
    scene.assert_shows(scene.run("2026-02-02"), GREEN)
    assert "other slices held back: 14" in scene.note
    assert scene.store.calls <= 11


def test_the_copy_of_the_runs_never_outranks_their_files(scene, tmp_path):
    newest = held_days(scene, 4)[-1]
    (copy,) = tmp_path.rglob("runs.copy")
    scene.publish(newest, links={"Run": "https://example.com/other"})
    scene.run("2025-12-01")
    assert [link["url"] for link in scene.ontos.web_links(scene.key)] == ["https://example.com/other"]
    next(path for path in tmp_path.rglob("*.json") if newest.run in path.read_text()).unlink()
    scene.run("2025-12-02")
    assert "partition 2026-01-03; other slices held back: 2" in scene.note
    copy.write_bytes(b"\xff{")
    scene.run("2026-02-01")
    assert "partition 2026-02-01; other slices held back: 3" in scene.note


def test_publishing_again_and_again_leaves_no_pile_of_files(scene, tmp_path):
    report = scene.run("2026-01-02")
    for _ in range(3):
        scene.publish(report)
    scene.run("2026-01-03")
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == 1


@pytest.mark.parametrize("query_form", [False, True])
def test_the_next_day_puts_back_what_someone_deleted(scene, ontos, query_form):
    ontos.attachments.query_form = query_form
    scene.run("2026-01-01")
    for rows in (*ontos.attachments.rows.values(), ontos.knowledge.graphs, ontos.knowledge.collections):
        rows.clear()
    report = report_of(scene.plan, "2026-01-02")
    scene.publish(report, client=client_of(ontos))
    scene.assert_shows(report, GREEN)


def test_a_shared_note_with_our_title_is_left_alone(scene, ontos):
    fields = {"entity_id": "__shared__", "title": "Data quality status (prod)", "content_markdown": "Theirs"}
    shared = ontos.attachments.add("rich-texts", fields)
    ontos.attachments.attached[scene.key] = [shared["id"]]
    scene.assert_shows(scene.run("2026-01-01"), GREEN)
    assert [note["content_markdown"] for note in ontos.notes("__shared__")] == ["Theirs"]


def test_a_run_whose_file_was_lost_gets_no_second_set_of_items(scene):
    report = scene.run("2026-01-01")
    scene.store.delete_folder("ontos")
    scene.publish(report)
    assert (scene.scores, len(scene.items)) == (GREEN, 2)
