"""What we write of a contract, held against what DataHub's own ``odcs`` source writes.

With no server to ask, that source links every table, as ``physical_link="always"`` does.
"""

import json
from pathlib import Path

import pytest

from airflow_provider_ontos_dq.datahub.client import Rejected
from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.model.report import Report

from .runs import DESCRIBED, EVERY_RULE, ROOT, customers, plan_of, publish, report_of

PUBLIC = sorted((ROOT.parent / "shared/public/odcs").glob("*.yaml"))
CUSTOMERS = "urn:li:dataset:(urn:li:dataPlatform:databricks,main.sales.customers,PROD)"


def comparable(aspects):
    """Less the time of writing."""
    aspects = json.loads(json.dumps(list(aspects.items())))
    for _, aspect in aspects:
        aspect.get("source", {}).pop("created", None)
    return {tuple(key): aspect for key, aspect in aspects}


def shared_part(datahub):
    own = {urn for urn, info in datahub.assertions().items() if "odcs.id" not in info["customProperties"]}
    return comparable({key: aspect for key, aspect in datahub.aspects.items() if key[0] not in own})


def linked(datahub):
    return sorted(urn for urn, name in datahub.aspects if name == "logicalParent")


def test_the_urns_are_those_recorded_from_datahub(datahub):
    recorded = json.loads(Path(__file__).with_name("every-rule.datahub-urns.json").read_text())["datasets"]
    publish(datahub, plan_of(EVERY_RULE, environment="dev"), env="PROD", physical_link="always")

    expected = {each["urn"]: each["assertionType"] for dataset in recorded for each in dataset["assertions"]}
    expected |= {dataset["schemaAssertionUrn"]: "DATA_SCHEMA" for dataset in recorded}
    written = shared_part(datahub)
    assert len(expected) == 47
    assert {urn: info["type"] for (urn, name), info in written.items() if name == "assertionInfo"} == expected
    for dataset in recorded:
        assert written[dataset["physicalUrn"], "logicalParent"]["parent"]["destinationUrn"] == dataset["logicalUrn"]
        assert written[dataset["dataContractUrn"], "dataContractProperties"]["entity"] == dataset["logicalUrn"]


@pytest.mark.parametrize("path", [EVERY_RULE, DESCRIBED, *PUBLIC], ids=lambda path: path.name)
def test_the_aspects_are_those_of_datahubs_source(datahub, oracle, path):
    theirs = comparable(oracle.ingest(path))
    if not theirs:
        with pytest.raises(InputError, match="describes no table"):
            plan_of(path)
        return
    publish(
        datahub, plan_of(path, environment="dev" if path == EVERY_RULE else None), env="PROD", physical_link="always"
    )
    assert shared_part(datahub) == theirs
    assert oracle.faults(datahub.sent) == []


def test_the_options_mean_what_the_recipes_do(datahub, oracle):
    template = "{contract_id}@{contract_version}/{schema_name}"
    publish(
        datahub,
        plan_of(DESCRIBED),
        env="qa",
        name_template=template,
        tag_prefix="odcs:",
        copy_contract_metadata=False,
        schema_compatibility="exact_match",
        platform_instance="eu",
        physical_env="DEV",
        physical_link="always",
    )
    theirs = oracle.ingest(
        DESCRIBED,
        env="QA",
        logical_dataset_name_template=template,
        tag_prefix="odcs:",
        replicate_contract_metadata=False,
        schema_assertion_compatibility="EXACT_MATCH",
        server_overrides=[{"server": "warehouse", "platform_instance": "eu", "env": "DEV"}],
    )
    del theirs["urn:li:tag:key", "tagKey"]  # The source also creates a field's tag without its prefix, on nothing.
    assert shared_part(datahub) == comparable(theirs)


def test_datahubs_classes_accept_every_kind_of_result(datahub, oracle):
    plan, days = customers(), ("passed", "untested", "failed", "broken")
    publish(datahub, plan, report_of(plan, lambda check, partition: partition, days))
    publish(datahub, plan, Report.broken(plan, "lost", (), "The job was cancelled."))
    assert {event["result"]["type"] for event in datahub.events()} == {"SUCCESS", "FAILURE", "ERROR"}
    assert oracle.faults(datahub.sent) == []


@pytest.mark.parametrize("change", [{"status": "DONE"}, {"runid": "x"}, {"timestampMillis": "1"}])
def test_the_oracle_objects_to_a_wrong_aspect(datahub, oracle, change):
    publish(datahub, customers())
    urn, name, event = datahub.sent[-1]
    assert len(oracle.faults([(urn, name, event | change)])) == 1


