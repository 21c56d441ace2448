"""A cloned version keeps its parent's masking, says what it lost, and can be given its assignments back."""

import pytest
import yaml

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.model.overrides import Override
from airflow_provider_ontos_dq.ontos.publishing.promotion import PromotionRefused, promote
from tests.ontos.parcels import POST, ROWS, SHAPES, compiled, parcels

CONTRACT = parcels(
    parcel_id={"primaryKey": True, "primaryKeyPosition": 1},
    recipient={"classification": "confidential", "maxLength": 80},
    sent_on={"partitioned": True, "partitionKeyPosition": 1},
    size={"quality": [{"name": "known size", "rule": "enumValues", "must_be": "S,M,L"}]},
)
CONTRACT["schema"][1]["relationships"] = [{"from": "scans.parcel_id", "to": "parcels.parcel_id"}]
ASSIGNMENTS = {f"the assignment to {POST}Parcel", f"the assignment to {POST}recipient"}
RULES = {
    "the primary key (parcel_id)",
    "the option maxLength",
    "the rule 'known size'",
    "the foreign key to parcels.parcel_id",
}


@pytest.fixture
def parent(ontos):
    ontos.add_model(SHAPES)
    return ontos.add_contract(CONTRACT)


@pytest.fixture
def clone(ontos, parent):
    return ontos.clone_contract(parent, "1.1.0", "active")


@pytest.fixture
def copy(ontos, monkeypatch, capsys):
    monkeypatch.setenv("ONTOS_TOKEN", ontos.token)
    return lambda *arguments: (main(["copy-assignments", "--ontos", ontos.url, *arguments]), *capsys.readouterr())


def lacking(texts):
    return {text.partition(" lacks ")[2].partition(", which")[0] for text in texts} - {""}


def lost(plan):
    return lacking(entry.reason for entry in plan.unchecked)


def test_each_loss_is_unchecked_until_it_is_mended_or_the_parent_is_retired(ontos, client, parent, clone, copy):
    assert lost(compiled(client, contracts=[clone])) == ASSIGNMENTS | RULES
    copy(clone)
    ontos.add_rule_in_the_form(clone, name="known size", rule="size in ('S', 'M')")
    left = RULES - {"the rule 'known size'"}
    assert lost(compiled(client, classes=[f"{POST}Parcel"])) == left - {"the foreign key to parcels.parcel_id"}
    ontos.contract(parent)["status"] = "retired"
    plan = compiled(client, contracts=[clone])
    assert (plan.unchecked, lacking(note.text for note in plan.notes)) == ((), left)


@pytest.mark.parametrize("status", ["active", "retired"])
def test_a_clone_of_a_clone_still_masks_and_checks_one_day(ontos, client, checker, parent, clone, copy, status):
    last = ontos.clone_contract(clone, "1.2.0", "active")
    copy(last)
    ontos.contract(parent)["status"] = ontos.contract(clone)["status"] = status
    plan = compiled(client, contracts=[last], schema="parcels")
    rows = {**ROWS["parcels"], "recipient": ["Ann", "Q", "Bob", "Cyd"]}
    (day,) = checker.run(plan, {"parcels": rows}, partitions=("2026-01-02",)).results
    (short,) = [check for check in day.checks if check.violations]
    assert (day.partition, len(short.samples)) == ("2026-01-02", 1)
    assert "Q" not in short.samples[0]["values"].values()
    assert sum("stay masked" in note.text or "no partition column" in note.text for note in plan.notes) == 2


def test_a_classification_that_the_new_version_states_wins(ontos, client, clone):
    (recipient,) = [prop for prop in ontos.contract(clone)["schema"][0]["properties"] if prop["name"] == "recipient"]
    recipient["classification"] = "public"
    assert not any(column.sensitive for column in compiled(client, contracts=[clone]).tables[0].columns)


def test_with_the_contracts_file_only_assignments_can_be_lost(client, checker, clone):
    contract = parcels(recipient={"authoritativeDefinitions": []}) | {"version": "1.1.0", "apiVersion": "v3.1.0"}
    plan = compiled(client, contracts=[clone], contract_files=[checker.file("c.yaml", yaml.safe_dump(contract))])
    assert lost(plan) == {f"the assignment to {POST}recipient"}
    assert [column.name for column in plan.tables[0].columns if column.sensitive] == ["recipient"]


def test_copying_adds_what_is_missing_and_names_what_has_no_place(ontos, client, parent, clone, copy):
    ontos.link("data_contract_property", f"{parent}#scans#removed", f"{POST}old")
    ontos.link("data_contract_schema", f"{clone}#parcels", f"{POST}Parcel")
    before = dict(ontos.knowledge.links)
    code, out, _ = copy("Parcels@1.1.0", "--dry-run")
    assert (code, ontos.knowledge.links) == (0, before)
    assert [" ".join(line.split()) for line in out.splitlines()] == [
        f"would be added parcels.recipient {POST}recipient",
        f"not in this version scans.removed {POST}old",
        f"already there parcels {POST}Parcel",
    ]
    copy("Parcels@1.1.0")
    added = ontos.knowledge.links.keys() - before
    assert added == {("data_contract_property", f"{clone}#parcels#recipient", f"{POST}recipient")}
    assert "added" not in copy(clone, "--from", "Parcels@1.0.0")[1]


def test_copying_needs_a_version_to_copy_from(parent, copy):
    code, _, error = copy(parent)
    assert (code, "--from" in error) == (2, True)


def test_a_clone_that_lost_blocking_rules_is_neither_loaded_nor_promoted(ontos, client, checker, parent, copy):
    for name, severity in (("light", "error"), ("very light", "warning")):
        ontos.add_rule_in_the_form(parent, name=name, rule="grams < 40000", severity=severity)
    ontos.add_rule_in_the_form(parent, name="looked at", type="text", description="Somebody looks.")
    clone = ontos.clone_contract(parent, "1.1.0", "approved")
    copy(clone)
    plan = compiled(client, contracts=[clone])
    rows = {name: {column: values[:1] for column, values in table.items()} for name, table in ROWS.items()}
    report = checker.run(plan, rows)
    assert report.verdict == "failed"
    assert {entry.check.removesuffix(".clone.unchecked") for entry in report.unchecked if entry.blocks} == {
        *("parcels.primaryKey", "parcels.recipient.maxLength", "parcels.size.known_size", "parcels.grams.light"),
        "scans.foreignKey",
    }
    waived = checker.run(plan, rows, overrides=(Override("*.clone.unchecked", severity="warning", reason="Agreed"),))
    assert waived.verdict == "warned"
    for each, words in ((report, "known_size"), (waived, "allow_waived")):
        with pytest.raises(PromotionRefused, match=words):
            promote(client, plan, each)
    assert ontos.contract(clone)["status"] == "approved"
    assert promote(client, plan, waived, allow_waived=True)[0].status == "active"
