"""Real Airflow in the test's process: its database, dependency rules, task runner and execution API.

The loop of ``dag.test()`` is repeated here, as that one cannot clear a task, pause between tasks or give a run a
partition key. All use of Airflow's internals by the tests is in this module.
"""

import asyncio
import gc
import itertools
import signal
import time
from datetime import datetime, timezone

import pendulum
import sqlalchemy
from airflow import settings
from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.jobs.job import Job
from airflow.jobs.scheduler_job_runner import SchedulerJobRunner
from airflow.models import Connection, DagRun
from airflow.models.asset import AssetEvent, AssetModel
from airflow.models.hitl import HITLDetail
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance, clear_task_instances
from airflow.models.trigger import handle_event_submit
from airflow.models.xcom import XComModel
from airflow.providers.common.compat.module_loading import import_string
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk.definitions.dag import _run_task
from airflow.sdk.serde import deserialize, serialize
from airflow.serialization.definitions.dag import SerializedDAG
from airflow.serialization.serialized_objects import LazyDeserializedDAG
from airflow.triggers.base import TriggerEvent
from airflow.utils.db import initdb
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from sqlalchemy import delete, select

from tests.environments import AIRFLOW_3_4

BUNDLE = "dags-folder"


def at(moment):
    return datetime.fromisoformat(moment).replace(tzinfo=timezone.utc)


class Airflow:
    def __init__(self):
        gc.set_threshold(50_000)  # Airflow's many objects make frequent collections slow.
        initdb()
        sqlalchemy.event.listen(settings.engine, "checkout", lambda db, *_: db.execute("PRAGMA synchronous = OFF"))
        DagBundlesManager().sync_bundles_to_db()
        self._numbers = itertools.count()
        gc.freeze()

    def add_connection(self, conn_id, json):
        with create_session() as session:
            session.execute(delete(Connection).filter_by(conn_id=conn_id))
            session.add(Connection.from_json(json, conn_id))

    def start(self, dag, day="2026-01-01", *, events=(), **fields):
        """A new DAG run, of which no task has run. It replaces an earlier one with the same logical date."""
        logical_date = day and at(day)
        with create_session() as session:
            SerializedDAG.bulk_write_to_db(BUNDLE, None, [dag], session=session)
            SerializedDagModel.write_dag(LazyDeserializedDAG.from_dag(dag), BUNDLE, session=session)
            if dag.schedule or any(task.outlets for task in dag.tasks):
                SchedulerJobRunner._activate_referenced_assets(select(AssetModel).cte(), session=session)
            session.execute(delete(DagRun).filter_by(dag_id=dag.dag_id, logical_date=logical_date))
        with create_session() as session:
            stored = SerializedDagModel.get(dag.dag_id, session=session).dag
            after = logical_date and pendulum.instance(logical_date)
            defaults = {
                "run_id": f"manual__{day or next(self._numbers)}",
                "data_interval": after and stored.timetable.infer_manual_data_interval(run_after=after),
                "run_type": DagRunType.MANUAL,
            }
            run = stored.create_dagrun(
                logical_date=logical_date,
                run_after=at("2026-06-01"),
                start_date=at("2026-06-01"),
                state="running",
                triggered_by=DagRunTriggeredByType.TEST,
                session=session,
                **defaults | fields,
            )
            run.consumed_asset_events.extend(session.get(AssetEvent, event.id) for event in events)
            return Run(dag, stored, run)

    def run(self, dag, day="2026-01-01", **fields):
        return self.start(dag, day, **fields).finish()


