"""The button on a task that opens its report. Airflow stores the class's path, so it stays in this module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compat import HAS_PLUGIN_PAGES, BaseOperator, BaseOperatorLink
from ..tasks.settings import page_path

if TYPE_CHECKING:
    from ..compat import TaskInstanceKey


class ReportLink(BaseOperatorLink):
    """The button that opens the report. It depends on no result of the task, so it is there after a failure too."""

    name = "Data quality report"

    def get_link(self, operator: BaseOperator, *, ti_key: TaskInstanceKey) -> str:
        index = -1 if ti_key.map_index is None else ti_key.map_index
        return page_path("report", dag_id=ti_key.dag_id, run_id=ti_key.run_id, task_id=ti_key.task_id, map_index=index)


REPORT_BUTTON = (ReportLink(),) if HAS_PLUGIN_PAGES else ()
