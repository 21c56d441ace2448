"""Every link to a selected class is checked, or named with the reason."""

import pytest

from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.model.verdicts import Verdict
from tests.ontos.parcels import POST, ROWS, SHAPES, assigned, compiled, parcels

PARCEL = f"{POST}Parcel"


@pytest.fixture
def key(ontos):
    ontos.use_role("modeller")
    ontos.add_model(SHAPES)
    return ontos.add_contract(parcels())


def tables(plan):
    return sorted(table.table for table in plan.tables)


@pytest.mark.parametrize("others", [0, 100])
def test_a_contract_made_in_the_ui_is_found_though_its_list_of_versions_is_empty(ontos, client, others):
    for number in range(others):
        ontos.add_contract({"name": f"C{number}", "status": "active"})
    key = ontos.add_contract(parcels())
    ontos.contracts.lineage[key]["draftOwnerId"] = "modeller@example.com"
    assert client.contract_versions(key) == []
    assert tables(compiled(client, classes=[PARCEL])) == ["main.post.parcels_v2"]
    ontos.link("data_contract_schema", f"{ontos.clone_contract(key, '2.0.0')}#parcels", PARCEL)
    for request in ({"classes": [PARCEL]}, {"contracts": ["Parcels"]}):
        assert [contract.id for contract in compiled(client, **request).contracts] == [key]


def test_a_table_linked_as_an_asset_is_checked_with_its_columns(ontos, client, checker, key):
    ontos.add_table_asset("Main.Post.Returns", PARCEL, {"sender": f"{POST}recipient"})
    ontos.link("uc_column", "main.post.returns.receiver", f"{POST}recipient")
    plan = compiled(client, classes=[PARCEL])
    returns = {"sender": ["A", "Ann"], "receiver": ["B", "C"]}
    _, result = checker.run(plan, {"parcels": ROWS["parcels"], "returns": returns}).results
    assert (result.table, [check.violations for check in result.checks]) == ("main.post.returns", [2, 1])
    assert plan.unchecked == ()


def test_a_concept_on_columns_selects_their_tables(ontos, client, key):
    ontos.link("data_contract_property", f"{key}#scans#depot", f"{POST}Place")
    ontos.add_table_asset("main.post.returns", PARCEL, {"sender": f"{POST}recipient", "town": f"{POST}Place"})
    assert tables(compiled(client, classes=[f"{POST}Place"])) == ["main.post.returns", "main.post.scans"]


def deleted_asset(ontos, key):
    del ontos.assets.rows[ontos.add_table_asset("main.post.returns", PARCEL)]


def hidden_asset(ontos, key):
    ontos.add_table_asset("main.post.returns", PARCEL)
    ontos.permissions["assets"] = "Read-only"


def hidden_draft(ontos, key):
    ontos.add_contract(parcels(), status="proposed")
    ontos.contracts.hides_drafts = True


def reassigned(ontos, key):
    first = ontos.add_contract(parcels(), name="Letters")
    ontos.link("data_contract_schema", f"{ontos.clone_contract(first, '2.0.0', 'active')}#scans", f"{POST}Scan")


@pytest.mark.parametrize(
    ("arrange", "words"),
    [
        (lambda ontos, key: ontos.link("data_product", "p", PARCEL), "A data product is not a table"),
        (lambda ontos, key: ontos.link("uc_schema", "main.post", PARCEL), "is not a table. To check its tables"),
        (lambda ontos, key: ontos.link("asset", ontos.assets.add("Dataset", "All")["id"], PARCEL), "It is a Dataset"),
        (lambda ontos, key: ontos.add_table_asset("a.b.c", PARCEL, platform="Snowflake"), "It is on Snowflake"),
        (deleted_asset, "has been deleted"),
    ],
)
def test_a_link_to_what_is_no_table_is_a_note(ontos, client, key, arrange, words):
    arrange(ontos, key)
    plan = compiled(client, classes=[PARCEL])
    assert (plan.unchecked, [words in note.text for note in plan.notes]) == ((), [True])


@pytest.mark.parametrize(
    ("arrange", "words"),
    [
        (lambda ontos, key: ontos.add_table_asset(None, PARCEL), "is not catalog.schema.table. Edit the asset"),
        (lambda ontos, key: ontos.link("data_contract_schema", f"{key}#gone", PARCEL), "schema or column that is gone"),
        (lambda ontos, key: ontos.link("data_contract_property", f"{key}#scans#x", PARCEL), "column that is gone"),
        (lambda ontos, key: ontos.delete_contract(ontos.add_contract(parcels())), "If it was deleted"),
        (hidden_asset, "Read/Write on the feature 'assets'"),
        (hidden_draft, "hide a contract that is not yet approved"),
        (reassigned, "Version 2.0.0 takes its place"),
    ],
)
def test_a_link_that_leads_to_no_table_is_named_and_weighs_on_every_table(ontos, client, key, arrange, words):
    arrange(ontos, key)
    plan = compiled(client, classes=[PARCEL])
    (entry,) = plan.unchecked
    assert words in entry.reason
    assert [entry.applies_to(table) for table in plan.tables] == [True]


def test_only_a_link_that_may_hide_a_table_closes_the_gate(ontos, client, checker, key):
    rows = {"parcels": {name: values[:1] for name, values in ROWS["parcels"].items()}}
    ontos.link("data_domain", "d", PARCEL)
    assert checker.run(compiled(client, classes=[PARCEL]), rows).verdict is Verdict.PASSED
    ontos.delete_contract(ontos.add_contract(parcels()))
    assert checker.run(compiled(client, classes=[PARCEL]), rows).verdict is Verdict.WARNED
    hidden_asset(ontos, key)
    assert checker.run(compiled(client, classes=[PARCEL]), rows).verdict is Verdict.FAILED
    assert compiled(client, contracts=[key]).unchecked == ()


def test_what_is_retired_is_noted_and_holds_nothing_back(ontos, client, key):
    ontos.add_contract(parcels(), name="Old", status="retired")
    ontos.add_table_asset("main.post.old", PARCEL, status="retired")
    plan = compiled(client, classes=[PARCEL])
    assert (plan.unchecked, len(plan.tables)) == ((), 1)
    assert [note.text.endswith("its status is retired.") for note in plan.notes] == [True, True]


def test_a_class_with_only_such_links_gives_their_reasons(ontos, client):
    ontos.add_table_asset("main.post.returns", PARCEL)
    with pytest.raises(InputError, match=r"(?s)No table is assigned.*Read/Write on the feature 'assets'"):
        compiled(client, classes=[PARCEL])


def test_custom_statuses_count_as_their_category(ontos, client):
    ontos.contracts.stages = {"intake": "draft", "live": "active", "sunset": "retired"}
    live = ontos.add_contract(parcels(), status="live")
    for version, status in (("2.0.0", "sunset"), ("3.0.0", "intake")):
        ontos.link("data_contract_schema", f"{ontos.clone_contract(live, version, status)}#parcels", PARCEL)
    ontos.add_contract({**parcels(), "name": "Old", "status": "sunset", **assigned("Parcel")})
    for request in ({"classes": [PARCEL]}, {"contracts": ["Parcels"]}):
        assert [contract.id for contract in compiled(client, **request).contracts] == [live]


def test_a_draft_that_ontos_hides_by_id_is_explained(ontos, client):
    ontos.contracts.hides_drafts = True
    with pytest.raises(InputError, match="in its owner team or has Admin on the feature 'data-contracts'"):
        compiled(client, contracts=[ontos.add_contract(parcels(), status="proposed")])
