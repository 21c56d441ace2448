"""A ready DAG that runs the doctor with Airflow's connections."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from ..backends.engines import Databricks, Engine, Local
from ..compat import DAG, AirflowFailException, BaseHook
from ..tasks.base import SettingsOperator, no_retry_on_bad_input, store_connection

if TYPE_CHECKING:
    from ..compat import Context
    from ..doctor.examination import Installation


def doctor_dag(
    dag_id: str = "ontos_dq_doctor",
    *,
    engine: Engine,
    store: str | os.PathLike[str],
    store_conn_id: str | None = None,
    ontos_conn_id: str | None = None,
    datahub_conn_id: str | None = None,
    scratch_schema: str | None = None,
    readable_tables: Sequence[str] = (),
    dag_args: Mapping[str, Any] | None = None,
) -> DAG:
    """Return a DAG whose one task checks the connections and grants, and runs a small job with known answers.

    The task fails if any check does. Its findings are in its log, and in its XCom ``findings``.

    :param engine: The engine that your gates use. A saved job is neither changed nor run. (templated)
    :param store: The store that your gates use. (templated)
    :param store_conn_id: The connection of the store, if it is not the engine's. (templated)
    :param ontos_conn_id: Also check this Ontos. (templated)
    :param datahub_conn_id: Also check this DataHub. (templated)
    :param scratch_schema: A ``CATALOG.SCHEMA`` in which the job may create and drop tables. (templated)
    :param readable_tables: Tables that the job must be allowed to read. It reads none of their rows. (templated)
    :param dag_args: Further arguments of the ``DAG``, such as ``schedule`` or ``access_control``.
    """
    if not isinstance(engine, Databricks | Local):
        raise TypeError(f"The engine is {engine!r}. Give Databricks(...) or Local(...).")
    defaults = {
        "dag_display_name": "Check the data quality setup",
        "description": "Check the connections and grants, and run a small job with known answers.",
        "tags": ["data quality"],
        "is_paused_upon_creation": False,
        "schedule": None,
    }
    with DAG(dag_id, **{**defaults, **(dag_args or {})}) as dag:
        _DoctorOperator(
            task_id="doctor",
            engine=engine,
            store=str(store),
            store_conn_id=store_conn_id,
            ontos_conn_id=ontos_conn_id,
            datahub_conn_id=datahub_conn_id,
            scratch_schema=scratch_schema,
            readable_tables=readable_tables,
        )
    return dag


class _DoctorOperator(SettingsOperator):
    custom_operator_name = "Doctor"
    template_fields: Sequence[str] = (
        *("engine", "store", "store_conn_id", "ontos_conn_id", "datahub_conn_id"),
        *("scratch_schema", "readable_tables"),
    )
    _examining = False

    def __init__(
        self,
        *,
        engine: Engine,
        store: str,
        store_conn_id: str | None,
        ontos_conn_id: str | None,
        datahub_conn_id: str | None,
        scratch_schema: str | None,
        readable_tables: Sequence[str],
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.engine = engine
        self.store = store
        self.store_conn_id = store_conn_id
        self.ontos_conn_id = ontos_conn_id
        self.datahub_conn_id = datahub_conn_id
        self.scratch_schema = scratch_schema
        self.readable_tables = readable_tables

    def execute(self, context: Context) -> None:
        from ..doctor.examination import examine
        from ..doctor.findings import has_failed, summary

        self._examining = True
        try:
            with no_retry_on_bad_input():
                self._convert_arguments()
                findings = examine(self._installation())
        finally:
            self._examining = False
        text = "\n".join([*map(str, findings), summary(findings)])
        context["ti"].xcom_push(key="findings", value=text)
        if has_failed(findings):
            raise AirflowFailException(f"The doctor found faults:\n{text}")
        self.log.info("The doctor found no fault:\n%s", text)

    def on_kill(self) -> None:
        if self._examining:  # Airflow calls this in a signal handler. Unwinding cancels the job and cleans up.
            raise SystemExit("The task was stopped.")

    def _installation(self) -> Installation:
        from ..doctor.examination import Installation
        from ..hooks import DataHubHook, OntosHook
        from ..hooks.databricks import get_store, get_workspace
        from ..store.volume import is_volume

        store_conn_id = store_connection(self.store, self.store_conn_id, self.engine)
        workspace_conn_id = None
        if isinstance(self.engine, Databricks):
            workspace_conn_id = self.engine.conn_id
        elif is_volume(self.store):
            workspace_conn_id = store_conn_id or Databricks().conn_id
        conn_ids = {workspace_conn_id, store_conn_id, self.ontos_conn_id, self.datahub_conn_id}
        return Installation(
            engine=self.engine,
            store=partial(get_store, self.store, store_conn_id),
            workspace=None if workspace_conn_id is None else partial(get_workspace, workspace_conn_id),
            ontos=None if self.ontos_conn_id is None else OntosHook(self.ontos_conn_id).get_conn,
            datahub=None if self.datahub_conn_id is None else DataHubHook(self.datahub_conn_id).get_conn,
            scratch_schema=self.scratch_schema,
            readable_tables=self.readable_tables,
            secrets=[secret for conn_id in conn_ids if conn_id for secret in _secrets_of(conn_id)],
        )


def _secrets_of(conn_id: str) -> Iterator[str]:
    with suppress(Exception):  # The check of that connection says what is wrong with it.
        connection = BaseHook.get_connection(conn_id)
        yield connection.password or ""
        yield str(connection.extra_dejson.get("token", ""))
