from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.reporting.text import problems
from airflow_provider_ontos_dq.workflow.compile import compile_request
from tests.checking import by_name
from tests.doubles.ontos import OntosDouble
from tests.doubles.ontos.fixtures import client_of
from tests.proof.project import EX, PREFIXES


def options(logical, text):
    return f"logicalType: {logical}, logicalTypeOptions: {{{text}}}"


def invalid(arguments, declaration=""):
    return f"{declaration}quality: [{{metric: invalidValues, mustBe: 0, arguments: {{{arguments}}}}}]"


def missing(values, declaration=""):
    return f"{declaration}quality: [{{metric: missingValues, mustBe: 0, arguments: {{missingValues: [{values}]}}}}]"


NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)

# A declaration, the values that meet it, and the values that do not.
MIDNIGHT, LAST = datetime(2020, 1, 2, tzinfo=UTC), datetime(2020, 1, 1, 23, 59, 59, 999_999, tzinfo=UTC)
COLUMNS = [
    ("required: true", ["", "a"], [None]),
    ("logicalType: array, required: true", [[], [None]], [None]),
    ("unique: true", ["a", None, None], ["b", "b"]),
    ("enum: [{value: a}, {value: 010}]", ["a", "010", None], ["10", "A"]),
    ("logicalType: integer, enum: [{value: 1}, {value: 010}]", [1, 10], [8]),
    (invalid("validValues: [NO, 010, 1.10, 12:30, true]"), ["NO", "010", "1.10", "12:30", "true"], ["8", "10", "1.1"]),
    (invalid("validValues: [1.10, 2]"), [1.1, 2.0], [1.11]),
    (invalid("validValues: [1.10]", "logicalType: number, "), ["1.1", "1.100"], ["x"]),
    (invalid("validValues: [true]", "logicalType: boolean, "), [True], [False]),
    (invalid("validValues: [2020-01-01]", "logicalType: date, "), [date(2020, 1, 1)], [date(2020, 1, 2)]),
    (invalid("validValues: [null]"), [None], ["a"]),
    (invalid("validValues: ['${x}', \"O'B\", 'a\\b']"), ["${x}", "O'B", "a\\b"], ["OB", ""]),
    (invalid(r"pattern: '^\w+\b$'"), ["a_1"], ["é", "a\n"]),
    (invalid(r"pattern: '^\d{2}$'"), [12], [1, 123]),
    ("quality: [{rule: validValues, validValues: [a]}]", ["a"], ["b"]),
    ("quality: [{rule: duplicateCount, mustBe: 0}]", ["a"], ["b", "b"]),
    ("quality: [{metric: invalidValues, mustBe: 0, arguments: {}, pattern: ^a}]", ["ab"], ["ba"]),
    ("quality: [{metric: missingValues, mustBe: 0, arguments: {missingValues: [-1, N/A]}}]", [0], [-1, None]),
    ("items: {quality: [{metric: nullValues, mustBe: 0}]}", [[], None, ["a"]], [["a", None]]),
    ("items: {quality: [{metric: duplicateValues, mustBe: 0}]}", [["a"], []], [["b", "c"], ["c"]]),
    ("items: {logicalTypeOptions: {maxLength: 1}}", [["a", None]], [["a", "bb"]]),
    ("items: {properties: [{name: a, required: true}]}", [[{"a": 1}], [None], None], [[{"a": 1}, {"a": None}]]),
    ("properties: [{name: a, required: true}]", [{"a": 1}, None], [{"a": None}]),
    ("properties: [{name: a, quality: [{metric: nullValues, mustBe: 0}]}]", [{"a": 1}], [{"a": None}, None]),
    (options("string", "minLength: 2"), ["😀é", None], ["😀"]),
    (options("string", "format: email"), ["a.b@c-d.org"], ["a@b", "a b@c.d", "a@-c.d"]),
    (options("string", "format: uuid"), ["0b0e7a52-6f0c-4c57-9d0a-3d5a1c2e9f10"], ["0b0e7a52"]),
    (options("string", "format: ipv4"), ["192.0.2.1"], ["256.0.0.1", "1.2.3"]),
    (
        options("string", "format: ipv6"),
        ["::", "2001:db8::1", "::ffff:192.0.2.1", "1:2:3:4:5:6:7:8"],
        ["1::2::3", "1:2"],
    ),
    (options("string", "format: uri"), ["urn:a:b"], ["a b"]),
    (options("integer", "format: u8"), [0, 255], [-1, 256]),
    (options("integer", "minimum: 1"), [1], [0]),
    (options("integer", "exclusiveMaximum: 1"), [0], [1]),
    (options("integer", "minimum: 1, exclusiveMinimum: true"), [2], [1]),
    (options("integer", "minimum: 1, exclusiveMinimum: false"), [1], [0]),
    (options("integer", "multipleOf: 100"), [0, -300], [150]),
    (options("number", "multipleOf: 0.1"), [0.3, 1e7, -2.0], [0.35, 1e-9, float("nan")]),
    (options("number", "multipleOf: 0.05"), [Decimal("1.15")], [Decimal("1.16")]),
    (options("number", "multipleOf: 0.5"), ["1.50", "1e3"], ["1.51", "abc"]),
    (options("date", "minimum: 2020-01-01"), [date(2020, 1, 1)], [date(2019, 12, 31)]),
    (options("date", "minimum: 2020-01-02"), [NOON.replace(day=2)], [NOON]),
    (options("timestamp", "maximum: '2020-01-01 13:00:00+01:00'"), [NOON], [NOON.replace(second=1)]),
    (options("timestamp", "maximum: '2020-01-01 21:00', defaultTimezone: Asia/Tokyo"), [NOON], [NOON.replace(hour=13)]),
    (
        "defaultTimezone: Asia/Tokyo, " + options("timestamp", "maximum: '2020-01-01 21:00'"),
        [NOON],
        [NOON.replace(hour=13)],
    ),
    (options("time", "minimum: '09:00:00'"), ["09:00:00"], ["08:59:59", "x"]),
    (options("date", "format: dd.MM.yyyy"), ["31.01.2020"], ["2020-01-31", "31.02.2020"]),
    (options("date", "format: YYYY-MM-DD"), ["2020-12-31"], ["2020-13-01"]),
    (
        options("timestamp", "format: 'yyyy-MM-ddTHH:mm:ssZ'"),
        ["2024-03-10T14:22:35Z", "2024-03-10T14:22:35+10:00", "2024-03-10T14:22:35+1000"],
        ["2024-03-10T14:22:35"],
    ),
    (options("date", "minimum: '2020-01-02T00:00:00Z'"), [date(2020, 1, 2)], [date(2020, 1, 1)]),
    (options("date", "minimum: '2020-01-02 10:00:00'"), [date(2020, 1, 3)], [date(2020, 1, 2)]),
    (options("date", "exclusiveMaximum: '2020-01-02 10:00:00'"), [date(2020, 1, 2)], [date(2020, 1, 3)]),
    (
        "physicalType: timestamp_ntz, "
        + options("timestamp", "maximum: '2020-01-01 12:00', defaultTimezone: Asia/Tokyo"),
        [NOON.replace(tzinfo=None)],
        [NOON.replace(second=1, tzinfo=None)],
    ),
    (missing("NaN", "logicalType: number, "), [1.0], [float("nan")]),
    (missing(".nan, -.inf", "logicalType: number, "), [float("inf")], [float("nan"), float("-inf")]),
    (missing("NaN"), [1.0], [float("nan")]),
    (missing(""), [1.0, float("inf")], [float("nan"), None]),
    (missing("-1", "physicalType: FLOAT, "), [1.0], [float("nan"), -1.0]),
    (missing("", "logicalType: number, "), ["1"], ["NaN", "nan"]),
    (missing("", "logicalType: string, "), ["NaN"], [None]),
    (missing(""), [{"a": float("nan")}], [None]),
    ("quality: [{metric: nullValues, mustBe: 0}]", [float("nan")], [None]),
    ("required: true", [float("nan")], [None]),
    (options("timestamp", "minimum: 2020-01-02"), [MIDNIGHT], [LAST]),
    (options("timestamp", "maximum: 2020-01-01"), [NOON, LAST], [MIDNIGHT]),
    (options("timestamp", "exclusiveMinimum: 2020-01-01"), [MIDNIGHT], [NOON, LAST]),
    (options("timestamp", "exclusiveMaximum: 2020-01-02"), [LAST], [MIDNIGHT]),
    (options("date", "minimum: 2020-01-01, exclusiveMinimum: true"), [MIDNIGHT], [LAST]),
    (options("date", "maximum: 2020-01-01"), ["2020-01-01", "2020-01-01 23:59:59"], ["2020-01-02"]),
    (options("timestamp", "maximum: '2020-01-01 00:00:00'"), [NOON.replace(hour=0)], [NOON]),
    (options("timestamp", "exclusiveMinimum: 9999-12-31"), [], [NOON.replace(year=9999, month=12, day=31)]),
    (  # In Berlin this day has 23 hours.
        options("timestamp", "maximum: 2026-03-29, defaultTimezone: Europe/Berlin"),
        [datetime(2026, 3, 29, 21, 59, tzinfo=UTC)],
        [datetime(2026, 3, 29, 22, tzinfo=UTC)],
    ),
    (missing("2020-01-01", "logicalType: date, "), [NOON], [NOON.replace(hour=0)]),
    (missing("2020-01-01 12:00:00", "logicalType: date, "), [NOON.replace(hour=0)], [NOON]),
    (options("vector", "dimensions: 2, normalized: false"), [[1.0, 2.0]], [[1.0]]),
    (options("array", "minItems: 2"), [["a", "a"], None], [[], ["a"]]),
    (options("array", "uniqueItems: true"), [["a", "b"]], [["a", "a"]]),
    (options("object", "required: [a]"), [{"a": 1}, None], [{"a": None}]),
    (options("object", "maxProperties: 1"), [{"a": 1, "b": None}], [{"a": 1, "b": 2}]),
]


