from airflow_provider_ontos_dq.operators import OntosPushShapesOperator
from tests.world import SALES, new_dag


def pushed(world, text, **arguments):
    (world.folder / "shapes.ttl").write_text(text)
    with new_dag(retries=1) as dag:
        OntosPushShapesOperator(task_id="push", ontos_conn_id="ontos", shape_files=[world.folder], **arguments)
    run = world.airflow.run(dag)
    return run, [text for _, text in world.ontos.knowledge.models.values()]


SHAPES = (SALES / "shapes.ttl").read_text()
EDITED = SHAPES.replace("Not an email address", "Not an {{ address }}")


def test_a_retry_finishes_an_interrupted_push(world):
    world.ontos.fail("DELETE /api/semantic-models")
    run, models = pushed(world, EDITED)
    assert (run.tries("push"), run.xcom("push"), models) == (2, {"shapes.ttl": "updated"}, [EDITED])


def test_a_mistake_fails_without_a_retry(world):
    run, models = pushed(world, SHAPES.replace("sh:maxLength", "sh:maxlength"))
    assert (run.state, run.tries("push"), models) == ("failed", 1, [SHAPES])
    assert "did you mean sh:maxLength?" in run.errors["push"]


def test_validating_changes_nothing(world):
    run, models = pushed(world, EDITED, validate_only=True)
    assert (run.xcom("push"), models) == ({"shapes.ttl": "updated"}, [SHAPES])
