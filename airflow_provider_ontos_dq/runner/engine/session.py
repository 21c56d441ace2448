"""Provides the Spark session: the job's own on Databricks, and an embedded Sail server elsewhere."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...model.spec import EngineKind
from .sail.sail import sail_session

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@contextlib.contextmanager
def spark_session(route: EngineKind) -> Iterator[SparkSession]:
    """Yield a session on the given engine, with its time zone set to UTC."""
    with sail_session() if route is EngineKind.LOCAL else _databricks() as spark:
        spark.conf.set("spark.sql.session.timeZone", "UTC")
        yield spark


@contextlib.contextmanager
def _databricks() -> Iterator[SparkSession]:
    from pyspark.sql import SparkSession

    yield SparkSession.builder.getOrCreate()  # Stopping it would fail the job.