@pytest.mark.parametrize(("declaration", "good", "bad"), COLUMNS)
def test_a_columns_rule_counts_exactly_the_bad_rows(checker, declaration, good, bad):
    check = checker.column(declaration, good + bad)
    assert (check.status, check.violations) == ("failed", len(bad)), check.detail


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("required: true", "v must have a value."),
        ("unique: true, businessName: Order number", "Order number must be unique."),
        (options("integer", "minimum: 0"), "v must be at least 0."),
        (options("integer", "minimum: 0, exclusiveMinimum: true"), "v must be greater than 0."),
        (options("date", "maximum: 2020-01-01"), "v must not be after 2020-01-01."),
        ("enum: [{value: a}, {value: b}]", "v must be one of a, b."),
        ("items: {logicalTypeOptions: {pattern: '^a{2}'}}", "Each item of v must match the pattern ^a{2}."),
        ("relationships: [{to: t.v}]", "v must match a row of t (v)."),
    ],
)
def test_a_default_message_says_what_the_value_must_be(checker, declaration, message):
    plan = checker.plan(f"- {{name: t, properties: [{{name: v, {declaration}}}]}}")
    assert message in [check.message for check in plan.tables[0].checks]


@pytest.mark.parametrize(
    ("criterion", "status"),
    [
        *[(text, "passed") for text in ("mustBe: 2", "mustNotBe: 1", "mustBeGreaterThan: 1", "mustBeLessThan: 3")],
        *[(text, "failed") for text in ("mustBe: 1", "mustNotBe: 2", "mustBeGreaterThan: 2", "mustBeLessThan: 2")],
        *[
            (text, "passed")
            for text in ("mustBeGreaterOrEqualTo: 2", "mustBeLessOrEqualTo: 2", "mustBeBetween: [2, 2]")
        ],
        *[
            (text, "failed")
            for text in ("mustBeGreaterOrEqualTo: 3", "mustBeLessOrEqualTo: 1", "mustBeBetween: [3, 4]")
        ],
        ("mustNotBeBetween: [3, 4]", "passed"),
        ("mustNotBeBetween: [2, 4]", "failed"),
        ("mustBeGreaterThan: 1, mustBeLessThan: 2", "failed"),
        ("unit: percent, mustBe: 40", "passed"),
        ("unit: percent, mustBeLessThan: 40", "failed"),
    ],
)
def test_operators(checker, criterion, status):
    check = checker.column(f"quality: [{{metric: nullValues, {criterion}}}]", [None, None, 1, 2, 3])
    assert (check.status, check.violations, check.measured) == (status, 2, 40 if "percent" in criterion else 2)


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        (
            "metric: nullValues\n      mustbe: 0",
            "line 9, rule t.v.quality.0: 'mustbe' is no operator. Did you mean mustBe?",
        ),
        ("metric: nullValues\n      mustBeLessThan: 5\n      mustBeGreaterThen: 1", "line 10"),
        ("metric: nullValues", "line 8, rule t.v.quality.0: the rule has no criterion"),
        ("description: Looks fine", "the rule has no metric"),
        ("metric: nulValues\n      mustBe: 0", "Did you mean nullValues?"),
        ("metric: nullValues\n      mustBe:", "line 9"),
        ("metric: nullValues\n      mustBe: few", "'few', which is no number"),
        ("metric: nullValues\n      mustBeBetween: [5, 1]", "the smaller first"),
        ("metric: nullValues\n      mustBe: 0\n      unit: '%'", "Write rows or percent"),
        ("metric: invalidValues\n      mustBe: 0", "does not say what is valid"),
        ("metric: invalidValues\n      mustBe: 0\n      arguments: {validValue: [a]}", "Did you mean validValues?"),
        ('metric: invalidValues\n      mustBe: 0\n      pattern: "a\\b"', "backspace"),
        ("metric: invalidValues\n      mustBe: 0\n      pattern: (", "the pattern is invalid"),
        ("metric: duplicateValues\n      mustBe: 0\n      arguments: {properties: [w]}", "has no property 'w'"),
        ("type: sql\n      query: SELECT 1", "no criterion"),
        ("type: sql\n      mustBe: 0\n      query: DELETE FROM {object}", "must be one SELECT"),
        ("type: sql\n      mustBe: 0\n      query: SELECT 0; DROP TABLE t", "must be one SELECT"),
        ("type: sql\n      mustBe: 0\n      query: SELECT 0) UNION (SELECT 0", "must be one SELECT"),
        ("type: sql\n      mustBe: 0\n      query: SELECT reflect('a', 'b')", "may only read data"),
        ("type: sql\n      mustBe: 0\n      query: SELECT '${env:HOME}'", "no placeholder or variable"),
        ("type: sql\n      mustBe: 0\n      query: SELECT 0 FROM {objekt}", "unknown placeholder {objekt}"),
        ("type: sql\n      mustBe: 0\n      query: -- to do", "must be one SELECT"),
        ('type: sql\n      mustBe: 0\n      query: SELECT count(*) FROM t WHERE "V" IS NULL', 'reads "V" as text'),
        ("type: library\n      metric: rowCount\n      mustBe: 1\n      query: SELECT 0", "does not run its query"),
        ("type: custom\n      engine: dqx\n      implementation: is_not_null", "one check with a function"),
    ],
)
def test_a_faulty_rule_is_broken_and_named_with_its_line(checker, rule, complaint):
    plan = checker.plan(f"- name: t\n  properties:\n  - name: v\n    quality:\n    - {rule}\n")
    (reason,) = problems(plan)
    assert "shop.yaml, line " in reason
    assert complaint in reason
    assert checker.run(plan, {"t": {"v": ["a"]}}).verdict == "broken"


