"""Holds every kind of slice to plain Python. ONTOS_DQ_SLICES=all runs every case of every zone."""

import os

import pytest

from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.model.spec import EngineKind
from airflow_provider_ontos_dq.runner.main import run
from tests.checking import Checker
from tests.jvm import spark_python
from tests.proof.project import run_on_jvm
from tests.slices.oracle import CONTRACT, ZONES, cases, found_in

EVERY_CASE = os.environ.get("ONTOS_DQ_SLICES") == "all"


def share(seed, path, step):
    """The zones take turns, so that with a step of their number each layout and kind is run once."""
    return cases(seed, path)[0 if EVERY_CASE else seed % step :: 1 if EVERY_CASE else step]


@pytest.mark.usefixtures("skipping")
@pytest.mark.parametrize("seed", range(len(ZONES)))
def test_on_sail(checker, tmp_path, seed):
    plan, path = checker.plan(CONTRACT), tmp_path / "t.parquet"
    for case in share(seed, path, len(ZONES)):
        report, _ = run(plan, case.spec(plan, EngineKind.LOCAL, path), checker.spark)
        assert found_in(report) == case.expected, case.label


@pytest.mark.jvm
def test_on_spark(tmp_path):
    """Every third of the cases that Sail runs."""
    plan, chosen = Checker(tmp_path, None).plan(CONTRACT), []
    for seed in range(len(ZONES)):
        path = tmp_path / f"{seed}.parquet"
        chosen += [(case, path) for case in share(seed, path, len(ZONES))]
    chosen = chosen if EVERY_CASE else chosen[::3]
    (tmp_path / "plan.json").write_text(plan.to_json())
    for number, (case, path) in enumerate(chosen):
        (tmp_path / f"{number}.spec").write_text(case.spec(plan, EngineKind.DATABRICKS, path).to_json())
    run_on_jvm(spark_python(os.environ.get("ONTOS_DQ_SPARK", "spark4")), tmp_path, "tests.slices.on_jvm", tmp_path)
    for number, (case, _) in enumerate(chosen):
        assert found_in(Report.from_json((tmp_path / f"{number}.report").read_text())) == case.expected, case.label
