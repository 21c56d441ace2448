"""Loads an upstream task's report for the tasks that act on it, and refuses an XCom from before a clear."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ..compat import AirflowSkipException
from ..errors import InputError, NotStored
from ..history.entry import TaskRef
from ..model.schedule import is_scheduled_run
from ..model.verdicts import Verdict
from ..workflow.gate import FailOn, reasons
from .base import SettingsOperator
from .settings import report_link
from .xcom import RunXCom, pushed_by, state_of, this_task

if TYPE_CHECKING:
    from ..compat import Context, XComArg
    from ..model.plan import Plan
    from ..model.report import Report
    from ..store.base import Store


@dataclass(frozen=True)
class LoadedRun:
    """A finished run, read from the store. `PublishOperator.publish` receives one.

    A broken run may have read no data, so expect ``rows`` and ``violations`` to be None. Sample rows in the report are
    real data: leave them out of anything that is widely visible.

    :param store: The open store that holds the run's files.
    :param plan: What was to be checked: the ``contracts``, and the ``tables`` with their ``checks``.
    :param report: What was found: the ``verdict``, the ``score``, the constraints left ``unchecked``, and ``results``,
        with one `TableResult` for each table and partition. ``report.run`` identifies the run.
    :param xcom: The upstream task's XCom value. Its ``report`` and ``page`` say where the JSON and the HTML are.
    """

    store: Store
    plan: Plan
    report: Report
    xcom: RunXCom

    @property
    def links(self) -> Mapping[str, str]:
        """Return the URLs of the run by label, such as its Databricks run and its report. The run comes first."""
        return {**self.xcom.links, **report_link(self.xcom)}

    @classmethod
    def load(cls, xcom: RunXCom) -> LoadedRun:
        """Read the plan and the report that an XCom value names, and refuse a report that does not match it."""
        if xcom.run is None:
            raise InputError(
                f"{xcom.origin.task_id} has no report, as it did not wait for a job to end. "
                "Pass the output of a DqxRunSensor, or of a DqxRunOperator with wait=True."
            )
        store = xcom.open_store()
        try:
            plan, report = store.load_plan(xcom.plan), store.load_report(xcom.run)
            if (report.plan, report.verdict.value, report.score) != (plan.id, xcom.verdict, xcom.score):
                raise InputError(f"{xcom.report} was changed after the job wrote it.")
        except (InputError, NotStored) as error:
            raise InputError(f"{error} {how_to_check_again(xcom.started_by)}") from error
        return cls(store, plan, report, xcom)


def how_to_check_again(task_id: str | None) -> str:
    return f"To check the data again, clear {task_id} with its downstream tasks."


def why_closed(outcome: LoadedRun, report: Report, fail_on: FailOn) -> str:
    """Return the message of a task that holds a load: the reasons, the report, and how to check again."""
    page = f"Its page is {outcome.xcom.page}\n" if outcome.xcom.page else ""
    return (
        f"The gate is closed: the verdict is {report.verdict}.\n{reasons(report, fail_on)}\n"
        f"The report is {outcome.xcom.report}\n{page}{how_to_check_again(outcome.xcom.started_by)} "
        "After a change to a shape or a contract, clear the compile task too."
    )


def collected_with(xcom: RunXCom, context: Context) -> list[Verdict]:
    """Return the verdicts of all the runs that were collected together with a run, or none if a task started it."""
    collected: Any = pushed_by(xcom.origin, context) if is_scheduled_run(xcom.run or "") else ()
    return [Verdict(each["verdict"]) for each in collected]


class ReportOperator(SettingsOperator):
    """Base class of the tasks that act on a report.

    :param run: The output of the task that waited for the job: a `DqxRunOperator` or a `DqxRunSensor`. (templated)
    :param plan: The output of the `ShaclCompileOperator`, if there is one. (templated)
    """

    template_fields: Sequence[str] = ("run", "plan")

    def __init__(self, *, run: XComArg, plan: XComArg | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.run = run
        self.plan = plan
        # Rendering replaces the arguments with their values, which are None for a task that has pushed nothing.
        self._upstream_task_ids = {name: _task_id_of(getattr(self, name)) for name in ("run", "plan")}
        self._run_task_of_sensor = _task_id_of(getattr(getattr(run, "operator", None), "run", None))

    def _load_successful_run(self, context: Context) -> LoadedRun:
        """Return the upstream run, if its task succeeded and ran the plan that was compiled last.

        The tasks' states are checked here, because a trigger rule can start this task after a failure.
        """
        self._convert_arguments()
        compiled = None
        if self.plan is not None or self._upstream_task_ids["plan"]:
            compiled = self._read_successful_xcom(context, "plan")
        xcom = self._read_successful_xcom(context, "run")
        if compiled and compiled.compiled != xcom.compiled:
            raise InputError(f"The plan was compiled again after the job ran. {how_to_check_again(xcom.started_by)}")
        return LoadedRun.load(xcom)

    def _read_successful_xcom(self, context: Context, argument: str) -> RunXCom:
        """Return the XCom value in the argument ``run`` or ``plan``, if the task that pushed it succeeded."""
        value, task_id = getattr(self, argument), self._upstream_task_ids[argument]
        if value is None and task_id:
            _require_success(context, replace(this_task(context), task_id=task_id), task_id)
        xcom = RunXCom.read(value, argument)
        if xcom.closed and state_of(xcom.origin, context) == "failed":
            raise InputError(f"{xcom.origin.task_id} holds the load, as the verdict is {xcom.verdict}. See its log.")
        _require_success(context, xcom.origin, xcom.started_by or xcom.origin.task_id)
        return xcom


def _task_id_of(output: object) -> str | None:
    return getattr(getattr(output, "operator", None), "task_id", None)


def _require_success(context: Context, origin: TaskRef, to_clear: str) -> None:
    """Skip this task if ``origin`` was skipped, and fail it if ``origin`` did not succeed."""
    state = state_of(origin, context)
    if state == "skipped":
        raise AirflowSkipException(f"{origin.task_id} was skipped, so nothing was checked.")
    if state != "success":
        advice = how_to_check_again("the task that failed before it" if state == "upstream_failed" else to_clear)
        raise InputError(f"Nothing was checked: {origin.task_id} is {state or 'not done'} in this DAG run. {advice}")
