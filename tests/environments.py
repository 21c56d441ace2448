"""The environments with other versions of Airflow or with dbt, which `make envs` builds."""

import os
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.version import Version

ROOT = Path(__file__).parent.parent
AIRFLOW_3_4 = Version(version("apache-airflow")) >= Version("3.4")
"""The tests run on an Airflow that has loops, and where a retry or a clear makes a task instance with no XComs."""


def airflow_python(name):
    """Return an environment's interpreter. Without it the test skips, or fails if CI is set."""
    python = ROOT / ".venvs" / name / "bin/python"
    if not python.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f".venvs/{name} is missing: run `make envs`")
    return python
