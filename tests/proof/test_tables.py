"""What the corpus cannot hold: tables that are empty, lack a column, or come from other writers."""

from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.proof.project import compile_shapes, run_on_sail, schema, write_table

NOON = '"2020-01-01T12:00:00Z"^^xsd:dateTime'
MOMENTS = [datetime(2020, 1, 1, 12), datetime(2020, 1, 1, 11), None]


def check(sail, folder, body, path, column="a"):
    """With a contract that declares no type."""
    table = schema("t", "Thing", {column: "string"}, assigned={column: ["a"]}, typed=False)
    plan = compile_shapes(folder, f":S sh:targetClass :Thing ; sh:property [ sh:path :a ; {body} ] .", [table])
    (result,) = run_on_sail(sail, plan, {"t": str(path)}).results
    return result, {
        c.constraint: c.detail if c.violations is None else c.violations
        for c in result.checks
        if c.sources and c.constraint[:5] != "odcs:"
    }


# fmt: off
ARROW = {
    "ns": (pa.array(MOMENTS, pa.timestamp("ns")), f"sh:minInclusive {NOON} ; sh:pattern 'T12:00:00$'"),
    "ns utc": (pa.array(MOMENTS, pa.timestamp("ns", "UTC")), f"sh:minInclusive {NOON} ; sh:pattern 'T12:00:00Z$'"),
    "ms zoned": (pa.array(MOMENTS, pa.timestamp("ms", "Asia/Tokyo")), f"sh:in ( {NOON} ) ; sh:pattern 'T12:00:00Z$'"),
    "s": (pa.array(MOMENTS, pa.timestamp("s")), f"sh:minInclusive {NOON}"),
    "date64": (pa.array([0, 86_400_000], pa.date64()), "sh:in ( '1970-01-01'^^xsd:date ) ; sh:pattern '^1970-01-01$'"),
    "uint8": (pa.array([1, 200], pa.uint8()), "sh:maxInclusive 127 ; sh:datatype xsd:byte ; sh:in ( 1 )"),
    "uint16": (pa.array([1, 60_000], pa.uint16()), "sh:maxInclusive 40000 ; sh:datatype xsd:short"),
    "uint32": (pa.array([1, 2**32 - 1], pa.uint32()), "sh:maxInclusive 3000000000 ; sh:datatype xsd:int"),
    "uint64": (pa.array([1, 2**64 - 1], pa.uint64()), "sh:maxInclusive 10000000000000000000 ; sh:datatype xsd:long"),
    "uint list": (pa.array([[1], [200]], pa.list_(pa.uint8())), "sh:maxInclusive 127"),
    "uint struct list": (pa.array([[200], [1]], pa.large_list(pa.uint8())), "sh:hasValue 200"),
    "float16": (pa.array([1.0, 2.5]).cast(pa.float16()), "sh:maxInclusive 2"),
    "large_string": (pa.array(["a", "bb", None], pa.large_string()), "sh:pattern 'a' ; sh:maxLength 1 ; sh:in ( 'a' )"),
    "string_view": (pa.array(["a", "bb"], pa.string_view()), "sh:pattern 'a' ; sh:maxLength 1 ; sh:in ( 'a' )"),
    "dictionary": (pa.array(["1", "bb", None]).dictionary_encode(),
                   "sh:pattern '1' ; sh:maxLength 1 ; sh:in ( '1' ) ; sh:minInclusive 0 ; sh:datatype xsd:int"),
    "large_list": (pa.array([["a"], ["a", "b"]], pa.large_list(pa.large_string())), "sh:maxCount 1 ; sh:pattern 'a'"),
    "fixed list": (pa.array([[1, 1], [1, 2]], pa.list_(pa.int8(), 2)), "sh:maxCount 1 ; sh:in ( 1 )"),
    "null": (pa.nulls(1), "sh:minCount 1 ; sh:hasValue 1"),
    "null list": (pa.array([[]]), "sh:minCount 1 ; sh:hasValue 1"),
}
# fmt: on


@pytest.mark.parametrize("name", ARROW)
def test_one_row_fails_each_constraint_in_parquet_from_pyarrow(name, sail, tmp_path):
    values, body = ARROW[name]
    pq.write_table(pa.table({"a": values}), tmp_path / "t.parquet")
    result, counts = check(sail, tmp_path, body, tmp_path / "t.parquet")
    assert counts == {part.split()[0]: 1 for part in body.split(" ; ")}, result.reason