@pytest.mark.parametrize(
    ("declaration", "complaint"),
    [
        ("requierd: true", "Did you mean required?"),
        ("qualty: [{metric: nullValues, mustBe: 0}]", "Did you mean quality?"),
        ("maxLenght: 3", "Did you mean maxLength?"),
        ("itmes: {required: true}", "Did you mean items?"),
        ("physical_name: w", "Did you mean physicalName?"),
        ("logicaltype: integer", "Did you mean logicalType?"),
        ("clasification: secret", "Did you mean classification?"),
        ("items: [{required: true}]", "items must be one mapping"),
        ("items: {}, properties: [{name: a, required: true}]", "belong under its items"),
        ("required: maybe", "Write true or false"),
        ("quality: {metric: nullValues, mustBe: 0}", "must be a list of rules"),
        ("logicalTypeOptions: {maxLenght: 3}", "Did you mean maxLength?"),
        ("logicalTypeOptions: {exclusiveMinimum: true}", "there is no minimum"),
        ("logicalTypeOptions: {multipleOf: 0}", "above 0"),
    ],
)
def test_a_faulty_declaration_is_broken(checker, declaration, complaint):
    check = checker.column(declaration, ["a"])
    assert check.status == "broken"
    assert complaint in check.detail
    assert "line 6" in check.detail


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("- name: t\n  quality: []\n  quality: []\n", "line 6: the key 'quality' repeats the one on line 5"),
        ('- name: t\n  description: "\\d"\n', "line 5: not valid YAML"),
        ("- name: t\n- name: t\n", "line 5: two entries of 'schema' are named 't'"),
        ("- physicalName: t\n", "line 4: an entry of 'schema' has no name"),
        ("- name: t\n\tphysicalName: u\n", "Line 5 is indented with a tab"),
        ("- name:\xa0t\n  physicalName: u\n", "Line 4 has a no-break space"),
        ("- name: t\n```\n", "Line 5 is a Markdown fence"),
        ("- t\n", "must be a list of mappings"),
        ("- name: t\n  x: " + "[" * 500 + "]" * 500, "nests deeper than the limit"),
        ("- name: t\n  x: &a [*a]\n", "passes the limit"),
        (
            "- name: t\n  a0: &a0 [x, x]\n" + "".join(f"  a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)),
            "passes the limit",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_unreadable_yaml_is_refused(checker, text, complaint):
    with pytest.raises(InputError, match=r"shop\.yaml") as refusal:
        checker.plan(text, head="apiVersion: v3.1.0\nid: shop\nschema:\n")
    assert complaint in str(refusal.value)


def test_names_and_versions_stay_as_written(checker):
    plan = checker.plan("- {name: no, properties: [{name: 010, required: true}]}", "id: 123\nversion: 1.10\nschema:\n")
    assert (plan.contracts[0].id, plan.contracts[0].version) == ("123", "1.10")
    assert "no.010.required" in by_name(plan.tables[0])


def test_a_rule_of_both_shape_and_contract_is_one_check_credited_to_both(checker):
    shapes = checker.file(
        "s.ttl", PREFIXES + ':S sh:targetClass :T ; sh:property [ sh:path :v ; sh:minCount 1 ; sh:in ("b" "a") ] .'
    )
    plan = checker.plan(
        f"""
        - name: t
          authoritativeDefinitions: [{{type: ontology, url: "{EX}T"}}]
          properties:
          - name: v
            required: true
            authoritativeDefinitions: [{{type: businessDefinition, url: "{EX}v"}}]
            quality: [{{id: listed, metric: invalidValues, mustBe: 0, arguments: {{validValues: [a, b]}}}}]
        """,
        shape_files=[shapes],
    )
    checks = checker.run(plan, {"t": {"v": ["a", "c", None]}}).results[0].checks
    assert [(check.name, check.violations, check.sources) for check in checks] == [
        ("t.schema", None, ("t.schema",)),
        ("t.v.in", 1, (f"{EX}S", "listed")),
        ("t.v.minCount", 1, (f"{EX}S", "t.v.required")),
    ]


def test_composite_keys_and_relationships(checker):
    plan = checker.plan(
        """
        - name: lines
          relationships: [{from: [lines.a, lines.b], to: [schema/h/properties/first, heads.b]}]
          properties:
          - {name: a, primaryKey: true}
          - {name: b, primaryKey: true, relationships: [{to: "other.yaml#/schema/x/properties/y"}]}
        - {id: h, name: heads, properties: [{id: first, name: A, physicalName: a_col}, {name: b}]}
        """,
        schema="lines",
    )
    lines = {"a": ["a", "a", "ab", None, "x"], "b": ["bc", "bc", "c", "z", "1"]}
    report = checker.run(plan, {"lines": lines, "heads": {"a_col": ["a", "a", "x"], "b": ["bc", "bc", "1"]}})
    counts = {check.name: check.violations for check in report.results[0].checks if check.violations}
    assert counts == {"lines.primaryKey": 2, "lines.a.required": 1, "lines.relationships": 1}
    assert "other.yaml#/schema/x/properties/y is in none of the given contracts" in report.unchecked[0].reason


@pytest.mark.parametrize(
    ("declaration", "values", "drift"),
    [
        ("physicalType: INT", pa.array([1], pa.int32()), ""),
        ("physicalType: INT", [1], "v is bigint, not int"),
        ("physicalType: 'decimal(7,2)'", [1.0], "v is double, not decimal(7,2)"),
        ("physicalType: DATE", [NOON], "v is timestamp, not date"),
        ("physicalType: varchar(18)", ["a"], ""),
        ("logicalType: integer, physicalType: NUMBER", [1], ""),
        ("logicalType: integer", ["1"], "v is string, not integer"),
        ("physicalType: 'array<struct<a:bigint>>'", [[{"a": 1, "b": 2}]], ""),
        ("properties: [{name: gone}]", [{"a": 1}], "v.gone is missing"),
        (options("date", "format: yyyyMMdd"), ["20260102"], ""),
        ("physicalType: decimal", [Decimal("1.25")], ""),
        ("physicalType: 'NUMBER(38,0)'", ["1"], "v is string, not NUMBER(38,0)"),
        ("logicalType: long", ["1"], "v is string, not integer"),
        ("logicalType: time", [True], "v is boolean, not time"),
        ("items: {logicalType: integer}", [["1"]], "v has items of string, not integer"),
        ("items: {items: {physicalType: bigint}}", [[[1]]], ""),
        ("items: {items: {physicalType: int}}", [[[1]]], "v has items of bigint, not int"),
        ("items: {logicalType: integer}", [1], "v is bigint, not array"),
        ("physicalName: user", [1], "user is missing"),
    ],
)
def test_drift(checker, declaration, values, drift):
    plan = checker.plan(f"- name: t\n  properties: [{{name: v, {declaration}}}, {{name: id, required: true}}]")
    check = by_name(checker.run(plan, {"t": {"V": values, "id": [1], "extra": [1]}}).results[0])["t.schema"]
    assert (check.status, check.detail) == (("failed", f"Column {drift}.") if drift else ("passed", ""))


def test_extra_columns_can_be_refused_and_a_measure_is_no_column(checker):
    text = "- {name: t, properties: [{name: v, logicalType: integer}, {name: total, semanticType: measure}]}"
    result = checker.run(checker.plan(text, allow_extra_columns=False), {"t": {"v": [1], "extra": [1]}}).results[0]
    assert result.checks[0].detail == "Column extra is not in the contract."


def test_a_contract_that_only_names_columns_checks_nothing(checker):
    report = checker.run(checker.plan("- {name: t, properties: [{name: v}]}"), {"t": {"v": [1]}})
    assert report.verdict == "broken"
    assert "Nothing compiled to a check" in by_name(report.results[0])["t.checked"].detail


@pytest.mark.parametrize(
    ("query", "measured"),
    [
        ("SELECT count(*) FROM {object};", 2),
        ("SELECT sum(${property}) FROM ${object}", 3),
        ("SELECT count(*) FROM Orders o WHERE o.amt > 0 -- it's {object}", 2),
        ("SELECT max(orders_v1.amt) FROM main.sales.orders_v1", 2),
        ("SELECT count(*) FROM {catalog}.{schema}.{table}", 2),
        ("SELECT count(*) FROM `{object}` a, {object} b", 4),
        ("SELECT count(*) FROM sales.orders_v1 a, sales.orders_v1 b", 4),
        ("WITH x AS (SELECT * FROM (SELECT day, amt FROM orders_v1)) SELECT count(*) FROM x", 2),
        ("SELECT count(*) FROM {object} JOIN rates ON amt = rate", 1),
        ("SELECT length('from orders; {object}')", 21),
        ("SELECT length('{object}' || '${property}')", 12),
        ("SELECT min({column}) > 0 FROM {model}", 1),
    ],
)
def test_a_query_sees_only_the_partition_whatever_it_calls_the_table(checker, query, measured):
    plan = checker.plan(
        f"""
        - name: Orders
          physicalName: main.sales.orders_v1
          properties:
          - {{name: day, partitioned: true}}
          - {{name: amount, physicalName: amt, quality: [{{id: q, type: sql, mustBe: {measured}, query: "{query}"}}]}}
        - {{name: rates}}
        """,
        schema="Orders",
    )
    tables = {"Orders": {"day": ["a", "a", "b"], "amt": [1, 2, 9]}, "rates": {"rate": [2, 9]}}
    check = by_name(checker.run(plan, tables, partitions=("a",)).results[0])["Orders.amt.q"]
    assert (check.status, check.measured) == ("passed", measured), check.detail


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ("SELECT v FROM t", "one row with one column"),
        ("SELECT NULL", "returned NULL"),
        ("SELECT 'a'", "returned text"),
        ("SELECT DATE '2026-01-01'", "no finite number"),
        ("SELECT nope FROM t", "nope"),
        ("SELECT sum(CAST(v AS INT)) FROM t", "failed while reading the rows (Cast error)"),
        ("SELECT count(CAST(v AS TIMESTAMP)) FROM t", "failed while reading the rows"),
    ],
)
def test_a_bad_query_breaks_only_itself_and_shows_no_data(checker, query, complaint):
    rules = f'[{{id: q, type: sql, mustBe: 0, query: "{query}"}}, {{id: n, metric: rowCount, mustBe: 2}}]'
    checks = by_name(
        checker.run(checker.plan(f"- {{name: t, quality: {rules}}}"), {"t": {"v": ["s3cret"] * 2}}).results[0]
    )
    assert (checks["t.q"].status, checks["t.n"].status) == ("broken", "passed")
    assert complaint in checks["t.q"].detail
    assert "s3cret" not in checks["t.q"].detail


