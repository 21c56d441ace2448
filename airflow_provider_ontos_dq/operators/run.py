"""A stored plan to a report."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import conf

from ..engines import Databricks, Engine, Local
from ..errors import InputError, OntosDqError
from ..runner.spec import Policy, Quarantine, RunSpec, Sampling
from .base import PartitionedOperator, no_retry_on_bad_input, store_connection, unshared
from .receipt import Origin, Receipt
from .waiting import WaitingOperator

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context, XComArg

    from .job import Job


class DqxRunOperator(PartitionedOperator, WaitingOperator):
    """Run a plan's checks as a Databricks job, or on the local engine.

    Bad data does not fail this task: `DqGateOperator` acts on the verdict. A broken job does fail it. A retry rejoins
    a job in flight and replaces a broken one. Clearing the task checks the data afresh.

    :param plan: The output of a `ShaclCompileOperator`, or the id of a plan in ``store``.
    :param engine: ``Databricks(...)`` or ``Local(...)``.
    :param store: Where the plan is. Needed only with a plan's id.
    :param store_conn_id: The connection of the store, if it is not the engine's.
    :param partitioned: Check the DAG run's own partition, unless ``partition`` or ``partition_range`` has a value.
    :param partition: A date or a column's value, or a list of them. With none of these three, whole tables are checked.
    :param partition_range: The first and the last day. One job checks them all, with a verdict for each.
    :param whole_tables: An XCom that, if true, lets ``partition`` and ``partition_range`` come out empty.
    :param partitioning: How a partition's value is found in a table.
    :param versions: ``[CONTRACT/]SCHEMA`` to the Delta version to check. Default: the newest.
    :param policy: What empty data and unchecked constraints mean, and where keys must be unique.
    :param sampling: How many failing rows the report keeps.
    :param quarantine: ``[CONTRACT/]SCHEMA`` to the Delta tables that get its failing and passing rows.
    :param wait: Wait for the job. Otherwise return at once, for a `DqxRunSensor` to wait.
    :param deferrable: Wait in the triggerer.
    :param poll_interval: The longest pause between two polls, in seconds.
    """

    template_fields: Sequence[str] = (
        *PartitionedOperator.template_fields,
        *("plan", "engine", "store", "store_conn_id", "versions"),
    )

    def __init__(
        self,
        *,
        plan: XComArg | str,
        engine: Engine,
        store: str | os.PathLike[str] | None = None,
        store_conn_id: str | None = None,
        versions: Mapping[str, int | str] | XComArg | None = None,
        policy: Policy | None = None,
        sampling: Sampling | None = None,
        quarantine: Mapping[str, Quarantine] | None = None,
        wait: bool = True,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        poll_interval: float = 10,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.plan = plan
        self.engine = unshared(engine)
        self.store = store
        self.store_conn_id = store_conn_id
        self.versions = versions
        self.policy = policy or Policy()
        self.sampling = sampling or Sampling()
        self.quarantine = quarantine or {}
        self.wait = wait
        self.deferrable = deferrable
        self.poll_interval = poll_interval

    def execute(self, context: Context) -> dict[str, Any]:
        with no_retry_on_bad_input():
            receipt = self._plan_receipt(context)
            try:
                job = self._start(context, receipt)
            except OntosDqError as error:
                self._record_failure(context, receipt, error)
                raise
        self._follow(context, job)
        if not self.wait:
            return job.receipt.to_xcom()
        with self._cancelling_on_giving_up(context, job):
            # A retry can rejoin a job that has ended. Airflow may fail a task whose trigger fires at once.
            if self.deferrable and (context["ti"].try_number == 1 or not job.poll().done):
                self._defer(job, self.poll_interval)
            state = job.backend.wait(job.handle, self.poll_interval)
        return job.finish(context, state)

    def _plan_receipt(self, context: Context) -> Receipt:
        origin = Origin.of(context)
        if not isinstance(self.plan, str):
            compiled = Receipt.read(self.plan, "plan")
            if self.store and str(self.store).rstrip("/") != compiled.store.rstrip("/"):
                raise InputError(f"The plan is in the store {compiled.store}, not in {self.store}. Use one store.")
            root, conn_id = compiled.store, self.store_conn_id or compiled.store_conn_id
            receipt = Receipt(origin, root, compiled.plan, conn_id, compiled.compiled)
        elif self.store:
            receipt = Receipt(origin, str(self.store), self.plan.strip(), self.store_conn_id)
        else:
            raise InputError(f"The plan {self.plan!r} is given by its id. Add store=..., to say where it is.")
        return replace(
            receipt,
            store_conn_id=store_connection(receipt.store, receipt.store_conn_id, self.engine),
            started_by=self.task_id,
            links={"Airflow task": context["ti"].log_url},
        )

    def _start(self, context: Context, receipt: Receipt) -> Job:
        from ..hooks.databricks import get_backend
        from .job import Job
        from .rounds import start_or_rejoin

        backend = get_backend(self.engine, receipt.store, receipt.store_conn_id)
        spec = RunSpec(
            run="",
            plan=receipt.plan,
            route=backend.route,
            partitions=self._partitions(context),
            partitioning=self.partitioning,
            versions=_versions(self.versions),
            policy=self.policy,
            sampling=self.sampling,
            quarantine=self.quarantine,
        )
        handle = start_or_rejoin(backend, spec, context)
        # A cluster's specification may hold secrets, so XCom gets only what polling needs.
        engine = self.engine
        follower = Databricks(conn_id=engine.conn_id) if isinstance(engine, Databricks) else Local()
        links = {"Databricks run": handle.url, **receipt.links} if handle.url else receipt.links
        engine_json = replace(follower, timeout=engine.timeout).to_json()
        return Job(replace(receipt, engine=engine_json, job=handle.to_json(), links=links), backend)


def _versions(versions: object) -> dict[str, int]:
    if versions is None:
        return {}
    if not isinstance(versions, Mapping) or not all(str(version).isdecimal() for version in versions.values()):
        raise InputError(f"versions is {versions!r}. Map each schema to a Delta version, such as {{'orders': 12}}.")
    return {key: int(version) for key, version in versions.items()}