def test_a_column_of_the_null_type_has_no_value_to_fail(sail, tmp_path):
    pq.write_table(pa.table({"a": pa.nulls(2)}), tmp_path / "t.parquet")
    _, counts = check(sail, tmp_path, "sh:pattern 'a' ; sh:minInclusive 1 ; dq:unique true", tmp_path / "t.parquet")
    assert counts == {"sh:pattern": 0, "sh:minInclusive": 0, "dq:unique": 0}


@pytest.mark.parametrize(
    ("series", "body"),
    [
        (pd.Series(["a", "a", "b"], dtype="category"), "sh:in ( 'b' ) ; dq:unique true"),
        (pd.Series([1, 1, 2], dtype="category"), "sh:minInclusive 2 ; dq:unique true"),
        (pd.Series([1, None, None], dtype="Int64"), "sh:minCount 1"),
        (pd.Series([1.0, float("nan"), None]), "sh:minCount 1"),
        (pd.Series(pd.to_datetime(["2020-01-01 11:59:59.999999999"] * 2)), f"sh:minInclusive {NOON} ; dq:unique true"),
    ],
)
def test_two_rows_fail_each_constraint_in_parquet_from_pandas(series, body, sail, tmp_path):
    pd.DataFrame({"a": series}).to_parquet(tmp_path / "t.parquet")
    result, counts = check(sail, tmp_path, body, tmp_path / "t.parquet")
    assert counts == {part.split()[0]: 2 for part in body.split(" ; ")}, result.reason


@pytest.mark.parametrize("column", ["a", "user", "current_date"])
@pytest.mark.parametrize("rows", [[], [{"b": 1}]])
def test_a_missing_column_is_broken_even_where_it_names_a_function(column, rows, sail, tmp_path):
    path = write_table(tmp_path / "t.parquet", {"b": "int"}, rows)
    result, counts = check(sail, tmp_path, "sh:minCount 1 ; sh:maxCount 1", path, column)
    assert result.verdict == "broken"
    assert [f"Column {column} is missing" in detail for detail in counts.values()] == [True, True]


def test_an_empty_table_fails(sail, tmp_path):
    result, counts = check(sail, tmp_path, "sh:minCount 1", write_table(tmp_path / "t.parquet", {"a": "int"}, []))
    assert (result.verdict, counts) == ("failed", {"sh:minCount": 0})


def test_a_column_named_like_dqx_s_own_is_checked(sail, tmp_path):
    path = write_table(tmp_path / "t.parquet", {"_errors": "int"}, [{}])
    assert check(sail, tmp_path, "sh:minCount 1", path, "_errors")[1] == {"sh:minCount": 1}


def test_a_name_that_spark_would_rewrite_to_another_column_s_is_broken(sail, tmp_path):
    path = write_table(tmp_path / "t.parquet", {"a${x}": "int", "a": "int"}, [{"a": 1}])
    assert "as a variable" in check(sail, tmp_path, "sh:minCount 1", path, "a${x}")[1]["sh:minCount"]


def test_timestamps_as_spark_writes_them_are_read(sail, tmp_path):
    table = pa.table({"a": pa.array(MOMENTS, pa.timestamp("us", "UTC"))})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    _, counts = check(sail, tmp_path, f"sh:minInclusive {NOON} ; sh:pattern 'T12:00:00Z$'", tmp_path / "t.parquet")
    assert counts == {"sh:minInclusive": 1, "sh:pattern": 1}


def test_a_map_is_broken_and_never_passed(sail, tmp_path):
    pq.write_table(pa.table({"a": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8()))}), tmp_path / "t.parquet")
    _, counts = check(sail, tmp_path, "sh:in ( 1 ) ; sh:not [ sh:minInclusive 1 ]", tmp_path / "t.parquet")
    assert ["cannot be judged" in detail for detail in counts.values()] == [True, True]


def test_a_missing_referenced_table_breaks_only_the_lookup(sail, tmp_path):
    schemas = [schema("t", "Thing", {"a": "int"}), schema("parts", "Part", {"id": "int"}, key="id")]
    shapes = ":S sh:targetClass :Thing ; sh:property [ sh:path :a ; sh:class :Part ; sh:minCount 1 ] ."
    plan = compile_shapes(tmp_path, shapes, schemas, schema="t")
    paths = {"t": write_table(tmp_path / "t.parquet", {"a": "int"}, [{}]), "parts": str(tmp_path / "gone")}
    statuses = {check.constraint: check.status for check in run_on_sail(sail, plan, paths).results[0].checks}
    assert (statuses["sh:class"], statuses["sh:minCount"]) == ("broken", "failed")
