import json

import pytest

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.ontos.catalog import OntosCatalog
from airflow_provider_ontos_dq.ontos.client import client_from_environment
from airflow_provider_ontos_dq.store.folder import FolderStore
from tests.doubles.databricks import DatabricksDouble
from tests.doubles.datahub import DataHubDouble
from tests.doubles.ontos import OntosDouble
from tests.publishing.datahub.runs import LINK, SALES, plan_of, report_of

DATASET = "urn:li:dataset:(urn:li:dataPlatform:odcs,customers.customers,DEV)"
CUSTOMER = "https://example.com/sales#Customer"


@pytest.fixture
def catalogs(monkeypatch):
    with DataHubDouble() as datahub, OntosDouble() as ontos:
        monkeypatch.setenv("DATAHUB_GMS_TOKEN", datahub.token)
        monkeypatch.setenv("ONTOS_TOKEN", json.loads(ontos.connection())["password"])
        ontos.add_model(SALES / "shapes.ttl")
        ontos.add_contract(SALES / "customers.odcs.yaml")
        yield datahub, ontos


def store_a_failed_run(folder, catalogs):
    datahub, ontos = catalogs
    catalog = OntosCatalog(client_from_environment(ontos.url))
    plan, store = plan_of(catalog=catalog, contracts=["Customers"], environment="prod"), FolderStore(str(folder))
    store.save_plan(plan)
    store.save_report(report_of(plan, lambda *_: "failed"))
    return ["publish", "--run", "run-1", "--datahub", datahub.url, "--ontos", ontos.url]


def test_a_run_goes_to_both_catalogs(catalogs, tmp_path, capsys):
    datahub, ontos = catalogs
    assert (
        main([*store_a_failed_run(tmp_path, catalogs), "--store", str(tmp_path), "--env", "dev", "--link", LINK]) == 0
    )
    assert capsys.readouterr().out.splitlines() == [
        f"DataHub: {len(datahub.events())} results on {DATASET}",
        "Ontos: Customers shows failed",
    ]
    assert {(event["result"]["type"], event["result"]["externalUrl"]) for event in datahub.events()} == {
        ("FAILURE", LINK)
    }
    assert ontos.verdicts(CUSTOMER) == ["dataQualityFailed"]


def test_a_refusal_by_one_catalog_does_not_stop_the_other(catalogs, tmp_path, capsys):
    datahub, ontos = catalogs
    datahub.fail(401)
    assert main([*store_a_failed_run(tmp_path, catalogs), "--store", str(tmp_path)]) == 2
    assert "refused the login" in capsys.readouterr().err
    assert ontos.verdicts(CUSTOMER) == ["dataQualityFailed"]


def test_a_run_in_a_volume(catalogs, tmp_path, monkeypatch, capsys):
    with DatabricksDouble(tmp_path) as databricks:
        command = [
            *store_a_failed_run(databricks.local_path(databricks.volume), catalogs),
            "--store",
            databricks.volume,
        ]
        monkeypatch.setenv("DATABRICKS_HOST", databricks.url)
        monkeypatch.delenv("DATABRICKS_TOKEN", raising=False)
        assert main(command) == 2
        assert "Set DATABRICKS_HOST and DATABRICKS_TOKEN" in capsys.readouterr().err
        monkeypatch.setenv("DATABRICKS_TOKEN", databricks.token)
        assert main(command) == 0
    assert set(catalogs[0].shown().values()) == {"FAILURE"}


def test_a_catalog_and_a_stored_run_are_needed(catalogs, tmp_path, capsys):
    command = ["publish", "--store", str(tmp_path), "--run", "absent"]
    assert (main(command), main([*command, "--datahub", catalogs[0].url])) == (2, 2)
    first, second = capsys.readouterr().err.splitlines()
    assert "Say where to publish" in first
    assert "runs/absent/report.json" in second
