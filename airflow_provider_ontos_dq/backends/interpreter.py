"""Builds the command that starts the local engine, in the worker's own Python or in another environment's."""

from __future__ import annotations

import importlib.util
import json
import subprocess
import sys

from packaging.requirements import Requirement

from ..errors import InputError
from ..store.base import Store
from .wheel import PACKAGE, upload_wheel

REQUIREMENTS = ("pysail>=0.7.2,<0.8", "pyspark-client>=4.2,<4.3", "sqlglot>=28")
"""The extra ``[local]``, without deltalake, which only changed rows and written tables need. The runner works around
the faults of these releases, so others could give wrong answers."""

_LIST_VERSIONS = """
import importlib.metadata, json
print(json.dumps({each.name.lower().replace("_", "-"): each.version for each in importlib.metadata.distributions()}))
"""


def runner_command(python: str | None, module: str, work: Store, wheel_folder: str) -> list[str]:
    """Return a command that calls ``main`` in a module of the runner. Raises `InputError` if Sail is not installed.

    Another environment gets the runner as the wheel that Databricks would get, so it needs only `REQUIREMENTS`.
    """
    if python is None:
        if not all(map(importlib.util.find_spec, ("pysail", "pyspark"))):
            raise InputError(
                "The local engine is not installed. Install airflow-provider-ontos-dq[local], "
                "or name an environment that has it with Local(python=...) or --python."
            )
        return [sys.executable, "-c", f"from {__name__.partition('.')[0]}.runner.{module} import main; main()"]
    _require_engine(python)
    code = f"import sys; sys.path.insert(0, sys.argv.pop(1)); from {PACKAGE}.runner.{module} import main; main()"
    # With -I, the worker's PYTHONPATH does not bring in the libraries that Airflow pins.
    return [python, "-I", "-c", code, upload_wheel(work, wheel_folder)]


def _require_engine(python: str) -> None:
    try:
        listing = subprocess.run(
            [python, "-I", "-c", _LIST_VERSIONS], stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=120
        )
        installed = json.loads(listing.stdout)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not Python 3.10 or later"
        raise InputError(
            f"The local engine's python {python!r} cannot be run: {reason}. "
            "Give Local(python=...) or --python the path of an environment's bin/python."
        ) from error
    for needed in map(Requirement, REQUIREMENTS):
        version = installed.get(needed.name)
        if version is None or version not in needed.specifier:
            found = f"{needed.name} {version}" if version else f"no {needed.name}"
            wanted = " ".join(f"'{each}'" for each in REQUIREMENTS)
            raise InputError(f"The local engine's python {python} has {found}. Run: {python} -m pip install {wanted}")
