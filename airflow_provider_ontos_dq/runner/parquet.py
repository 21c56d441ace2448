"""Local Parquet as pyarrow and pandas write it, with the Arrow types that Spark lacks cast to ones that it has.

Sail refuses most of them, but calls an unsigned integer signed, and a bound would then seem to hold by the type.
"""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING

from .sqltypes import quote

if TYPE_CHECKING:
    import pyarrow
    from pyspark.sql import DataFrame


def with_spark_types(frame: DataFrame, path: str) -> DataFrame:
    """``frame`` is what Sail read from ``path``. Timestamps lose what is finer than a microsecond."""
    import pyarrow.dataset
    from pyspark.sql.functions import expr
    from pyspark.sql.pandas.types import from_arrow_type

    files = pyarrow.dataset.dataset(path, format="parquet", exclude_invalid_files=True).get_fragments()
    stored = {(field.name, field.type) for file in files for field in _schema_as_written(file)}
    casts = {
        name: expr(quote(name)).cast(from_arrow_type(wanted, prefer_timestamp_ntz=True))
        for name, actual in stored
        if (wanted := _known_to_spark(actual)) != actual
    }
    return frame.withColumns(casts) if casts else frame


def _schema_as_written(file: pyarrow.dataset.ParquetFileFragment) -> list[pyarrow.Field]:
    """Sail follows the Arrow schema in the footer. It gives Spark's own INT96 timestamps no zone, unlike Spark."""
    import pyarrow.ipc

    written = (file.metadata.metadata or {}).get(b"ARROW:schema")
    schema = pyarrow.ipc.read_schema(pyarrow.py_buffer(base64.b64decode(written))) if written else file.physical_schema
    legacy = {column.path for column in file.metadata.schema if column.physical_type == "INT96" and not written}
    return [field.with_type(pyarrow.timestamp("ns", "UTC")) if field.name in legacy else field for field in schema]


def _known_to_spark(stored: pyarrow.DataType) -> pyarrow.DataType:
    import pyarrow as pa

    if pa.types.is_dictionary(stored):
        return _known_to_spark(stored.value_type)
    if pa.types.is_timestamp(stored) and stored.unit == "ns":
        return pa.timestamp("us", stored.tz)
    if pa.types.is_struct(stored):
        return pa.struct([field.with_type(_known_to_spark(field.type)) for field in stored])
    if pa.types.is_list(stored) or pa.types.is_large_list(stored) or pa.types.is_fixed_size_list(stored):
        item = _known_to_spark(stored.value_type)
        return pa.list_(item) if item != stored.value_type or pa.types.is_fixed_size_list(stored) else stored
    wider = {
        pa.uint8(): pa.int16(),
        pa.uint16(): pa.int32(),
        pa.uint32(): pa.int64(),
        pa.uint64(): pa.decimal128(20, 0),
        pa.float16(): pa.float32(),
        pa.date64(): pa.date32(),
    }
    return next((wide for narrow, wide in wider.items() if narrow == stored), stored)
