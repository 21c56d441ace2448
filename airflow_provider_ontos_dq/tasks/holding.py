"""Lets the run task, the sensor, the collector and the publishers hold a load where no `DqGateOperator` does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from ..compat import AirflowFailException
from ..model.verdicts import Verdict
from ..model.wording import listed
from ..workflow.gate import FailOn
from .base import SettingsOperator, no_retry_on_bad_input
from .graph import ungated_followers
from .upstream import LoadedRun, why_closed
from .xcom import RunXCom

if TYPE_CHECKING:
    from ..compat import Context


class HoldingOperator(SettingsOperator):
    """Base class of the tasks that take ``fail_on`` and are no gate. `DqxRunOperator` documents it."""

    _role = "holder"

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

    def _are_good(self, verdicts: Sequence[Verdict]) -> bool:
        """Return True if there are verdicts, and a gate as strict as this task would fire its outlets for each."""
        fail_on = FailOn(self.fail_on or FailOn.ERROR)
        return bool(verdicts) and all(verdict.good and fail_on.allows(verdict) for verdict in verdicts)

    def _why_closed(self, xcom: RunXCom) -> str:
        """Return why this task must fail on a finished run, or an empty string if it need not."""
        fail_on = FailOn(self.fail_on or FailOn.ERROR)
        if fail_on.allows(Verdict(xcom.verdict)):
            return ""
        followers = self._ungated_followers()
        if not (followers or self._is_told_to_gate):
            return ""
        with no_retry_on_bad_input():
            outcome = LoadedRun.load(xcom)
        message = why_closed(outcome, outcome.report, fail_on)
        if self._is_told_to_gate or xcom.verdict == Verdict.BROKEN:
            return message
        return (
            f"{message}\nThis task is the gate, as no DqGateOperator for this run comes before {listed(followers, 5)}. "
            'If the DAG only monitors, give this task fail_on="never".'
        )

    def _gated(self, context: Context, result: dict[str, Any]) -> dict[str, Any]:
        """Return the result of a task that waited for a job. If it must hold the load, push the result and fail."""
        xcom = RunXCom.read(result, "run")
        if message := self._why_closed(xcom):
            replace(xcom, closed=True).push(context)
            raise AirflowFailException(message)
        self._keep_outlets_if(self._are_good([Verdict(xcom.verdict)]))
        return result
