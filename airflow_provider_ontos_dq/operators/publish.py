"""A report to a catalog."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowSkipException

from .base import no_retry_on_bad_input
from .links import on_demand_link
from .outcome import Outcome, ReportOperator
from .receipt import Receipt

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context


class PublishOperator(ReportOperator):
    """Base of the publishers. They read the stored report, so each can be retried or cleared alone.

    With ``trigger_rule="all_done"`` a publisher also publishes a broken job and, given ``plan``, a failed compile.
    When there is no report at all it is skipped.
    """

    @abstractmethod
    def publish(self, outcome: Outcome) -> None:
        """Publishing the same outcome twice must leave one result."""

    def execute(self, context: Context) -> None:
        with no_retry_on_bad_input():
            self.publish(self._latest_outcome(context))

    def _latest_outcome(self, context: Context) -> Outcome:
        for argument, value in (("plan", self.plan), ("run", self.run)):
            if value is None:
                continue
            receipt = Receipt.read(value, argument)
            state = receipt.origin.state(context)
            # A sensor with soft_fail gives up by skipping.
            broke = state == "failed" or (state == "skipped" and receipt.verdict in (None, "broken"))
            if broke and (receipt.run or receipt.job):
                return Outcome.load(receipt if receipt.run else _with_broken_report(receipt))
            if state == "success" and argument == "run":
                return Outcome.load(receipt)
        raise AirflowSkipException("Nothing was checked, so there is nothing to publish.")


def _with_broken_report(receipt: Receipt) -> Receipt:
    """A task that was killed or timed out has left only its job's handle."""
    from ..backends.acceptance import broken_report
    from ..backends.base import JobHandle

    store, job = receipt.open_store(), JobHandle.from_json(receipt.job or {})
    reason = f"The task {receipt.origin.task_id} failed or timed out while it waited for the job."
    report = broken_report(store, store.load_plan(receipt.plan), job.run, job.partitions, None, reason)
    return receipt.with_report(store, report)


class OntosPublishOperator(PublishOperator):
    """Publish a report on its contracts, classes and properties in Ontos.

    :param run: The output of the task that waited for the job.
    :param plan: The output of the compile task, so that its failure is published too.
    :param ontos_conn_id: The connection to Ontos.
    :param score_environment: The one environment whose runs write a contract's score. Default: the one named
        ``prod``, ``production`` or ``prd``, or the only one.
    """

    template_fields: Sequence[str] = (*PublishOperator.template_fields, "ontos_conn_id", "score_environment")

    def __init__(
        self, *, ontos_conn_id: str = "ontos_default", score_environment: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.ontos_conn_id = ontos_conn_id
        self.score_environment = score_environment

    def publish(self, outcome: Outcome) -> None:
        from ..hooks.ontos import OntosHook
        from ..publishing.ontos import publish_to_ontos

        publish_to_ontos(
            OntosHook(self.ontos_conn_id).get_conn(),
            outcome.store,
            outcome.plan,
            outcome.report,
            links={**outcome.links, **on_demand_link()},
            score_environment=self.score_environment,
        )
