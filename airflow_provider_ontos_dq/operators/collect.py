"""The operator that collects the reports of runs that Databricks started on its own schedule."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any

from ..backends.engines import Engine
from ..compat import AirflowFailException
from ..errors import InputError
from ..model.verdicts import Verdict
from ..tasks.base import no_retry_on_bad_input, store_connection
from ..tasks.holding import HoldingOperator, ungated_followers
from ..tasks.xcom import RunXCom, this_task

if TYPE_CHECKING:
    from ..compat import Context


class DqxCollectOperator(HoldingOperator):
    """Collect the reports of a saved job's scheduled runs. A run without a valid report is reported as broken.

    It returns one result for each run, oldest first, for ``OntosPublishOperator.partial(...).expand(run=...)``.
    A task of yours that follows it, and no publisher or gate of its runs, starts only if there is a run and every run
    is good. Its ``outlets`` fire only then too.

    :param engine: The engine with the ``job`` or ``job_id``. (templated)
    :param store: The volume that the job writes to. (templated)
    :param store_conn_id: The connection of the store, if it is not the engine's. (templated)
    :param lookback: Collect the runs that ended at most this long ago. Publishing twice does no harm, so make it
        longer than the time between two collections.
    :param fail_on: ``error``, ``warn`` or ``never``, as for `DqxRunOperator`.
    """

    template_fields: Sequence[str] = ("engine", "store", "store_conn_id")

    def __init__(
        self,
        *,
        engine: Engine,
        store: str,
        store_conn_id: str | None = None,
        lookback: timedelta = timedelta(days=2),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.engine = engine
        self.store = store
        self.store_conn_id = store_conn_id
        self.lookback = lookback

    def execute(self, context: Context) -> list[dict[str, Any]]:
        runs = self._collect(context)
        if message := next(filter(None, reversed([self._why_closed(run) for run in runs])), ""):
            raise AirflowFailException(
                f"{message}\nA collected run holds the load until it is older than lookback. To publish it too, map a "
                "publisher over this task's output and put the load after that."
            )
        if not runs and self.fail_on != "never" and self._is_gate():
            raise AirflowFailException(
                f"Nothing was checked: no run that Databricks started has ended in the last {self.lookback}. See the "
                'job\'s schedule, or give a longer lookback. If the DAG only monitors, give this task fail_on="never".'
            )
        self._keep_outlets_if(self._are_good([Verdict(run.verdict) for run in runs]))
        return [run.to_xcom() for run in runs]

    def _ungated_followers(self) -> list[str]:
        # Airflow maps no task over the output of one that failed, so a publisher that can hold the load is left to.
        return ungated_followers(self._in_graph, leaves_to_later=True)

    def _collect(self, context: Context) -> list[RunXCom]:
        from ..backends.databricks import DatabricksBackend
        from ..hooks.databricks import get_backend

        with no_retry_on_bad_input():
            self._convert_arguments()
            conn_id = store_connection(self.store, self.store_conn_id, self.engine)
            backend = get_backend(self.engine, self.store, conn_id)
            if not isinstance(backend, DatabricksBackend):
                raise InputError("Only Databricks starts runs by itself. Give engine=Databricks(job=SavedJob(...)).")
            runs = backend.scheduled_runs(datetime.now(timezone.utc) - self.lookback)
        results = []
        for run in runs:
            self.log.info("Run %s: %s", run.handle.id, run.report.verdict)
            links = {"Databricks run": run.handle.url} if run.handle.url else {}
            xcom = RunXCom(
                origin=this_task(context),
                store=self.store,
                plan=run.report.plan,
                store_conn_id=conn_id,
                started_by=self.task_id,
                links=links,
            )
            results.append(xcom.with_report(backend.store, run.report, backend.history))
        return results
