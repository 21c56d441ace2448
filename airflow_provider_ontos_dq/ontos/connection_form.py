"""The ``ontos`` connection type. This module imports nothing.

``get_provider_info`` lists it as ``"connection-types": [CONNECTION_TYPE]``. Airflow 3 draws the form from that entry.
Airflow 2.11 asks `OntosHook`, which answers from the same constants.
"""

from __future__ import annotations

from typing import Any

FIELD_BEHAVIOUR: dict[str, Any] = {
    "hidden-fields": ["schema", "port"],
    "relabeling": {"host": "Ontos URL", "login": "OAuth client id", "password": "OAuth secret or bearer token"},
    "placeholders": {
        "host": "https://ontos-1234.aws.databricksapps.com",
        "login": "The service principal's application id. Leave empty to use a bearer token",
    },
}

EXTRA_FIELDS: dict[str, Any] = {
    "workspace_url": {"label": "Databricks workspace URL (for OAuth)", "schema": {"type": ["string", "null"]}},
    "timeout": {"label": "Seconds to wait for an answer", "schema": {"type": ["integer", "null"], "default": 60}},
    "retries": {"label": "Retries of a failed call", "schema": {"type": ["integer", "null"], "default": 3}},
}

CONNECTION_TYPE: dict[str, Any] = {
    "connection-type": "ontos",
    "hook-name": "Ontos",
    "hook-class-name": "airflow_provider_ontos_dq.hooks.ontos.OntosHook",
    "ui-field-behaviour": FIELD_BEHAVIOUR,
    "conn-fields": EXTRA_FIELDS,
}