def test_the_table_that_was_checked_gets_the_link_and_nothing_else(datahub):
    publish(datahub, plan_of(EVERY_RULE, environment="prod", table_names={"customers": "copy"}), physical_link="always")
    tables = [
        f"urn:li:dataset:(urn:li:dataPlatform:databricks,main.sales.{name},PROD)" for name in ("copy", "orders_v1")
    ]
    assert linked(datahub) == tables
    mentions = [
        (urn, name) for urn, name, aspect in datahub.sent if "dataPlatform:databricks" in urn + json.dumps(aspect)
    ]
    assert sorted(mentions) == [(table, "logicalParent") for table in tables]


@pytest.mark.parametrize(("when", "count"), [("always", 2), ("if_exists", 1), ("never", 0)])
def test_the_link_can_wait_for_the_table(datahub, when, count):
    datahub.aspects["urn:li:dataset:(urn:li:dataPlatform:databricks,crm.people.customers,PROD)", "status"] = {}
    publish(datahub, plan_of(EVERY_RULE, environment="prod"), physical_link=when)
    assert len(linked(datahub)) == count


def test_by_default_a_table_that_datahub_lacks_is_not_created(datahub, caplog):
    publish(datahub, customers())
    assert not [urn for urn, _ in datahub.aspects if urn == CUSTOMERS]
    assert f"DataHub has no {CUSTOMERS}" in caplog.text


def test_replacing_another_parent_is_announced_once(datahub, caplog):
    other = "urn:li:dataset:(urn:li:dataPlatform:odcs,crm.people,PROD)"
    datahub.aspects[CUSTOMERS, "logicalParent"] = {"parent": {"destinationUrn": other}}
    (publication,) = publish(datahub, customers())
    assert f"was linked to {other}" in caplog.text
    assert datahub.aspects[CUSTOMERS, "logicalParent"]["parent"]["destinationUrn"] == publication.dataset
    caplog.clear()
    publish(datahub, customers())
    assert "was linked to" not in caplog.text


def test_a_token_that_may_not_read_the_table_still_links_it(datahub, caplog):
    datahub.fail(403, about="aspect=datasetKey")
    publish(datahub, customers())
    assert (linked(datahub), "without knowing whether it exists" in caplog.text) == ([CUSTOMERS], True)


def test_a_refused_link_names_the_privilege_and_costs_no_result(datahub):
    datahub.aspects[CUSTOMERS, "status"] = {}
    datahub.fail(403, about='"aspectName": "logicalParent"')
    with pytest.raises(Rejected, match="Edit Entity on it and, for a link, on both datasets"):
        publish(datahub, customers())
    assert set(datahub.shown().values()) == {"SUCCESS"}


def test_a_type_that_datahub_lacks_is_reported(datahub, caplog):
    publish(datahub, plan_of(DESCRIBED))
    assert "no type for these fields of sales (EU), 1/Orders: place (GEOGRAPHY)." in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": "live"}, "env is 'live'. Choose from PROD"),
        ({"physical_link": "yes"}, "physical_link is 'yes'"),
        ({"schema_compatibility": "same"}, "schema_compatibility is 'same'"),
        ({"name_template": "{table}"}, "gives no name for the schema"),
        ({"name_template": "{contract_id}"}, "would both be"),
    ],
)
def test_wrong_options_are_refused_before_anything_is_sent(datahub, options, message):
    with pytest.raises(InputError, match=message):
        publish(datahub, plan_of(EVERY_RULE, environment="prod"), **options)
    assert datahub.requests == 0


def test_malformed_metadata_does_not_cost_the_results(datahub, oracle, tmp_path):
    (tmp_path / "odd.yaml").write_text(
        "{kind: DataContract, id: odd, team: nobody, tags: [[a], null], description: [x], context: 3, schema: ["
        "{name: t, tags: one, properties: [{name: c, description: {purpose: [x]}, required: true}], quality: ["
        "{id: r, metric: rowCount, mustBeBetween: [a], arguments: x}, {id: n, metric: rowCount, mustBeLessThan: nan}"
        "]}]}"
    )
    plan = plan_of(tmp_path / "odd.yaml")
    publish(datahub, plan, Report.broken(plan, "run", (), "No table."))
    assert {"r", "n"} < datahub.shown().keys()
    assert oracle.faults(datahub.sent) == []
