"""The section ``[ontos_dq]`` of Airflow's configuration, and the addresses of the plugin's pages."""

from __future__ import annotations

from urllib.parse import quote, urlencode, urlsplit

from ..compat import AIRFLOW_V_3_0_PLUS, conf
from ..get_provider_info import OPTIONS, SECTION

PREFIX = "/ontos-dq"
RUN_TAB = "data-quality"


def setting(name: str) -> str:
    return (conf.get(SECTION, name, fallback=OPTIONS[name]["default"]) or "").strip()


def _base_url() -> str:
    """Return the address of Airflow's UI, with the same default as Airflow's own links."""
    url = conf.get("api" if AIRFLOW_V_3_0_PLUS else "webserver", "base_url", fallback=None)
    return (url or "http://localhost:8080").rstrip("/")


def page_path(page: str = "", **query: object) -> str:
    """Return the address of a plugin page without the host, so that it works under any name of the server."""
    return f"{urlsplit(_base_url()).path}{PREFIX}/{page}{'?' if query else ''}{urlencode(query)}"


def run_tab_url(dag_id: str, run_id: str) -> str:
    """Return the address of a DAG run's tab. It is inside Airflow's UI, which asks a visitor to log in."""
    return f"{_base_url()}/dags/{quote(dag_id)}/runs/{quote(run_id, safe='')}/plugin/{RUN_TAB}"


def trigger_url(dag_id: str) -> str:
    """Return the address of a DAG's trigger form or, on Airflow 3, of the DAG's page, from which the form opens."""
    return f"{_base_url()}/dags/{quote(dag_id)}{'' if AIRFLOW_V_3_0_PLUS else '/trigger'}"
