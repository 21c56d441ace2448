"""Shapes and contracts to a stored plan."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

from ..engines import Engine
from ..errors import InputError, OntosDqError, ShapesUnreadable
from ..runner.codec import digest
from .base import PartitionedOperator, is_last_try, located, no_retry_on_bad_input, store_connection, texts, unshared
from .receipt import Origin, Receipt

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

    from ..compiler.request import Catalog, CompileRequest
    from ..runner.plan import Plan

File = str | os.PathLike[str]


@dataclass(kw_only=True)
class CompileOptions:
    """The rarer choices of compiling.

    :param table_names: ``[CONTRACT/]SCHEMA`` to a table name, in place of the contract's. Templated.
    :param column_names: ``[CONTRACT/]SCHEMA.PROPERTY`` to a column name, in place of the contract's. Templated.
    :param language: The preferred language of messages and labels.
    :param iri_match: What a column holds where a shape names an IRI: ``iri``, ``local-name``, ``notation``, ``label``.
    :param allow_unreached: A selected contract that no shape reaches is not broken.
    :param allow_partial: A required property with no column is unchecked, not broken.
    :param allow_extra_columns: A table may have columns that its contract does not declare.
    """

    template_fields: ClassVar[Sequence[str]] = ("table_names", "column_names")

    table_names: Mapping[str, str] = field(default_factory=dict)
    column_names: Mapping[str, str] = field(default_factory=dict)
    language: str = "en"
    iri_match: str = "iri"
    allow_unreached: bool = False
    allow_partial: bool = False
    allow_extra_columns: bool = True


class ShaclCompileOperator(PartitionedOperator):
    """Compile shapes and contracts, from Ontos or from files, and store the plan.

    When it fails, it leaves a broken report to publish: on the contracts it found, or else on those of its last plan.
    The partition arguments of `DqxRunOperator` are accepted, and say which partitions that report is about.

    :param store: Where plans and reports live: ``/Volumes/...``, a URL of object storage, or a folder.
    :param ontos_conn_id: The connection to Ontos. Without one, only files are read.
    :param contracts: Contracts in Ontos, by id or name.
    :param classes: IRIs of classes or concepts. Selects every table assigned to them.
    :param contract_files: ODCS files. A relative path is looked for beside the DAG's file first.
    :param shape_files: SHACL files, likewise.
    :param schema: Keep only this schema: ``SCHEMA`` or ``CONTRACT/SCHEMA``.
    :param environment: Picks each contract's server.
    :param options: See `CompileOptions`.
    :param engine: The engine that will run the plan. Its ``tables`` need no server, and its connection opens a volume.
    :param store_conn_id: The connection of the store, if it is not the engine's.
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
        self.options = unshared(options or CompileOptions())
        self.engine = unshared(engine)
        self.store_conn_id = store_conn_id

    def execute(self, context: Context) -> dict[str, Any]:
        from ..compiler.build import compile_plan
        from ..reporting.text import render_plan

        with no_retry_on_bad_input():
            try:
                plan = compile_plan(self._request(), self._catalog())
            except ShapesUnreadable as error:
                self._record_failure(context, self._save(context, error.plan), error)
                raise
            except Exception as error:
                if (isinstance(error, InputError) or is_last_try(context)) and (last := self._last_plan(context)):
                    self._record_failure(context, last, error)
                raise
            self.log.info("%s", render_plan(plan))
            return self._save(context, plan).to_xcom()

    def _receipt(self, context: Context, plan_id: str) -> Receipt:
        root = str(self.store)
        conn_id = store_connection(root, self.store_conn_id, self.engine)
        partition = max(self._known_partitions(context), default=None)
        return Receipt(Origin.of(context), root, plan_id, conn_id, uuid.uuid4().hex, partition)

    def _last_plan_path(self) -> str:
        """By what is selected too, as a template can select other contracts in each DAG run."""
        selection = [texts(names) for names in (self.contracts, self.classes, self.contract_files)]
        key = [self.dag_id, self.task_id, self.ontos_conn_id, selection, self.schema, self.environment]
        return f"tasks/plan-{digest(key)[:32]}.json"

    def _last_plan(self, context: Context) -> Receipt | None:
        """The plan whose result the catalogs still show, if this task has ever compiled one."""
        try:
            receipt = self._receipt(context, "")
            return replace(receipt, plan=json.loads(receipt.open_store().read(self._last_plan_path()))["plan"])
        except (OntosDqError, OSError, ValueError, KeyError):
            return None

    def _save(self, context: Context, plan: Plan) -> Receipt:
        receipt = self._receipt(context, plan.id)
        store = receipt.open_store()
        store.save_plan(plan)
        store.write(self._last_plan_path(), json.dumps({"format": 1, "plan": plan.id}).encode())
        if self.ontos_conn_id:
            from ..hooks.ontos import OntosHook
            from ..reporting.record import remember_ontos

            remember_ontos(store, plan, OntosHook(self.ontos_conn_id).get_conn().url)
        return receipt

    def _catalog(self) -> Catalog | None:
        if not self.ontos_conn_id:
            return None
        from ..hooks.ontos import OntosHook
        from ..ontos.catalog import OntosCatalog

        return OntosCatalog(OntosHook(self.ontos_conn_id).get_conn())

    def _request(self) -> CompileRequest:
        from ..compiler.request import CompileRequest, IriMatch

        if self.options.iri_match not in list(IriMatch):
            raise InputError(f"iri_match is {self.options.iri_match!r}. Choose from {', '.join(IriMatch)}.")
        return CompileRequest(
            contracts=texts(self.contracts),
            classes=texts(self.classes),
            contract_files=located(self, self.contract_files),
            shape_files=located(self, self.shape_files),
            schema=self.schema or None,
            environment=self.environment or None,
            tables_with_paths=list(self.engine.tables) if self.engine else (),
            **{**vars(self.options), "iri_match": IriMatch(self.options.iri_match)},
        )
