"""Runs work on one Spark session in several threads, each with the settings of the thread that started the job."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

T = TypeVar("T")
R = TypeVar("R")


def in_threads(spark: SparkSession, work: Callable[[T], R], items: Sequence[T], most: int) -> list[R]:
    """Return ``work(item)`` for each item, in their order, with at most ``most`` at work at a time."""
    if min(most, len(items)) <= 1:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(most)
    try:
        futures = [pool.submit(_inheriting(spark, work), item) for item in items]
        return [future.result() for future in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # After an interrupt, no further item is started.


def _inheriting(spark: SparkSession, work: Callable[[T], R]) -> Callable[[T], R]:
    """Return ``work`` for one call in another thread. Spark keeps a job's group, tags and session by thread."""
    on_jvm: Any = vars(spark).get("_jsparkSession")
    if on_jvm is None:
        from pyspark import inheritable_thread_target

        with suppress(TypeError):  # Spark Connect hands these on only from Spark 4.
            inheriting: Any = inheritable_thread_target(spark)
            return inheriting(work)  # type: ignore[no-any-return]
        return work
    context = on_jvm.sparkContext()
    properties = context.getLocalProperties().clone()

    def with_settings(item: T) -> R:
        context.setLocalProperties(properties)
        on_jvm.setActiveSession(on_jvm)  # Without it, SQL is parsed with Spark's defaults, such as for ANSI mode.
        return work(item)

    return with_settings
