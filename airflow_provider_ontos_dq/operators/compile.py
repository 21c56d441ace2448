"""The operator that compiles shapes and contracts to a plan, and stores it."""

from __future__ import annotations

import os
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..backends.engines import Engine
from ..compiler.request import CompileOptions
from ..errors import InputError, OntosDqError, ShapesUnreadable
from ..model.codec import digest
from ..tasks.base import PartitionedOperator, no_retry_on_bad_input, resolve_paths, store_connection
from ..tasks.xcom import RunXCom, is_last_try, this_task

if TYPE_CHECKING:
    from ..compat import Context
    from ..compiler.request import CompileRequest
    from ..model.plan import Plan
    from ..ontos.client import OntosClient

File = str | os.PathLike[str]


class ShaclCompileOperator(PartitionedOperator):
    """Compile shapes and contracts, from Ontos or from files, and store the plan.

    When it fails, it stores a broken report for the publishers. The report covers the contracts that it found, or
    else those of its last plan. The partition arguments say which partitions that report is about, and do not
    change the plan. Give them the same values as the `DqxRunOperator`.

    :param store: Where plans and reports live: ``/Volumes/...``, a URL of object storage, or a folder. (templated)
    :param ontos_conn_id: The connection to Ontos. Without one, only files are read. (templated)
    :param contracts: Contracts in Ontos, by id or name. (templated)
    :param classes: IRIs of classes or concepts. Selects every table assigned to them. (templated)
    :param contract_files: ODCS files. A relative path is looked for beside the DAG's file first. (templated)
    :param shape_files: SHACL files, which are looked for in the same way. (templated)
    :param schema: Keep only this schema: ``SCHEMA`` or ``CONTRACT/SCHEMA``. (templated)
    :param environment: Picks each contract's server. (templated)
    :param options: ``CompileOptions(...)``: names in place of the contract's, the language, and what is accepted.
        (templated)
    :param engine: The engine that will run the plan. Its ``tables`` need no server, and its connection opens a volume.
        (templated)
    :param store_conn_id: The connection of the store, if it is not the engine's. (templated)
    :param partitioned: Report a failure on the DAG run's own partition, unless ``partition`` or ``partition_range``
        has a value.
    :param partition: The date or column value, or a list of them, to report a failure on. (templated)
    :param partition_range: The first and the last partition to report a failure on. (templated)
    :param window: The window to report a failure on. (templated)
    :param whole_tables: Report a failure on whole tables when true. Use it to choose at run time. (templated)
    :param partitioning: ``Partitioning(...)``. Its grain and time zone name the DAG run's partition. (templated)
    """

    template_fields: Sequence[str] = (
        *PartitionedOperator.template_fields,
        *("store", "store_conn_id", "engine", "ontos_conn_id", "contracts", "classes"),
        *("contract_files", "shape_files", "schema", "environment", "options"),
    )

    def __init__(
        self,
        *,
        store: File,
        ontos_conn_id: str | None = None,
        contracts: Sequence[str] = (),
        classes: Sequence[str] = (),
        contract_files: Sequence[File] = (),
        shape_files: Sequence[File] = (),
        schema: str | None = None,
        environment: str | None = None,
        options: CompileOptions | None = None,
        engine: Engine | None = None,
        store_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.store = store
        self.ontos_conn_id = ontos_conn_id
        self.contracts = contracts
        self.classes = classes
        self.contract_files = contract_files
        self.shape_files = shape_files
        self.schema = schema
        self.environment = environment
        self.options = options or CompileOptions()
        self.engine = engine
        self.store_conn_id = store_conn_id

    def execute(self, context: Context) -> dict[str, Any]:
        from ..reporting.text import render_plan
        from ..workflow.compile import compile_request
        from ..workflow.last_plans import had_shapes

        with no_retry_on_bad_input():
            try:
                self._convert_arguments()
                request = self._request()
                before = had_shapes(self._xcom(context, "").open_store, request.environment, self._selection_hash())
                plan = compile_request(request, self._ontos(), before)
            except ShapesUnreadable as error:
                self._record_failure(context, self._save(context, error.plan), error)
                raise
            except Exception as error:
                is_final = isinstance(error, InputError) or is_last_try(context)
                if is_final and (last_plan := self._last_plan(context)):
                    self._record_failure(context, last_plan, error)
                raise
            self.log.info("%s", render_plan(plan))
            return self._save(context, plan).to_xcom()

    def _xcom(self, context: Context, plan_id: str) -> RunXCom:
        root = str(self.store)
        conn_id = store_connection(root, self.store_conn_id, self.engine)
        partition = max(self._known_partitions(context), default=None)
        return RunXCom(
            origin=this_task(context),
            store=root,
            plan=plan_id,
            store_conn_id=conn_id,
            compiled=uuid.uuid4().hex,
            compiled_by=self.task_id,
            partition=partition,
        )

    def _selection_hash(self) -> str:
        """Return a hash of this task and what it selects, which a template can change in each DAG run."""
        selection = [list(map(str, names)) for names in (self.contracts, self.classes, self.contract_files)]
        key = [self.dag_id, self.task_id, self.ontos_conn_id, selection, self.schema, self.environment]
        return digest(key)[:32]

    def _last_plan(self, context: Context) -> RunXCom | None:
        """Return the XCom value for the last plan that this task compiled, or None if there is none.

        The catalogs still show that plan's result, so a failure to compile is reported on it.
        """
        from ..workflow.compile import last_plan_id

        try:
            xcom = self._xcom(context, "")
            return replace(xcom, plan=last_plan_id(xcom.open_store(), self._selection_hash()))
        except (OntosDqError, OSError, ValueError, KeyError, TypeError):
            return None

    def _save(self, context: Context, plan: Plan) -> RunXCom:
        from ..workflow.compile import save_last_plan

        ontos = self._ontos()
        xcom = replace(self._xcom(context, plan.id), ontos_url=ontos.url if ontos else "")
        save_last_plan(xcom.open_store(), self._selection_hash(), plan, xcom.ontos_url)
        return xcom

    def _ontos(self) -> OntosClient | None:
        from ..hooks.ontos import OntosHook

        return OntosHook(self.ontos_conn_id).get_conn() if self.ontos_conn_id else None

    def _request(self) -> CompileRequest:
        from ..compiler.request import CompileRequest

        return CompileRequest(
            contracts=self.contracts,
            classes=self.classes,
            contract_files=resolve_paths(self, self.contract_files),
            shape_files=resolve_paths(self, self.shape_files),
            schema=self.schema or None,
            environment=self.environment or None,
            tables_with_paths=list(self.engine.tables) if self.engine else (),
            **vars(self.options or CompileOptions()),
        )
