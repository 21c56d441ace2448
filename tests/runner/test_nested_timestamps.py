"""Parquet's timestamps of any unit are read at any depth."""

from datetime import datetime

import pyarrow as pa
import pytest

from tests.user_sql.test_rules import expression, run

AT = datetime(2026, 3, 1, 10, 0, 0, 5000)


@pytest.mark.parametrize("stored", [pa.timestamp("ms"), pa.timestamp("ms", "UTC"), pa.timestamp("ns", "UTC")], ids=str)
@pytest.mark.parametrize("shape", ["plain", "struct", "list", "map", "list of structs", "map of structs"])
def test_they_are_read(checker, stored, shape):
    struct = pa.struct([("at", stored)])
    value, datatype, path = {
        "plain": (AT, stored, "c"),
        "struct": ({"at": AT}, struct, "c.at"),
        "list": ([AT], pa.list_(stored), "c[0]"),
        "map": ([("k", AT)], pa.map_(pa.string(), stored), "c['k']"),
        "list of structs": ([{"at": AT}], pa.list_(struct), "c[0].at"),
        "map of structs": ([("k", {"at": AT})], pa.map_(pa.string(), struct), "c['k'].at"),
    }[shape]
    rows = {"c": pa.array([value, None], datatype), "id": [1, 2]}
    check, _ = run(checker, expression(f"CAST({path} AS STRING) <> '2026-03-01 10:00:00.005'"), rows, [{"name": "id"}])
    assert (check.status, check.violations) == ("failed", 1), check.detail
