"""Asks Airflow about task instances: which one is running, and the state and XCom of another."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..history.entry import TaskRef

if TYPE_CHECKING:
    from ..compat import Context

RETURN_VALUE = "return_value"


def this_task(context: Context) -> TaskRef:
    ti = context["ti"]
    return TaskRef(ti.dag_id, ti.run_id, ti.task_id, -1 if ti.map_index is None else ti.map_index)


def is_last_try(context: Context) -> bool:
    return bool(context["ti"].try_number > (context["ti"].max_tries or 0))


def pushed_by(task: TaskRef, context: Context) -> object:
    """Return what a task has returned or pushed in this DAG run, which may be from before it was cleared."""
    return context["ti"].xcom_pull(task_ids=task.task_id, key=RETURN_VALUE, map_indexes=task.map_index)


def state_of(task: TaskRef, context: Context) -> str | None:
    """Return a task's current state, or None if it is in another DAG run. A clear resets this, but not its XCom."""
    here = this_task(context)
    if (task.dag_id, task.run_id) != (here.dag_id, here.run_id):
        return None
    ti: Any = context["ti"]
    if hasattr(ti, "get_task_states"):
        return state_through(ti, task)
    dag_run: Any = context["dag_run"]  # Airflow 2
    found = dag_run.get_task_instance(task.task_id, map_index=task.map_index)
    return _state_name(found and found.state)


def states_of_all(task_id: str, context: Context) -> set[str | None]:
    """Return the states of every instance of a mapped task in this DAG run."""
    ti: Any = context["ti"]
    if hasattr(ti, "get_task_states"):
        runs = ti.get_task_states(ti.dag_id, task_ids=[task_id], run_ids=[ti.run_id])
        return set(map(_state_name, runs.get(ti.run_id, {}).values()))
    dag_run: Any = context["dag_run"]  # Airflow 2
    return {_state_name(each.state) for each in dag_run.get_task_instances() if each.task_id == task_id}


def state_through(runtime: Any, task: TaskRef) -> str | None:
    """Return a task's current state, asked through Airflow 3's ``RuntimeTaskInstance`` or an instance of it."""
    runs = runtime.get_task_states(task.dag_id, task.map_index, task_ids=[task.task_id], run_ids=[task.run_id])
    return _state_name(next(iter(runs.get(task.run_id, {}).values()), None))


def _state_name(state: object) -> str | None:
    return str(getattr(state, "value", state)) if state else None
