"""Reads a DAG's graph, to find the user's tasks that would run on a failed verdict."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .base import Role, SettingsOperator


def role_of(task: Any) -> Role:
    cls = task.operator_class if is_mapped(task) else type(task)
    return cls._role if issubclass(cls, SettingsOperator) else "user"


def is_mapped(task: Any) -> bool:
    return hasattr(task, "partial_kwargs")


def run_of(task: Any) -> str:
    """Return the id of the task that started or collected the run which one of the provider's tasks is about."""
    if "run" not in task.template_fields:
        return str(task.task_id)
    if is_mapped(task):
        expanded = task.expand_input.value
        run = task.partial_kwargs.get("run", expanded.get("run") if isinstance(expanded, dict) else expanded)
    else:
        run = task.run
    sources = [source for source, _ in run.iter_references()] if hasattr(run, "iter_references") else []
    if len(sources) != 1:
        return str(task.task_id)
    return sources[0].task_id if role_of(sources[0]) == "user" else run_of(sources[0])


def of_same_run(task: Any, role: Role) -> list[Any]:
    """Return the DAG's tasks of a role that are about the same run as ``task``."""
    run = run_of(task)
    return [each for each in task.dag.tasks if role_of(each) == role and run_of(each) == run]


def ungated_followers(task: Any, *, leaves_to_later: bool = False) -> list[str]:
    """Return the user's tasks that only ``task`` can hold back, as no gate of its run comes before them.

    They follow it directly, or through tasks that do not go by this run's verdict, such as the gate of another run.
    A teardown task loads nothing. ``leaves_to_later`` also leaves out a direct follower that a publisher holds.
    """
    if not (followers := list(_followers(task))):
        return []
    gated = _downstream_of(of_same_run(task, "gate"))
    later = task.get_flat_relative_ids(upstream=False)
    held = _downstream_of([each for each in of_same_run(task, "holder") if each.task_id in later])
    return sorted(set(followers) - gated - (held if leaves_to_later else held - task.downstream_task_ids))


def ends_in_users_task(task: Any) -> bool:
    """Return True if a task's failure reaches one of the user's last tasks, and so fails the DAG run."""
    later = (each for each in task.get_flat_relatives(upstream=False) if not each.is_teardown)
    return any(role_of(each) == "user" and all(last.is_teardown for last in each.downstream_list) for each in later)


def _downstream_of(tasks: list[Any]) -> set[str]:
    return {name for task in tasks for name in task.get_flat_relative_ids(upstream=False)}


def _followers(task: Any) -> Iterator[str]:
    run, waiting, seen = run_of(task), list(task.downstream_list), set[str]()
    while waiting:
        each = waiting.pop()
        if each.task_id in seen:
            continue
        seen.add(each.task_id)
        role = role_of(each)
        if role == "user" and not each.is_teardown:
            yield each.task_id
        elif role in ("user", "other") or run_of(each) != run:
            waiting.extend(each.downstream_list)
