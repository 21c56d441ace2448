"""The JVM Spark environments that `make envs` builds."""

import functools
import os
import subprocess
from pathlib import Path

import pytest

ENVIRONMENTS = Path(__file__).parent.parent / ".venvs"


@functools.cache
def has_java() -> bool:
    java = Path(os.environ["JAVA_HOME"], "bin", "java") if os.environ.get("JAVA_HOME") else "java"
    try:
        return subprocess.run([java, "-version"], capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def spark_python(name: str = "spark4") -> Path:
    """The interpreter of ``spark4`` or ``spark35``. Without it or Java the test skips, or fails if CI is set."""
    python = ENVIRONMENTS / name / "bin" / "python"
    if has_java() and python.exists():
        return python
    reason = f".venvs/{name} is missing: run `make envs`" if has_java() else "JVM Spark needs Java 17 or later"
    if os.environ.get("CI"):
        pytest.fail(f"{reason}. This lane may not skip in CI.", pytrace=False)
    pytest.skip(reason)
