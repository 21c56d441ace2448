import json
from datetime import timedelta
from pathlib import Path

import pytest
from airflow.providers.common.compat.sdk import BaseOperator

from airflow_provider_ontos_dq.backends.engines import Databricks, Local, SavedJob, engine_from_json
from airflow_provider_ontos_dq.errors import InputError


@pytest.mark.parametrize(
    "engine",
    [
        Local(tables={"sales/customers": Path("data/customers")}, timeout=timedelta(minutes=1)),
        Local(python=Path("sail/bin/python")),
        Databricks(),
        Databricks(job_id=7, queue_timeout=timedelta(hours=2)),
        Databricks(new_cluster={"spark_conf": {"a": "b"}}, job=SavedJob(name="a", permissions=[{"user_name": "b"}])),
    ],
)
def test_an_engine_survives_json(engine):
    assert engine_from_json(json.loads(json.dumps(engine.to_json()))) == engine


def test_a_newer_format_is_refused():
    with pytest.raises(InputError, match="format 2"):
        engine_from_json({**Local().to_json(), "format": 2})


def test_airflow_renders_nested_templates():
    def engine(stage):
        return Databricks(conn_id=stage, tables={"a": f"/{stage}"}, job=SavedJob(name=stage, tags={"stage": stage}))

    rendered = BaseOperator(task_id="any").render_template(engine("{{ stage }}"), {"stage": "prod"})
    assert rendered == engine("prod")
