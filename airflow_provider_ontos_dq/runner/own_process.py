"""Shortens the start of a process that is ours alone: a command, or a job on the local engine."""

from __future__ import annotations

import atexit
import gc
import os

GARBAGE_THRESHOLD = 500_000
"""Python searches for garbage only after so many new objects."""


def tune() -> None:
    """Change settings of the whole process. Call it before PySpark is imported."""
    # Python's search for garbage among the objects of PySpark and pandas is a quarter of a short check's time.
    gc.set_threshold(GARBAGE_THRESHOLD)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a spinning thread on each core.