@pytest.mark.parametrize(
    ("query", "measured"),
    [
        ("SELECT (SELECT count(*) FROM c.raw.orders) - (SELECT count(*) FROM c.clean.orders)", 2),
        ("SELECT count(*) FROM raw.orders r LEFT ANTI JOIN {object} USING (id)", 2),
        ("SELECT max(orders.id) FROM raw.orders WHERE id > 0", 3),
    ],
)
def test_two_tables_of_one_name_stay_apart_in_a_query(checker, query, measured):
    rule = f'{{id: q, type: sql, mustBe: 0, query: "{query}"}}'
    text = f"- {{name: a, physicalName: c.clean.orders, quality: [{rule}]}}\n- {{name: b, physicalName: c.raw.orders}}"
    report = checker.run(checker.plan(text, schema="a"), {"a": {"id": [1]}, "b": {"id": [1, 2, 3]}})
    assert by_name(report.results[0])["a.q"].measured == measured


@pytest.mark.parametrize(
    ("declaration", "reason"),
    [
        ("logicalType: map, map: {value: {properties: [{name: a, required: true}]}}", "a map's keys and values"),
        ("semanticType: measure, quality: [{metric: nullValues, mustBe: 0}]", "A measure is no column"),
        ("logicalType: interger", "'interger' is no type"),
        ("physicalType: geometry", "'geometry' is no type"),
        ("quality: [{rule: freshness, maxAge: 2}]", "not one of the library's metrics"),
        ("nullable: false", "Use required"),
        ("validValues: [a]", "Use enum"),
        (options("vector", "normalized: true"), "length 1"),
    ],
)
def test_what_is_stated_and_not_run_is_listed(checker, declaration, reason):
    (entry,) = checker.plan(f"- {{name: t, properties: [{{name: v, {declaration}}}]}}").unchecked
    assert reason in entry.reason


