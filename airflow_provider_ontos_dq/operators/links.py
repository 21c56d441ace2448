"""Links from a task and from a catalog to the report, and to the DAG that checks on demand."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import BaseOperator, BaseOperatorLink, get_current_context
from airflow.providers.common.compat.version_compat import AIRFLOW_V_3_0_PLUS, AIRFLOW_V_3_1_PLUS

from ..settings import page_path, run_tab_url, setting, trigger_url

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import TaskInstanceKey

    from .receipt import Receipt

log = logging.getLogger(__name__)


class ReportLink(BaseOperatorLink):
    """The button that opens the report. It depends on no result of the task, so it is there after a failure too."""

    name = "Data quality report"

    def get_link(self, operator: BaseOperator, *, ti_key: TaskInstanceKey) -> str:
        index = -1 if ti_key.map_index is None else ti_key.map_index
        return page_path("report", dag_id=ti_key.dag_id, run_id=ti_key.run_id, task_id=ti_key.task_id, map_index=index)


REPORT_BUTTON = (ReportLink(),) if AIRFLOW_V_3_1_PLUS else ()


def report_link(receipt: Receipt) -> dict[str, str]:
    """The report in Airflow's UI or, where that has no plugin, its page's place in the store."""
    if AIRFLOW_V_3_1_PLUS:
        return {"Report": run_tab_url(receipt.origin.dag_id, receipt.origin.run_id)}
    return {"Report": receipt.page} if receipt.page else {}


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
        return bool(ti.get_dag(dag_id))
    except Exception as error:  # A missing link must not hold back a result.
        log.info("No link to the on-demand DAG %s is published, as it was not found (%s).", dag_id, error)
        return False
