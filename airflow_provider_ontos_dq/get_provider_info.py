"""What Airflow discovers through the ``apache_airflow_provider`` entry point."""

from __future__ import annotations

from typing import Any

from . import __version__
from .ontos.connection_form import CONNECTION_TYPE

_PACKAGE = "airflow_provider_ontos_dq"


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-provider-ontos-dq",
        "name": "Ontos data quality",
        "description": "Gate loads on SHACL shapes and ODCS contracts from Ontos, checked with DQX on Databricks.",
        "versions": [__version__],
        "connection-types": [CONNECTION_TYPE],
        "extra-links": [f"{_PACKAGE}.operators.waiting.DqxRunLink"],
        **{
            kind: [{"integration-name": "Ontos", "python-modules": [f"{_PACKAGE}.{kind}"]}]
            for kind in ("hooks", "operators", "sensors", "triggers")
        },
    }
