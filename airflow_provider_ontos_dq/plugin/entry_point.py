"""What Airflow loads through the ``airflow.plugins`` entry point: in every process, and before every task."""

from __future__ import annotations

import base64
from typing import Any

from airflow.providers.common.compat.sdk import AirflowPlugin
from airflow.providers.common.compat.version_compat import AIRFLOW_V_3_1_PLUS

from .settings import PREFIX, RUN_TAB, page_path

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="{}" stroke-width="2" '
    'stroke-linecap="round" stroke-linejoin="round"><path d="M12 2l8 3v7c0 5-4 8-8 10-4-2-8-5-8-10V5z"/>'
    '<path d="M8.5 12l2.5 2.5 4.5-5"/></svg>'
)


class LazyApp:
    """Imports the application for the first request, so that only the API server pays for it."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from .app import app

        await app(scope, receive, send)


def _icon(colour: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(_ICON.format(colour).encode()).decode()}"


def _view(destination: str, route: str, page: str) -> dict[str, Any]:
    return {
        "name": "Data quality",
        "destination": destination,
        "url_route": route,
        "href": page_path(page),
        "icon": _icon("#3f4756"),
        "icon_dark_mode": _icon("#d5dae3"),
        "nav_top_level": True,
    }


class OntosDqPlugin(AirflowPlugin):
    name = "ontos_dq"

    def __init__(self) -> None:
        if AIRFLOW_V_3_1_PLUS:
            self.fastapi_apps = [{"name": "Data quality", "url_prefix": PREFIX, "app": LazyApp()}]
            self.external_views = [
                _view("nav", "data-quality-overview", ""),
                _view("dag", "data-quality-latest", "?dag_id={DAG_ID}"),
                _view("dag_run", RUN_TAB, "report?dag_id={DAG_ID}&run_id={RUN_ID}"),
            ]
