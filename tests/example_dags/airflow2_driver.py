"""Runs in the Airflow 2 environment. For each line of JSON on standard input it runs a DAG, and reports on it.

Its arguments are two places with DAGs, and the file descriptor for its replies.
"""

import gc
import json
import os
import sys
from contextlib import suppress
from datetime import datetime, timezone

import airflow
from airflow.models import DagBag, XCom
from airflow.models.dataset import DatasetEvent
from airflow.utils.db import initdb
from airflow.utils.session import create_session
from airflow.utils.types import DagRunType


def run_after_events(dag, moment):
    """As the scheduler does when a dataset is updated. ``dag.test()`` makes only manual runs."""

    with create_session() as session:
        fields = {"execution_date": moment, "data_interval": (moment, moment), "state": "running"}
        run = dag.create_dagrun(run_type=DagRunType.DATASET_TRIGGERED, session=session, **fields)
        run.consumed_dataset_events.extend(session.query(DatasetEvent))
    while ready := run.update_state()[0]:
        for ti in ready:
            with suppress(Exception):
                ti.run()
    return run


def outcome_of(bag, request):

    os.environ.update(request["environment"])
    dag, errors = bag.dags[request["dag"]], {}
    for task in dag.tasks:
        task.on_failure_callback = lambda context: errors.update({context["ti"].task_id: str(context["exception"])})
    moment = datetime.fromisoformat(request["day"]).replace(tzinfo=timezone.utc)
    run = run_after_events(dag, moment) if request["by_dataset"] else dag.test(moment, request["conf"])
    with create_session() as session:
        xcoms = session.query(XCom).filter_by(dag_id=dag.dag_id, run_id=run.run_id, key="return_value")
        events = session.query(DatasetEvent).filter_by(source_dag_id=dag.dag_id, source_run_id=run.run_id)
        return {
            "state": run.state,
            "states": {name_of(ti): ti.state for ti in run.get_task_instances(session=session)},
            "results": {name_of(xcom): xcom.value for xcom in xcoms},
            "events": [event.extra for event in events],
            "errors": errors,
        }


def name_of(row):
    return row.task_id if row.map_index < 0 else f"{row.task_id}[{row.map_index}]"


if __name__ == "__main__":
    replies = os.fdopen(int(sys.argv[3]), "w", buffering=1)
    gc.set_threshold(50_000)

    initdb(load_connections=False)
    bag = DagBag(sys.argv[1])
    bag.collect_dags(sys.argv[2])
    bag.sync_to_db()
    print(
        json.dumps({"version": airflow.__version__, "dags": sorted(bag.dags), "errors": bag.import_errors}),
        file=replies,
    )
    for line in sys.stdin:
        print(json.dumps(outcome_of(bag, json.loads(line))), file=replies)
