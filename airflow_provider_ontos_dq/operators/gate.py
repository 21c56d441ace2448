"""The operator that passes or fails on a report's verdict."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from jinja2 import pass_context

from ..compat import AirflowFailException, AirflowSkipException, Asset, BaseOperator, XComArg
from ..judging.tables import name_of, reports_by_table
from ..model.codec import digest
from ..model.decision import Decision, FailOn, GateSettings, HeldSlice, Outcome
from ..tasks import asking
from ..tasks.base import no_retry_on_bad_input
from ..tasks.deciding import Decider, is_broken, log_decision, own_faults, releases_in, what_to_do
from ..tasks.holding import hold_for_later_gates, role_of
from ..tasks.rows import GateRows, selected_rows
from ..tasks.upstream import LoadedRun, ReportOperator, collected_with, how_to_check_again, why_closed
from ..tasks.xcom import this_task
from ..wording import listed
from ..workflow.deciding import of_table
from ..workflow.loading import unpinned_tables
from .links import REPORT_BUTTON
from .publish import show_decision

if TYPE_CHECKING:
    from ..compat import Context
    from ..model.report import Report

Task = TypeVar("Task", bound=BaseOperator)


class DqGateOperator(ReportOperator):
    """Let downstream tasks run only if the data was checked and is good. Bad data fails it without a retry.

    It stores its decision, and returns the partitions that may be loaded. The XCom ``versions`` holds the Delta
    versions that were checked, and ``summary`` the verdict. Its ``outlets`` fire only for data that has passed, has
    warned or was released, whatever ``fail_on`` says, and name those partitions.

    :param run: The output of the task that waited for the job: a `DqxRunOperator` or a `DqxRunSensor`. (templated)
    :param plan: The output of the compile task, so that a report of an earlier plan is refused. (templated)
    :param fail_on: The lowest severity that closes the gate: ``error``, ``warn`` or ``never``. The verdict
        ``broken`` closes it under all three.
    :param on_bad_data: Whether a closed gate should ``fail``, ``skip``, or ``ask`` a person for a release, which
        needs Airflow 3.1 and waits for at most ``execution_timeout``. The verdict ``broken`` always fails.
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
        on_bad_data: Literal["fail", "skip", "ask"] = "fail",
        per_partition: bool = False,
        per_table: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.fail_on = fail_on
        self.on_bad_data = on_bad_data
        if self.on_bad_data == "ask":
            asking.require_requests()
        self.per_partition = per_partition
        self.per_table = per_table
        self._followers: set[str] = set()
        self._selected: list[str | None] = []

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

    def rows(self, schema: str | None = None) -> GateRows:
        """Return a ``SELECT`` of exactly the rows that may be loaded, for a task's argument or a template.

        In a task that is mapped over the gate's partitions or segments, it selects that instance's slice.

        :param schema: ``SCHEMA`` or ``CONTRACT/SCHEMA``. Leave it out in a task that is mapped over the gate's tables,
            or if only one table is checked.
        """
        self._selected.append(schema)
        return GateRows(self.table(schema) if schema and self.per_table else self, schema)

    @pass_context
    def select_rows(self, context: Context, schema: str | None = None) -> str:
        """Return the text of `rows`. A file of SQL writes ``{{ dag.get_task('dq.gate').select_rows('orders') }}``."""
        return selected_rows(self, schema, context)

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
        return self._follower(suffix, DqTableGateOperator, table=table, follows=self.task_id, **shared | arguments)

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
            decision = self._decide(outcome, context)
            if not decision.is_open and self._may_ask() and self._to_release(outcome, decision, context):
                self.log.warning("%s", why_closed(outcome, self._report(outcome), FailOn(self.fail_on)))
                self._tell_who_must_answer(outcome)
                asking.ask(self, context)
        return self._follow(outcome, decision, context)

    def execute_complete(self, context: Context, event: Mapping[str, Any]) -> list[str]:
        """Record a person's approval as a release, and decide again."""
        here, answer = this_task(context), asking.approval_in(event)
        with no_retry_on_bad_input():
            outcome = self.outcome = self._load_successful_run(context)
            asked = context["ti"].xcom_pull(task_ids=here.task_id, key="summary", map_indexes=here.map_index)
            if (asked or {}).get("report") != outcome.xcom.report:
                answer = "The data was checked again after the request was made. Clear this task to be asked again."
            if isinstance(answer, asking.Approval):
                decider = self._decider(outcome, context)
                if slices := self._to_release(outcome, self._narrowed(decider.preview(), outcome), context):
                    decider.ledger.release(slices, answer.by, answer.reason)
                else:
                    answer = (
                        f"The approval of {answer.by} is not recorded: since the request, the data was dismissed, or "
                        f"another run has checked it. {how_to_check_again(outcome.xcom.started_by)}"
                    )
            decision = self._decide(outcome, context)
        return self._follow(outcome, decision, context, f"{answer}\n" if isinstance(answer, str) else "")

    @property
    def _decides_alone(self) -> bool:
        """Whether it stores decisions under its own name."""
        return True

    def _decider(self, outcome: LoadedRun, context: Context) -> Decider:
        return Decider.of(
            self, outcome, GateSettings(FailOn(self.fail_on), self.per_partition, self.per_table), context
        )

    def _record(self, outcome: LoadedRun, context: Context, only: str | None = None) -> Decision:
        """Store a new decision, and show it in the catalogs."""
        decision = self._decider(outcome, context).record(only)
        show_decision(self, outcome, context)
        return decision

    def _current(self, outcome: LoadedRun, context: Context) -> Decision:
        """Return the stored decision that this task goes by."""
        return self._record(outcome, context)

    def _narrowed(self, decision: Decision, outcome: LoadedRun) -> Decision:
        """Return what a stored decision means for this task's loads."""
        return decision

    def _report(self, outcome: LoadedRun) -> Report:
        """Return the part of the report that this task is about."""
        return outcome.report

    def _decide(self, outcome: LoadedRun, context: Context) -> Decision:
        """Store the decision, and show it in the log and in the XCom ``summary``."""
        decision = self._narrowed(self._current(outcome, context), outcome)
        if not decision.is_open:
            hold_for_later_gates(self, outcome.xcom, context)
        log_decision(outcome, decision)
        summary = {**self._summary(outcome, decision), "blocked": list(decision.blocked)}
        context["ti"].xcom_push(key="summary", value=summary)
        return decision

    def _summary(self, outcome: LoadedRun, decision: Decision) -> dict[str, Any]:
        report, releases = self._report(outcome), releases_in(decision)
        summary = {"verdict": report.verdict.value, "score": report.score, "plan": report.plan}
        more = {"released": releases, "unpinned": unpinned_tables(outcome.plan, report, decision)}
        return {**summary, "report": outcome.xcom.report, **{key: value for key, value in more.items() if value}}

    def _follow(self, outcome: LoadedRun, decision: Decision, context: Context, answer: str = "") -> list[str]:
        """Give the outputs of an open gate, or fail or skip."""
        report, ti = self._report(outcome), context["ti"]
        if not decision.is_open:
            raise self._closed_gate_error(outcome, decision, answer)
        self.log.info("The gate is open: the verdict is %s, and the score %s.", report.verdict, report.score)
        if advice := what_to_do(outcome, decision, None if outcome.xcom.recheck else self.task_id):
            self.log.info("%s", advice.strip())
        if unpinned := unpinned_tables(outcome.plan, report, decision):
            self.log.warning(
                "No version of %s could be pinned, so a load also reads what is written there after the check. "
                "Check a Delta table, or let nothing write to it until the load has ended.",
                listed(unpinned, 20),
            )
        ti.xcom_push(key="versions", value=dict(decision.versions))
        if self.per_table:
            ti.xcom_push(key="tables", value=list(decision.tables))
        if "segments" in self._followers or any(result.segment for result in report.results):
            segments = [{"partition": each.partition, "segment": dict(each.segment)} for each in decision.slices]
            ti.xcom_push(key="segments", value=segments)
        self._announce(outcome, decision, context)
        return list(decision.partitions)

    def _announce(self, outcome: LoadedRun, decision: Decision, context: Context) -> None:
        """Fire the outlets if whole tables, or some partitions in every table, are good or released."""
        ignored = {each.slice.partition for each in decision.rulings if each.outcome is Outcome.IGNORED}
        good = [] if None in ignored else [name for name in decision.partitions if name not in ignored]
        is_good = bool(good) if outcome.report.partitions else not (ignored or decision.held)
        collected = collected_with(outcome.xcom, context) if self.outlets else ()
        self._keep_outlets_if(is_good and all(verdict.good for verdict in collected))
        extra = {**self._summary(outcome, decision), "partitions": good, "versions": dict(decision.versions)}
        for outlet in self.outlets:
            if isinstance(outlet, Asset):
                context["outlet_events"][outlet].extra = extra

    def _may_ask(self) -> bool:
        return self.on_bad_data == "ask"

    def _to_release(self, outcome: LoadedRun, decision: Decision, context: Context) -> list[HeldSlice]:
        """Return the held slices whose release would open the gate. There are none if one is broken or dismissed."""
        faults = own_faults(decision)
        held = self._decider(outcome, context).ledger.held_by(replace(decision, rulings=tuple(faults)))
        is_possible = len(held) == len(faults) and all(each.can_be_released for each in held)
        return held if is_possible and not is_broken(decision) else []

    def _tell_who_must_answer(self, outcome: LoadedRun) -> None:
        """Send the alerts of the tasks after this one, which cannot start while it waits."""
        later: list[Any] = [task for task in self.downstream_list if role_of(task) == "holder"]
        for task in (task for task in later if hasattr(task, "notify")):
            try:
                task.publish(outcome)
            except Exception:
                self.log.exception("%s could not tell of the request.", task.task_id)

    def get_openlineage_facets_on_complete(self, task_instance: object) -> Any:
        """Return the checked tables and their results for OpenLineage, which also asks after a failure or a skip."""
        from ..tasks.lineage import lineage_of

        return lineage_of(self.outcome)

    def _to_clear(self) -> str:
        """Return the task that offers a slice once it is released."""
        return self.task_id

    def _closed_gate_error(self, outcome: LoadedRun, decision: Decision, answer: str) -> Exception:
        """Return the exception that fails or skips the task, with the reasons and how to check again or release."""
        if decision.has_nothing_to_offer:
            why = next(each.why for each in decision.rulings if not each.rechecked)
            return AirflowSkipException(f"Nothing is left to load. {why}")
        message = answer + why_closed(outcome, self._report(outcome), FailOn(self.fail_on))
        if decision.held and not own_faults(decision):
            message += f" {decision.held[-1].label}: {decision.held[-1].why}"
        message += " Clearing only the gate reads the same report again."
        message += what_to_do(outcome, decision, self._to_clear())
        skip = self.on_bad_data == "skip" and not is_broken(decision)
        return AirflowSkipException(message) if skip else AirflowFailException(message)


