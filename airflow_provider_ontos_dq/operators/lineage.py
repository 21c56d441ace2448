"""What the gate tells Airflow's OpenLineage provider, which alone causes this module to be imported."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from airflow.providers.common.compat.sdk import BaseHook
from airflow.providers.openlineage.extractors import OperatorLineage

from ..errors import NotStored
from ..publishing.openlineage import checked_datasets
from ..runner.spec import RunSpec
from ..store.base import spec_path
from .outcome import Outcome


def lineage_of(outcome: Outcome | None) -> OperatorLineage[Any, Any]:
    if outcome is None:
        return OperatorLineage()
    conn_id = (outcome.receipt.engine or {}).get("conn_id")
    host = BaseHook.get_connection(conn_id).host if conn_id else None
    return OperatorLineage(inputs=checked_datasets(outcome.plan, outcome.report, _paths(outcome), host))


def _paths(outcome: Outcome) -> Mapping[str, str]:
    """The files that were read in place of tables. A report that stands in for a broken job's has no specification."""
    try:
        return RunSpec.from_json(outcome.store.read(spec_path(outcome.report.run))).tables
    except NotStored:
        return {}
