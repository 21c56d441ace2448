"""The base class of the operators that publish a report, and those that publish to Ontos and DataHub."""

from __future__ import annotations

import logging
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from ..compat import AirflowFailException, AirflowSkipException, get_current_context
from ..datahub.options import DataHubOptions
from ..decisions.ledger import Ledger
from ..errors import OntosDqError
from ..model.decision import Decision, Outcome
from ..model.verdicts import Verdict
from ..tasks.base import no_retry_on_bad_input
from ..tasks.holding import HoldingOperator, ends_in_users_task, is_mapped, of_same_run, role_of, ungated_followers
from ..tasks.settings import on_demand_link, rules_link
from ..tasks.upstream import LoadedRun, ReportOperator, collected_with
from ..tasks.xcom import RunXCom, pushed_by, state_of, states_of_all, this_task

if TYPE_CHECKING:
    from ..compat import Context, XComArg

log = logging.getLogger(__name__)

_PUBLISHED = "published"
"""The key of the XCom from which `show_decision` knows how a run was published to a catalog."""
_STOPPED_BY_FAILURE = ("all_success", "none_failed", "none_failed_min_one_success")


class PublishOperator(ReportOperator, HoldingOperator):
    """Publish a run's report somewhere. To write a publisher, subclass this and implement `publish`::

        class LogPublisher(PublishOperator):
            def publish(self, outcome: LoadedRun) -> None:
                for result in outcome.report.results:
                    self.log.info("%s: %s", result.table, result.verdict)


        LogPublisher(task_id="log", run=run.output, plan=plan.output)

    In a `DataQualityTaskGroup`, add it with ``add_publisher``. A subclass with arguments of its own passes
    ``**kwargs`` on, and keeps ``*PublishOperator.template_fields`` among its template fields.

    A publisher reads the stored report, so it can be retried or cleared without checking the data again. Its
    trigger rule is ``all_done``, so that it also publishes a broken job and, given ``plan``, a failed compile. It then
    passes that failure on. It cancels a job that a failed task has left running. If no check was attempted, it
    publishes nothing. Its ``outlets`` fire only for a good verdict.

    :param run: The output of the task that waited for the job: a `DqxRunOperator` or a `DqxRunSensor`. (templated)
    :param plan: The output of the compile task, so that its failure is published too. (templated)
    :param fail_on: ``error``, ``warn`` or ``never``, as for `DqxRunOperator`.
        The task publishes first.
    """

    _xcom: RunXCom | None = None
    """Of the run that this task has read."""
    _outcome: LoadedRun | None = None

    def __init__(self, *, run: XComArg, plan: XComArg | None = None, **kwargs: Any) -> None:
        # A rule that would leave a failure unpublished is replaced, unless it is given to this very task.
        self._default_rule = kwargs.get("default_args", {}).get("trigger_rule", "all_success")
        self._is_rule_given = "trigger_rule" in kwargs or self._default_rule not in _STOPPED_BY_FAILURE
        if not self._is_rule_given:
            kwargs["trigger_rule"] = "all_done"
        super().__init__(run=run, plan=plan, **kwargs)

    @classmethod
    def partial(cls, **kwargs: Any) -> Any:
        """Return the task for ``expand``, with the same default trigger rule."""
        return super().partial(**{"trigger_rule": "all_done", **kwargs})

    @property
    def _has_own_rule(self) -> bool:
        """Whether the user chose the trigger rule. A mapped task cannot tell, and takes it for the default."""
        return self._is_rule_given and not is_mapped(self._in_graph)

    @abstractmethod
    def publish(self, outcome: LoadedRun) -> None:
        """Send one finished run to its destination. Subclasses implement this.

        It is called for every verdict, including ``failed`` and ``broken``. A retry or a clear calls it again with the
        same run, so use ``outcome.report.run`` as a key and leave one result. An `InputError` fails the task without a
        retry. Any other exception is retried as the task's ``retries`` allow.

        :param outcome: The run's report, its plan and the links to it.
        """

    def execute(self, context: Context) -> None:
        unsuccessful = self._unsuccessful_upstream(context)
        try:
            with no_retry_on_bad_input():
                self._convert_arguments()
                self._deliver(context, unsuccessful)
        except AirflowSkipException:  # A skip would let a task with none_failed run, and the DAG run succeed.
            self._hold(unsuccessful)
            raise
        self._hold(unsuccessful)
        if self.outlets:
            verdicts = [Verdict(self._xcom.verdict), *collected_with(self._xcom, context)] if self._xcom else []
            self._keep_outlets_if(self._are_good(verdicts))

    def _deliver(self, context: Context, unsuccessful: Mapping[str, str]) -> None:
        """Publish the run. A task that runs after a failure only because of its default rule tells only bad news."""
        outcome = self._load_latest_run(context)
        self._outcome, self._xcom = outcome, outcome.xcom
        after_a_gate = any(role_of(self.dag.get_task(name)) == "gate" for name in unsuccessful)
        if self._has_own_rule or not (after_a_gate or (unsuccessful and outcome.report.verdict is Verdict.PASSED)):
            self.publish(outcome)

    def _hold(self, unsuccessful: Mapping[str, str]) -> None:
        """Fail if the verdict must hold a load, and pass on a failure or a skip that this task would hide."""
        message = self._why_closed(self._xcom) if self._xcom else ""
        if self._outcome and self._is_gate():
            show_decision(self, self._outcome, get_current_context())
        if message:
            raise AirflowFailException(message)
        is_last = not self._in_graph.downstream_task_ids
        for name, state in unsuccessful.items():
            if state != "skipped" and not (is_last and ends_in_users_task(self.dag.get_task(name))):
                raise AirflowFailException(f"{name} did not succeed, so this task fails too. See that task's log.")
        if "skipped" in unsuccessful.values() and not (is_last and self._has_own_rule):
            raise AirflowSkipException("A task before this one was skipped, so the tasks after it are too.")

    def _unsuccessful_upstream(self, context: Context) -> dict[str, str]:
        """Return the state of each task before this one that did not succeed, if this one has to pass that on.

        Under a trigger rule that the user chose, those are only the provider's own tasks, and only where no gate
        follows to look at them.
        """
        task = self._in_graph
        watched = task.upstream_list
        if task.is_teardown and not task.downstream_task_ids:
            return {}
        if task.is_teardown or self._has_own_rule:
            later = task.get_flat_relative_ids(upstream=False)
            if any(gate.task_id in later for gate in of_same_run(task, "gate")) and not ungated_followers(task):
                return {}
            watched = [each for each in watched if role_of(each) != "user"]
        states = {each.task_id: self._states_of(each, context) for each in watched}
        if self._default_rule != "all_success":
            states |= {each.task_id: states[each.task_id] - {"skipped"} for each in watched if role_of(each) == "user"}
        worst_last = ("skipped", "upstream_failed", "failed")
        return {name: state for state in worst_last for name in sorted(states) if state in states[name]}

    def _states_of(self, other: Any, context: Context) -> set[str | None]:
        group = other.get_closest_mapped_task_group()
        if is_mapped(other) or (group and group is not self._in_graph.get_closest_mapped_task_group()):
            return states_of_all(other.task_id, context)
        here = this_task(context)
        return {state_of(replace(here, task_id=other.task_id, map_index=here.map_index if group else -1), context)}

    def _load_latest_run(self, context: Context) -> LoadedRun:
        """Return the run to publish: a broken one if an upstream task failed. Skip if nothing was checked."""
        for argument, value in (("plan", self.plan), ("run", self.run)):
            if value is None:
                continue
            xcom = RunXCom.read(value, argument)
            state = state_of(xcom.origin, context)
            # A sensor with soft_fail gives up by skipping.
            gave_up = state == "skipped" and xcom.job and xcom.verdict in (None, "broken")
            if state == "failed" or gave_up:
                return LoadedRun.load(_after_failure(xcom))
            if state == "success" and argument == "run":
                return LoadedRun.load(xcom)
        if failure := self._failure_without_xcom(context):
            return LoadedRun.load(_after_failure(failure))
        raise AirflowSkipException("Nothing was checked, so there is nothing to publish.")

    def _failure_without_xcom(self, context: Context) -> RunXCom | None:
        """Return an XCom value for an upstream task whose failure did not arrive in ``run``, or None.

        That is a task that failed before it pushed anything, or a run task whose sensor never started.
        """
        for task_id in filter(None, (self._upstream_task_ids["run"], self._run_task_of_sensor)):
            origin = replace(this_task(context), task_id=task_id)
            if state_of(origin, context) == "failed" and (value := pushed_by(origin, context) or self.plan):
                return replace(RunXCom.read(value, "run"), origin=origin)
        return None


