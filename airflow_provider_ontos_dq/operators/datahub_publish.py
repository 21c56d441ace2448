"""The operator that publishes a report to DataHub."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..datahub.options import DataHubOptions
from ..errors import OntosDqError
from ..tasks.upstream import LoadedRun
from .publish import PublishOperator


class DataHubPublishOperator(PublishOperator):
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

    def publish(self, outcome: LoadedRun) -> None:
        from ..datahub.publish import publish_to_datahub
        from ..hooks.datahub import DataHubHook

        client = DataHubHook(self.datahub_conn_id).get_conn()
        options, held_back = self.datahub_options, self._held_back(outcome)
        publish_to_datahub(
            client, outcome.plan, outcome.report, links=outcome.links, options=options, held_back=held_back
        )

    def _held_back(self, outcome: LoadedRun) -> dict[str, list[str]]:
        """Return each table's slices that are failed or broken in this DAG's history, by `TablePlan.key`."""
        from ..history.index import History

        try:
            states = History(outcome.store).of_dag(outcome.xcom.origin.dag_id).states
        except (OntosDqError, OSError) as error:
            self.log.warning("The slices that earlier runs held back will not be named. %s", error)
            return {}
        places = {(outcome.report.environment, table.key, table.table) for table in outcome.plan.tables}
        return {
            state.newest.table.key: [e.description for e in (state.newest, *state.held_back) if not e.verdict.good]
            for state in states
            if state.place in places
        }
