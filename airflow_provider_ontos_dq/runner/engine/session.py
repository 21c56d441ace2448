"""Chooses the engine, and provides its session: the job's own on Databricks, and an embedded Sail server elsewhere."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ...errors import InputError
from ...model.spec import EngineKind
from ..own_process import GARBAGE_THRESHOLD

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from .base import Engine

_UNCOMPRESSED = ("grpc.compression_enabled_algorithms_bitset", 1)
"""Sail would compress each answer, which costs several times as much as sending it over loopback."""


@contextlib.contextmanager
def spark_session(engine_kind: EngineKind) -> Iterator[SparkSession]:
    """Yield a session on the given engine, with its time zone set to UTC."""
    with _sail() if engine_kind is EngineKind.LOCAL else _databricks() as spark:
        spark.conf.set("spark.sql.session.timeZone", "UTC")
        yield spark


@contextlib.contextmanager
def open_engine(engine_kind: EngineKind, spark: SparkSession) -> Iterator[Engine]:
    """Yield the engine for one run on a session, and drop its views and scratch files afterwards."""
    # Both import PySpark, which `spark_session` has to prepare first, and Sail needs packages that a cluster lacks.
    if engine_kind is EngineKind.LOCAL:
        from .sail.engine import SailEngine

        chosen: type[Engine] = SailEngine
    else:
        from .spark.engine import SparkEngine

        chosen = SparkEngine
    _keep_errors_out_of_the_log()
    with tempfile.TemporaryDirectory() as scratch, _seldom_collecting():
        engine = chosen(spark, Path(scratch))
        try:
            yield engine
        finally:
            engine.drop_views()


def _keep_errors_out_of_the_log() -> None:
    """Stop PySpark from logging the engine's errors. They quote data, and a failed job's output reaches Airflow."""
    with contextlib.suppress(ImportError):  # PySpark 3.5 logs none.
        from pyspark.logger import PySparkLogger

        for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger", "pyspark.sql.connect.logging"):
            PySparkLogger.getLogger(name).disabled = True


@contextlib.contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Put off Python's search for garbage, which among a long range's results takes as long as making them."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], GARBAGE_THRESHOLD))
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextlib.contextmanager
def _databricks() -> Iterator[SparkSession]:
    from pyspark.sql import SparkSession

    yield SparkSession.builder.getOrCreate()  # Stopping it would fail the job.


@contextlib.contextmanager
def _sail() -> Iterator[SparkSession]:
    """Yield a session on a new Sail server, and stop both afterwards."""
    os.environ.setdefault("RUST_LOG", "off")  # Its errors reach the report, and its log could show values.
    # A file's minimum and maximum leave out NaN. Where they are equal, Sail would read NaN as that number.
    os.environ["SAIL_EXECUTION__COLLECT_STATISTICS"] = "false"
    # Sail plans by recursion, and an overflow kills the process. Only the pages that it uses take memory.
    os.environ["SAIL_RUNTIME__STACK_SIZE"] = str(128 * 2**20)
    # Under `python -c`, PySpark's client believes that it is running its doctests, and exits.
    vars(sys.modules["__main__"]).setdefault("__file__", "<string>")
    warnings.filterwarnings("ignore", message="PySpark does not yet fully support pandas")
    try:
        from pysail.spark import SparkConnectServer
        from pyspark.sql.connect.client.core import DefaultChannelBuilder
        from pyspark.sql.connect.session import SparkSession as Client
    except ImportError as error:
        raise InputError("The local engine is not installed. Install airflow-provider-ontos-dq[local].") from error
    server = SparkConnectServer("127.0.0.1", 0)
    server.start()
    try:
        channel = DefaultChannelBuilder(f"sc://127.0.0.1:{server.listening_address[1]}", [_UNCOMPRESSED])
        os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"  # PySpark's functions choose their implementation by it.
        spark = Client.builder.channelBuilder(channel).create()
        try:
            # Resuming a lost answer takes a thread and a call for each query, and this server cannot be lost alone.
            spark.client.disable_reattachable_execute()
            # PySpark would look up the calling line for each column that is built, and no error of ours shows it.
            spark.conf.set("spark.python.sql.dataFrameDebugging.enabled", "false")
            yield cast("SparkSession", spark)
        finally:
            spark.stop()
    finally:
        server.stop()
