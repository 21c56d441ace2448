import pytest

from airflow_provider_ontos_dq.operators import OntosPromoteOperator
from tests.world import GOOD_DAY, new_dag


@pytest.mark.parametrize(
    ("finding", "choice", "status"),
    [
        (None, {"via": "proposed"}, "approved"),
        ("warned", {"via": ["proposed"], "allow_warned": False}, "draft"),
        ("failed", {"via": ["proposed"]}, "draft"),
    ],
)
def test_only_a_passing_run_promotes_whatever_the_gate_lets_through(world, finding, choice, status):
    world.findings[GOOD_DAY] = finding
    world.ontos.contract(world.customers)["status"] = "draft"
    with new_dag(retries=1) as dag:
        group = world.group(contracts=[world.customers], fail_on="never", publish=False)
        group >> OntosPromoteOperator(
            task_id="promote", run=group.run.output, ontos_conn_id="ontos", status="approved", **choice
        )
    run = world.airflow.run(dag)
    assert world.ontos.contract(world.customers)["status"] == status
    assert (run.states["promote"], run.tries("promote")) == ("failed" if finding else "success", 1)
