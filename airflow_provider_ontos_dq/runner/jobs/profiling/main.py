"""The entry point of the profiling job. Like the wheel's others, it loads where Spark is not installed."""

from __future__ import annotations

import sys
from pathlib import Path

from ....model.codec import dump_document, load_document
from ....state.files import write_in_place
from ...engine.session import spark_session
from .documents import FORMAT, PROFILE, ProfileRequest


def main(arguments: list[str] | None = None) -> None:
    """Profile the tables of the request whose path is the only argument, and write the profile beside it."""
    from .tables import profile

    (argument,) = sys.argv[1:] if arguments is None else arguments
    request = load_document(ProfileRequest, Path(argument).read_bytes(), FORMAT, strict=True)
    with spark_session(request.engine_kind) as spark:
        found = profile(request, spark)
    write_in_place(Path(argument).parent / PROFILE, dump_document(found, FORMAT).encode())
