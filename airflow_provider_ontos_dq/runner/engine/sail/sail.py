"""Starts an embedded Sail server on loopback, and connects a Spark session to it."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ....model.errors import BrokenCheck

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@contextlib.contextmanager
def sail_session() -> Iterator[SparkSession]:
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
        from pyspark.sql import SparkSession
    except ImportError as error:
        raise BrokenCheck("The local engine is not installed. Install airflow-provider-ontos-dq[local].") from error
    server = SparkConnectServer("127.0.0.1", 0)
    server.start()
    try:
        spark = SparkSession.builder.remote(f"sc://127.0.0.1:{server.listening_address[1]}").create()
        try:
            yield spark
        finally:
            spark.stop()
    finally:
        server.stop()
