"""The links that a publisher gives to a catalog: the report, and the DAG that checks on demand."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

from ..compat import AIRFLOW_V_3_0_PLUS, HAS_PLUGIN_PAGES, get_current_context
from .settings import run_tab_url, setting, trigger_url

if TYPE_CHECKING:
    from ..tasks.xcom import RunXCom

log = logging.getLogger(__name__)


def report_link(xcom: RunXCom) -> dict[str, str]:
    """The report in Airflow's UI or, where that has no plugin, its page's place in the store."""
    if HAS_PLUGIN_PAGES:
        return {"Report": run_tab_url(xcom.origin.dag_id, xcom.origin.run_id)}
    return {"Report": xcom.page} if xcom.page else {}


def on_demand_link() -> dict[str, str]:
    """Empty when Airflow has no such DAG."""
    dag_id = setting("on_demand_dag_id")
    return {"Run data quality checks": trigger_url(dag_id)} if dag_id and _exists(dag_id) else {}


def _exists(dag_id: str) -> bool:
    try:
        if not AIRFLOW_V_3_0_PLUS:
            from airflow.models.dag import DagModel

            return DagModel.get_dagmodel(dag_id) is not None
        ti: Any = get_current_context()["ti"]
        if hasattr(ti, "get_dag"):
            return bool(ti.get_dag(dag_id))
        # Before Airflow 3.2, a task can learn of another DAG only through that DAG's runs.
        if not (has_run := bool(ti.get_dr_count(dag_id))):
            log.info("No link to the on-demand DAG %s is published, as it has no run. Trigger it once.", dag_id)
        return has_run
    except Exception as error:  # A missing link must not hold back a result.
        log.info("No link to the on-demand DAG %s is published, as it was not found (%s).", dag_id, error)
        return False
