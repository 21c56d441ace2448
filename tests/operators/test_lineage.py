"""The gate's facets, as Airflow's OpenLineage provider and the client's file transport deliver them."""

import json
import os
import subprocess
import sys
from pathlib import Path


def test_the_file_transport_receives_the_facets_on_success_and_on_failure(tmp_path):
    """OpenLineage is switched on when Airflow loads its plugins, so the DAG runs in a process of its own."""
    events, home = tmp_path / "events.jsonl", tmp_path / "home"
    transport = {"type": "file", "log_file_path": str(events), "append": True}
    settings = {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(transport),
        "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "300",
    }
    command = [sys.executable, "-m", __name__, str(tmp_path)]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, env=os.environ | settings, cwd=root, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]

    received = [json.loads(line) for line in events.read_text().splitlines()]
    ends = [each for each in received if each["job"]["name"].endswith("dq.gate") and each["eventType"] != "START"]
    assert [each["eventType"] for each in ends] == ["COMPLETE", "FAIL"]
    assert [(table["namespace"], table["name"]) for event in ends for table in event["inputs"]] == [
        ("databricks://127.0.0.1", "main.sales.customers"),
        ("s3://landing", "customers"),
    ]
    for event, failed in zip(ends, ([], ["customers.verdict", "customers.customer_id.minCount"]), strict=True):
        (table,) = event["inputs"]
        assertions = table["inputFacets"]["dataQualityAssertions"]["assertions"]
        assert len(assertions) > 5
        assert [each["name"] for each in assertions if not each["success"]] == failed
        assert table["inputFacets"]["dataQualityMetrics"]["rowCount"] == 40
    assert "A sampled value" not in events.read_text()


def run_a_good_and_a_bad_day(folder):
    from airflow_provider_ontos_dq import Databricks
    from tests.doubles.databricks import DatabricksDouble
    from tests.doubles.ontos import OntosDouble
    from tests.in_process import Airflow
    from tests.world import BAD_DAY, GOOD_DAY, World

    with OntosDouble() as ontos, DatabricksDouble(folder) as databricks:
        os.environ["AIRFLOW_CONN_DATABRICKS_DEFAULT"] = databricks.connection
        world = World(Airflow(), ontos, databricks, folder)
        world.run(GOOD_DAY, files=True)
        world.run(BAD_DAY, files=True, engine=Databricks(tables={"customers": "s3://landing/customers"}))


if __name__ == "__main__":
    run_a_good_and_a_bad_day(Path(sys.argv[1]))
