"""The entry point of the job. Like the wheel's others, it loads where Spark is not installed."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ....model.codec import dump_document, load_document
from ....model.plan import Plan
from ....state.files import write_in_place
from ...engine.session import spark_session
from .documents import ANSWER, FORMAT, ROWS, RowsRequest

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def main(arguments: list[str] | None = None) -> None:
    """Find the rows of the request whose path is the only argument, and write them and the answer beside it."""
    from .search import save_failing_rows

    (argument,) = sys.argv[1:] if arguments is None else arguments
    folder, request = (
        Path(argument).parent,
        load_document(RowsRequest, Path(argument).read_bytes(), FORMAT, strict=True),
    )
    plan = Plan.from_json((folder / request.spec.plan_path).read_bytes())

    def save(rows: DataFrame) -> None:
        rows.repartition(1).write.mode("overwrite").parquet(str(folder / ROWS))

    with spark_session(request.spec.engine_kind) as spark:
        answer = save_failing_rows(request, plan, spark, save)
    write_in_place(folder / ANSWER, dump_document(answer, FORMAT).encode())
