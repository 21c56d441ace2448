"""Asks a person whether a closed gate may open, through Airflow's human-in-the-loop request."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..compat import AIRFLOW_V_3_1_PLUS, BaseOperator, Param
from .settings import run_tab_url

if TYPE_CHECKING:
    from ..compat import Context

RELEASE, KEEP_CLOSED = "Release", "Keep closed"


@dataclass(frozen=True)
class Approval:
    """Who chose to release, and why."""

    by: str
    reason: str


def require_requests() -> None:
    """Raise `ValueError` on an Airflow that cannot ask a person."""
    if not AIRFLOW_V_3_1_PLUS:
        raise ValueError(
            'on_bad_data="ask" needs Airflow 3.1 or later. Give "fail" or "skip", and let a held load through with '
            "ontos-dq release."
        )


def ask(gate: BaseOperator, context: Context) -> None:
    """Make the request and suspend the gate, for at most its ``execution_timeout``. It resumes in ``execute_complete``.

    The request names no finding: Airflow keeps its first text when the task is cleared and asks about another report.
    """
    from airflow.providers.standard.operators.hitl import HITLOperator

    ti = context["ti"]
    request = HITLOperator(
        task_id="request",
        subject=f"The data quality gate {gate.task_id} is closed. Release what it holds back?",
        body=f"The findings are in this task's log and in [the report]({run_tab_url(ti.dag_id, ti.run_id)}). "
        "A release lets this report's data through once, and is recorded with your name and your reason.",
        options=[KEEP_CLOSED, RELEASE],
        params={"reason": Param("", type="string", title="Reason", description="A release needs one.")},
    )
    # Older releases of the standard provider read the first, and newer ones the second.
    vars(request).update(execution_timeout=gate.execution_timeout, response_timeout=gate.execution_timeout)
    inspect.unwrap(HITLOperator.execute)(request, context)  # The wrapper objects to one operator calling another.


def approval_in(event: Mapping[str, Any]) -> Approval | str:
    """Return the approval that an answer gives, or else a sentence that says why it is none."""
    if "error" in event or not (user := event.get("responded_by_user")):
        return "Nobody answered the request."
    name = user["name"] or user["id"]
    if list(event["chosen_options"]) != [RELEASE]:
        return f"{name} chose to keep the gate closed."
    if not (reason := str((event.get("params_input") or {}).get("reason") or "").strip()):
        return f"{name} gave no reason, and a release needs one. Clear this task to be asked again."
    return Approval(name, reason)
