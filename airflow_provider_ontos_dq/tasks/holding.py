"""Lets the run task, the sensor, the collector and the publishers hold a load where no `DqGateOperator` does.

They read the DAG's graph to find the user's tasks that would otherwise run on a failed verdict.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from ..compat import AirflowFailException, get_current_context
from ..errors import OntosDqError
from ..model.decision import FailOn, GateSettings
from ..model.verdicts import Verdict
from ..wording import listed
from .base import Role, SettingsOperator, no_retry_on_bad_input
from .deciding import Decider, log_decision, releases_in, what_to_do
from .upstream import LoadedRun, why_closed
from .xcom import RunXCom

if TYPE_CHECKING:
    from ..compat import Context

log = logging.getLogger(__name__)


class HoldingOperator(SettingsOperator):
    """Base class of the tasks that take ``fail_on`` and are no gate. `DqxRunOperator` documents it."""

    _role = "holder"
    _released_runs = 0
    """How many bad runs this task has let through, because a person released them."""

    def __init__(self, *, fail_on: Literal["error", "warn", "never"] | None = None, **kwargs: Any) -> None:
        # One in default_args is meant for the gate, if there is one. It says how strict a task is, not that it gates.
        self._default_fail_on = kwargs.get("default_args", {}).get("fail_on")
        super().__init__(**kwargs)
        self.fail_on = fail_on

    @property
    def _in_graph(self) -> Any:
        """This task as its DAG defines it, before it was rendered or unmapped."""
        return self.dag.get_task(self.task_id)

    @property
    def _is_told_to_gate(self) -> bool:
        return self.fail_on not in (None, FailOn.NEVER, self._default_fail_on)

    def _ungated_followers(self) -> list[str]:
        return ungated_followers(self._in_graph)

    def _is_gate(self) -> bool:
        return self._is_told_to_gate or bool(self._ungated_followers())

    def _stores_decision(self) -> bool:
        return self._is_gate()

    def _are_good(self, verdicts: Sequence[Verdict]) -> bool:
        """Return True if there are verdicts, and a gate as strict as this task would fire its outlets for each."""
        fail_on = FailOn(self.fail_on or FailOn.ERROR)
        bad = [verdict for verdict in verdicts if not (verdict.good and fail_on.allows(verdict))]
        return bool(verdicts) and len(bad) <= self._released_runs

    def _why_closed(self, xcom: RunXCom) -> str:
        """Return why this task must fail on a finished run, or an empty string. As a gate, it stores its decision."""
        context, fail_on = get_current_context(), FailOn(self.fail_on or FailOn.ERROR)
        if xcom.verdict == Verdict.BROKEN:
            hold_for_later_gates(self, xcom, context)
        if not self._stores_decision():
            return ""
        with no_retry_on_bad_input():
            outcome = LoadedRun.load(xcom)
            decision = Decider.of(self, outcome, GateSettings(fail_on), context).record()
        log_decision(outcome, decision)
        if decision.is_open or not self._is_gate():
            self._released_runs += bool(releases_in(decision))
            return ""
        message = why_closed(outcome, outcome.report, fail_on) + what_to_do(outcome, decision, self.task_id)
        if self._is_told_to_gate or xcom.verdict == Verdict.BROKEN:
            return message
        return (
            f"{message}\nThis task is the gate, as no DqGateOperator for this run comes before "
            f"{listed(self._ungated_followers(), 5)}. "
            'If the DAG only monitors, give this task fail_on="never". '
            "A gate does not count for a task whose trigger rule starts it while the gate is closed."
        )

    def _gated(self, context: Context, result: dict[str, Any]) -> dict[str, Any]:
        """Return the result of a task that waited for a job. If it must hold the load, push the result and fail."""
        xcom = RunXCom.read(result, "run")
        if message := self._why_closed(xcom):
            replace(xcom, closed=True).push(context)
            if xcom.verdict != Verdict.BROKEN:
                hold_for_later_gates(self, xcom, context)
            raise AirflowFailException(message)
        self._keep_outlets_if(self._are_good([Verdict(xcom.verdict)]))
        return result


def hold_for_later_gates(task: Any, xcom: RunXCom, context: Context) -> None:
    """Store the decisions of the gates after a task that would close on a run, as they may never start.

    Their slices are then on the list of held ones, and come back with ``recheck``. It never raises.
    """
    task = task.dag.get_task(task.task_id)
    later = task.get_flat_relative_ids(upstream=False)
    gates = [each for each in own_gates(task) if each.task_id in later and not is_mapped(each)]
    try:
        outcome = LoadedRun.load(xcom) if gates else None
        for decider in (gate._decider(outcome, context) for gate in gates):
            if not decider.preview().is_open:
                decider.record()
    except (OntosDqError, OSError) as error:
        log.warning("The slices of run %s cannot be put on the list of held ones. %s", xcom.run, error)


def own_gates(task: Any) -> list[Any]:
    """Return the gates of a task's run that store decisions of their own."""
    return [each for each in of_same_run(task, "gate") if is_mapped(each) or each._decides_alone]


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
    """Return the user's tasks that only ``task`` can hold back, as no gate of its run does.

    They follow it directly, or through tasks that do not go by this run's verdict, such as the gate of another run.
    A teardown task loads nothing. ``leaves_to_later`` also leaves out a direct follower that a publisher holds.
    """
    if not (followers := list(_followers(task))):
        return []
    gated = _held_by(of_same_run(task, "gate"))
    later = task.get_flat_relative_ids(upstream=False)
    held = _held_by([each for each in of_same_run(task, "holder") if each.task_id in later])
    return sorted(set(followers) - gated - (held if leaves_to_later else held - task.downstream_task_ids))


def ends_in_users_task(task: Any) -> bool:
    """Return True if a task's failure reaches one of the user's last tasks, and so fails the DAG run."""
    later = (each for each in task.get_flat_relatives(upstream=False) if not each.is_teardown)
    return any(role_of(each) == "user" and all(last.is_teardown for last in each.downstream_list) for each in later)


def _held_by(tasks: list[Any]) -> set[str]:
    """Return the ids of the tasks downstream of some gates or holders, less those that start when these are closed."""
    found: set[str] = set()
    for task in tasks:
        arguments = task.partial_kwargs if is_mapped(task) else vars(task)
        skips = arguments.get("on_bad_data") == "skip" and arguments.get("fail_on") != "never"
        held, waiting = {task.task_id}, list(task.downstream_list)
        while waiting:
            each = waiting.pop()
            if each.task_id not in held and not _starts_anyway(each, held, skips):
                held.add(each.task_id)
                waiting.extend(each.downstream_list)
        found |= held - {task.task_id}
    return found


def _starts_anyway(task: Any, held: set[str], are_skipped: bool) -> bool:
    """Return True if a task's trigger rule waits for success, yet starts it when the tasks in ``held`` have none.

    A rule such as ``all_done`` does not count: it asks for a task that runs whatever happened.
    """
    has_other_upstream = not task.upstream_task_ids <= held
    if task.trigger_rule == "none_failed":
        return are_skipped
    if task.trigger_rule == "none_failed_min_one_success":
        return are_skipped and has_other_upstream
    return task.trigger_rule == "one_success" and has_other_upstream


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
