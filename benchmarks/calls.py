"""Counts the calls to the doubles of Databricks and Ontos in one daily run of the sales example's DAG.

Run as a program, it counts them for the code in the working directory.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from pathlib import Path

from .measuring import Bench, finished, now_and_earlier, show

DAYS = ("2026-01-03", "2026-01-04", "2026-01-05")


def section(bench: Bench) -> None:
    found = {
        name: json.loads(finished([sys.executable, "-m", __name__], cwd=version.code).splitlines()[-1])
        for name, version in bench.versions.items()
    }
    rows = [
        (service, *now_and_earlier({name: own[service] for name, own in found.items()})) for service in found["now"]
    ]
    header = ("Service", "Calls", "Earlier", "Now / earlier")
    show("Calls in the third good day of a DAG with one contract, polls aside. Target: 0.5", header, rows)


def _count(folder: Path) -> dict[str, int]:
    import tests.conftest  # noqa: F401  It gives Airflow a home of its own.

    # isort: split
    from tests.doubles.databricks import DatabricksDouble
    from tests.doubles.ontos import OntosDouble
    from tests.in_process import Airflow
    from tests.world import World

    with OntosDouble() as ontos, DatabricksDouble(folder) as databricks:
        os.environ.update(AIRFLOW_CONN_ONTOS=ontos.connection(), AIRFLOW_CONN_DATABRICKS_DEFAULT=databricks.connection)
        world = World(Airflow(), ontos, databricks, folder)
        dag = world.gated()
        for day in DAYS:
            ontos.requests.clear()
            databricks.requests.clear()
            if (run := world.airflow.run(dag, day)).state != "success":
                raise SystemExit(f"The DAG run failed: {run.errors}")
        of_databricks = sum(not path.endswith("/jobs/runs/get") for _, path in databricks.requests)
        # An earlier version's double refuses an upload into a missing folder, at two calls that a volume does not take.
        of_databricks -= 2 * sum(method == "PUT" and "/fs/directories/" in path for method, path in databricks.requests)
        return {"Databricks": of_databricks, "Ontos": len(ontos.requests), "Both": of_databricks + len(ontos.requests)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(_count(Path(scratch))))
