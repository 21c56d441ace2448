"""The operator that passes or fails on a report's verdict."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from ..compat import AirflowFailException, AirflowSkipException, Asset, BaseOperator, XComArg
from ..model.codec import digest
from ..model.verdicts import Verdict
from ..tasks.base import no_retry_on_bad_input
from ..tasks.upstream import LoadedRun, ReportOperator, collected_with, why_closed
from ..wording import listed
from ..workflow.gate import Decision, FailOn, checked_versions, decide, decided, reasons
from ..workflow.tables import name_of, reports_by_table
from .links import REPORT_BUTTON

if TYPE_CHECKING:
    from ..compat import Context
    from ..model.report import Report

Task = TypeVar("Task", bound=BaseOperator)


class DqGateOperator(ReportOperator):
    """Let downstream tasks run only if the data was checked and is good. Bad data fails it without a retry.

    It returns the partitions that may be loaded. The XCom ``versions`` holds the Delta versions that were checked,
    and ``summary`` the verdict. Its ``outlets`` fire only for ``passed`` and ``warned``, whatever ``fail_on`` says.

    :param run: The output of the task that waited for the job: a `DqxRunOperator` or a `DqxRunSensor`. (templated)
    :param plan: The output of the compile task, so that a report of an earlier plan is refused. (templated)
    :param fail_on: The lowest severity that closes the gate: ``error``, ``warn`` or ``never``. The verdict
        ``broken`` closes it under all three.
    :param on_bad_data: Whether a closed gate should ``fail`` or ``skip``. The verdict ``broken`` always fails.
    :param per_partition: Open if any partition or segment is good. Downstream tasks must then load only the returned
        partitions, or the XCom ``segments``.
    :param per_table: Open if any table is good. Downstream tasks must then load only those in the XCom ``tables``.
    """

    operator_extra_links = REPORT_BUTTON
    _role = "gate"

    outcome: LoadedRun | None = None
    """The run that the gate read. It is None until the gate has run."""

    def __init__(
        self,
        *,
        fail_on: Literal["error", "warn", "never"] = "error",
        on_bad_data: Literal["fail", "skip"] = "fail",
        per_partition: bool = False,
        per_table: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.fail_on = fail_on
        self.on_bad_data = on_bad_data
        self.per_partition = per_partition
        self.per_table = per_table
        self._followers: set[str] = set()

    def table(self, name: str, **kwargs: Any) -> DqTableGateOperator:
        """Return a task that succeeds only if one table may be loaded. The first call adds it after the gate.

        :param name: ``SCHEMA`` or ``CONTRACT/SCHEMA``.
        :param kwargs: Arguments of the task, such as ``outlets``, or a ``fail_on`` that is stricter than the gate's.
        """
        self._require_per_table(f"table({name!r})")
        plain = re.sub(r"[^\w-]", "_", name)[:100]
        return self._table_gate(f"for_{plain}" if plain == name else f"for_{plain}_{digest(name)[:6]}", name, kwargs)

    def all_tables(self) -> DqTableGateOperator:
        """Return a task that succeeds only if every table may be loaded. The first call adds it after the gate."""
        return self._table_gate("all_tables", None, {})

    def listing(self, key: Literal["tables", "segments"]) -> XComArg:
        """Return one of the gate's XComs for ``load.expand``, which takes only what a task returns."""
        if key == "tables":
            self._require_per_table(key)
        return self._follower(key, DqListOperator, items=XComArg(self, key)).output

    def partial_followers(self) -> set[str]:
        """Return the ids of the tasks after the gate that can succeed while some table is held back."""
        return {f"{self.task_id}_{suffix}" for suffix in self._followers - {"all_tables"}}

    def _require_per_table(self, what: str) -> None:
        if not self.per_table:
            raise ValueError(f"{what} needs per_table=True. Without it, one bad table closes the gate for all.")

    def _table_gate(self, suffix: str, table: str | None, arguments: dict[str, Any]) -> DqTableGateOperator:
        if arguments and suffix in self._followers:
            raise ValueError(f"The task for {table!r} exists already. Give its arguments in the first call of table().")
        shared = {name: getattr(self, name) for name in ("run", "plan", "fail_on", "on_bad_data", "per_partition")}
        return self._follower(suffix, DqTableGateOperator, table=table, **shared | arguments)

    def _follower(self, suffix: str, operator: type[Task], **arguments: Any) -> Task:
        """Return the task ``GATE_SUFFIX`` in the gate's group, and add it after the gate if it is new."""
        if suffix not in self._followers:
            group: Any = self.task_group
            place: dict[str, Any] = {"dag": self.dag, "task_group": group, "trigger_rule": "all_success"}
            own_id = self.task_id.removeprefix(group.child_id(""))
            self.set_downstream(operator(task_id=f"{own_id}_{suffix}", **arguments, **place))
            self._followers.add(suffix)
        return cast(Task, self.dag.get_task(f"{self.task_id}_{suffix}"))

    def execute(self, context: Context) -> list[str]:
        with no_retry_on_bad_input():
            outcome = self.outcome = self._load_successful_run(context)
            report, tables = self._reports(outcome)
        fail_on, ti = FailOn(self.fail_on), context["ti"]
        good = [name for name, own in tables.items() if decide(own, fail_on, self.per_partition).is_open]
        decision = (
            decided(report, fail_on, bool(good)) if self.per_table else decide(report, fail_on, self.per_partition)
        )
        location = outcome.xcom.report
        summary = {"verdict": report.verdict.value, "score": report.score, "plan": report.plan, "report": location}
        ti.xcom_push(key="summary", value={**summary, "blocked": decision.blocked})
        if not decision.is_open:
            raise self._closed_gate_error(outcome, report)

        self._log_opening(report, decision, [name for name in tables if name not in good])
        versions = checked_versions(outcome.report.results)
        versions = {name: version for name, version in versions.items() if not tables or name in good}
        ti.xcom_push(key="versions", value=versions)
        if self.per_table:
            ti.xcom_push(key="tables", value=[name for name in good if fail_on.allows(tables[name].verdict)])
        if "segments" in self._followers or any(result.segment for result in report.results):
            segments = [{"partition": each.partition, "segment": dict(each.segment)} for each in decision.slices]
            ti.xcom_push(key="segments", value=segments)
        verdicts = [report.verdict, *(collected_with(outcome.xcom, context) if self.outlets else ())]
        self._keep_outlets_if(all(verdict.good for verdict in verdicts))
        extra: dict[str, Any] = {**summary, "partitions": decision.allowed, "versions": versions}
        for outlet in self.outlets:
            if isinstance(outlet, Asset):
                context["outlet_events"][outlet].extra = extra
        return decision.allowed

    def _reports(self, outcome: LoadedRun) -> tuple[Report, dict[str, Report]]:
        """Return the report that this task decides on and, if it tells tables apart, that of each table."""
        return outcome.report, reports_by_table(outcome.plan, outcome.report) if self.per_table else {}

    def _log_opening(self, report: Report, decision: Decision, held_tables: list[str]) -> None:
        self.log.info("The gate is open: the verdict is %s, and the score %s.", report.verdict, report.score)
        if held_tables:
            self.log.warning("These tables are held back: %s.", listed(held_tables, 50))
        if not FailOn(self.fail_on).allows(report.verdict):
            held = [each.label for each in report.slice_verdicts.keys() - set(decision.slices) if each.label]
            heading = f"These slices are held back: {listed(sorted(held), 20, '; ')}." if held else "The reasons:"
            self.log.warning("%s\n%s", heading, reasons(report, FailOn(self.fail_on)))

    def get_openlineage_facets_on_complete(self, task_instance: object) -> Any:
        """Return the checked tables and their results for OpenLineage, which also asks after a failure or a skip."""
        from ..tasks.lineage import lineage_of

        return lineage_of(self.outcome)

    def _closed_gate_error(self, outcome: LoadedRun, report: Report) -> Exception:
        """Return the exception that fails or skips the task, with the reasons and how to check again."""
        message = (
            f"{why_closed(outcome, report, FailOn(self.fail_on))} Clearing only the gate reads the same report again."
        )
        skip = self.on_bad_data == "skip" and report.verdict is not Verdict.BROKEN
        return AirflowSkipException(message) if skip else AirflowFailException(message)


class DqTableGateOperator(DqGateOperator):
    """The gate of one table of a run, or of all of them together. `DqGateOperator.table` adds it.

    :param table: ``SCHEMA`` or ``CONTRACT/SCHEMA``. None: every table.
    """

    def __init__(self, *, table: str | None, **kwargs: Any) -> None:
        kwargs["per_table"] = False  # Whatever default_args say.
        super().__init__(**kwargs)
        self.table_name = table

    def _reports(self, outcome: LoadedRun) -> tuple[Report, dict[str, Report]]:
        if self.table_name is None:
            return outcome.report, {}
        name = name_of(outcome.plan, self.table_name)
        report = reports_by_table(outcome.plan, outcome.report)[name]
        return report, {name: report}

    def get_openlineage_facets_on_complete(self, task_instance: object) -> Any:
        """Return no results, as the gate before this task has reported them."""
        from ..tasks.lineage import lineage_of

        return lineage_of(None)


class DqListOperator(BaseOperator):
    """Return a list from another task's XCom, so that a task can be mapped over it. `DqGateOperator.listing` adds it.

    :param items: The list. (templated)
    """

    template_fields = ("items",)

    def __init__(self, *, items: XComArg, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.items = items

    def execute(self, context: Context) -> object:
        return self.items
