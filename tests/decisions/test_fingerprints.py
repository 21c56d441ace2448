"""A release covers the rows that were released, and not as many others in a slice of the same size."""

import pytest

from airflow_provider_ontos_dq.model.decision import GateSettings
from airflow_provider_ontos_dq.model.spec import Sampling
from airflow_provider_ontos_dq.workflow.deciding import decide
from tests.checking import by_name, checker, embedded_spark

__all__ = ["checker", "embedded_spark"]

COLUMNS = "[{name: day, partitioned: true}, {name: v, required: true}, {name: k, unique: true}]"
DAYS = "2026-01-01", "2026-01-02"


def findings(checker, rows, quality=""):
    plan = checker.plan(f"- {{name: t, properties: {COLUMNS}, quality: [{quality}]}}")
    table = dict(zip(("day", "k", "v"), zip(*rows, (DAYS[1], 99, None), strict=True), strict=True))
    report = checker.run(plan, {"t": table}, partitions=DAYS, sampling=Sampling(rows=0), fingerprints=True)
    return [each.findings for each in decide(plan, report, GateSettings()).rulings]


@pytest.mark.parametrize(
    ("released", "other"),
    [
        ([(1, None), (2, None), (3, 0)], [(1, None), (2, 0), (3, None)]),
        ([(1, 0), (1, 0), (2, 0)], [(2, 0), (2, 0), (1, 0)]),
    ],
)
def test_the_findings_change_with_the_failing_rows_and_not_with_their_order(checker, released, other):
    first, reordered, changed = (
        findings(checker, [(DAYS[0], *row) for row in rows]) for rows in (released, released[::-1], other)
    )
    assert first == reordered
    assert (first[0] == changed[0], first[1] == changed[1]) == (False, True)


@pytest.mark.parametrize("query", ["count_if(v < 0)", "CAST(min(v) < 0 AS INT)"])
def test_the_findings_of_a_query_change_with_the_rows_of_its_slice(checker, query):
    rule = f'{{query: "SELECT {query} FROM t", mustBe: 0}}'
    first, reordered, changed = (
        findings(checker, [(DAYS[0], *row) for row in rows], rule)
        for rows in ([(1, -1), (2, 0)], [(2, 0), (1, -1)], [(1, 0), (2, -9)])
    )
    assert first == reordered
    assert (first[0] == changed[0], first[1] == changed[1]) == (False, True)


def test_a_query_on_a_whole_table_has_the_same_fingerprint_in_each_run(checker):
    plan = checker.plan('- {name: t, quality: [{id: q, query: "SELECT count(*) FROM t", mustBe: 0}]}')
    reports = [checker.run(plan, {"t": {"v": [v]}}, fingerprints=True) for v in (1, 1, 2)]
    first, again, other = (by_name(each.results[0])["t.q"].fingerprint for each in reports)
    assert first == again != other


def test_rows_that_the_samples_name_are_not_hashed(checker):
    plan = checker.plan("- {name: t, properties: [{name: k, primaryKey: true}, {name: v, required: true}]}")
    for size, is_hashed in ((5, False), (6, True)):
        report = checker.run(plan, {"t": {"k": range(size + 1), "v": [1, *[None] * size]}}, fingerprints=True)
        assert (by_name(report.results[0])["t.v.required"].fingerprint is not None) is is_hashed
