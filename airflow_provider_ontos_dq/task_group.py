"""The front door: compile, run, publish and gate, as one task group."""

from __future__ import annotations

import difflib
import inspect
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import TaskGroup, XComArg

from .engines import Engine
from .operators import (
    DataHubPublishOperator,
    DqGateOperator,
    DqxRunOperator,
    OntosPublishOperator,
    ShaclCompileOperator,
)
from .operators.base import PartitionedOperator

if TYPE_CHECKING:
    from .operators.publish import PublishOperator
    from .publishing.datahub.options import DataHubOptions


class DataQualityTaskGroup(TaskGroup):
    """The tasks ``compile``, ``run``, ``publish`` and ``gate``. Put it between an ingest and its loads.

    Besides the arguments below, it takes those of `ShaclCompileOperator` (``contracts``, ``shape_files``, ...), of
    `DqxRunOperator` (``partitioned``, ``deferrable``, ...), of `DqGateOperator` (``fail_on``, ...) and of
    ``TaskGroup`` (``default_args``, ...), and hands each to its owner.

    :param engine: ``Databricks(...)`` or ``Local(...)``.
    :param store: Where plans and reports live: ``/Volumes/...``, a URL of object storage, or a folder.
    :param store_conn_id: The connection of the store, if it is not the engine's.
    :param ontos_conn_id: The connection to Ontos. Without one, nothing is read from Ontos or published there.
    :param plan: The id of a stored plan, to run in place of compiling.
    :param publish: Publish the results to Ontos.
    :param score_environment: The one environment whose runs write a contract's score.
    :param datahub_conn_id: The connection to DataHub. With one, the task ``publish_datahub`` publishes there.
    :param datahub_options: ``DataHubOptions(...)``, for that task.
    :param require_publish: A publisher that fails holds the load. If not, the verdict alone decides.
    :param outlets: Assets that the gate updates for the verdicts ``passed`` and ``warned``.
    :param trigger_rule: The trigger rule of the group's first task.
    """

    def __init__(
        self,
        group_id: str = "dq",
        *,
        engine: Engine,
        store: str | os.PathLike[str],
        store_conn_id: str | None = None,
        ontos_conn_id: str | None = None,
        plan: str | XComArg | None = None,
        publish: bool = True,
        score_environment: str | None = None,
        datahub_conn_id: str | None = None,
        datahub_options: DataHubOptions | None = None,
        require_publish: bool = True,
        outlets: Sequence[Any] = (),
        trigger_rule: str | None = None,
        **kwargs: Any,
    ) -> None:
        shared: dict[str, Any] = {"engine": engine, "store": store, "store_conn_id": store_conn_id}
        shared |= _take(kwargs, PartitionedOperator)
        sources, run, gate = (_take(kwargs, step) for step in (ShaclCompileOperator, DqxRunOperator, DqGateOperator))
        _refuse_unknown(kwargs)
        if plan is not None and sources:
            raise ValueError(f"A stored plan is not compiled again. Give either plan or {', '.join(sources)}.")
        if not run.setdefault("wait", True):
            raise ValueError("The group always waits for its job. To free the worker, give deferrable=True.")
        super().__init__(group_id=group_id, **kwargs)
        defaults = {**self.dag.default_args, **self.default_args}
        ontos_conn_id = ontos_conn_id or defaults.get("ontos_conn_id")
        datahub_conn_id = datahub_conn_id or defaults.get("datahub_conn_id")
        if datahub_options and not datahub_conn_id:
            raise ValueError("datahub_options has no effect without a connection. Give datahub_conn_id too.")

        # Every later rule is pinned: one from default_args could open the gate, or leave a broken run unpublished.
        first: dict[str, Any] = {"trigger_rule": trigger_rule} if trigger_rule else {}
        self._inside: dict[str, Any] = {"task_group": self, "dag": self.dag}
        self.compile: ShaclCompileOperator | None = None
        if plan is None:
            self.compile = ShaclCompileOperator(
                task_id="compile", ontos_conn_id=ontos_conn_id, **sources, **shared, **first, **self._inside
            )
            plan, first = self.compile.output, {"trigger_rule": "all_success"}
        self.run = DqxRunOperator(task_id="run", plan=plan, **run, **shared, **first, **self._inside)
        self._results: dict[str, Any] = {"run": self.run.output, "plan": self.compile.output if self.compile else None}
        self.gate = DqGateOperator(
            task_id="gate",
            outlets=list(outlets),
            trigger_rule="all_success" if require_publish else "all_done",
            **gate,
            **self._results,
            **self._inside,
        )
        if ontos_conn_id and publish:
            self.add_publisher(
                OntosPublishOperator, "publish", ontos_conn_id=ontos_conn_id, score_environment=score_environment
            )
        if datahub_conn_id:
            options = datahub_options or defaults.get("datahub_options")
            self.add_publisher(
                DataHubPublishOperator, "publish_datahub", datahub_conn_id=datahub_conn_id, datahub_options=options
            )

    def add_publisher(self, operator: type[PublishOperator], task_id: str, **kwargs: Any) -> PublishOperator:
        """Add a publisher between the run and the gate. Publishers do not wait for one another."""
        publisher = operator(task_id=task_id, trigger_rule="all_done", **self._results, **self._inside, **kwargs)
        publisher.set_downstream(self.gate)
        return publisher

    @property
    def partitions(self) -> XComArg:
        """The partitions that may be loaded, for ``load.expand(...)``."""
        return self.gate.output

    @property
    def versions(self) -> XComArg:
        """Schema to the Delta version that was checked."""
        return XComArg(self.gate, "versions")


def _arguments(*owners: type) -> set[str]:
    """Those that the classes' own constructors name."""
    return {name for owner in owners for name in inspect.signature(vars(owner)["__init__"]).parameters}


def _refuse_unknown(left: dict[str, Any]) -> None:
    """``left`` is what no operator has taken."""
    if unknown := left.keys() - _arguments(TaskGroup):
        name = min(unknown)
        operators = (PartitionedOperator, ShaclCompileOperator, DqxRunOperator, DqGateOperator)
        close = difflib.get_close_matches(name, _arguments(DataQualityTaskGroup, TaskGroup, *operators), n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise TypeError(f"DataQualityTaskGroup has no argument {name!r}.{hint} Tasks' arguments go in default_args.")


def _take(kwargs: dict[str, Any], operator: type) -> dict[str, Any]:
    """Remove and return the arguments that an operator's own constructor names."""
    names = _arguments(operator)
    return {name: kwargs.pop(name) for name in list(kwargs) if name in names}
