"""The operator that tells people about a verdict, through Airflow's notifiers."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..compat import AirflowException, AirflowSkipException, BaseNotifier, get_current_context
from ..decisions.ledger import Ledger
from ..errors import OntosDqError
from ..history.loads import HELD_BACK
from ..model.decision import Decision, FailOn
from ..model.verdicts import Verdict
from ..tasks.upstream import LoadedRun
from ..tasks.xcom import state_of, this_task
from ..workflow.alerts import ON_CHANGE, Alert, alert_for, is_due, with_decisions
from .gate import DqGateOperator
from .publish import PublishOperator

if TYPE_CHECKING:
    from ..compat import Context

Notifier = Callable[["Context"], object]
"""One of Airflow's notifiers, or any function that takes a task's context."""


class DqNotifyOperator(PublishOperator):
    """Call notifiers with a run's result, which their templates get as ``dq``. Put it after the gate.

    It is a teardown task: it runs after a failure too, and its own failure does not fail the DAG run.

    :param run: The output of the task that waited for the job. (templated)
    :param plan: The output of the compile task, so that its failure is told too. (templated)
    :param fail_on: ``error``, ``warn`` or ``never``, as for `DqxRunOperator`.
    :param notify: Airflow notifiers, such as ``SlackNotifier(text="{{ dq.summary }}")``.
    :param notify_on: The verdicts to tell, or ``change`` to tell whenever a table's verdict differs from its last.
    """

    def __init__(
        self,
        *,
        notify: Notifier | Sequence[Notifier],
        notify_on: str | Sequence[str] = ("warned", "failed", "broken"),
        **kwargs: Any,
    ) -> None:
        notifiers = list(notify) if isinstance(notify, Sequence) else [notify]
        if not notifiers or not all(callable(each) and not isinstance(each, type) for each in notifiers):
            raise ValueError("notify takes notifiers, such as [SlackNotifier(text='{{ dq.summary }}')].")
        wanted = [notify_on] if isinstance(notify_on, str) else list(notify_on)
        if wanted != [ON_CHANGE] and not (wanted and all(each in list(Verdict) for each in wanted)):
            raise ValueError(f"notify_on is {notify_on!r}. Give {ON_CHANGE!r}, or some of {', '.join(Verdict)}.")
        super().__init__(**kwargs)
        self.notify = notifiers
        self.notify_on = ON_CHANGE if wanted == [ON_CHANGE] else wanted
        self.as_teardown()

    def _deliver(self, context: Context, unsuccessful: Mapping[str, str]) -> None:
        try:
            outcome = self._load_latest_run(context)
        except AirflowSkipException:
            if not (failed := self._failed(context, self._upstream_task_ids.values())):
                raise
            self._tell_break(context, self._without_report(context, f"The task {failed} failed. See its log."))
        except (OntosDqError, OSError) as error:
            self._tell_break(context, self._without_report(context, f"The report cannot be read. {error}"))
        else:
            self._xcom = outcome.xcom
            self.publish(outcome)

    def publish(self, outcome: LoadedRun) -> None:
        """Send the run's alert, if one is due."""
        context, previous = get_current_context(), self._previous_verdicts(outcome)
        link = outcome.links.get("Report") or outcome.xcom.report or ""
        alert = alert_for(self._name, outcome.plan, outcome.report, previous or {}, link, outcome.xcom.rechecked)
        if previous is None:
            alert = replace(alert, changes={})
        decisions, verdict = self._decisions(outcome), Verdict(alert.verdict)
        is_open = {each.gate.task_id: each.is_open for each in decisions}
        alert = self._as_the_gates_ended(context, with_decisions(alert, decisions), decisions)
        should_open = [e.task_id for e in self._gates if is_open.get(e.task_id, FailOn(e.fail_on).allows(verdict))]
        if stuck := self._failed(context, should_open, "upstream_failed"):
            problem = f"The load is held although the verdict allows it: {stuck}, or a task before it, failed."
            alert = replace(alert, problems=(problem, *alert.problems))
        if is_due(alert, self.notify_on) or (previous is None and self.notify_on == ON_CHANGE):
            self._send(context, alert)
        elif stuck:
            self._tell_break(context, alert)
        else:
            self.log.info("No alert is due: the verdict is %s, and notify_on is %s.", verdict, self.notify_on)

    @property
    def _gates(self) -> list[DqGateOperator]:
        return [task for task in self.upstream_list if isinstance(task, DqGateOperator)]

    def _decisions(self, outcome: LoadedRun) -> list[Decision]:
        """Return what the tasks before this one have decided on the run."""
        earlier = {(self.dag_id, task_id) for task_id in self._in_graph.get_flat_relative_ids(upstream=True)}
        try:
            decisions = Ledger(outcome.store).decisions(outcome.report.run)
        except (OntosDqError, OSError) as error:
            self.log.warning("The gate's decision cannot be read. %s", error)
            return []
        return [each for each in decisions if (each.gate.dag_id, each.gate.task_id) in earlier]

    def _as_the_gates_ended(self, context: Context, alert: Alert, decisions: Sequence[Decision]) -> Alert:
        """Return the alert, corrected for a gate that did not get to decide, or whose state a person has set."""
        here = this_task(context)
        states = {gate.task_id: state_of(replace(here, task_id=gate.task_id), context) for gate in self._gates}
        if any(not each.is_open and states.get(each.gate.task_id) == "success" for each in decisions):
            return replace(alert, load="the load may run, as its gate was marked successful", held=())
        if states and set(states.values()) <= {"failed", "upstream_failed"}:
            return replace(alert, load=HELD_BACK, offered=(), releases=())
        return alert

    def _tell_break(self, context: Context, alert: Alert) -> None:
        """Send an alert for a failure that the history does not hold, and that is therefore always a change."""
        if self.notify_on == ON_CHANGE or Verdict.BROKEN in self.notify_on:
            self._send(context, alert)

    @property
    def _name(self) -> str:
        group = self.task_group and self.task_group.group_id
        return f"{self.dag_id}, {group}" if group else self.dag_id

    def _without_report(self, context: Context, problem: str) -> Alert:
        ti: Any = context["ti"]
        alert = Alert(name=self._name, verdict=Verdict.BROKEN.value, problems=(problem,), link=ti.log_url or "")
        return self._as_the_gates_ended(context, alert, ())

    def _failed(self, context: Context, task_ids: Iterable[str | None], *also: str) -> str | None:
        """Return the first of the tasks that failed, or is in one of the further states."""
        tasks = (replace(this_task(context), task_id=task_id) for task_id in task_ids if task_id)
        return next((task.task_id for task in tasks if state_of(task, context) in ("failed", *also)), None)

    def _previous_verdicts(self, outcome: LoadedRun) -> Mapping[str, Verdict] | None:
        """Return the tables' earlier verdicts, or None if the history cannot be read."""
        from ..history.index import History

        try:
            return History(outcome.store).previous_verdicts(outcome.xcom.origin.dag_id, outcome.report.run)
        except (OntosDqError, OSError) as error:
            self.log.warning("The previous verdict is not known, so this one counts as a change. %s", error)
            return None

    def _send(self, context: Context, alert: Alert) -> None:
        """Call every notifier, and fail afterwards if one did."""
        failed = []
        for notifier in self.notify:
            try:
                self._call(notifier, context, alert)
            except Exception:
                self.log.exception("%s could not send the alert.", type(notifier).__name__)
                failed.append(type(notifier).__name__)
        if failed:
            raise AirflowException(f"The alert was not sent by {', '.join(failed)}. The verdict stands. See the log.")

    def _call(self, notifier: Notifier, context: Context, alert: Alert) -> None:
        own_context: Any = copy.copy(context)
        own_context["dq"] = alert
        own = copy.copy(notifier)  # A notifier renders its templates in place, and adds to the context.
        errors: list[Exception] = []
        if isinstance(own, BaseNotifier):  # Airflow 2.11 and 3.0 only log the error of its ``notify``.
            vars(own)["notify"] = partial(_noting_errors, own.notify, errors)
        own(own_context)
        if errors:
            raise errors[0]


def _noting_errors(notify: Notifier, errors: list[Exception], context: Context) -> None:
    try:
        notify(context)
    except Exception as error:
        errors.append(error)