def _after_failure(xcom: RunXCom) -> RunXCom:
    """Return a failed task's XCom value with its report, which is a broken one unless its verdict made it fail.

    A job that is still running is cancelled.
    """
    from ..tasks.job import Job

    if xcom.verdict == "broken" or xcom.closed:
        return xcom
    failed = f"The task {xcom.origin.task_id} failed"
    if xcom.job is None:
        return xcom.with_failure([xcom.partition] if xcom.partition else [], f"{failed}. See its log.")
    job = Job(xcom)
    if xcom.run:  # Someone marked the task as failed, or the XCom is left from before a clear.
        return xcom.with_failure(job.handle.partitions, f"{failed}. See its log.")
    state = job.abandon(f"{failed} or timed out while it waited for the job.")
    return xcom.with_report(job.backend.store, job.backend.collect(job.handle, state))


class _CatalogPublisher(PublishOperator):
    """Base class of the publishers that show what the gates decided. A gate that comes later calls `show_decision`."""

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """Return what `_send` needs of this task's arguments, as JSON."""

    @staticmethod
    @abstractmethod
    def _send(outcome: LoadedRun, settings: Mapping[str, Any], again: bool) -> bool:
        """Publish a run, and return True if the catalog now shows a slice as held back."""

    def publish(self, outcome: LoadedRun) -> None:
        settings, known = self._settings(), _doubtful_decisions(outcome)
        has_held_slices = self._send(outcome, settings, again=False)
        published = {"run": outcome.report.run, "settings": settings, "has_held_slices": has_held_slices}
        get_current_context()["ti"].xcom_push(key=_PUBLISHED, value=published)
        # A gate beside this task may have decided meanwhile, too early to find the XCom.
        if _doubtful_decisions(outcome, has_held_slices) != known:
            self._send(outcome, settings, again=True)