class DqTableGateOperator(DqGateOperator):
    """The gate of one table of a run, or of all of them together. `DqGateOperator.table` adds it.

    It shares the decision and the releases of the gate that it follows, unless its own settings differ.

    :param table: ``SCHEMA`` or ``CONTRACT/SCHEMA``. None: every table.
    :param follows: The id of that gate.
    """

    def __init__(self, *, table: str | None, follows: str, **kwargs: Any) -> None:
        kwargs["per_table"] = False  # Whatever default_args say.
        super().__init__(**kwargs)
        self.table_name = table
        self.follows = follows

    @property
    def _main(self) -> DqGateOperator:
        return cast(DqGateOperator, self.dag.get_task(self.follows))

    @pass_context
    def select_rows(self, context: Context, schema: str | None = None) -> str:
        return selected_rows(self._main, schema or self.table_name, context)

    @property
    def _decides_alone(self) -> bool:
        is_alike = (self.fail_on, self.per_partition) == (self._main.fail_on, self._main.per_partition)
        return self.table_name is not None and not is_alike

    @property
    def _can_offer(self) -> bool:
        """Whether a released slice gets loaded when this task opens. With no load after it, the slice would be lost."""
        later = self.get_flat_relatives(upstream=False)
        return self._decides_alone or bool(self.outlets) or any(role_of(task) == "user" for task in later)

    def _name_in(self, outcome: LoadedRun) -> str | None:
        return None if self.table_name is None else name_of(outcome.plan, self.table_name)

    def _decider(self, outcome: LoadedRun, context: Context) -> Decider:
        if not self._decides_alone:
            return self._main._decider(outcome, context)
        settings = GateSettings(FailOn(self.fail_on), self.per_partition, table=self._name_in(outcome))
        return Decider.of(self, outcome, settings, context)

    def _current(self, outcome: LoadedRun, context: Context) -> Decision:
        """Return the main gate's stored decision. Store another only if a release has since opened this task."""
        decider = self._decider(outcome, context)
        if self._decides_alone or not (stored := decider.stored()):
            return self._record(outcome, context)
        if self._narrowed(stored, outcome).held and self._can_offer:
            before, now = (self._narrowed(each, outcome) for each in (stored, decider.preview()))
            if now.is_open and len(now.let_through) > len(before.let_through):
                return self._record(outcome, context, only=self._name_in(outcome))
        return stored

    def _narrowed(self, decision: Decision, outcome: LoadedRun) -> Decision:
        if self._decides_alone:
            return decision
        return of_table(decision, outcome.plan, outcome.report, self._name_in(outcome))

    def _report(self, outcome: LoadedRun) -> Report:
        name = self._name_in(outcome)
        return outcome.report if name is None else reports_by_table(outcome.plan, outcome.report)[name]

    def _may_ask(self) -> bool:
        return super()._may_ask() and self._can_offer

    def _to_clear(self) -> str:
        return self.task_id if self._can_offer else self.follows

    def get_openlineage_facets_on_complete(self, task_instance: object) -> Any:
        """Return its table's results if this task decides alone. Otherwise the gate before it has reported them."""
        from ..tasks.lineage import lineage_of

        return lineage_of(self.outcome if self._decides_alone else None, self.table_name)


class DqListOperator(BaseOperator):
    """Return a list from another task's XCom, so that a task can be mapped over it. `DqGateOperator.listing` adds it.

    :param items: The list. (templated)
    """

    template_fields = ("items",)
    _is_listing = True

    def __init__(self, *, items: XComArg, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.items = items

    def execute(self, context: Context) -> object:
        return self.items
