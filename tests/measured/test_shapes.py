import pytest

from airflow_provider_ontos_dq.compiler.odcs.read.model import SEMANTIC_ASSIGNMENT
from tests.checking import by_name

from .tables import columns, day, days, own, utc

PREFIXES = """
@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix dq: <urn:ontos-dq:> . @prefix : <urn:shop:> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""


def assigned(name):
    return f"authoritativeDefinitions: [{{url: 'urn:shop:{name}', type: '{SEMANTIC_ASSIGNMENT}'}}]"


def plan_of(checker, shape, quality=""):
    shapes = checker.file("shapes.ttl", f"{PREFIXES} :S a sh:NodeShape ; {shape} .")
    schema = f"""
    - name: t
      {assigned("Order")}
      quality: [{quality}]
      properties:
      - {{name: day, partitioned: true}}
      - {{name: at, {assigned("at")}}}
      - {{name: amount, logicalType: number, {assigned("amount")}}}
      - {{name: tags, physicalType: array<string>, {assigned("tag")}}}
    """
    return checker.plan(schema, shape_files=[shapes])


def test_a_shape_states_freshness_and_anomalies(checker):
    shape = """sh:targetClass :Order ; dq:anomaly "rowCount" ;
      sh:property [ sh:path :at ; dq:freshness "PT4H"^^xsd:duration ; sh:severity sh:Warning ] ,
                  [ sh:path :amount ; dq:anomaly "mean", "nullValues" ; dq:tolerance 5 ]"""
    plan = plan_of(checker, shape, own("{anomaly: rowCount}"))
    rows = [
        {"day": day(n), "at": utc(f"{day(n)}T12:00"), "amount": 11.0 if n == 8 else 10.0, "tags": ["a"]}
        for n in range(9)
    ]
    checks = by_name(checker.run(plan, {"t": columns(rows)}, partitions=days(8)).results[0])
    assert {name: str(check.verdict) for name, check in checks.items()} == {
        "t.rowCountAnomaly": "passed",
        "t.at.freshness": "warned",
        "t.amount.meanAnomaly": "failed",
        "t.amount.nullValuesAnomaly": "passed",
        "t.schema": "passed",
    }
    assert len(checks["t.rowCountAnomaly"].sources) == 2


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        ('sh:targetClass :Order ; dq:freshness "PT4H"', "Move it to a property shape"),
        ('sh:targetClass :Order ; dq:anomaly "rows"', "must be one of the strings"),
        ('sh:targetClass :Order ; sh:not [ dq:anomaly "rowCount" ]', "cannot be negated"),
        ("sh:targetClass :Order ; sh:property [ sh:path :at ; dq:freshness 4 ]", "a length of time"),
        ('sh:targetClass :Order ; sh:property [ sh:path :amount ; dq:freshness "P1D" ]', "declared to be a number"),
        ('sh:targetClass :Order ; sh:property [ sh:path :tag ; dq:anomaly "nullValues" ]', "one value in each row"),
        ('sh:targetClass :Order ; sh:property [ sh:path :other ; dq:freshness "P1D" ]', "column"),
        ('sh:targetSubjectsOf :at ; dq:anomaly "rowCount"', "Target a class"),
    ],
)
def test_what_cannot_be_measured_is_unchecked(checker, shape, reason):
    (entry,) = plan_of(checker, shape).unchecked
    assert reason in entry.reason