def show_decision(gate: Any, outcome: LoadedRun, context: Context) -> None:
    """Publish a run again to each catalog in which a gate's stored decision may change it, since publishers come first.

    It never raises: the load does not depend on it, and clearing the publisher puts the catalog right.
    """
    task, here = gate.dag.get_task(gate.task_id), this_task(context)
    others = {each.task_id: each for each in (*of_same_run(task, "holder"), *task.get_flat_relatives(upstream=True))}
    for other in others.values():
        operator = other.operator_class if is_mapped(other) else type(other)
        if not issubclass(operator, _CatalogPublisher):
            continue
        try:
            index = here.map_index if is_mapped(other) or other.get_closest_mapped_task_group() else -1
            published = context["ti"].xcom_pull(task_ids=other.task_id, key=_PUBLISHED, map_indexes=index)
            is_ours = published and published["run"] == outcome.report.run
            if is_ours and (published["has_held_slices"] or _is_remarkable(outcome, context)):
                operator._send(outcome, published["settings"], again=True)
        except Exception as error:
            is_bug = not isinstance(error, OntosDqError | OSError)
            log.warning("The gate's decision is not published. Clear %s. %s", other.task_id, error, exc_info=is_bug)


def _doubtful_decisions(outcome: LoadedRun, has_held_slices: bool = False) -> list[Decision]:
    """Return the gates' decisions on a run, unless it has passed and there is no held slice that it could end."""
    is_plain = outcome.report.verdict is Verdict.PASSED and not has_held_slices
    return [] if is_plain else Ledger(outcome.store).decisions(outcome.report.run)


def _is_remarkable(outcome: LoadedRun, context: Context) -> bool:
    """Return True if a gate did anything else with a run than let good data through, or may have in an earlier try."""
    rulings = (ruling for each in _doubtful_decisions(outcome) for ruling in each.rulings)
    return any(ruling.outcome is not Outcome.PASSED or context["ti"].try_number > 1 for ruling in rulings)


