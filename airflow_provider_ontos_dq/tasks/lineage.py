"""Builds the gate's lineage. It is imported only when Airflow's OpenLineage provider asks for that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from airflow.providers.openlineage.extractors import OperatorLineage

from ..compat import BaseHook
from ..decisions.ledger import Ledger
from ..errors import NotStored
from ..model.spec import RunSpec
from ..openlineage import checked_datasets
from ..store.layout import spec_path
from .upstream import LoadedRun


def lineage_of(loaded: LoadedRun | None, table: str | None = None) -> OperatorLineage[Any, Any]:
    """Return the checked tables, or the one named, as inputs with their results. There are none without a run."""
    if loaded is None:
        return OperatorLineage()
    conn_id = (loaded.xcom.engine or {}).get("conn_id")
    host = BaseHook.get_connection(conn_id).host if conn_id else None
    decisions = Ledger(loaded.store).decisions(loaded.report.run)
    plan = replace(loaded.plan, tables=tuple(each for each in loaded.plan.tables if not table or table in each.aliases))
    return OperatorLineage(inputs=checked_datasets(plan, loaded.report, _paths(loaded), host, decisions))


def _paths(loaded: LoadedRun) -> Mapping[str, str]:
    """Return the files that were read in place of tables. A broken job's report has no specification, so none."""
    try:
        return RunSpec.from_json(loaded.store.read(spec_path(loaded.report.run))).tables
    except NotStored:
        return {}
