"""The base class of the operators that publish a report, and the one that publishes to Ontos."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..compat import AirflowSkipException
from ..tasks.base import no_retry_on_bad_input
from ..tasks.instances import pushed_by, state_of, this_task
from ..tasks.links import on_demand_link
from ..tasks.upstream import LoadedRun, ReportOperator
from ..tasks.xcom import RunXCom

if TYPE_CHECKING:
    from ..compat import Context


class PublishOperator(ReportOperator):
    """Publish a run's report somewhere. To write a publisher, subclass this and implement `publish`::

        class LogPublisher(PublishOperator):
            def publish(self, outcome: LoadedRun) -> None:
                for result in outcome.report.results:
                    self.log.info("%s: %s", result.table, result.verdict)


        LogPublisher(task_id="log", run=run.output, plan=plan.output, trigger_rule="all_done")

    In a `DataQualityTaskGroup`, add it with ``add_publisher``. A subclass with arguments of its own passes
    ``**kwargs`` on, and keeps ``*PublishOperator.template_fields`` among its template fields.

    A publisher reads the stored report, so it can be retried or cleared without checking the data again. With
    ``trigger_rule="all_done"`` it also publishes a broken job and, given ``plan``, a failed compile. It cancels a job
    that a failed task has left running. When no check was attempted it is skipped.

    :param run: The output of the task that waited for the job: a `DqxRunOperator` or a `DqxRunSensor`. (templated)
    :param plan: The output of the compile task, so that its failure is published too. (templated)
    """

    @abstractmethod
    def publish(self, outcome: LoadedRun) -> None:
        """Send one finished run to its destination. Subclasses implement this.

        It is called for every verdict, including ``failed`` and ``broken``. A retry or a clear calls it again with the
        same run, so use ``outcome.report.run`` as a key and leave one result. An `InputError` fails the task without a
        retry. Any other exception is retried as the task's ``retries`` allow.

        :param outcome: The run's report, its plan and the links to it.
        """

    def execute(self, context: Context) -> None:
        with no_retry_on_bad_input():
            self._convert_arguments()
            self.publish(self._load_latest_run(context))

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
                return LoadedRun.load(_as_broken(xcom))
            if state == "success" and argument == "run":
                return LoadedRun.load(xcom)
        if failure := self._failure_without_xcom(context):
            return LoadedRun.load(_as_broken(failure))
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


def _as_broken(xcom: RunXCom) -> RunXCom:
    """Return a failed task's XCom value with a broken report, and cancel its job if that is still running."""
    from ..tasks.job import Job

    if xcom.verdict == "broken":
        return xcom
    failed = f"The task {xcom.origin.task_id} failed"
    if xcom.job is None:
        return xcom.with_failure([xcom.partition] if xcom.partition else [], f"{failed}. See its log.")
    job = Job(xcom)
    if xcom.run:  # Someone marked the task as failed, or the XCom is left from before a clear.
        return xcom.with_failure(job.handle.partitions, f"{failed}. See its log.")
    state = job.abandon(f"{failed} or timed out while it waited for the job.")
    return xcom.with_report(job.backend.store, job.backend.collect(job.handle, state))


class OntosPublishOperator(PublishOperator):
    """Publish a report on its contracts, classes and properties in Ontos.

    :param run: The output of the task that waited for the job. (templated)
    :param plan: The output of the compile task, so that its failure is published too. (templated)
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

    def publish(self, outcome: LoadedRun) -> None:
        from ..hooks.ontos import OntosHook
        from ..publishing.ontos.publish import publish_to_ontos

        publish_to_ontos(
            OntosHook(self.ontos_conn_id).get_conn(),
            outcome.store,
            outcome.plan,
            outcome.report,
            links={**outcome.links, **on_demand_link()},
            score_environment=self.score_environment,
            task=outcome.xcom.origin,
            upstream=outcome.xcom.upstream,
        )