class OntosPublishOperator(_CatalogPublisher):
    """Publish a report on its contracts, classes and properties in Ontos.

    :param run: The output of the task that waited for the job. (templated)
    :param plan: The output of the compile task, so that its failure is published too. (templated)
    :param fail_on: ``error``, ``warn`` or ``never``, as for `DqxRunOperator`.
    :param ontos_conn_id: The connection to Ontos. (templated)
    :param score_environment: The one environment whose runs write a contract's score. Default: the one named ``prod``,
        ``production`` or ``prd``, or the only one. (templated)
    """

    template_fields: Sequence[str] = (*PublishOperator.template_fields, "ontos_conn_id", "score_environment")

    def __init__(
        self, *, ontos_conn_id: str = "ontos_default", score_environment: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.ontos_conn_id = ontos_conn_id
        self.score_environment = score_environment

    def _settings(self) -> dict[str, Any]:
        return {"conn_id": self.ontos_conn_id, "score_environment": self.score_environment}

    @staticmethod
    def _send(outcome: LoadedRun, settings: Mapping[str, Any], again: bool) -> bool:
        from ..hooks.ontos import OntosHook
        from ..ontos.publishing.publish import publish_to_ontos

        publications = publish_to_ontos(
            OntosHook(settings["conn_id"]).get_conn(),
            outcome.store,
            outcome.plan,
            outcome.report,
            links={**outcome.links, **rules_link(), **on_demand_link()},
            score_environment=settings["score_environment"],
            task=outcome.xcom.origin,
            upstream=outcome.xcom.upstream,
            rechecked=outcome.xcom.rechecked,
        )
        return any(each.has_held_slices for each in publications)


class DataHubPublishOperator(_CatalogPublisher):
    """Publish the checked contracts as logical datasets in DataHub, with their assertions and this run's results.

    :param run: The output of the task that waited for the job. (templated)
    :param plan: The output of the compile task, so that its failure is published too. (templated)
    :param fail_on: ``error``, ``warn`` or ``never``, as for `DqxRunOperator`.
    :param datahub_conn_id: An HTTP connection to DataHub's metadata service, whose password is an access token.
        (templated)
    :param datahub_options: ``DataHubOptions(...)``: the environment, the datasets' names, and what is written.
        (templated)
    """

    template_fields: Sequence[str] = (*PublishOperator.template_fields, "datahub_conn_id", "datahub_options")

    def __init__(
        self, *, datahub_conn_id: str = "datahub_default", datahub_options: DataHubOptions | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.datahub_conn_id = datahub_conn_id
        self.datahub_options = datahub_options

    def _settings(self) -> dict[str, Any]:
        return {"conn_id": self.datahub_conn_id, "options": asdict(self.datahub_options or DataHubOptions())}

    @staticmethod
    def _send(outcome: LoadedRun, settings: Mapping[str, Any], again: bool) -> bool:
        from ..datahub.publish import publish_to_datahub
        from ..hooks.datahub import DataHubHook

        client, ledger = DataHubHook(settings["conn_id"]).get_conn(), Ledger(outcome.store)
        decisions = ledger.decisions(outcome.report.run)
        while True:
            sent, held_back = decisions, _held_back(outcome)
            publish_to_datahub(
                client,
                outcome.plan,
                outcome.report,
                links=outcome.links,
                options=DataHubOptions(**settings["options"]),
                held_back=held_back,
                rechecked=outcome.xcom.rechecked,
                decisions=sent,
                verdicts_only=again,
            )
            # Gates that end together replace one another's events, so the last to write must know every decision.
            if not again or (decisions := ledger.decisions(outcome.report.run)) == sent:
                return any(held_back.values())


def _held_back(outcome: LoadedRun) -> dict[str, list[str]]:
    """Return each table's slices that are held back in the run's DAG, by `TablePlan.key`."""
    from ..history.index import History

    try:
        states = History(outcome.store).states(outcome.xcom.origin.dag_id)
    except (OntosDqError, OSError) as error:
        log.warning("The slices that earlier runs held back will not be named. %s", error)
        return {}
    places = {(outcome.report.environment, table.key, table.table) for table in outcome.plan.tables}
    return {
        state.newest.table.key: [each.description for each in state.held] for state in states if state.place in places
    }
