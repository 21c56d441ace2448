"""Runs in an older Airflow's environment. For each line of JSON on standard input it runs a DAG, and reports on it.

Its arguments are two places with DAGs, the interpreter that has the local engine, and the file descriptor for replies.
"""

import functools
import gc
import json
import os
import sys
from contextlib import suppress
from datetime import datetime, timezone

import airflow
from airflow.models import DagBag
from airflow.utils.db import initdb
from airflow.utils.session import create_session

from airflow_provider_ontos_dq import Local
from airflow_provider_ontos_dq.compat import AIRFLOW_V_3_0_PLUS

if AIRFLOW_V_3_0_PLUS:
    from airflow.models.asset import AssetEvent
    from airflow.models.xcom import XComModel
else:
    from airflow.models import XCom as XComModel
    from airflow.models.dataset import DatasetEvent as AssetEvent

ERRORS = {}


def run_after_events(dag, moment):
    """As Airflow 2's scheduler does when a dataset is updated. ``dag.test()`` makes only manual runs."""
    from airflow.utils.types import DagRunType

    with create_session() as session:
        fields = {"execution_date": moment, "data_interval": (moment, moment), "state": "running"}
        run = dag.create_dagrun(run_type=DagRunType.DATASET_TRIGGERED, session=session, **fields)
        run.consumed_dataset_events.extend(session.query(AssetEvent))
    while ready := run.update_state()[0]:
        for ti in ready:
            with suppress(Exception):
                ti.run()
    return run


def run_by_hand(dag, moment, conf):
    return dag.test(logical_date=moment, run_conf=conf) if AIRFLOW_V_3_0_PLUS else dag.test(moment, conf)


def note_errors_on_airflow_3():
    """Airflow 3.0 tells a callback no error. It also builds a server for each task, and draws every traceback."""
    import structlog
    from airflow.sdk.execution_time import supervisor

    run_task = supervisor.run_task_in_process

    def run_and_note(ti, task):
        result = run_task(ti=ti, task=task)
        if result.error:
            ERRORS[ti.task_id] = str(result.error)
        return result

    supervisor.run_task_in_process = run_and_note
    supervisor.in_process_api_server = functools.cache(supervisor.in_process_api_server)
    processors = [structlog.processors.format_exc_info, structlog.processors.KeyValueRenderer()]
    structlog.configure(processors, structlog.make_filtering_bound_logger("warning"))


def note_error(context):
    ERRORS[context["ti"].task_id] = str(context["exception"])


def outcome_of(bag, request, python):
    os.environ.update(request["environment"])
    dag = bag.dags[request["dag"]]
    ERRORS.clear()
    for task in dag.tasks:
        if not AIRFLOW_V_3_0_PLUS:
            task.on_failure_callback = note_error
        if hasattr(task, "poll_interval"):
            task.poll_interval = 0.25  # A trigger waits for one interval, however soon the job ends.
        if isinstance(engine := getattr(task, "engine", None), Local):
            engine.python = python
    moment = datetime.fromisoformat(request["day"]).replace(tzinfo=timezone.utc)
    run = run_after_events(dag, moment) if request["by_dataset"] else run_by_hand(dag, moment, request["conf"])
    with create_session() as session:
        xcoms = session.query(XComModel).filter_by(dag_id=dag.dag_id, run_id=run.run_id, key="return_value")
        events = session.query(AssetEvent).filter_by(source_dag_id=dag.dag_id, source_run_id=run.run_id)
        return {
            "state": run.state,
            "states": {name_of(ti): ti.state for ti in run.get_task_instances(session=session)},
            "results": {name_of(xcom): xcom.value for xcom in xcoms},
            "events": [event.extra for event in events],
            "errors": ERRORS,
        }


def name_of(row):
    return row.task_id if row.map_index < 0 else f"{row.task_id}[{row.map_index}]"


def load_dags(*places):
    initdb() if AIRFLOW_V_3_0_PLUS else initdb(load_connections=False)
    bag = DagBag(places[0])
    bag.collect_dags(places[1])
    if AIRFLOW_V_3_0_PLUS:
        from airflow.dag_processing.bundles.manager import DagBundlesManager

        note_errors_on_airflow_3()
        DagBundlesManager().sync_bundles_to_db()
        bag.sync_to_db("dags-folder", None)
    else:
        bag.sync_to_db()
    return bag


if __name__ == "__main__":
    examples, more_dags, python, descriptor = sys.argv[1:]
    replies = os.fdopen(int(descriptor), "w", buffering=1)
    gc.set_threshold(50_000)

    bag = load_dags(examples, more_dags)
    found = {"version": airflow.__version__, "dags": sorted(bag.dags), "errors": bag.import_errors}
    print(json.dumps(found), file=replies)
    for line in sys.stdin:
        print(json.dumps(outcome_of(bag, json.loads(line), python)), file=replies)