@pytest.mark.parametrize(
    "declaration",
    [
        "x-quality: [a], x-unique: true, id: v, tags: [a], examples: [{required: true}], unique: null",
        "logicalType: map, map: {key: {logicalType: string, required: false}, value: {logicalType: integer}}",
    ],
)
def test_what_states_no_rule_is_left_alone(checker, declaration):
    plan = checker.plan(f"- {{name: t, properties: [{{name: v, required: true, {declaration}}}]}}")
    assert (problems(plan), plan.unchecked) == ([], ())


@pytest.mark.parametrize(
    "entry", ["required: [v]", "primaryKey: [v]", "logicalTypeOptions: {required: [v]}", "items: {a: b}"]
)
def test_a_columns_rule_on_a_table_is_broken_and_hides_no_other(checker, entry):
    plan = checker.plan(f"- {{name: t, {entry}, properties: [{{name: v, unique: true}}]}}")
    assert ["does not belong on a table" in reason for reason in problems(plan)] == [True]
    assert "t.v.unique" in by_name(plan.tables[0])


def test_a_map_with_a_classified_value_is_masked(checker):
    declaration = "map: {value: {classification: secret}}, logicalTypeOptions: {maxProperties: 0}"
    check = checker.column(declaration, pa.array([[("k", "s3cret")]], pa.map_(pa.string(), pa.string())))
    assert [sample["values"] for sample in check.samples] == [{"v": "***"}]


