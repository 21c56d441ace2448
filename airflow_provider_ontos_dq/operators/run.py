"""The operator that runs a stored plan's checks and returns where the report is."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from ..backends.engines import Databricks, Engine, Local
from ..compat import conf
from ..errors import InputError, OntosDqError
from ..judging.tables import name_of
from ..model.decision import FailOn, Gate, GateSettings
from ..model.overrides import Override
from ..model.spec import Policy, Quarantine, Sampling
from ..state.marks import follows_late_rows
from ..tasks.base import PartitionedOperator, no_retry_on_bad_input, resolve_paths, store_connection
from ..tasks.deciding import gate_of
from ..tasks.holding import is_mapped, of_same_run, own_gates
from ..tasks.partition_keys import in_segment_of_key
from ..tasks.partitions import cadence_warning
from ..tasks.readers import require_readers
from ..tasks.xcom import RunXCom, this_task
from ..wording import listed
from ..workflow.deciding import partitions_to_recheck
from ..workflow.options import RunOptions
from .waiting import WaitingOperator

if TYPE_CHECKING:
    from ..compat import Context, XComArg
    from ..model.plan import Plan
    from ..model.spec import RunSpec
    from ..store.base import Store
    from ..tasks.job import Job


class DqxRunOperator(PartitionedOperator, WaitingOperator):
    """Run a plan's checks as a Databricks job, or on the local engine.

    Bad data fails this task, without a retry, only if it has to hold a load itself: see ``fail_on``. A broken job
    always fails it. A retry rejoins a job that is still running and replaces a broken one. Clearing the task checks
    the data again. Its ``outlets`` fire only for a good verdict.

    :param plan: The output of a `ShaclCompileOperator`, or the id of a plan in ``store``. (templated)
    :param engine: Where the checks run: ``Databricks(...)`` or ``Local(...)``. (templated)
    :param store: Where the plan is. Needed only with a plan's id. (templated)
    :param store_conn_id: The connection of the store, if it is not the engine's. (templated)
    :param partitioned: Check the DAG run's own partition, unless ``partition`` or ``partition_range`` has a value.
    :param partition: A date, an hour, a month or a column's value, or a list of them. Without this,
        ``partitioned``, ``partition_range`` or ``window``, whole tables are checked. (templated)
    :param partition_range: The first and the last partition. One job gives a verdict for each. (templated)
    :param window: True checks the DAG run's data interval. A pair of moments checks from the first, included, to the
        second. (templated)
    :param whole_tables: Check whole tables when true. Use it to choose at run time; an empty ``partition`` or
        ``partition_range`` is otherwise an error. (templated)
    :param partitioning: The partitions' size, how they are found in a table, and their segments. (templated)
    :param where: Maps ``[CONTRACT/]SCHEMA`` to a SQL condition. Only the rows that meet it are checked. (templated)
    :param changed_since: Row checks read only the rows inserted or updated since ``"last_good"``, the last good run.
        Or maps ``[CONTRACT/]SCHEMA`` to that or to a Delta version. With partitions, ``"last_good"`` also checks
        every other partition that got rows, and implies ``recheck``. (templated)
    :param recheck: Also check, in the same job, the partitions that the gate still holds back from earlier runs. The
        gate then offers those that are good or released. A task must read the gate's output. (templated)
    :param as_of: The run's clock. Default: the time at which this task first starts. (templated)
    :param versions: Maps ``[CONTRACT/]SCHEMA`` to the Delta version to check. Default: the newest. (templated)
    :param policy: What empty data and unchecked constraints mean, and where keys must be unique. (templated)
    :param sampling: How many failing rows the report keeps. (templated)
    :param quarantine: Maps ``[CONTRACT/]SCHEMA`` to the Delta tables that get its failing and passing rows. (templated)
    :param overrides: `Override` objects, or the path of a YAML file that lists them. A relative path is looked for
        beside the DAG's file first. (templated)
    :param results_table: A Delta table or path that gets a row for each check and slice. (templated)
    :param max_active_tables: How many tables the job checks at once. Default: 8 on Databricks, 4 on the local engine.
        (templated)
    :param fail_on: ``error`` or ``warn`` makes this task a gate. Unset, it is one if a task of yours follows it
        directly and is not also downstream of a `DqGateOperator` for this run. ``never`` is for a DAG that only
        monitors. A value from ``default_args`` says how strict the task is, but does not make it a gate.
    :param wait: Wait for the job. Otherwise return at once, for a `DqxRunSensor` to wait.
    :param deferrable: Wait in the triggerer.
    :param poll_interval: The longest pause between two polls, in seconds.
    """

    template_fields: Sequence[str] = (
        *("plan", "engine", "store", "store_conn_id"),
        *(name for name in RunOptions.names() if name != "partitioned"),
    )

    def __init__(
        self,
        *,
        plan: XComArg | str,
        engine: Engine,
        store: str | os.PathLike[str] | None = None,
        store_conn_id: str | None = None,
        where: Mapping[str, str] | XComArg | None = None,
        changed_since: str | Mapping[str, int | str] | XComArg | None = None,
        recheck: bool | str | XComArg = False,
        as_of: str | datetime | XComArg | None = None,
        versions: Mapping[str, int | str] | XComArg | None = None,
        policy: Policy | None = None,
        sampling: Sampling | None = None,
        quarantine: Mapping[str, Quarantine] | None = None,
        overrides: Sequence[Override] | str | os.PathLike[str] | XComArg | None = None,
        results_table: str | os.PathLike[str] | None = None,
        max_active_tables: int | str | XComArg | None = None,
        wait: bool = True,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        poll_interval: float = 10,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.plan = plan
        self.engine = engine
        self.store = store
        self.store_conn_id = store_conn_id
        self._keep_options(locals())
        self.wait = wait
        self.deferrable = deferrable
        self.poll_interval = poll_interval

    def execute(self, context: Context) -> dict[str, Any]:
        with no_retry_on_bad_input():
            self._convert_arguments()
            self._refuse_unheld_load()
            xcom = self._xcom_of_plan(context)
            try:
                job = self._start(context, xcom)
            except OntosDqError as error:
                if failed := self._record_failure(context, xcom, error):
                    self._hold_broken_run(failed)
                raise
        self._track_job(context, job)
        if not self.wait:
            return job.xcom.to_xcom()
        with self._cancel_job_on_abort(context, job):
            # A retry can rejoin a job that has ended. Airflow may fail a task whose trigger fires at once.
            if self.deferrable and (context["ti"].try_number == 1 or not job.poll().done):
                self._defer(job, self.poll_interval)
            state = job.backend.wait(job.handle, self.poll_interval)
        return self._gated(context, job.finish(context, state))

    def _refuse_unheld_load(self) -> None:
        """Raise `InputError` if this task would have to act on a verdict that it does not wait for."""
        if self.outlets and not self.wait:
            raise InputError("With wait=False the outlets would fire with no verdict. Give them to the DqxRunSensor.")
        if self.wait or self.fail_on == "never":
            return
        if followers := self._ungated_followers():
            raise InputError(
                f"{listed(followers, 5)} would start before the verdict is in, as {self.task_id} has wait=False. Put "
                'it only after the DqxRunSensor or after a DqGateOperator. If it loads nothing, give fail_on="never".'
            )
        if self._is_told_to_gate:
            raise InputError("With wait=False this task has no verdict to fail on. Give fail_on to the DqxRunSensor.")

    def _xcom_of_plan(self, context: Context) -> RunXCom:
        """Return this task's XCom value before the job starts, which names the plan and its store."""
        origin = this_task(context)
        if not isinstance(self.plan, str):
            compiled = RunXCom.read(self.plan, "plan")
            if self.store and str(self.store).rstrip("/") != compiled.store.rstrip("/"):
                raise InputError(f"The plan is in the store {compiled.store}, not in {self.store}. Use one store.")
            root, conn_id = compiled.store, self.store_conn_id or compiled.store_conn_id
            xcom = RunXCom(
                origin=origin,
                store=root,
                plan=compiled.plan,
                store_conn_id=conn_id,
                compiled=compiled.compiled,
                compiled_by=compiled.compiled_by,
                ontos_url=compiled.ontos_url,
            )
        elif self.store:
            xcom = RunXCom(
                origin=origin, store=str(self.store), plan=self.plan.strip(), store_conn_id=self.store_conn_id
            )
        else:
            raise InputError(f"The plan {self.plan!r} is given by its id. Add store=..., to say where it is.")
        return replace(
            xcom,
            store_conn_id=store_connection(xcom.store, xcom.store_conn_id, self.engine),
            started_by=self.task_id,
            links={"Airflow task": url}
            if (url := context["ti"].log_url)
            else {},  # dag.test() on Airflow 3.0 has none.
        )

    def _start(self, context: Context, xcom: RunXCom) -> Job:
        """Start the job, or rejoin the one that an earlier try started."""
        from ..hooks.databricks import get_backend
        from ..tasks.job import Job, start_or_rejoin

        backend = get_backend(self.engine, xcom.store, xcom.store_conn_id)
        options = self._options(RunOptions)
        if options.overrides and isinstance(options.overrides, str | os.PathLike):
            options = replace(options, overrides=resolve_paths(self, [options.overrides])[0])
        plan = backend.load_plan(xcom.plan)
        other_segments = None
        if (key := context.get("partition_key")) and options.partitioned and not options.partitions(lambda _: ()):
            options, other_segments = in_segment_of_key(options, plan, key)
        spec = options.to_spec(plan, backend.engine_kind, self._partitions(context), this_task(context))
        spec = replace(spec, other_segments=other_segments)
        only, *others = spec.slices
        if only.period and not others and (warning := cadence_warning(context, only.period)):
            self.log.warning("%s", warning)
        recheck = self._rechecks(options.recheck, bool(spec.partitions), follows_late_rows(spec))
        held = partial(self._held_partitions, context, backend.store, plan, spec) if recheck else None
        handle, rechecked = start_or_rejoin(backend, spec, context, held, self._gates(context, plan, recheck))
        xcom = replace(xcom, recheck=recheck, rechecked=rechecked)
        # A cluster's specification may hold secrets, so XCom gets only what polling needs.
        engine = self.engine
        polling_engine = Databricks(conn_id=engine.conn_id) if isinstance(engine, Databricks) else Local()
        links = {"Databricks run": handle.url, **xcom.links} if handle.url else xcom.links
        engine_json = replace(polling_engine, timeout=engine.timeout).to_json()
        return Job(replace(xcom, engine=engine_json, job=handle.to_json(), links=links), backend)

    def _rechecks(self, recheck: bool, has_partitions: bool, has_late_rows: bool) -> bool:
        """Return True if held partitions are checked again, as late rows need. Raises if no task would load them."""
        if recheck or has_late_rows:
            require_readers(self._in_graph, has_partitions=has_partitions, for_late_rows=not recheck)
        return recheck or (has_late_rows and bool(own_gates(self._in_graph)))

    def _gates(self, context: Context, plan: Plan, recheck: bool) -> Iterator[tuple[Gate, GateSettings]]:
        """Yield each task that will store a decision on this run, with its settings."""
        holders = (each for each in of_same_run(self._in_graph, "holder") if not is_mapped(each))
        for task in (*own_gates(self._in_graph), *(each for each in holders if each._stores_decision())):
            given = task.partial_kwargs if is_mapped(task) else vars(task)
            table = given.get("table_name") and name_of(plan, given["table_name"])
            fail_on = FailOn(given.get("fail_on") or FailOn.ERROR)
            per_partition, per_table = (bool(given.get(name)) for name in ("per_partition", "per_table"))
            yield gate_of(task, context), GateSettings(fail_on, per_partition, per_table, recheck, table)

    def _held_partitions(self, context: Context, store: Store, plan: Plan, spec: RunSpec) -> tuple[str, ...]:
        """Return the partitions that the run's gates hold back, or have offered in this DAG run."""
        dag_run, gates = this_task(context).run_id, [gate_of(each, context) for each in own_gates(self._in_graph)]
        found = (
            partitions_to_recheck(store, gate, dag_run, plan, spec.partitions, spec.partitioning) for gate in gates
        )
        return tuple(dict.fromkeys(name for names in found for name in names))
