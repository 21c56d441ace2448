"""Reads Parquet on Spark. The columns of a few plain files come from their footers, where Spark would run a job."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlparse

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from ..files import few_files

_FEW_FILES = 8
_PLAIN = re.compile(r"bool|int\d+|float|double|decimal128.*|(large_)?string|date32.*|timestamp\[[mu]s, tz=UTC]")
"""The Arrow types that Spark reads alike under all its settings."""
_SPARKS_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
"""Spark keeps its own types under this key of a footer, and prefers them to Parquet's."""


def read_parquet(spark: SparkSession, path: str) -> DataFrame:
    """Return the rows at a path or URL, with the columns of all its files."""
    with suppress(Exception):  # Spark works out the schema, or says what is wrong.
        files = few_files(Path(path), _FEW_FILES)
        schemas = [_plain_schema(file) for file in files]
        if schemas and schemas[0] and all(each == schemas[0] for each in schemas):
            frame = spark.read.schema(schemas[0]).parquet(path)
            read = {unquote(urlparse(url).path) for url in frame.inputFiles()}
            if read == {str(file.absolute()) for file in files}:  # Spark may take a path for a pattern, or for DBFS.
                return frame
    return spark.read.option("mergeSchema", "true").parquet(path)


def _plain_schema(file: Path) -> StructType | None:
    """Return the schema that Spark would find in a file, or None if that is not certain."""
    import pyarrow.parquet  # A cluster need not have it.

    with file.open("rb") as stream:
        stored = pyarrow.parquet.read_schema(stream)
    if not all(_PLAIN.fullmatch(str(each)) for each in stored.types):
        return None
    schema = StructType([StructField(field.name, from_arrow_type(field.type)) for field in stored])
    if written := (stored.metadata or {}).get(_SPARKS_SCHEMA):
        fields = [field | {"nullable": True} for field in json.loads(written)["fields"]]
        return schema if fields == schema.jsonValue()["fields"] else None
    return schema
