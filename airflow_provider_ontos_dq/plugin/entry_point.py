"""What Airflow loads through the ``airflow.plugins`` entry point: in every process, and before every task."""

from __future__ import annotations

import base64
from typing import Any

from ..compat import AIRFLOW_V_3_1_PLUS, HAS_PLUGIN_PAGES, AirflowPlugin
from ..tasks.settings import PREFIX, RUN_TAB, page_path

# Filled, so that it shows on light, dark and selected backgrounds alike.
_ICON = (
    b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" stroke-linejoin="round">'
    b'<path d="M12 1l9 3.5V12c0 5.5-4.5 9-9 11-4.5-2-9-5.5-9-11V4.5z" fill="#3d5a86" stroke="#fff"/>'
    b'<path d="M8 12l3 3 5-6" fill="none" stroke="#fff" stroke-width="2.2" stroke-linecap="round"/></svg>'
)


class LazyApp:
    """Imports the application for the first request, so that only the API server pays for it."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from .app import app

        await app(scope, receive, send)


def _view(destination: str, route: str, page: str) -> dict[str, Any]:
    return {
        "name": "Data quality",
        "destination": destination,
        "url_route": route,
        "href": page_path(page),
        "icon": f"data:image/svg+xml;base64,{base64.b64encode(_ICON).decode()}",
        "nav_top_level": True,
    }


class OntosDqPlugin(AirflowPlugin):
    name = "ontos_dq"

    def __init__(self) -> None:
        if AIRFLOW_V_3_1_PLUS:
            self.fastapi_apps = [{"name": "Data quality", "url_prefix": PREFIX, "app": LazyApp()}]
        if HAS_PLUGIN_PAGES:
            self.external_views = [
                _view("nav", "data-quality-overview", ""),
                _view("dag", "data-quality-latest", "?dag_id={DAG_ID}"),
                _view("dag_run", RUN_TAB, "report?dag_id={DAG_ID}&run_id={RUN_ID}"),
            ]
