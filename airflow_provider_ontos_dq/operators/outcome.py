"""The report of an upstream task, for the tasks that act on it. An XCom from before a clear is not taken for one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowSkipException, BaseOperator

from ..errors import InputError, NotStored
from .links import report_link
from .receipt import Origin, Receipt

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context, XComArg

    from ..runner.plan import Plan
    from ..runner.report import Report
    from ..store.base import Store


@dataclass(frozen=True)
class Outcome:
    store: Store
    plan: Plan
    report: Report
    receipt: Receipt

    @property
    def links(self) -> Mapping[str, str]:
        """Label to URL. The first is the run."""
        return {**self.receipt.links, **report_link(self.receipt)}

    @classmethod
    def load(cls, receipt: Receipt) -> Outcome:
        if receipt.run is None:
            raise InputError(
                f"{receipt.origin.task_id} has no report, as it did not wait for a job to end. "
                "Pass the output of a DqxRunSensor, or of a DqxRunOperator with wait=True."
            )
        store = receipt.open_store()
        try:
            plan, report = store.load_plan(receipt.plan), store.load_report(receipt.run)
            if (report.plan, report.verdict.value, report.score) != (plan.id, receipt.verdict, receipt.score):
                raise InputError(f"{receipt.report} was changed after the job wrote it.")
        except (InputError, NotStored) as error:
            raise InputError(f"{error} {how_to_check_again(receipt.started_by)}") from error
        return cls(store, plan, report, receipt)


def how_to_check_again(task_id: str | None) -> str:
    return f"To check the data again, clear {task_id} with its downstream tasks."


class ReportOperator(BaseOperator):
    """A task that acts on a report.

    :param run: The output of the task that waited for the job: a `DqxRunOperator` or a `DqxRunSensor`.
    :param plan: The output of the `ShaclCompileOperator`, if there is one.
    """

    template_fields: Sequence[str] = ("run", "plan")

    def __init__(self, *, run: XComArg, plan: XComArg | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.run = run
        self.plan = plan
        # Rendering replaces the arguments with their values, which are None for a task that has pushed nothing.
        self._producers = {name: _task_id_of(getattr(self, name)) for name in ("run", "plan")}
        self._behind_sensor = _task_id_of(getattr(getattr(run, "operator", None), "run", None))

    def _checked_outcome(self, context: Context) -> Outcome:
        """The outcome of a task that succeeded, on the plan that was compiled last. The trigger rule is not trusted."""
        compiled = self._successful(context, "plan") if self.plan is not None or self._producers["plan"] else None
        receipt = self._successful(context, "run")
        if compiled and compiled.compiled != receipt.compiled:
            raise InputError(f"The plan was compiled again after the job ran. {how_to_check_again(receipt.started_by)}")
        return Outcome.load(receipt)

    def _successful(self, context: Context, argument: str) -> Receipt:
        value, producer = getattr(self, argument), self._producers[argument]
        if value is None and producer:
            _require_success(context, replace(Origin.of(context), task_id=producer), producer)
        receipt = Receipt.read(value, argument)
        _require_success(context, receipt.origin, receipt.started_by or receipt.origin.task_id)
        return receipt


def _task_id_of(output: object) -> str | None:
    return getattr(getattr(output, "operator", None), "task_id", None)


def _require_success(context: Context, origin: Origin, to_clear: str) -> None:
    state = origin.state(context)
    if state == "skipped":
        raise AirflowSkipException(f"{origin.task_id} was skipped, so nothing was checked.")
    if state != "success":
        advice = how_to_check_again("the task that failed before it" if state == "upstream_failed" else to_clear)
        raise InputError(f"Nothing was checked: {origin.task_id} is {state or 'not done'} in this DAG run. {advice}")