class Run:
    """A mapped task's instances are named ``task[index]``."""

    def __init__(self, dag, stored, row):
        self.dag, self._stored, self._id, self._run_id = dag, stored, row.id, row.run_id
        self.errors = {}
        """The message of each task's last try, if that failed."""
        self.triggers = {}
        """The last trigger of each task that deferred."""

    def finish(self):
        deadline = time.monotonic() + 600
        while self.state in ("queued", "running"):
            assert time.monotonic() < deadline, f"The DAG run is stuck: {self.states}"
            if not self.step():
                time.sleep(0.02)
            for name, state in self.states.items():
                if state == "deferred":
                    self.resume(name, event=first_event(self.triggers[name]))
        return self

    def until(self, name, *states):
        """Run tasks, but no triggers, until one is in one of these states."""
        while self.states.get(name) not in states:
            assert self.state in ("queued", "running"), f"{name} never got there: {self.states} {self.errors}"
            self.step()
        return self

    def step(self):
        """Run one task that is ready. Says whether there was one."""
        with create_session() as session:
            run = self._row(session)
            run.state = "running"
            ready, _ = run.update_state(session=session)
            ready = session.scalars(self._of_run(TaskInstance).filter_by(state="scheduled")).all() or ready
            if not ready:
                return False
            ti = min(ready, key=_name)
            is_new_try = ti.state not in ("up_for_reschedule", "scheduled")
            ti.try_number += not ti.try_number if AIRFLOW_3_4 else is_new_try  # There later tries come numbered.
            if isinstance(self.dag.get_task(ti.task_id), EmptyOperator):  # The scheduler does not run these either.
                ti.state = "success"
                return True
            ti.state = "scheduled"
        handler = signal.getsignal(signal.SIGTERM)  # The task runner installs its own, and leaves it.
        result = _run_task(ti=ti, task=self.dag.get_task(ti.task_id))
        signal.signal(signal.SIGTERM, handler)
        self.errors.pop(_name(ti), None)
        if result.error:
            self.errors[_name(ti)] = str(result.error)
        if result.state == "deferred":
            self.triggers[_name(ti)] = import_string(result.msg.classpath)(**deserialize(result.msg.trigger_kwargs))
        return True

    def resume(self, name, *, event=None, error=None):
        """Do what the triggerer does with a trigger's event, or with its failure."""
        with create_session() as session:
            ti = self._instances(session)[name]
            ti.state, ti.trigger_id = "scheduled", None
            ti.next_kwargs = serialize({"event": event.payload} if event else {"error": error})
            ti.next_method = ti.next_method if event else "__fail__"
        return self

    def request(self, name):
        """The subject and the options of the human-in-the-loop request that a task has made, or None."""
        with create_session() as session:
            asked = session.get(HITLDetail, self._instances(session)[name].id)
            return asked and (asked.subject, asked.options)

    def answer(self, name, option, user="ana", **fields):
        """Do what the API server does with a person's response."""
        with create_session() as session:
            ti = self._instances(session)[name]
            asked = session.get(HITLDetail, ti.id)
            asked.chosen_options, asked.params_input = [option], fields
            asked.responded_by, asked.responded_at = {"id": "1", "name": user}, at("2026-06-02T09:30")
            handle_event_submit(TriggerEvent(asked.as_resume_event_payload()), task_instance=ti, session=session)
        return self

    def time_out(self, name):
        """Let the time pass for which a request waits, if it has a limit, and do what the scheduler then does."""
        with create_session() as session:
            ti = self._instances(session)[name]
            ti.trigger_timeout = ti.trigger_timeout and at("2020-01-01")
        SchedulerJobRunner(Job()).check_awaiting_input_timeouts()
        return self

    def clear(self, *names, downstream=True):
        tasks = {task.task_id for name in names for task in self.dag.tasks if f"{task.task_id}.".startswith(f"{name}.")}
        if downstream:
            tasks |= {later for name in tasks for later in self.dag.get_task(name).get_flat_relative_ids()}
        with create_session() as session:
            clear_task_instances([ti for ti in self._instances(session).values() if ti.task_id in tasks], session)
        return self

    def mark(self, name, state):
        with create_session() as session:
            self._instances(session)[name].state = state
        return self

    def kill_worker(self, name):
        """Do what the scheduler does when the worker of a task that waits is gone."""
        with create_session() as session:
            ti = self._instances(session)[name]
            ti.task, ti.state, ti.trigger_id = self._stored.get_task(ti.task_id), "running", None
            ti.handle_failure("The worker was killed.", session=session)
        return self

    @property
    def state(self):
        with create_session() as session:
            return session.scalar(select(DagRun.state).filter_by(id=self._id))

    @property
    def states(self):
        with create_session() as session:
            rows = session.execute(self._of_run(TaskInstance.task_id, TaskInstance.map_index, TaskInstance.state))
            return {_name(row): row.state for row in rows}

    @property
    def map_labels(self):
        """What the UI shows in place of the mapped instances' numbers."""
        with create_session() as session:
            return [ti.rendered_map_index for ti in self._instances(session).values() if ti.map_index >= 0]

    def tries(self, name):
        with create_session() as session:
            return self._instances(session)[name].try_number

    def xcoms(self):
        with create_session() as session:
            rows = session.scalars(select(XComModel).filter_by(dag_run_id=self._id, dag_id=self.dag.dag_id))
            return {(_name(row), row.key): row.value for row in rows}

    def xcom(self, name, key="return_value"):
        return self.xcoms().get((name, key))

    def link(self, name, label):
        with create_session() as session:
            ti = self._instances(session)[name]
        return self._stored.get_task(ti.task_id).get_extra_links(ti, label)

    @property
    def asset_events(self):
        with create_session() as session:
            source = {"source_dag_id": self.dag.dag_id, "source_run_id": self._row(session).run_id}
            return session.scalars(select(AssetEvent).filter_by(**source)).all()

    def _of_run(self, *columns):
        return select(*columns).filter_by(dag_id=self.dag.dag_id, run_id=self._run_id)

    def _row(self, session):
        run = session.get(DagRun, self._id)
        run.dag = self._stored
        return run

    def _instances(self, session):
        return {_name(ti): ti for ti in self._row(session).get_task_instances(session=session)}


def first_event(trigger):
    return asyncio.run(anext(trigger.run()))


def _name(ti):
    return ti.task_id if ti.map_index < 0 else f"{ti.task_id}[{ti.map_index}]"
