"""One contract with every kind of rule: on both engines, in stock DQX, in DataHub, on the page and under overrides."""

import json
import os
from dataclasses import replace

import pytest

from airflow_provider_ontos_dq.compiler.dqx_files import checks_files
from airflow_provider_ontos_dq.model.overrides import Override
from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec, Sampling
from airflow_provider_ontos_dq.runner.main import run
from tests.checking import Checker, by_name
from tests.doubles.datahub import DataHubDouble, Oracle
from tests.jvm import spark_python
from tests.proof.project import run_on_jvm
from tests.publishing.datahub.runs import publish, report_of

from . import shop


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shop")


@pytest.fixture(scope="module")
def plan(folder):
    return Checker(folder, None).plan(shop.SCHEMAS)


@pytest.fixture(scope="module")
def spec(folder, plan):
    rows = {"tables": shop.write_tables(folder), "partitions": shop.DAYS, "as_of": "2026-06-01T00:00:00Z"}
    return RunSpec("test", plan.id, EngineKind.LOCAL, sampling=Sampling(rows=0), **rows)


@pytest.fixture(scope="module")
def report(plan, spec, embedded_spark):
    return run(plan, spec, embedded_spark)[0]


def test_each_incident_fails_its_own_rules(report):
    others = [{c.name.removeprefix("orders.") for c in each.checks if c.status != "passed"} for each in report.results]
    assert others == shop.FAILED
    assert [str(result.verdict) for result in report.results] == ["passed", *["failed"] * 5]


def test_an_overrides_tolerance_turns_a_deviation_into_a_warning(plan, spec, embedded_spark):
    waivers = tuple(
        Override(check=f"orders.{name}", tolerance=tolerance, reason="A sale")
        for name, tolerance in (("rowCountAnomaly", 60), ("amount.sumAnomaly", 60), ("reconcile", 3), ("revenue", 2))
    )
    half, short = run(plan, replace(spec, partitions=shop.DAYS[2:4], overrides=waivers), embedded_spark)[0].results
    rows = by_name(half)["orders.rowCountAnomaly"]
    assert (half.verdict, rows.is_waived, rows.expected.label) == ("warned", True, "16 to 64")
    assert [by_name(short)[f"orders.{name}"].verdict for name in ("reconcile", "revenue")] == ["warned", "failed"]


@pytest.mark.jvm
def test_spark_gives_the_same_results_and_stock_dqx_those_that_it_can(folder, plan, spec, report):
    files = {"plan.json": plan.to_json(), "spec.json": replace(spec, engine_kind=EngineKind.DATABRICKS).to_json()}
    for name, text in (files | checks_files(plan)).items():
        (folder / name).write_text(text)
    run_on_jvm(spark_python(os.environ.get("ONTOS_DQ_SPARK", "spark4")), folder, "tests.measured.on_jvm", folder)

    def outcomes(found):
        return [(c.name, c.status, c.message, c.detail, c.violations) for each in found.results for c in each.checks]

    assert outcomes(Report.from_json((folder / "report.json").read_text())) == outcomes(report)
    stock = json.loads((folder / "stock.json").read_text())
    assert stock["good"] == []
    assert sorted(stock["bad"]) == [
        f"orders.{name}" for name in ("at.freshness", "at_text.freshness", "positive", "reconcile", "revenue")
    ]


def test_the_dqx_file_names_the_rules_that_it_lacks(plan):
    assert "# orders.rowCountAnomaly: only the gate runs this table rule.\n" in checks_files(plan)["orders.yml"]


def test_datahub_gets_its_own_kinds_of_assertion(plan, report, tmp_path):
    with DataHubDouble() as datahub, Oracle(tmp_path) as oracle:
        publish(datahub, plan, report_of(plan, lambda check, partition: "unchecked"))
        publish(datahub, plan, report)
        assert oracle.faults(datahub.sent) == []
    own = {
        info["customProperties"]["ontos_dq.check"].removeprefix("orders."): info
        for info in datahub.assertions().values()
        if "ontos_dq.check" in info["customProperties"]
    }
    assert {name: info["type"] for name, info in own.items()} == {
        **dict.fromkeys(("at.freshness", "at_text.freshness"), "FRESHNESS"),
        **dict.fromkeys(("rowCountAnomaly", "reconcile"), "VOLUME"),
        **dict.fromkeys(("amount.meanAnomaly", "shop.nullValuesAnomaly", "shop.distinctValuesAnomaly"), "FIELD"),
        **dict.fromkeys(("amount.sumAnomaly", "revenue"), "SQL"),
    }
    assert own["at.freshness"]["freshnessAssertion"]["schedule"]["fixedInterval"] == {"unit": "HOUR", "multiple": 4}
    limits = own["rowCountAnomaly"]["volumeAssertion"]["rowCountTotal"]["parameters"]
    assert (limits["minValue"]["value"], limits["maxValue"]["value"]) == ("32", "48")
    assert {datahub.shown()[f"orders.{name}"] for name in own} == {"FAILURE"}