def test_formatted_text_is_read_in_its_default_zone(checker):
    stated = options("timestamp", "format: dd.MM.yyyy HH:mm, maximum: '2020-01-01 12:00', defaultTimezone: Asia/Tokyo")
    plan = checker.plan(f"- {{name: t, properties: [{{name: v, {stated}}}]}}")
    report = checker.run(plan, {"t": {"v": ["01.01.2020 12:00", "01.01.2020 12:01"]}})
    assert by_name(report.results[0])["t.v.maximum"].violations == 1


def test_a_dqx_rule_may_use_the_contracts_names(checker):
    rule = "{engine: dqx, implementation: {function: is_unique, arguments: {columns: [v]}}}"
    plan = checker.plan(f"- {{name: t, quality: [{rule}], properties: [{{name: v, physicalName: w}}]}}")
    assert by_name(plan.tables[0])["t.custom"].test.rule["check"]["arguments"] == {"columns": ["`w`"]}


def test_the_ends_of_a_relationship(checker):
    plan = checker.plan(
        """
        - name: t
          relationships: [{from: a, to: t.b}, {from: schema/t/properties/s/properties/inner, to: t.b}]
          properties:
          - {name: a, relationships: [{from: t.b, to: t.a}]}
          - {name: b}
          - {name: s, properties: [{id: inner, name: c}]}
        """
    )
    result = checker.run(plan, {"t": {"a": [1, 9], "b": [1, 2], "s": [{"c": 8}, {"c": 9}]}}).results[0]
    assert {check.column: check.violations for check in result.checks if check.violations} == {"a": 1, "s.c": 2}
    assert ["'from' is that property" in reason for reason in problems(plan)] == [True]


