"""A declared type is judged whole: in its server's dialect, with its lengths, and with the logical type over text."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.checking import HEAD, by_name

INT32, INT8, FLOAT = pa.array([1], pa.int32()), pa.array([1], pa.int8()), pa.array([1.5], pa.float32())
WIDE = pa.array([Decimal(1)], pa.decimal128(38, 0))
MAP = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64()))


def contract(checker, declarations, server=""):
    """One table with a column c0, c1 and so on for each declaration."""
    head = f"servers: [{{server: s, type: {server}}}]\n{HEAD}" if server else HEAD
    columns = "".join(f"  - {{name: c{index}, {text}}}\n" for index, text in enumerate(declarations))
    return checker.plan(f"- name: t\n  properties:\n{columns}", head)


def physical(text):
    return f'physicalType: "{text}"'


# By server: a declaration, a stored column, and how the column differs from it.
STORED = {
    "": [
        (physical("INT"), WIDE, " is decimal(38,0), not int"),
        (physical("FLOAT"), [1.5], " is double, not float"),
        (physical("int8"), INT8, ""),
        (physical("int8"), [1], ""),
        (physical("int8"), INT32, " is int, not int8"),
        (physical("INT32"), [1], " is bigint, not int"),
        *[(f"logicalType: string, {physical(name)}", [b"a"], "") for name in ("varbinary", "BYTES", "BLOB", "RAW(16)")],
        (physical("INTERVAL DAY TO SECOND"), [timedelta(1)], ""),
        (physical("INTERVAL YEAR TO MONTH"), [1], " is bigint, not INTERVAL YEAR TO MONTH"),
        (physical("TIMESTAMP(3) WITH TIME ZONE"), [datetime(2020, 1, 1)], ""),
        (physical("INT[]"), [[1]], " has items of bigint, not int"),
        (physical("ARRAY<STRUCT<a INT64 NOT NULL COMMENT 'a, b>'>>"), [[{"a": 1}]], ""),
        (physical("struct<a: string>"), [{"a": 1}], ".a is bigint, not string"),
        (physical("struct<b: string>"), [{"a": 1}], ".b is missing"),
        (physical("map<string, bigint>"), MAP, ""),
        (physical("map<string, date>"), MAP, " has values of bigint, not date"),
        ("map: {key: {logicalType: integer, required: true}}", MAP, " has keys of string, not integer"),
        ("logicalType: array, itemType: string", [[1]], " has items of bigint, not string"),
        ("logicalType: time", ["noon"], " holds text that is no time in 1 row"),
    ],
    "snowflake": [
        (physical("INT"), WIDE, ""),
        (physical("INT"), [1.5], " is double, not INT"),
        (physical("FLOAT"), [1.5], ""),
        (physical("DECIMAL(38, 0)"), [1], ""),
        (physical("NUMBER(38, 0)"), WIDE, ""),
        (physical("VARIANT"), ["{}"], ""),
    ],
    "postgres": [(physical("int8"), INT8, " is tinyint, not bigint"), (physical("REAL"), FLOAT, "")],
    "oracle": [(physical("DATE"), [datetime(2020, 1, 1, 12)], ""), (physical("NUMBER(*,0)"), WIDE, "")],
    "clickhouse": [(physical("Nullable(Int8)"), [1], " is bigint, not tinyint")],
}


@pytest.mark.parametrize("server", STORED)
def test_a_type_is_read_in_its_servers_dialect(checker, server):
    declarations, columns, differences = zip(*STORED[server], strict=True)
    plan = contract(checker, declarations, server)
    report = checker.run(plan, {"t": {f"c{index}": column for index, column in enumerate(columns)}})
    checks = by_name(report.results[0])
    found = checks.pop("t.schema").detail.removeprefix("Column ").removesuffix(".").split("; ")
    assert set(found) - {""} == {f"c{index}{text}" for index, text in enumerate(differences) if text}
    assert {check.status for check in checks.values()} <= {"passed"}
    assert report.unchecked == ()


def text(logical):
    return f"logicalType: {logical}, physicalType: VARCHAR"


# A declaration, the values that meet it, and the values that do not.
VALUES = [
    (physical("VARCHAR(3)"), ["abc", "😀😀😀"], ["toolong"]),
    (physical("varchar[3]"), ["abc"], ["abcd"]),
    (physical("VARCHAR2(3 CHAR)"), ["abc"], ["abcd"]),
    (physical("VARBINARY(2)"), [b"ab"], [b"abc"]),
    (physical("array<varchar(1)>"), [["a", None], []], [["a", "bb"]]),
    (physical("struct<a: char(1) NOT NULL>"), [{"a": "a"}], [{"a": "bb"}, {"a": None}]),
    (physical("NUMBER(3,1)"), [Decimal("-99.90")], [Decimal("100.00"), Decimal("0.15")]),
    (physical("TINYINT UNSIGNED"), [0, 255], [-1, 256]),
    (physical("ENUM('a', 'b''c')"), ["a", "b'c"], ["c"]),
    (physical("UUID"), ["0b0e7a52-6f0c-4c57-9d0a-3d5a1c2e9f10"], ["0b0e7a52"]),
    ("logicalType: integer, physicalType: DOUBLE", [2.0], [2.5]),
    (text("date"), ["2024-02-29", "2026-01-02 10:00:00"], ["not a date", "46024", "2026-02-29", ""]),
    (text("timestamp"), ["2026-01-02T10:00:00.5+01:00", "2026-01-02 10:00"], ["2026-01-02T25:00:00", "2026"]),
    (text("time"), ["23:59:59"], ["24:30:00"]),
    (text("integer"), ["-1", "007"], ["1.5", "x"]),
    (text("number"), ["1e3", ".5", "NaN"], ["1,5", "1d"]),
    (text("boolean"), ["True", "no", "0"], ["maybe"]),
]


def test_values_must_fit_the_declared_type(checker):
    rows = max(len(good + bad) for _, good, bad in VALUES)
    table = {f"c{index}": [*good, *bad, *[None] * rows][:rows] for index, (_, good, bad) in enumerate(VALUES)}
    result = checker.run(contract(checker, [each[0] for each in VALUES]), {"t": table}).results[0]
    assert by_name(result)["t.schema"].status == "passed"
    counts = {check.column: (check.violations, len(check.samples)) for check in result.checks if check.column}
    assert counts == {f"c{index}": (len(bad), len(bad)) for index, (_, _, bad) in enumerate(VALUES)}


def test_a_length_that_is_stated_twice_is_one_check(checker):
    plan = contract(checker, [physical("VARCHAR(3)") + ", logicalTypeOptions: {maxLength: 3}"])
    assert list(by_name(plan.tables[0])) == ["t.c0.maxLength", "t.schema"]


def test_text_in_a_stated_format_is_judged_by_that_format_alone(checker):
    plan = contract(checker, [text("date") + ", logicalTypeOptions: {format: dd.MM.yyyy}"])
    assert checker.run(plan, {"t": {"c0": [f"{date(2026, 1, 31):%d.%m.%Y}"]}}).verdict == "passed"


# A declaration, a cell that meets it, and one that does not.
CELLS = [
    ("logicalType: date", "2026-01-02", "46024"),
    ("logicalType: timestamp", "2026-01-02 10:00:00", "46024"),
    ("logicalType: integer", "99999999999999999999", "1.5"),
    ("logicalType: boolean", "TRUE", "2"),
    (physical("DATE"), "2026-01-02 00:00:00", "2026-01-02 10:00:00"),
    (physical("TINYINT"), "-128", "128"),
    (physical("decimal(4,2)"), "12.50", "1.234"),
    (physical("DOUBLE"), "1e3", "1f"),
    (physical("int8"), "9000000000", "x"),
]


def test_the_cells_of_a_csv_file_must_spell_their_type(checker):
    declarations, good, bad = zip(*CELLS, strict=True)
    header = [f"c{index}" for index in range(len(CELLS))]
    path = checker.file("t.csv", "".join(",".join(line) + "\n" for line in (header, good, good, bad)))
    detail = by_name(checker.run(contract(checker, declarations), {"t": path}).results[0])["t.schema"].detail
    assert "c0 holds text that is no date in 1 row;" in detail
    assert detail.count(" in 1 row") == len(CELLS)


@pytest.mark.parametrize(
    ("types", "written", "good", "late"),
    [
        ("logicalType: date, physicalType: DATE", "yyyy.MM.dd", "2025.01.02", "2025.01.03"),
        ("physicalType: DATE", "yyyyMMdd", "20250102", "20250103"),
        ("logicalType: timestamp, physicalType: TIMESTAMP", "dd/MM/yyyy HH:mm", "02/01/2025 10:00", "03/01/2025 00:00"),
    ],
)
def test_the_dates_of_a_csv_file_are_read_in_their_format(checker, types, written, good, late):
    plan = contract(checker, [f"{types}, logicalTypeOptions: {{format: '{written}', maximum: 2025-01-02}}"])

    def failed(cell):
        result = checker.run(plan, {"t": checker.file("t.csv", f"c0\n{cell}\n")}).results[0]
        return {check.name for check in result.checks if check.status != "passed"}

    assert (failed(good), failed(late), failed("46024")) == (set(), {"t.c0.maximum"}, {"t.c0.format", "t.c0.maximum"})


@pytest.mark.parametrize(
    ("declaration", "reason"),
    [
        ("logicalType: dat, physicalType: VARCHAR", "Did you mean date?"),
        ("logicalType: string, physicalType: VARCHR(3)", "Did you mean varchar?"),
        ("logicalType: string, physicalType: VARCHAR(three)", "'VARCHAR(three)' is no type"),
        ("logicalType: number, physicalType: 'decimal(7,2'", "is no type"),
        (physical("map<string, varchar(3)>"), "A limit on a map's keys or values"),
    ],
)
def test_a_type_that_cannot_be_judged_is_unchecked(checker, declaration, reason):
    (entry,) = contract(checker, [declaration]).unchecked
    assert reason in entry.reason


@pytest.mark.parametrize(
    ("declaration", "note"),
    [
        ("logicalType: string, physicalType: geometry", "only the logicalType string is checked"),
        ("logicalType: date, physicalType: INT", "Only the physicalType INT is checked"),
    ],
)
def test_where_only_one_of_the_two_types_is_checked_a_note_says_so(checker, declaration, note):
    plan = contract(checker, [declaration])
    assert [note in each.text for each in plan.notes] == [True]
    assert plan.unchecked == ()
