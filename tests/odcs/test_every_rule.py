"""Each rule of a contract that has every form of rule, on tables that pass it and tables that fail it."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from airflow_provider_ontos_dq.backends.engines import Databricks
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.hooks.databricks import get_backend
from airflow_provider_ontos_dq.model.spec import EngineKind, Partitioning, Policy, RunSpec, Sampling
from airflow_provider_ontos_dq.workflow.compile import compile_request
from tests.checking import by_name
from tests.doubles.databricks import DatabricksDouble, on_jvm
from tests.doubles.ontos import OntosDouble
from tests.doubles.ontos.fixtures import client_of
from tests.proof.project import write_table

CONTRACT = Path(__file__).with_name("every-rule.odcs.yaml")
COLUMNS = {
    **dict.fromkeys(("case", "order_id", "customer_id", "email_address", "country"), "string"),
    "tenant_id": "int",
    "quantity": "int",
    "amount": "decimal(10,2)",
    "due_on": "date",
    "tags": "array<string>",
    "ordered_at": "timestamp",
    "shipped_at": "timestamp",
    "address": "struct<city:string>",
}
NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)


def order(case, number, **changes):
    return {
        "case": case,
        "tenant_id": 1,
        "order_id": f"O-{number}",
        "customer_id": f"C{number}",
        "country": "DE",
        "email_address": "a@b.org",
        "amount": Decimal(10),
        "quantity": 1,
        "ordered_at": NOON,
        "shipped_at": NOON,
        "due_on": date(2020, 1, 1),
        "address": {"city": f"City {number}"},
        "tags": ["gift"],
        **changes,
    }


def bad_order(number):
    """Of 36 rows, nine pairs share a key. Each other fault is in a stated number of rows."""
    pair = number // 2 if number < 18 else None
    return order(
        "bad",
        number,
        tenant_id=None if number == 35 else 1,
        order_id={18: None, 19: "O", 20: "O-12345678901"}.get(number, f"O-{number if pair is None else pair}"),
        customer_id=f"C{pair}" if pair is not None else None if number < 24 else f"unknown{number}",
        email_address=[None, "", "N/A", "a@b.org"][number % 4],
        country={0: "de", 1: "FR", 2: "C'I", 3: "NO", 4: None}.get(number, "DE"),
        amount={0: Decimal(-1), 1: Decimal(0), 2: Decimal(99_999)}.get(number, Decimal(10)),
        quantity={0: 0, 1: 0, 2: 0, 3: 100}.get(number, 1),
        ordered_at=None if number == 0 else NOON + timedelta(number == 1),
        due_on=date(2019, 12, 31) if number == 0 else None,
        address={"city": f"City {pair}"} if pair is not None else None if number == 18 else {"city": None},
        tags={0: [], 1: ["gift"] * 4, 2: ["rush", "slow"]}.get(number),
    )


ORDERS = [
    *(order("good", number) for number in range(10)),
    *(order("two", number) for number in range(2)),
    *map(bad_order, range(36)),
]
# By the check's name without "Orders.": the rows that fail, and the measured value.
BAD = {
    "address.city.duplicateValues": (18, 9),
    "address.city.nested_null": (18, 18),
    "address.required": (1, None),
    "amount.exclusiveMinimum": (2, None),
    "amount.maximum": (1, None),
    "amount.sql_column": (None, pytest.approx(100_328 / 36)),
    "country.invalidValues": (4, 4),
    "country.values_and_pattern": (3, 3),
    "country.values_percent": (3, pytest.approx(300 / 36)),
    "country.values_with_null": (3, 3),
    "country.values_zero": (2, 2),
    "customer_id.dup_percent": (18, 25),
    "customer_id.dup_rows": (18, 9),
    "customer_id.nullValues": (6, 6),
    "customer_id.null_percent": (6, pytest.approx(600 / 36)),
    "customer_id.null_rows": (6, 6),
    "customer_id.relationships": (12, None),
    "due_on.minimum": (1, None),
    "email_address.Adresse_gültig": (18, 18),
    "email_address.format": (18, None),
    "email_address.missing_no_arguments": (9, 9),
    "email_address.missing_percent": (27, 75),
    "email_address.missing_zero": (27, 27),
    "email_address.pattern_groups": (18, 18),
    "email_address.pattern_zero": (18, 18),
    "key_unique": (18, 9),
    "order_id.dup_zero": (18, 9),
    "order_id.maxLength": (1, None),
    "order_id.minLength": (1, None),
    "order_id.null_zero": (1, 1),
    "order_id.pattern": (1, None),
    "ordered_at.required": (1, None),
    "quantity.exclusiveMaximum": (1, None),
    "quantity.minimum": (3, None),
    "rows_between": (None, 36),
    "rows_eq": (None, 36),
    "sql": (None, 3),
    "sql_boolean": (None, 0),
    "sql_table": (None, 1),
    "tags.item_values": (1, 1),
    "tags.maxItems": (1, None),
    "tags.minItems": (1, None),
    "tags.uniqueItems": (1, None),
    "tenant_id.required": (1, None),
}
BAD_BY_DQX = {"amount.dqx_as_text": (1, 1), "amount.dqx_column_implied": (1, 1), "dqx_table": (1, 1)}
EACH_CASE = {"partitioning": Partitioning(("case",)), "policy": Policy(unique_in_table=False)}  # They share keys.


@pytest.fixture(scope="module")
def plan():
    return compile_request(CompileRequest(contract_files=[str(CONTRACT)], environment="prod"))


@pytest.fixture
def tables(tmp_path):
    customers = [{"id": f"C{number}"} for number in range(10)]
    return {
        "Orders": write_table(tmp_path / "orders.parquet", COLUMNS, ORDERS),
        "customers": write_table(tmp_path / "customers.parquet", {"id": "string"}, customers),
    }


def failures(result):
    failed = [check for check in result.checks if check.status == "failed"]
    return {"sql" if c.name.startswith("Orders.sql.") else c.name[7:]: (c.violations, c.measured) for c in failed}


def rule_places(element, prefix=""):
    yield from (f"{prefix}quality/{index}" for index in range(len(element.get("quality", []))))
    for index, child in enumerate(element.get("properties", [])):
        yield from rule_places(child, f"{prefix}properties/{index}/")
    if "items" in element:
        yield from rule_places(element["items"], f"{prefix}items/")


def test_each_rule_passes_somewhere_and_fails_somewhere(checker, plan, tables, tmp_path):
    report = checker.run(plan, tables, partitions=("good", "bad", "two", "none"), **EACH_CASE)
    good, bad, two, none, _ = report.results
    assert failures(good) == {"rows_not_between": (None, 10)}
    assert failures(bad) == BAD
    assert failures(two).keys() == {"rows_between", "rows_eq", "rows_not_between", "sql"}
    assert failures(none).keys() == {"Table_is_not_empty", "rows_between", "rows_eq", "rows_ge", "rows_ne"}

    pq.write_table(pa.table({"id": pa.nulls(1_234_567, pa.string())}), tmp_path / "huge.parquet")
    huge = checker.run(plan, dict.fromkeys(tables, tmp_path / "huge.parquet"), sampling=Sampling(0))
    statuses = {}
    for result in (*report.results, *huge.results):
        for check, outcome in zip(plan.table(result.contract, result.schema).checks, result.checks, strict=True):
            for source in check.sources:
                statuses.setdefault((result.schema, source.pointer), set()).add(outcome.status)
    schemas = yaml.safe_load(CONTRACT.read_text())["schema"]
    rules = [(schema["name"], place) for schema in schemas for place in rule_places(schema)]
    assert len(rules) == 46
    others = {rule: statuses.get(rule) for rule in rules if not statuses.get(rule, set()) >= {"passed", "failed"}}
    assert others == {
        ("Orders", "quality/11"): None,
        ("Orders", "quality/13"): None,
        **{
            ("Orders", place): {"broken"}
            for place in ("quality/12", "properties/5/quality/1", "properties/5/quality/2")
        },
    }
    assert {(entry.pointer, entry.reason.split(".")[0], entry.blocks) for entry in report.unchecked} == {
        ("quality/11", "A text rule cannot be run", False),
        ("quality/13", "The rule is for the engine soda", True),
    }
    assert "install airflow-provider-ontos-dq[dqx]" in by_name(good)["Orders.dqx_table"].detail


def test_severity_dimension_and_ids_reach_the_report(checker, plan, tables):
    report = checker.run(plan, tables, partitions=("good",), **EACH_CASE)
    checks = {check["name"]: check for check in json.loads(report.to_json())["results"][0]["checks"]}
    named = ("customer_id.null_rows", "customer_id.null_percent", "dqx_table", "key_unique")
    assert [(c["severity"], c["dimension"], c["sources"]) for c in (checks[f"Orders.{name}"] for name in named)] == [
        ("warning", "completeness", ["null_rows"]),
        ("info", "completeness", ["null_percent"]),
        ("warning", "conformity", ["dqx_table"]),
        ("error", "uniqueness", ["Orders.primaryKey", "key_unique"]),
    ]


@pytest.mark.jvm
def test_with_dqx_on_the_jvm_the_custom_rules_run_too(plan, tables, tmp_path, monkeypatch):
    with DatabricksDouble(tmp_path, compute=on_jvm()) as databricks:
        monkeypatch.setenv("AIRFLOW_CONN_DATABRICKS_DEFAULT", databricks.connection)
        for table in plan.tables:
            databricks.register_table(table.table, tables[table.schema])
        backend = get_backend(Databricks(), databricks.volume)
        backend.store.save_plan(plan)
        handle = backend.start(RunSpec("r", plan.id, EngineKind.DATABRICKS, partitions=("good", "bad"), **EACH_CASE))
        good, bad, _ = backend.collect(handle, backend.wait(handle, 0.2)).results
    assert [check.detail for check in good.checks if check.status == "broken"] == []
    assert failures(good) == {"rows_not_between": (None, 10)}
    assert failures(bad) == BAD | BAD_BY_DQX
    assert all(len(check.samples) == min(5, check.violations or 0) for check in bad.checks if check.name[7:] in BAD)


def test_from_ontos_incomplete_rules_are_unchecked_until_the_file_supplies_them(plan):
    request = {"contracts": ["Every rule"], "environment": "prod", "allow_unreached": True}
    with OntosDouble() as ontos, client_of(ontos) as client:
        ontos_id = ontos.add_contract(CONTRACT)
        kept = compile_request(CompileRequest(**request), client)
        whole = compile_request(CompileRequest(**request, contract_files=[str(CONTRACT)]), client)
    assert {"Orders.order_id.required", "Orders.schema"} <= by_name(kept.tables[0]).keys()
    assert not [check for table in kept.tables for check in table.checks if type(check.test).__name__ == "Broken"]
    assert len(kept.unchecked) > 10
    assert all("file" in entry.reason for entry in kept.unchecked)

    assert [(contract.id, contract.ontos_id) for contract in whole.contracts] == [(ontos_id, ontos_id)]
    assert [by_name(table).keys() for table in whole.tables] == [by_name(table).keys() for table in plan.tables]
    assert len(whole.unchecked) == 2