def test_a_relationship_finds_its_file_by_path_and_never_guesses(checker):
    files = []
    for team, to in (("a", "../c/odcs.yaml#people.id"), ("b", ""), ("c", ""), ("d", "people.id")):
        (checker.folder / team).mkdir()
        column = f"{{name: id, required: true, relationships: [{to and f'{{to: {to!r}}}'}]}}"
        text = f"id: {team}\nschema: [{{name: {'orders' if to else 'people'}, properties: [{column}]}}]"
        files.append(checker.file(f"{team}/odcs.yaml", text))
    plan = compile_request(CompileRequest(contract_files=files))
    assert by_name(plan.tables[0])["orders.id.relationships"].test.test.target.table == "c/people"
    assert ["people.id could be in" in reason for reason in problems(plan)] == [True]


def test_from_ontos_a_physical_type_outweighs_the_string_that_ontos_made_up(checker):
    contract = checker.file(
        "c.yaml", "id: c\nname: C\nversion: 1.0.0\nschema: [{name: t, properties: [{name: v, physicalType: decimal}]}]"
    )
    with OntosDouble() as ontos, client_of(ontos) as client:
        stored = ontos.add_contract(Path(contract))
        plan = compile_request(CompileRequest(contracts=[stored], allow_unreached=True), client)
    assert [checker.run(plan, {"t": {"v": [v]}}).verdict for v in (Decimal("1.5"), "1.5")] == ["passed", "failed"]


def test_the_rules_of_a_column_that_only_ontos_has_are_listed(checker):
    text = "id: c\nname: C\nversion: 1.0.0\nschema: [{name: t, properties: [{name: v, required: true}%s]}]"
    with OntosDouble() as ontos, client_of(ontos) as client:
        stored = ontos.add_contract(Path(checker.file("new.yaml", text % ", {name: w, required: true}")))
        files = [checker.file("old.yaml", text % "")]
        plan = compile_request(CompileRequest(contracts=[stored], contract_files=files, allow_unreached=True), client)
    assert [(entry.source, "Only Ontos has" in entry.reason) for entry in plan.unchecked] == [("t.w", True)]


def test_variables(checker, monkeypatch):
    head = "apiVersion: v3.2.0\nid: shop\nservers: [{server: s, catalog: '${CAT}', schema: '${SCH:-sales}'}]\nschema:\n"
    with pytest.raises(InputError, match="Set the environment variable CAT"):
        checker.plan("- name: t", head)
    monkeypatch.setenv("CAT", "dev")
    assert checker.plan("- name: t", head).tables[0].table == "dev.sales.t"
